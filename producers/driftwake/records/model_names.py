"""Model names from message keys and partitions. Different keys have different names."""

import re
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from driftwake.records.batch import DictionaryColumn
from driftwake.records.binary_columns import BinaryColumn
from driftwake.records.dictionary_encoding import find_distinct_items
from driftwake.records.reading_rules import ReadingRules

Partitions = int | NDArray[np.integer]  # of all messages, or of each message

_NULL_KEY, _EMPTY_KEY = "keyless-partition-", "empty-key-partition-"
# The first byte of text that is ambiguous with an escaped byte, or with the name of a null or empty key.
_AMBIGUOUS_BYTE = re.compile(rf"\\(?=x[0-9a-f]{{2}})|\A(?=(?:{_NULL_KEY}|{_EMPTY_KEY})\d+\Z).".encode())


def name_models_by_partition(partitions: Partitions, row_count: int) -> DictionaryColumn:
    partition_ids, codes = np.unique(partitions, return_inverse=True)
    names = [f"partition-{partition}" for partition in partition_ids]
    return DictionaryColumn(np.full(row_count, codes, np.int32), names)


def name_models_by_key(keys: BinaryColumn, partitions: Partitions, rules: ReadingRules) -> DictionaryColumn:
    """Producers spread null and empty keys over all partitions, so each partition has models for those."""
    codes, distinct_keys = find_distinct_items(keys)
    key_list = distinct_keys.tolist()
    if all(key_list):
        with suppress(UnicodeDecodeError):
            names = list(map(bytes.decode, key_list))
            if "\\" not in (text := "".join(names)) and "-partition-" not in text:
                return DictionaryColumn(codes, names)
    elif (is_empty := keys.sizes == 0).any():  # `find_distinct_items` gives null and empty keys one code
        codes, key_list = np.where(is_empty, len(key_list), codes), [*(key or None for key in key_list), b""]
    if not isinstance(partitions, np.ndarray):
        return DictionaryColumn.from_values(_name_model(key, partitions, rules) for key in key_list)[codes]
    pairs, pair_codes = np.unique(
        np.where(keys.is_nonempty, 0, partitions.astype(np.int64)) * len(key_list) + codes,
        return_inverse=True,
    )
    partition_ids, key_codes = np.divmod(pairs, len(key_list))
    return DictionaryColumn.from_values(
        _name_model(key_list[code], partition, rules)
        for code, partition in zip(key_codes, partition_ids, strict=True)
    )[pair_codes]


def _name_model(key: bytes | None, partition: int, rules: ReadingRules) -> str:
    if not key:
        return f"{_EMPTY_KEY if key is not None and rules.escapes_keys else _NULL_KEY}{partition}"
    if rules.escapes_keys:
        key = _AMBIGUOUS_BYTE.sub(lambda match: rb"\x%02x" % match[0][0], key)
    return key.decode(errors="backslashreplace")
