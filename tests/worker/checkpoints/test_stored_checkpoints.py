import gzip

import msgspec
import pytest

from driftwake.learners import DEFAULT_LEARNERS
from driftwake.worker.checkpoints.format import VERSION, assemble_checkpoint
from tests.support.processor import make_processor
from tests.worker.checkpoints.store_checkpoint import (
    FIXTURE_DIRECTORY,
    RECORD_COUNT,
    summarize_models,
    train_processor,
)


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_checkpoint_of_each_format_restores_and_continues_learning(version):
    stored = msgspec.msgpack.decode(
        gzip.decompress((FIXTURE_DIRECTORY / f"checkpoint-{version}.msgpack.gz").read_bytes())
    )
    checkpoint = assemble_checkpoint(dict(stored["records"]))
    processor = make_processor(DEFAULT_LEARNERS, checkpoint.entries)
    assert checkpoint.position.next_offset == 2 * RECORD_COUNT
    assert summarize_models(processor) == stored["facts"]
    train_processor(processor, slice(RECORD_COUNT, None))
    assert [records for _, _, records, *_ in summarize_models(processor)] == [2 * RECORD_COUNT] * 6
