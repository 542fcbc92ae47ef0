"""Decides which of the changes that the CUSUMs detect raise an alert, and records the latest alert."""

from collections.abc import Mapping
from typing import ClassVar, NamedTuple

from driftwake.kernels import Ints, State, declare_float, declare_float_array, declare_int, declare_int_array
from driftwake.scoring.alerts.error_cusum import (
    CURRENT,
    FALL,
    LARGE_RISE,
    OVERALL,
    POSITION,
    RECORD_COUNT,
    SMALL_RISE,
    TIME,
    ErrorCusum,
    StreamPosition,
    compute_log_ratio,
)
from driftwake.scoring.alerts.record_ranges import REFERENCE, AlertRanges
from driftwake.scoring.metrics import compute_hit_rate

BLOCK_SIZE = 32  # records; nothing is computed within a block, so a change point is a block boundary
NO_RECALL = -1.0  # the class has no record in the range

_WARM_UP_RECORDS = 64  # excluded after a learner starts or restarts itself
_COOLDOWN_RECORDS = 500  # after a rise; another within them, with no recovery between, is the same change
_MIN_COLLAPSE_RECORDS = 2_000  # that a class's collapse must last; new ensembles often drop a class briefly
_SLACK_FRACTION = 0.65  # of the rise to detect, that a run must sustain; at 1, noise would often mask it
_LARGE_RISE_SLACK = 0.1  # a second change point locates large rises more exactly, and so confirms them sooner
_COLLAPSE_SLACK = _SLACK_FRACTION * 0.5  # one class must lose half its recall to raise an alert by itself
_NO_CUSUM = -1


class AlertThresholds(NamedTuple):
    min_evidence: float  # the log likelihood ratio that confirms a change
    min_rise: float


class ErrorRateMonitor(State, frozen=True):
    """In each method, `labels` and `hits` are the lifetime label and correct-prediction counts by class."""

    stored_names: ClassVar = {
        "cusums": "watches",
        "is_block_excluded": "excused",
        "block_start_counts": "counted",
        "recovery_thresholds": "calm",
        "is_class_alert": "by_class",
        "worst_class": "worst",
    }

    cusums = ErrorCusum()
    ranges = AlertRanges()
    block_end = declare_int()
    is_block_excluded = declare_int()
    block_start_counts = declare_int_array("classes", 2)  # `labels` and `hits` when the current block began
    recovery_thresholds = declare_float_array("cusums")  # error rates; 0 unless a recovery is awaited
    last_rise = declare_int()

    # The latest alert.
    is_class_alert = declare_int()
    record = declare_int()
    reference_record = declare_int()  # 0 in an alert of format 1 or 2
    began_record = declare_int()
    began_time = declare_int()
    error_before = declare_float()
    error_after = declare_float()
    worst_class = declare_int(below="classes")
    recall_before = declare_float()
    recall_after = declare_float()

    def derive_sizes(self, known: Mapping[str, int]) -> Mapping[str, int]:
        return {"cusums": known["classes"] + 1}  # also sizes the parts `cusums` and `ranges`

    def close_block(
        self, labels: Ints, hits: Ints, now: StreamPosition, is_restart: bool, thresholds: AlertThresholds
    ) -> bool:
        """End the current block, and return whether to raise an alert."""
        is_excluded = self.is_block_excluded or now.record_count == 1
        self.is_block_excluded = is_restart or now.record_count == 1
        self.block_end = now.record_count + (_WARM_UP_RECORDS if self.is_block_excluded else BLOCK_SIZE)
        trigger, total_records, total_errors = _NO_CUSUM, 0, 0
        for label in range(len(labels)):
            record_count = labels[label] - self.block_start_counts[label, 0]
            error_count = record_count - hits[label] + self.block_start_counts[label, 1]
            self.block_start_counts[label, 0], self.block_start_counts[label, 1] = labels[label], hits[label]
            if record_count and not is_excluded:
                total_records += record_count
                total_errors += error_count
                if self.detect_rise(label + 1, record_count, error_count, now, thresholds):
                    trigger = label + 1
        if not is_excluded and self.detect_rise(OVERALL, total_records, total_errors, now, thresholds):
            trigger = OVERALL
        is_alert = trigger != _NO_CUSUM and self.reset_after_rise(trigger, labels, hits, now, thresholds)
        self.update_ranges(labels, hits, now)
        return is_alert

    def update_ranges(self, labels: Ints, hits: Ints, now: StreamPosition) -> None:
        """Save the totals for each empty reference, and for each change point that advanced in this block."""
        for cusum in range(len(self.recovery_thresholds)):
            if cusum != OVERALL and not labels[cusum - 1]:
                continue
            if not self.cusums.totals[cusum, CURRENT, RECORD_COUNT]:
                self.ranges.save_position(cusum, REFERENCE, labels, hits, now)
            for point in range(SMALL_RISE, LARGE_RISE + 1):
                if self.cusums.totals[cusum, point, POSITION] == now.record_count:
                    self.ranges.save_position(cusum, point, labels, hits, now)

    def detect_rise(
        self, cusum: int, count: int, error_count: int, now: StreamPosition, thresholds: AlertThresholds
    ) -> bool:
        slack, min_evidence = _SLACK_FRACTION * thresholds.min_rise, thresholds.min_evidence
        cusums = self.cusums
        mean = cusums.add_block(cusum, count, error_count, now)
        # Errors during learning or relearning, and those that caused a restart, are not random bursts.
        if now.record_count > self.last_rise + _COOLDOWN_RECORDS and not self.is_block_excluded:
            cusums.update_dispersion(cusum, count, error_count, mean)
        # A recovery needs half the evidence: it is expected, and it masks the next rise until it is detected.
        recovery_threshold = self.recovery_thresholds[cusum]
        if cusums.detect_change(cusum, FALL, mean, -slack, min_evidence / (2 if recovery_threshold else 1)):
            if cusums.get_error_after(cusum, FALL) <= recovery_threshold:
                self.recovery_thresholds[cusum] = 0.0
            cusums.reset_reference(cusum, FALL)
            return False
        # For a class, SMALL_RISE raises no alert. It only estimates the error rate before the change.
        has_small_rise = cusums.detect_change(cusum, SMALL_RISE, mean, slack, min_evidence)
        large_slack = max(slack, _LARGE_RISE_SLACK if cusum == OVERALL else _COLLAPSE_SLACK * (1 - mean))
        has_large_rise = cusums.detect_change(cusum, LARGE_RISE, mean, large_slack, min_evidence)
        if cusum == OVERALL:
            return has_small_rise or has_large_rise
        duration = now.record_count - cusums.totals[cusum, LARGE_RISE, POSITION]
        return has_large_rise and duration >= _MIN_COLLAPSE_RECORDS

    def reset_after_rise(
        self, trigger: int, labels: Ints, hits: Ints, now: StreamPosition, thresholds: AlertThresholds
    ) -> bool:
        """Reset the CUSUMs, so that none repeats the rise that `trigger` found. Return whether it is new."""
        cusums, gap = self.cusums, now.record_count - self.last_rise
        is_continuation = self.is_error_elevated(OVERALL) and gap < self.last_rise - self.began_record
        if trigger != OVERALL and is_continuation:
            cusums.reset_reference(trigger, LARGE_RISE)  # in a gradual drift, classes collapse one by one
            return False
        point = cusums.select_rise_point(OVERALL) if trigger == OVERALL else LARGE_RISE
        # The trend is twice the rise for a ramp, and near 0 for a constant error rate that ends in a step.
        rise = cusums.get_error_after(trigger, point) - cusums.get_error_before(trigger, point)
        is_ramp = cusums.compute_trend(trigger) > rise
        is_new = not (self.is_error_elevated(trigger) and (is_ramp or gap <= _COOLDOWN_RECORDS))
        self.last_rise = now.record_count
        if is_new:
            label = trigger - 1
            if trigger == OVERALL:
                label = self.find_worst_class(point, labels, hits, thresholds)
            self.save_alert(trigger, point, label, labels, hits, now)
        slack = _SLACK_FRACTION * thresholds.min_rise
        for cusum in range(len(self.recovery_thresholds)):
            if cusum == OVERALL or labels[cusum - 1]:
                point = cusums.select_rise_point(cusum)
                if is_new:
                    self.recovery_thresholds[cusum] = cusums.get_error_before(cusum, point) + slack
                cusums.reset_reference(cusum, point)
        return is_new

    def is_error_elevated(self, cusum: int) -> bool:
        """Return whether the error rate has stayed above the recovery threshold since the latest alert."""
        cusums, threshold = self.cusums, self.recovery_thresholds[cusum]
        return 0 < threshold < cusums.get_error_before(cusum, cusums.select_rise_point(cusum))

    def save_alert(
        self, cusum: int, point: int, label: int, labels: Ints, hits: Ints, now: StreamPosition
    ) -> None:
        self.is_class_alert, self.worst_class, self.record = cusum != OVERALL, label, now.record_count
        count_before, hits_before, count_after, hits_after = self.ranges.count_all(cusum, point, now)
        self.began_record = now.record_count - count_after + 1
        self.reference_record = self.began_record - count_before
        self.began_time = int(self.cusums.totals[cusum, point, TIME])
        self.error_before, self.error_after = 1 - hits_before / count_before, 1 - hits_after / count_after
        counts = self.ranges.count_class(cusum, point, label, labels, hits)
        count_before, hits_before, count_after, hits_after = counts
        self.recall_before = compute_hit_rate(hits_before, count_before, NO_RECALL)
        self.recall_after = compute_hit_rate(hits_after, count_after, NO_RECALL)

    def find_worst_class(self, point: int, labels: Ints, hits: Ints, thresholds: AlertThresholds) -> int:
        """Return the class whose recall fell most at the overall `point`, discounted if evidence is weak.

        If none fell, a new or poorly predicted class has become more frequent: return that with most errors.
        """
        max_fall_class, max_fall = -1, _SLACK_FRACTION * thresholds.min_rise
        max_errors_class, max_errors = 0, 0
        for label in range(len(labels)):
            counts = self.ranges.count_class(OVERALL, point, label, labels, hits)
            count_before, hits_before, count_after, hits_after = counts
            if count_after - hits_after > max_errors:
                max_errors_class, max_errors = label, count_after - hits_after
            if count_before and count_after:
                evidence = compute_log_ratio(count_before, hits_before, count_after, hits_after)
                fall = hits_before / count_before - hits_after / count_after
                fall *= min(4 * evidence / thresholds.min_evidence, 1.0)
                if fall > max_fall:
                    max_fall_class, max_fall = label, fall
        return max_errors_class if max_fall_class < 0 else max_fall_class
