"""A kernel that writes prediction JSON from fragments that msgspec has escaped, with no object per record."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
import numpy as np

from driftwake.core.jit import jit_helper, jit_kernel
from driftwake.kernels import Ints
from driftwake.pipeline.batch_result import BatchResult
from driftwake.records.batch import DictionaryColumn
from driftwake.records.binary_columns import WORD_SIZE, BinaryArrays, BinaryColumn, StringColumn
from driftwake.records.byte_access import copy_words, write_byte, write_word
from driftwake.serialization.json.writer import convert_classes_to_json

_CONSTANTS = (
    *('{"id":', ',"model":', ',"topic":', ',"partition":', ',"offset":', ',"learners":{'),
    *('"prediction":', ',"probabilities":{', '"prediction":null,"probabilities":null', "null", "\\u00"),
    *(',"ready":true', ',"ready":false'),
)
_ID, _MODEL, _TOPIC, _PARTITION, _OFFSET, _LEARNERS, _PREDICTION, _PROBABILITIES, _NO_PREDICTION = range(9)
_NULL, _UNICODE, _READY, _NOT_READY, _TOPIC_NAME, _FIRST_LEARNER = range(9, 15)
_COMMA, _COLON, _OPEN, _CLOSE, _POINT, _ZERO, _NEWLINE, _QUOTE, _ESCAPE, _SPACE = b',:{}.0\n"\\ '
_HEX = np.frombuffer(b"0123456789abcdef", np.uint8)
_MILLION = 1_000_000  # probabilities have six decimals
_THREE_DIGITS = np.array([int.from_bytes(b"%03d" % value, "little") for value in range(1000)], np.uint64)

_encode_lines = msgspec.json.Encoder().encode_lines


class JsonFragments(NamedTuple):
    """_CONSTANTS, the topic, the learners, then each model's key and classes (as values, then as keys)."""

    data: Any
    starts: Ints  # the byte offset of each fragment
    model_starts: Ints  # the index of each model's first fragment, followed by the fragment count


class PredictionRows(NamedTuple):
    result_rows: Ints
    model_indexes: Ints
    known_class_counts: Ints  # at each row, because later classes would depend on the batch boundary
    learned_class_counts: Ints
    partitions: Ints
    offsets: Ints
    ids: BinaryArrays

    def select_rows(self, rows: slice) -> PredictionRows:
        ids = BinaryArrays(self.ids.data, self.ids.starts[rows], self.ids.sizes[rows])
        columns: Any = *(column[rows] for column in self[:-1]), ids
        return PredictionRows(*columns)

    def compute_max_sizes(self, fragments: JsonFragments, learner_count: int) -> Ints:
        """Return an upper bound per row: each learner, plus one, writes all shared and model fragments."""
        bounds = fragments.starts[fragments.model_starts]
        model_sizes = bounds[0] + np.diff(bounds) + 5 * np.diff(fragments.model_starts) + 50
        return (learner_count + 1) * model_sizes[self.model_indexes] + 6 * np.maximum(self.ids.sizes, 0)


@dataclass(frozen=True)
class PredictionValues(Sequence):
    """Message values that are serialized on access, so on the producer's thread and not the step thread."""

    fragments: JsonFragments
    rows: PredictionRows
    max_sizes: Ints
    predictions: Any
    probabilities: Any

    def __len__(self) -> int:
        return len(self.max_sizes)

    def __iter__(self) -> Iterator[bytes]:
        return iter(self[:])

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, slice):
            return self[:][index]
        rows, max_sizes = self.rows.select_rows(index), self.max_sizes[index]
        buffer, sizes = np.empty(WORD_SIZE + max_sizes.sum(), np.uint8), np.empty_like(max_sizes)
        end = _write_messages(buffer, sizes, self.fragments, rows, self.predictions, self.probabilities)
        return BinaryColumn.from_adjacent(buffer[:end].tobytes(), sizes)


def compile_kernels() -> None:
    empty = np.zeros(0, np.int64)
    fragments = JsonFragments(np.frombuffer(b"", np.uint8), empty, empty)
    rows = PredictionRows(
        empty, empty, empty, empty, empty, empty, StringColumn.create_nulls(0).kernel_arrays
    )
    PredictionValues(fragments, rows, empty, np.zeros((1, 0), np.int32), np.zeros((1, 0, 0)))[:]


def build_fragments(names: list[Any], results: BatchResult) -> JsonFragments:
    """`names` has the topic and the learners, and this function appends to it."""
    model_starts = []
    for key, model in zip(results.keys, results.models, strict=True):
        model_starts.append(len(_CONSTANTS) + len(names))
        names += [key, *map(_get_class_value, model.classes), *model.classes]
    lines = "\n".join([*_CONSTANTS, ""]).encode() + _encode_lines(names)  # JSON escapes every line break
    data = np.frombuffer(lines + bytes(WORD_SIZE), np.uint8)
    starts = np.append(0, np.flatnonzero(data == _NEWLINE) + 1)
    return JsonFragments(data, starts, np.array([*model_starts, len(_CONSTANTS) + len(names)]))


@lru_cache(maxsize=4096)
def _get_class_value(name: str) -> bool | int | str:
    return convert_classes_to_json(DictionaryColumn.from_values([name]))[0]


@jit_kernel
def _write_messages(
    buffer: Any, sizes: Ints, fragments: JsonFragments, rows: PredictionRows, predictions: Any, scores: Any
) -> int:
    """`scores` are the probabilities. Like each helper below, return the end offset in `buffer`."""
    end = 0
    for row in range(len(rows.result_rows)):
        start, index, model = end, rows.result_rows[row], rows.model_indexes[row]
        class_count = rows.known_class_counts[row]
        end = _copy_fragment(buffer, end, fragments, _ID)
        if rows.ids.sizes[row] < 0:
            end = _copy_fragment(buffer, end, fragments, _NULL)
        else:
            end = _write_string(buffer, end, fragments, rows.ids, row)
        end = _copy_fragment(buffer, end, fragments, _MODEL)
        end = _copy_fragment(buffer, end, fragments, fragments.model_starts[model])
        end = write_byte(buffer, end, _COMMA)
        prediction = predictions[0, index]
        end = _write_prediction(buffer, end, fragments, model, class_count, prediction, scores[0, index])
        is_ready = rows.learned_class_counts[row] > 1 and prediction >= 0
        end = _copy_fragment(buffer, end, fragments, _READY if is_ready else _NOT_READY)
        end = _copy_fragment(buffer, _copy_fragment(buffer, end, fragments, _TOPIC), fragments, _TOPIC_NAME)
        end = _write_integer(buffer, _copy_fragment(buffer, end, fragments, _PARTITION), rows.partitions[row])
        end = _write_integer(buffer, _copy_fragment(buffer, end, fragments, _OFFSET), rows.offsets[row])
        if len(predictions) > 1:
            end = _copy_fragment(buffer, end, fragments, _LEARNERS)
            for learner in range(len(predictions)):
                end = _copy_fragment(buffer, end, fragments, _FIRST_LEARNER + learner)
                end = write_byte(buffer, write_byte(buffer, end, _COLON), _OPEN)
                prediction, probabilities = predictions[learner, index], scores[learner, index]
                end = _write_prediction(buffer, end, fragments, model, class_count, prediction, probabilities)
                end = write_byte(buffer, write_byte(buffer, end, _CLOSE), _COMMA)
            buffer[end - 1] = _CLOSE
        end = write_byte(buffer, end, _CLOSE)
        sizes[row] = end - start
    return end


@jit_helper
def _write_prediction(
    buffer: Any,
    end: int,
    fragments: JsonFragments,
    model: int,
    class_count: int,
    prediction: int,
    scores: Any,
) -> int:
    if prediction < 0:
        return _copy_fragment(buffer, end, fragments, _NO_PREDICTION)
    first_value = fragments.model_starts[model] + 1
    first_key = first_value + (fragments.model_starts[model + 1] - first_value) // 2
    end = _copy_fragment(buffer, end, fragments, _PREDICTION)
    end = _copy_fragment(buffer, end, fragments, first_value + prediction)
    end = _copy_fragment(buffer, end, fragments, _PROBABILITIES)
    for index in range(max(class_count, prediction + 1)):  # an external prediction may be a new class
        millionths = int(min(scores[index], 1) * _MILLION + 0.5) if scores[index] > 0 else 0
        end = write_byte(buffer, _copy_fragment(buffer, end, fragments, first_key + index), _COLON)
        end = write_byte(buffer, write_word(buffer, end, _format_decimal(np.uint64(millionths))), _COMMA)
    buffer[end - 1] = _CLOSE
    return end


@jit_helper
def _format_decimal(millionths: Any) -> Any:
    """Return the eight characters `d.dddddd` as a little-endian word."""
    thousand = np.uint64(1000)
    thousandths = millionths // thousand
    decimals = _THREE_DIGITS[thousandths % thousand] | _THREE_DIGITS[millionths % thousand] << np.uint64(24)
    return np.uint64(_ZERO | _POINT << 8) + thousandths // thousand | decimals << np.uint64(16)


@jit_helper
def _copy_fragment(buffer: Any, end: int, fragments: JsonFragments, index: int) -> int:
    start, stop = fragments.starts[np.uint64(index)], fragments.starts[np.uint64(index + 1)]
    return copy_words(buffer, end, fragments.data, start, stop - start - 1)


@jit_helper
def _write_string(buffer: Any, end: int, fragments: JsonFragments, strings: BinaryArrays, row: int) -> int:
    end = write_byte(buffer, end, _QUOTE)
    for offset in range(strings.starts[row], strings.starts[row] + strings.sizes[row]):
        byte = np.int64(strings.data[np.uint64(offset)])
        if byte < _SPACE or byte in (_QUOTE, _ESCAPE):
            end = write_byte(buffer, _copy_fragment(buffer, end, fragments, _UNICODE), _HEX[byte >> 4])
            byte = _HEX[byte & 15]
        end = write_byte(buffer, end, byte)
    return write_byte(buffer, end, _QUOTE)


@jit_helper
def _write_integer(buffer: Any, end: int, value: int) -> int:
    width, limit, remainder, ten = 1, np.uint64(10), np.uint64(value), np.uint64(10)
    while remainder >= limit:
        width, limit = width + 1, limit * ten
    for digit_index in range(width):
        write_byte(buffer, end + width - 1 - digit_index, _ZERO + int(remainder % ten))
        remainder //= ten
    return end + width
