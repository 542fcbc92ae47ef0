import pytest

from tests.support.batches import make_messages
from tests.support.processor import make_processor, process_messages


@pytest.mark.parametrize("batch_size", [1, 2, 6])
def test_keys_over_max_models_are_rejected_independently_of_batches_and_restarts(batch_size):
    keys = [b"z", b"y", b"x", b"z", b"w", b"y"]
    messages = make_messages([{"features": {"x": 1}, "label": 1}] * len(keys), keys)
    entries, rejected = {}, []
    for start in range(0, len(keys), batch_size):
        processor = make_processor(["wm"], entries, max_models=2)
        for output in process_messages(processor, messages[start : start + batch_size]):
            rejected += zip(output.keys, (dict(headers)["reason"] for headers in output.headers), strict=True)
        entries |= processor.drain_changes()
    assert sorted(processor.evaluator.models) == ["y", "z"]
    assert rejected == [(b"x", b"too_many_keys"), (b"w", b"too_many_keys")]
