from hypothesis import given
from hypothesis import strategies as st

from driftwake.records.binary_columns import BinaryColumn
from driftwake.records.dictionary_encoding import find_distinct_items


def test_empty_items_start_inside_the_concatenated_buffer():
    first = BinaryColumn.from_values([None, b"excluded", b"", b"last"])[[0, 2, 3]]
    concatenated = BinaryColumn.concatenate([first, BinaryColumn.from_values([b"more"])])
    assert concatenated.tolist() == [None, b"", b"last", b"more"]
    assert all(0 <= start <= len(concatenated.data) for start in concatenated.starts)


ITEMS = st.lists(
    st.none() | st.sampled_from([b"", b"\0", b"12345678", b"12345678\0"]) | st.binary(max_size=20)
)


@given(ITEMS, ITEMS)
def test_concatenation_and_dictionary_encoding_match_lists(first, second):
    concatenated = BinaryColumn.concatenate(
        [BinaryColumn.from_values(first)[::-1], BinaryColumn.from_values(second)[1:]]
    )
    assert concatenated.tolist() == (items := first[::-1] + second[1:])
    codes, distinct_items = find_distinct_items(concatenated)
    assert [item or b"" for item in distinct_items[codes]] == [item or b"" for item in items]
    assert len(distinct_items) == len({item or b"" for item in items})
