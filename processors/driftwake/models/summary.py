"""A model's totals, as `evaluate` and `status` report them."""

from typing import Any

import msgspec
import numpy as np

from driftwake.kernels import Buffer
from driftwake.models.events import build_drift_alert
from driftwake.models.model import Model
from driftwake.scoring.metrics import compute_balanced_accuracy, compute_hit_rate


def summarise_model(key: str, model: Model) -> list[dict[str, Any]]:
    """Return one JSON object per learner. An accuracy is None until a record has been scored."""
    return [_summarise_learner(key, model, name) for name in model.learner_entries]


def _summarise_learner(key: str, model: Model, name: str) -> dict[str, Any]:
    _, state, score = model.learner_entries[name]
    feature_scores, prediction_scores = model.shift.get_feature_scores(), model.shift.get_prediction_scores()
    record_count, classes = int(score["accuracy.record_count"]), _summarise_classes(model.classes, score)
    recalls = np.array([totals["recall"] for totals in classes.values() if totals["records"]])
    last_alert = build_drift_alert(key, model, name) if score["alert_count"] else None
    return {
        "key": key,
        "learner": name,
        "records": record_count,
        "correct": int(score["accuracy.correct_count"]),
        "accuracy": _get_accuracy(score, "accuracy"),
        "recent_accuracy": float(score["accuracy.recent_mean"]) if record_count else None,
        "balanced_accuracy": float(compute_balanced_accuracy(recalls)) if len(recalls) else None,
        "previous_label_accuracy": _get_accuracy(model.baselines, "previous"),
        "majority_accuracy": _get_accuracy(model.baselines, "majority"),
        "unlabelled": int(model.baselines["unlabelled_count"]),
        "warnings": int(score["warning_count"]),
        "drifts": int(score["drift_count"]),
        "alerts": int(score["alert_count"]),
        "last_alert": msgspec.to_builtins(last_alert),
        "shifts": int(model.shift.buffer["shift_count"]),
        "shift": max((shift.score for shift in feature_scores.values()), default=0.0),
        "prediction_shift": prediction_scores[name].score if name in prediction_scores else 0.0,
        "moved_features": [feature for feature, shift in feature_scores.items() if shift.is_shifted],
        "true_drifts": int(model.baselines["true_drift_count"]),
        "experts": int(score["added_expert_count"] - score["removed_expert_count"]),
        "experts_added": int(score["added_expert_count"]),
        "experts_removed": int(score["removed_expert_count"]),
        "classes": classes,
        "state_bytes": 8 * state.layout.saved_word_count,
        "limits_reached": model.vocabulary.names.list_reached_limits(),
        "digest": model.compute_digest(name),
    }


def _summarise_classes(names: list[str], score: Buffer) -> dict[str, dict[str, float | None]]:
    counts = (score[variable].tolist() for variable in ("label_counts", "prediction_counts", "hit_counts"))
    return {
        name: {
            "records": label_count,
            "precision": compute_hit_rate(hit_count, prediction_count, None),
            "recall": compute_hit_rate(hit_count, label_count, None),
        }
        for name, label_count, prediction_count, hit_count in zip(names, *counts, strict=True)
    }


def _get_accuracy(buffer: Buffer, part: str) -> float | None:
    return compute_hit_rate(int(buffer[f"{part}.correct_count"]), int(buffer[f"{part}.record_count"]), None)
