"""Different message keys have different models."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftwake.records.layout import Layout
from driftwake.serialization.decoder import Decoder
from tests.support.batches import make_messages

FRAGMENTS = [b"\\", b"x", b"ff", b"5c", b"6b", b"\xff", b"\xc3", b"\xa9", b"0", b"\n", b"k"]
FRAGMENTS += [b"eyless-partition-0", b"empty-key-partition-0"]
KEYS = st.none() | st.lists(st.sampled_from(FRAGMENTS), max_size=5).map(b"".join)


def decode_model_names(keys, partitions=None, layout=None):
    chunks = Decoder(layout).decode_chunks(make_messages([{"features": {}}] * len(keys), keys), partitions)
    return [name for chunk in chunks for name in chunk.batch.keys.tolist()]


def test_ambiguous_keys_are_escaped():
    expected = {
        b"\xff": r"\xff",
        rb"\xff": r"\x5cxff",
        None: "keyless-partition-0",
        b"": "empty-key-partition-0",
        b"keyless-partition-0": r"\x6beyless-partition-0",
        b"empty-key-partition-0": r"\x65mpty-key-partition-0",
    }
    assert decode_model_names(list(expected)) == list(expected.values())


@pytest.mark.parametrize("key", ["shop-1", "é", r"DOMAIN\user", r"C:\xyz", "my-partition-0", "partition-0"])
def test_ordinary_key_is_its_own_name(key):
    assert decode_model_names([key.encode()]) == decode_model_names([key.encode(), None])[:1] == [key]


@settings(derandomize=True, deadline=None)
@given(st.lists(KEYS, min_size=1, max_size=30, unique=True))
def test_names_are_injective_and_independent_of_the_batch(keys):
    names = decode_model_names(keys)
    assert len(set(names)) == len(keys)
    assert names == [decode_model_names([key])[0] for key in keys]


def test_repartitioned_messages_are_named_by_source_partition():
    keys, partitions = [None, b"a", None, b"", b"a"] * 300, np.array([2, 2, 7, 7, 7] * 300)
    expected = ["keyless-partition-2", "a", "keyless-partition-7", "empty-key-partition-7", "a"]
    assert decode_model_names(keys, partitions) == expected * 300
    by_partition = decode_model_names(keys, partitions, Layout(model_per="partition"))
    assert by_partition == [f"partition-{partition}" for partition in partitions]
