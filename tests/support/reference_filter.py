"""A slow reference implementation of `NumericFilter`."""

import math
from collections import Counter, defaultdict


class FeatureStatistics:
    def __init__(self):
        self.mode, self.mode_lead = None, 0
        self.lower, self.upper = -math.inf, math.inf
        self.previous, self.change_count, self.window = 0.0, 0, []
        self.outlier_scores = Counter()

    def clip_value(self, value):
        return min(max(value, self.lower), self.upper)

    def update_mode(self, value):
        if self.mode_lead == 0:
            self.mode = value
        self.mode_lead = min(self.mode_lead + 1, 64) if value == self.mode else self.mode_lead - 1

    def learn_value(self, value, label):
        """Return the value to train on or None, and whether the feature is reset."""
        clipped, is_changed = self.clip_value(value), value != self.previous
        score = self.outlier_scores[label]
        if self.change_count < 128 or clipped != value or score:
            self.previous = value
        if clipped == value:
            self.outlier_scores[label] = max(score - (is_changed or self.mode_lead < 24) / 8, 0)
            return value, is_changed and self.change_count < 128 and self.update_window(value)
        score = self.outlier_scores[label] = min(score + 1, 16)
        if score == 16 and is_changed:
            width = self.upper - self.lower
            self.lower -= width * (value < clipped)
            self.upper += width * (value > clipped)
        return clipped if score > 2 else None, False

    def update_window(self, value):
        self.window.append(value)
        self.change_count += 1
        if self.change_count not in (8, 16, 32, 64, 128):
            return False
        low, high, old_width, self.window = min(self.window), max(self.window), self.upper - self.lower, []
        if low == high:
            return False
        margin = 128 / self.change_count
        self.lower, self.upper = low - margin * (high - low), high + margin * (high - low)
        return math.inf > old_width / (1 + 4 * margin) > 5 * (high - low)


class ReferenceNumericFilter:
    def __init__(self):
        self.features, self.experts, self.record_count = defaultdict(FeatureStatistics), [], 0

    def learn_row(self, x, label):
        """Set `training_values` and `reset_features`, and make every expert forget the latter."""
        self.training_values, self.reset_features = dict(x), set()
        for feature, value in x.items():
            if isinstance(value, str):
                continue
            if self.record_count < 128 or self.record_count % 128 < 16:
                self.features[feature].update_mode(value)
            self.training_values[feature], is_reset = self.features[feature].learn_value(value, label)
            if self.training_values[feature] is None:
                del self.training_values[feature]
            if is_reset:
                self.reset_features.add(feature)
                for expert in self.experts:
                    expert.forget_feature(feature)
        self.record_count += 1
