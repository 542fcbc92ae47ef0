"""Compares the scanner with msgspec and `float` on edge cases of JSON syntax."""

import math
import random
import struct
from decimal import Decimal

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftwake.records.binary_columns import BinaryColumn
from driftwake.records.layout import Layout
from driftwake.serialization.json.inferred_schema import InferredSchema

LAYOUT = Layout(label="y", id="id", exclude=("skipped",))
FIELDS = {(name,): frozenset([float]) for name in ("x", "y", "id", "skipped", "é", "a long name")}
SCHEMA = InferredSchema(LAYOUT, FIELDS | {("word",): frozenset([str])})


def scan_numbers(literals):
    """Return the scanner's value for each literal that it matches."""
    columns, mismatches = SCHEMA.scan_values(
        BinaryColumn.from_values(b'{"x":%b}' % text.encode() for text in literals)
    )
    matched_literals = np.delete(np.array(literals, object), mismatches)
    return dict(
        zip(
            matched_literals,
            next(column.values for column in columns if column.name == "x").tolist(),
            strict=True,
        )
    )


def test_numbers_are_rounded_as_python_rounds_them():
    rng = random.Random(0)
    floats = [rng.uniform(-10, 10) * 10.0 ** rng.randint(-60, 60) for _ in range(30_000)]
    literals = [template.format(value) for value in floats for template in ("{!r}", "{:.18e}", "{:.6G}")]
    literals += [f"{rng.uniform(-1, 1) / 10 ** (index % 5):.{index % 19 + 1}f}" for index in range(20_000)]
    literals += [str(rng.getrandbits(index % 63 + 1)) for index in range(5_000)] + ["-0.0", "0e0", "0.000"]
    values_by_literal = scan_numbers(literals)
    assert len(values_by_literal) > 0.99 * len(set(literals))  # some large ones are exactly midway
    assert [struct.pack("d", value) for value in values_by_literal.values()] == [
        struct.pack("d", float(literal)) for literal in values_by_literal
    ]


def test_numbers_near_a_rounding_midpoint_are_exact_or_mismatched():
    rng = random.Random(1)
    lower_floats = [rng.uniform(1, 2) * 2.0 ** rng.randint(-30, 62) for _ in range(20_000)]
    midpoints = [(Decimal(low) + Decimal(math.nextafter(low, math.inf))) / 2 for low in lower_floats]
    values_by_literal = scan_numbers([f"{midpoint:.18e}" for midpoint in midpoints])
    assert 10_000 < len(values_by_literal) < len(midpoints)
    assert all(value == float(text) for text, value in values_by_literal.items())


FRAGMENTS = [b"{", b"}", b"[", b"]", b",", b":", b'"', b'"a"', b'"a":', b" ", b"\n", b"\x0c", b"\x00", b"\\"]
FRAGMENTS += [b"0", b"1", b"12345678", b"-", b"+", b".", b"e", b"E", b"true", b"false", b"null", b"nul", b"/"]
FRAGMENTS += [
    b"\\n",
    b"\\u00e9",
    b"\\ud83d",
    b"\\ude00",
    b"\\x",
    "é".encode(),
    b"\xc3",
    b"\xff",
    b"\x7f",
    b"\xba",
]
TEMPLATES = [b'{"%b":%%b}' % name for name in (b"x", b"y", b"id", b"skipped", b"word")]
TEMPLATES += [
    b'{"word":"%b"}',
    b'{"id":"%b"}',
    b'{"skipped":[%b]}',
    b'{"skipped":[{%b}]}',
    b'{"x":1%b',
    b"%b",
]
NEARLY_JSON = st.builds(
    bytes.__mod__, st.sampled_from(TEMPLATES), st.lists(st.sampled_from(FRAGMENTS), max_size=5).map(b"".join)
)


@settings(max_examples=300)
@given(st.lists(NEARLY_JSON, min_size=20, max_size=40))
def test_every_matched_message_is_a_json_object(messages):
    _, mismatches = SCHEMA.scan_values(BinaryColumn.from_values(messages))
    for row in set(range(len(messages))) - set(mismatches):
        assert type(msgspec.json.decode(messages[row])) is dict


@pytest.mark.parametrize(
    "message",
    [
        b' { "x" : 1 ,\r\n\t"word" : true } ',
        b'{"a long name":2,"x":null,"id":"a\\/b"}',
        b'{"\\u00e9":1,"word":"\\ud83d\\ude00"}',
        '{"é":1e-7,"word":"São Paulo","id":"ü"}'.encode(),
        b'{"skipped":[[],{},{"k":[1.5,"\\"",false]}],"x":-1}',
    ],
)
def test_common_json_syntax_matches_the_schema(message):
    assert SCHEMA.scan_values(BinaryColumn.from_values([message]))[1] == []


def test_invalid_string_sends_only_non_simple_strings_to_the_fallback():
    messages = [b'{"word":"a"}', b'{"skipped":"\xff"}', '{"word":"é"}'.encode(), b'{"x":1,"x":2}', None]
    assert SCHEMA.scan_values(BinaryColumn.from_values(messages))[1] == [1, 2, 3, 4]
