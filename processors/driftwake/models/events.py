"""The messages of the events topic: error alerts and shift alerts.

Records are numbered from 1 within their model. Times are record times, in milliseconds since the epoch.
"""

from typing import Literal

import msgspec

from driftwake.models.model import Model
from driftwake.scoring.alerts.error_rate_monitor import NO_RECALL


class WorstClass(msgspec.Struct):
    name: str
    recall_before: float | None  # None if the class has no record in that range
    recall_after: float | None


class _Event(msgspec.Struct, tag_field="kind"):
    key: str
    record: int  # at which the change was confirmed
    time: int | None


class DriftAlert(_Event, tag="alert"):
    """A learner's error has risen. Only the records that it was scored on are numbered.

    "Before" is records `reference_record` to `began_record - 1`, and "after" is `began_record` to `record`.
    """

    learner: str
    cause: Literal["error", "recall"]  # the CUSUM that fired: the overall one, or the worst class's
    began_record: int
    began_time: int | None
    error_before: float
    error_after: float
    worst_class: WorstClass
    reference_record: int | None = None  # None in an alert that was stored by release 0.2.0 or earlier


class ShiftAlert(_Event, tag="shift"):
    """A distribution has shifted. The fields hold the score of each column that is currently shifted."""

    features: dict[str, float]
    predictions: dict[str, float]


Event = DriftAlert | ShiftAlert


def build_drift_alert(key: str, model: Model, learner: str) -> DriftAlert:
    score = model.learner_entries[learner].score
    worst_class = model.classes[int(score["alert.worst_class"])]

    def read_rate(name: str) -> float:
        return round(float(score[f"alert.{name}"]), 6)

    def read_recall(name: str) -> float | None:
        return None if read_rate(name) == NO_RECALL else read_rate(name)

    return DriftAlert(
        key=key,
        record=int(score["alert.record"]),
        time=int(score["alert_time"]) or None,
        learner=learner,
        cause="recall" if score["alert.is_class_alert"] else "error",
        began_record=int(score["alert.began_record"]),
        began_time=int(score["alert.began_time"]) or None,
        error_before=read_rate("error_before"),
        error_after=read_rate("error_after"),
        worst_class=WorstClass(worst_class, read_recall("recall_before"), read_recall("recall_after")),
        reference_record=int(score["alert.reference_record"]) or None,
    )


def build_shift_alert(key: str, model: Model) -> ShiftAlert:
    shift = model.shift
    features, predictions = (
        {name: round(score, 3) for name, (score, is_shifted) in scores.items() if is_shifted}
        for scores in (shift.get_feature_scores(), shift.get_prediction_scores())
    )
    record, time = int(shift.buffer["record_count"]), int(shift.buffer["shift_time"])
    return ShiftAlert(key, record, time or None, features, predictions)
