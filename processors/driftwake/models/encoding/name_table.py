"""One model's names by index, and the hash table through which kernels look them up."""

from bisect import insort
from collections.abc import Iterator
from functools import lru_cache
from operator import neg
from typing import Any

import msgspec
import numpy as np

from driftwake.kernels import Buffer, Ints
from driftwake.kernels.layout import Sizes
from driftwake.models.encoding.symbol_table import (
    EXACT_CLASSES,
    SymbolTable,
    delete_symbol,
    get_symbol_id,
    insert_symbol,
)
from driftwake.models.encoding.usage import KINDS, NOMINAL, VALUES
from driftwake.records.labels import get_class_key

Name = tuple[str, ...]  # a feature, or a feature and a value

_SYMBOL_TABLE = SymbolTable()
_INITIAL_SIZES = ("slot_count", 16), ("history_capacity", 0), ("candidate_count", 0)


class VocabularyData(msgspec.Struct, array_like=True):
    numeric: list[str] = []
    nominal: list[str] = []
    values: list[tuple[str, str]] = []  # feature and value
    classes: list[str] = []
    # The limits that have rejected a name.
    full_features: list[str] = []
    too_many_features: bool = False
    too_many_classes: bool = False
    # Since format 3. By kind, in descending order. An evicted name stays listed until its index is reused.
    free_indexes: dict[str, list[int]] = {}

    @property
    def is_limited(self) -> bool:
        """Whether a limit has rejected a feature or a value."""
        return self.too_many_features or bool(self.full_features)

    def get_sizes(self) -> Sizes:
        return _build_sizes(len(self.numeric), len(self.nominal), len(self.values), len(self.classes))

    def get_entries(self, kind: int) -> list[Any]:
        return getattr(self, KINDS[kind])

    def get_lengths(self) -> tuple[int, int, int]:
        """Return the entry count of each kind, including free indexes."""
        return len(self.numeric), len(self.nominal), len(self.values)

    def iterate_active(self, kind: int) -> Iterator[tuple[int, Any]]:
        """Yield the index and name of each entry of `kind` that is not evicted."""
        free_indexes = set(self.free_indexes.get(KINDS[kind], ()))
        return (entry for entry in enumerate(self.get_entries(kind)) if entry[0] not in free_indexes)

    def list_reached_limits(self) -> list[str]:
        policy = "a new one counts as missing until it repeats and replaces one that is no longer used"
        return [
            *(f"{name!r} has too many distinct values; {policy}" for name in self.full_features),
            *[f"there are too many features; {policy}"] * self.too_many_features,
            *["there are too many classes; records of new ones are refused"] * self.too_many_classes,
        ]


class NameTable:
    """Keeps `names` and `symbol_table` consistent as features and values are added and removed."""

    __slots__ = (
        "__weakref__",
        "_slots",
        "active_counts",
        "merges_classes",
        "names",
        "revision",
        "symbol_indexes",
        "symbol_table",
        "value_indexes",
    )

    def __init__(self, names: VocabularyData, merges_classes: bool) -> None:
        """Raise ValueError if `names.free_indexes` is invalid."""
        self.names, self.merges_classes = names, merges_classes
        self.revision = 0  # counts the changes to `names`
        self.symbol_indexes: dict[int, int] = {}  # a copy of `symbol_table` for Python code
        self.symbol_table = Buffer(_SYMBOL_TABLE, _INITIAL_SIZES)
        self._slots = self.symbol_table["slots"]
        self.active_counts = [0] * len(KINDS)
        self.value_indexes: dict[str, list[int]] = {}  # by nominal feature
        for kind, length in enumerate(names.get_lengths()):
            for index, entry in names.iterate_active(kind) if length else ():
                self._register_name(kind, entry if kind == VALUES else (entry,), index)
            if self.active_counts[kind] + len(names.free_indexes.get(KINDS[kind], ())) != length:
                raise ValueError(f"free_indexes[{KINDS[kind]!r}] has a duplicate or out-of-range index")
        for index, name in enumerate(names.classes):
            self.set_symbol(self.get_class_symbol(name), index)
        if not merges_classes:
            self.set_symbol(EXACT_CLASSES, 0)

    def get_class_symbol(self, name: str) -> int:
        return get_symbol_id("classes", get_class_key(name) if self.merges_classes else name)

    def add_class(self, name: str) -> None:
        self.set_symbol(self.get_class_symbol(name), len(self.names.classes))
        self.names.classes.append(name)
        self.revision += 1

    def get_next_index(self, kind: int) -> int:
        """Return the index that `add_name` assigns next: the lowest free one."""
        free_indexes = self.names.free_indexes.get(KINDS[kind])
        return free_indexes[-1] if free_indexes else len(self.names.get_entries(kind))

    def add_name(self, kind: int, name: Name) -> None:
        entries, free_indexes = self.names.get_entries(kind), self.names.free_indexes.get(KINDS[kind])
        index = free_indexes.pop() if free_indexes else len(entries)
        entries[index : index + 1] = [name if kind == VALUES else name[0]]
        self._register_name(kind, name, index)
        self.revision += 1

    def remove_name(self, kind: int, index: int) -> None:
        """Free `index` for reuse. A nominal feature is removed with its values and its limit marker."""
        names, entry = self.names, self.names.get_entries(kind)[index]
        name = entry if kind == VALUES else (entry,)
        if kind == VALUES:
            self.value_indexes[name[0]].remove(index)
        elif kind == NOMINAL:
            for value_index in self.value_indexes[entry].copy():
                self.remove_name(VALUES, value_index)
            del self.value_indexes[entry]
            if entry in names.full_features:
                names.full_features.remove(entry)
                self._delete_symbol(get_symbol_id("nominal", entry) - 1)
        self._delete_symbol(get_symbol_id(KINDS[kind], *name))
        insort(names.free_indexes.setdefault(KINDS[kind], []), index, key=neg)
        self.active_counts[kind] -= 1
        self.revision += 1

    def list_active_indexes(self, kind: int) -> Ints:
        free_indexes = self.names.free_indexes.get(KINDS[kind], [])
        return np.delete(np.arange(len(self.names.get_entries(kind))), free_indexes)

    def set_symbol(self, symbol: int, index: int) -> None:
        self.symbol_indexes[symbol] = index
        if 2 * len(self.symbol_indexes) <= len(self._slots):
            insert_symbol(self._slots, symbol, index)
            return
        self.grow_symbol_table("slot_count", 4 * len(self._slots))
        self._slots[:] = 0
        for entry in self.symbol_indexes.items():
            insert_symbol(self._slots, *entry)

    def grow_symbol_table(self, dimension: str, size: int) -> None:
        self.symbol_table.ensure_capacity(tuple((dict(self.symbol_table.sizes) | {dimension: size}).items()))
        self._slots = self.symbol_table["slots"]

    def _delete_symbol(self, symbol: int) -> None:
        del self.symbol_indexes[symbol]
        delete_symbol(self._slots, symbol)

    def _register_name(self, kind: int, name: Name, index: int) -> None:
        self.set_symbol(get_symbol_id(KINDS[kind], *name), index)
        self.active_counts[kind] += 1
        if kind == NOMINAL:
            self.value_indexes[name[0]] = []
        elif kind == VALUES:
            self.value_indexes.setdefault(name[0], []).append(index)


@lru_cache(maxsize=4096)
def _build_sizes(*counts: int) -> Sizes:
    return tuple(zip(("numeric", "nominal", "values", "classes"), counts, strict=True))
