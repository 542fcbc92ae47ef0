"""Slow reference implementations of the learners, over dictionaries, as oracles for the kernels.

Classes are indexed in order of first occurrence. A feature is the pair (is nominal, name).
"""

import math
from collections import Counter, defaultdict
from itertools import combinations

import numpy as np

from tests.support.reference_filter import ReferenceNumericFilter


def run_reference(learner, records):
    classes, predictions = [], []
    for features, label in records:
        x = {(type(value) is str, name): value for name, value in features.items()}
        predicted = learner.predict_row(x)
        predictions.append(None if predicted is None else classes[predicted])
        if label not in classes:
            classes.append(label)
        learner.learn_row(x, classes.index(label))
    return predictions


def find_best_class(scores):
    """Return the lowest class index among those with the maximum score."""
    max_score = max(scores.values(), default=0)
    return min((label for label, score in scores.items() if score >= max_score - 1e-9), default=None)


class ReferenceNaiveBayes:
    def __init__(self, numeric_filter):
        self.numeric_filter = numeric_filter
        numeric_filter.experts.append(self)
        self.class_counts = Counter()
        self.observed = defaultdict(list)  # by feature, and by feature and class

    def predict_row(self, x):
        scores = {
            label: math.log(count)
            + sum(self.compute_log_likelihood(feature, x[feature], label) for feature in x)
            for label, count in self.class_counts.items()
        }
        return find_best_class(scores)

    def compute_log_likelihood(self, feature, value, label):
        all_values, class_values = self.observed[feature], self.observed[feature, label]
        if isinstance(value, str):
            if value not in all_values:
                return 0
            return math.log((class_values.count(value) + 1) / (len(class_values) + len(set(all_values))))
        if len(set(all_values)) < 2:
            return 0
        statistics, count = self.numeric_filter.features[feature], max(len(class_values), 1)
        squared_deviation = (statistics.clip_value(value) - np.mean(class_values or all_values)) ** 2
        if statistics.mode_lead >= 24:
            squares = count * np.var(class_values) if class_values else np.var(all_values, ddof=1)
            smoothed = squares + squared_deviation / 2
            return math.log(smoothed / (smoothed + count * squared_deviation)) if squared_deviation else 0
        variance = max(
            np.var(class_values, ddof=1) if len(class_values) > 1 else 0,
            np.var(all_values, ddof=1) / count**2,
        )
        return -0.5 * (math.log(variance) + squared_deviation / variance)

    def learn_row(self, x, label):
        """Called after the filter's `learn_row`."""
        self.class_counts[label] += 1
        for feature, value in self.numeric_filter.training_values.items():
            self.observed[feature].append(value)
            self.observed[feature, label].append(value)

    def forget_feature(self, feature):
        for key in (feature, *((feature, label) for label in self.class_counts)):
            self.observed[key].clear()


class ReferenceSingleExpert:
    def __init__(self, base=ReferenceNaiveBayes):
        self.numeric_filter = ReferenceNumericFilter()
        self.model = base(self.numeric_filter)

    def predict_row(self, x):
        return self.model.predict_row(x)

    def learn_row(self, x, label):
        self.numeric_filter.learn_row(x, label)
        self.model.learn_row(x, label)


class ReferenceWeightedVote:
    def __init__(self, beta=0.5, theta=0.01):
        self.beta, self.theta = beta, theta
        self.numeric_filter = ReferenceNumericFilter()
        self.experts = []  # [weight, expert]

    def predict_row(self, x):
        self.votes = [expert.predict_row(x) for _, expert in self.experts]
        return self.sum_votes()

    def sum_votes(self):
        totals = Counter()
        for (weight, _), vote in zip(self.experts, self.votes, strict=True):
            totals[vote] += weight
        return find_best_class(totals)

    def penalise_experts(self, label):
        for entry, vote in zip(self.experts, self.votes, strict=True):
            entry[0] *= 1 if vote == label else self.beta

    def rescale_and_prune(self):
        max_weight = max((weight for weight, _ in self.experts), default=1)
        for index in reversed(range(len(self.experts))):
            self.experts[index][0] /= max_weight
            if self.experts[index][0] < self.theta:
                self.remove_expert(index)

    def remove_expert(self, index):
        self.experts[index] = self.experts[-1]
        self.experts.pop()


class ReferenceDwm(ReferenceWeightedVote):
    def __init__(self, period=50, max_experts=256, base=ReferenceNaiveBayes, **weights):
        super().__init__(**weights)
        self.period, self.max_experts, self.base, self.record_count = period, max_experts, base, 0

    def learn_row(self, x, label):
        self.record_count += 1
        should_add = not self.experts
        if self.experts and self.record_count % self.period == 0:
            self.penalise_experts(label)
            should_add = self.sum_votes() != label
            self.rescale_and_prune()
        if should_add:
            if len(self.experts) == self.max_experts:
                self.remove_expert(int(np.argmin([weight for weight, _ in self.experts])))
            self.experts.append([1.0, self.base(self.numeric_filter)])
        self.numeric_filter.learn_row(x, label)
        for _, expert in self.experts:
            expert.learn_row(x, label)


class ReferenceWm(ReferenceWeightedVote):
    def __init__(self, expert, size=2, **weights):
        super().__init__(**weights)
        self.expert, self.size = expert, size
        self.bayes, self.bins = ReferenceNaiveBayes(self.numeric_filter), FeatureBins(self.numeric_filter)
        self.features = set()
        self.occurrences, self.join_records, self.record_count = Counter(), {}, 0

    def learn_row(self, x, label):
        self.penalise_experts(label)
        self.rescale_and_prune()
        self.record_count += 1
        self.occurrences.update(set(x))
        counts = {feature: self.occurrences[feature] for feature in set(x) - self.features}
        new_features = {
            feature for feature, count in counts.items() if count >= 30 or count > self.record_count / 2
        }
        self.features |= new_features
        self.join_records |= dict.fromkeys(new_features, self.record_count)
        self.experts = [entry for entry in self.experts if not new_features & set(entry[1].subset)]
        used_features = {feature for _, expert in self.experts for feature in expert.subset}
        candidates = sorted(self.features & (used_features | set(x)))
        for size in range(1, self.size + 1):
            subsets = (subset for subset in combinations(candidates, size) if new_features & set(subset))
            self.experts += [[1.0, self.expert(self, subset)] for subset in subsets]
        self.numeric_filter.learn_row(x, label)
        for feature in self.numeric_filter.reset_features & self.features:
            if self.record_count - self.join_records[feature] <= 1024:
                self.features.remove(feature)
                self.occurrences[feature] = 30
        self.bayes.learn_row(x, label)
        self.bins.learn_row(self.numeric_filter.training_values)
        for _, expert in self.experts:
            expert.learn_row(x, label)


class BayesOnSubset:
    def __init__(self, pool, subset):
        self.bayes, self.subset = pool.bayes, subset

    def predict_row(self, x):
        return self.bayes.predict_row({feature: x[feature] for feature in self.subset if feature in x})

    def learn_row(self, x, label):
        pass  # the statistics are shared


class FeatureBins:
    def __init__(self, numeric_filter):
        numeric_filter.experts.append(self)
        self.observed = defaultdict(list)

    def forget_feature(self, feature):
        self.observed[feature].clear()

    def learn_row(self, x):
        for feature, value in x.items():
            self.observed[feature].append(value)

    def compute_bin(self, feature, value):
        observed = self.observed[feature]
        if isinstance(value, str):
            return list(dict.fromkeys(observed)).index(value) % 8 if value in observed else None
        if len(set(observed)) < 2:
            return 4
        return int(np.clip(4 + 8 * (value - np.mean(observed)) / (np.std(observed) * math.sqrt(12)), 0, 7))


class BlumTable:
    def __init__(self, pool, subset, history=1):
        self.pool, self.subset, self.history, self.labels = pool, subset, history, defaultdict(list)

    def get_cell(self, x):
        return tuple(
            self.pool.bins.compute_bin(feature, x[feature]) if feature in x else None
            for feature in self.subset
        )

    def predict_row(self, x):
        return find_best_class(
            Counter(self.labels[self.get_cell(x)][-self.history :]) or self.pool.bayes.class_counts
        )

    def learn_row(self, x, label):
        self.labels[self.get_cell(x)].append(label)


class ReferenceEddm:
    def __init__(self):
        self.error_positions, self.record_count, self.max_score, self.level = [0], 0, 0, "stable"

    def update_level(self, is_error):
        self.record_count += 1
        if is_error:
            self.error_positions.append(self.record_count)
            gaps = np.diff(self.error_positions)
            score, self.level = gaps.mean() + 2 * gaps.std(), "stable"
            if score > self.max_score:
                self.max_score = score if self.record_count >= 30 else self.max_score
            elif len(gaps) > 30 and score < 0.95 * self.max_score:
                self.level = "drift" if score < 0.90 * self.max_score else "warning"
        return self.level


class ReferenceDriftRetraining(ReferenceSingleExpert):
    def __init__(self, base=ReferenceNaiveBayes):
        super().__init__(base)
        self.base, self.detector, self.background = base, ReferenceEddm(), None

    def learn_row(self, x, label):
        level = self.detector.update_level(self.predict_row(x) != label)
        background = self.background or self.base(self.numeric_filter)
        background.predict_row(x)
        if level == "drift":
            self.model, self.detector = background, ReferenceEddm()
        self.background = background if level == "warning" else None
        super().learn_row(x, label)
        if self.background:
            self.background.learn_row(x, label)
