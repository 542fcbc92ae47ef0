"""Each model merges the spellings of a class, and reports the first that it received."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftwake.learners import parse_learners
from driftwake.models.model import Model
from driftwake.models.snapshots import snapshot
from driftwake.pipeline.evaluator import PrequentialEvaluator
from driftwake.records.batch import Batch, DictionaryColumn
from tests.support.command import run_driftwake

CLASS_KEYS = {"UP": 0, "up": 0, "Up": 0, "yes": 1, "Yes": 1, "true": 1, "1": 1, "NO": 2, "0": 2, "2": 3}
ROWS = st.lists(st.tuples(st.sampled_from(["a", "b", "old"]), st.sampled_from(list(CLASS_KEYS))))


def make_evaluator_with_models(models):
    evaluator = PrequentialEvaluator(parse_learners(["nb"]))
    for key, model in models.items():
        evaluator.add_model(key, model)
    return evaluator


@settings(derandomize=True, deadline=None)
@given(ROWS, st.integers(1, 8))
def test_class_name_is_per_model_across_batches_and_restarts(rows, batch_size):
    first_spellings = {}
    expected = [
        label if key == "old" else first_spellings.setdefault((key, CLASS_KEYS[label]), label)
        for key, label in rows
    ]
    evaluator, actual = make_evaluator_with_models({"old": Model(reading_version=1)}), []
    for start in range(0, len(rows), batch_size):
        keys, labels = map(DictionaryColumn.from_values, zip(*rows[start : start + batch_size], strict=True))
        results = evaluator.process_batch(Batch({}, {}, labels, keys))
        actual += results.decode_classes(results.labels).tolist()
        evaluator = make_evaluator_with_models(
            {
                key: snapshot.load_snapshot(snapshot.dump_snapshot(model))
                for key, model in evaluator.models.items()
            }
        )
    assert actual == expected


def evaluate_rows(tmp_path, rows, *options):
    (tmp_path / "data.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (result,) = json.loads(run_driftwake("evaluate", tmp_path / "data.jsonl", "--json", *options).stdout)
    return result


@pytest.mark.parametrize(
    ("labels", "predictions"),
    [
        ((0, 1), (False, True)),
        ((False, True), (0, 1)),
        (("No", "Yes"), (False, True)),
        (("NO", "YES"), ("no", "yes")),
    ],
)
def test_predictions_match_labels_in_another_spelling(tmp_path, labels, predictions):
    rows = [{"x": 1, "output": predictions[0], "class": labels[1]}]  # wrong, and precedes its class's label
    rows += [{"x": 1, "output": predictions[index % 2], "class": labels[index % 2]} for index in range(99)]
    result = evaluate_rows(tmp_path, rows, "--prediction-field", "output")
    assert result["correct"] == 99
    assert set(result["classes"]) == {json.dumps(label).strip('"') for label in labels}


@pytest.mark.parametrize(
    ("label", "default", "options"),
    [("Not fraud", "not\u00a0FRAUD", ()), ("250.0", "250.0", ("--nominal", "y"))],
)
def test_default_label_matches_its_class(tmp_path, label, default, options):
    rows = [{"x": 1, "y": label}, {"x": 2, "y": "other"}, {"x": 1}]
    options += ("--learner", "nb", "--label-field", "y", "--unlabelled-as", default)
    classes = evaluate_rows(tmp_path, rows, *options)["classes"]
    assert {name: scores["records"] for name, scores in classes.items()} == {label: 2, "other": 1}


def test_merged_labels_are_logged_once(caplog):
    evaluator = make_evaluator_with_models({})
    for _ in range(2):
        evaluator.process_batch(Batch({}, {}, DictionaryColumn.from_values(["q", "Q", "r"])))
    assert caplog.messages == ["The labels 'Q' and 'q' are read as one class."]
