import gzip
import json
import struct
import zlib
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftwake.learners.bayes.formulas import ALL, COUNT
from driftwake.models.snapshots import snapshot
from driftwake.pipeline.evaluator import PrequentialEvaluator
from tests.models.snapshots import store_model
from tests.support.learning import get_digest, make_edge_case_records, make_evaluator, predict_records

RECORDS = make_edge_case_records(0, 200)


@pytest.fixture(scope="module")
def snapshot_bytes():
    evaluator = make_evaluator("wm", "wm-blum", "dwm", "eddm")
    predict_records(evaluator, RECORDS)
    return snapshot.dump_snapshot(evaluator.models[""])


def load_fixture(version):
    return snapshot.load_snapshot(gzip.decompress((store_model.STORED / f"model-{version}.gz").read_bytes()))


def add_header(body, version=snapshot.VERSION):
    return b"DWKM" + struct.pack("<HI", version, zlib.crc32(body)) + body


@pytest.mark.parametrize("version", range(1, snapshot.VERSION + 1))
def test_fixture_of_each_format_keeps_its_scores_and_digests(version):
    expected = json.loads((store_model.STORED / f"model-{version}.json").read_text())
    assert store_model.summarise_results(load_fixture(version)) == expected


def restore_evaluator(spec, version):
    evaluator, model = make_evaluator(spec), load_fixture(version)
    model.learner_entries = {spec: model.learner_entries[spec]}
    evaluator.add_model("", model)
    return evaluator


@pytest.mark.parametrize("spec", ["nb", "tree", "wm", "dwm", "eddm", "dwm:base=tree"])
def test_models_of_formats_1_and_2_continue_identically_and_as_accurately_as_a_new_one(spec):
    first, second, new = restore_evaluator(spec, 1), restore_evaluator(spec, 2), make_evaluator(spec)
    records = make_edge_case_records(1, 3000)
    predict_records(new, store_model.RECORDS)
    predicted = predict_records(first, records)
    assert (predicted, get_digest(first)) == (predict_records(second, records), get_digest(second))
    labels = np.array([label for _, label in records])
    assert np.mean(predicted == labels) > np.mean(predict_records(new, records) == labels) - 0.02


def test_narrow_values_after_a_migration_do_not_reset_a_learned_feature():
    evaluator = restore_evaluator("nb", 2)
    model = evaluator.models[""]
    index = (0, ALL, COUNT, model.vocabulary.names.numeric.index("x"))
    stored_count = float(model.learner_entries["nb"].state["learner.base.moments"][index])
    predict_records(evaluator, [({"x": step % 8 / (1 if step < 8 else 100)}, "yes") for step in range(200)])
    assert model.learner_entries["nb"].state["learner.base.moments"][index] == stored_count + 200


@given(data=st.data())
def test_truncated_or_corrupted_snapshot_raises(snapshot_bytes, data):
    offset = data.draw(st.integers(0, len(snapshot_bytes) - 1))
    flipped = (
        snapshot_bytes[:offset]
        + bytes([snapshot_bytes[offset] ^ data.draw(st.integers(1, 255))])
        + snapshot_bytes[offset + 1 :]
    )
    for corrupted in (snapshot_bytes[:offset], flipped):
        with pytest.raises(snapshot.SnapshotError):
            snapshot.load_snapshot(corrupted)


def test_newer_format_raises_with_upgrade_hint(snapshot_bytes):
    with pytest.raises(snapshot.SnapshotError, match=r"format 99.*upgrade"):
        snapshot.load_snapshot(add_header(snapshot_bytes[10:], version=99))


@settings(max_examples=300)
@given(
    edits=st.lists(
        st.tuples(st.floats(0, 1, exclude_max=True), st.binary(min_size=1, max_size=8)), max_size=6
    )
)
def test_edited_body_with_valid_checksum_raises_or_runs(snapshot_bytes, edits):
    body = bytearray(snapshot_bytes[10:])
    for fraction, patch in edits:
        offset = int(fraction**3 * len(body))  # structure is near the start
        body[offset : offset + len(patch)] = patch
    with suppress(snapshot.SnapshotError):
        model = snapshot.load_snapshot(add_header(bytes(body)))
        evaluator = PrequentialEvaluator(
            {name: entry.learner for name, entry in model.learner_entries.items()}
        )
        evaluator.add_model("", model)
        assert len(predict_records(evaluator, RECORDS[:20])) == 20


@pytest.mark.parametrize(
    ("variable", "value"), [("expert_count", 10**6), ("expert_count", -1), ("experts", 2**62)]
)
def test_out_of_range_index_or_capacity_raises(snapshot_bytes, variable, value):
    model = snapshot.load_snapshot(snapshot_bytes)
    model.learner_entries["dwm"].state[f"learner.{variable}"][...] = value
    with pytest.raises(snapshot.SnapshotError, match="damaged"):
        snapshot.load_snapshot(snapshot.dump_snapshot(model))
