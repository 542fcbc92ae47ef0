"""The features, values and classes that one model knows, and the limits on them."""

import logging
from collections.abc import Iterable, Mapping
from functools import lru_cache

import numpy as np

from driftwake.kernels import Ints
from driftwake.learners.auto.encoder import MAX_INPUTS
from driftwake.learners.base import MAX_FEATURES
from driftwake.learners.eviction import Eviction
from driftwake.models.encoding.name_table import Name, NameTable, VocabularyData
from driftwake.models.encoding.symbol_table import CLASSES, FEATURES, compute_symbols, get_symbol_id
from driftwake.models.encoding.usage import KINDS, NOMINAL, NUMERIC, VALUES, compute_fingerprints, record_use
from driftwake.models.encoding.usage_tracker import UsageData, UsageTracker

log = logging.getLogger(__name__)

MAX_VALUES = 1_000  # of one feature
MAX_CLASSES = 1_000
MAX_CELLS = 250_000  # (features + values) x classes, to which a learner's size is proportional


class Vocabulary(NameTable):
    """Only labelled records add or evict features and values, so predicting never changes a model.

    Once a group of names has reached a limit, a new name is added only when it repeats. If the group has no
    capacity for it, unused names are evicted in bulk, at times that `UsageTracker` schedules.
    """

    __slots__ = ("usage",)

    def __init__(
        self, names: VocabularyData, usage_data: UsageData | None = None, merges_classes: bool = True
    ) -> None:
        """Raise ValueError if `names` or `usage_data` is inconsistent."""
        super().__init__(names, merges_classes)
        full_groups = [get_symbol_id("nominal", feature) for feature in names.full_features]
        for group in full_groups + [FEATURES] * names.too_many_features + [CLASSES] * names.too_many_classes:
            self.set_symbol(group - 1, 0)
        self.usage = UsageTracker(self, usage_data) if usage_data else None
        self._update_tracking()

    def register_class(self, name: str) -> bool:
        """Add the class `name` if it is new. Return False if a limit rejects it."""
        names = self.names
        if self.get_class_symbol(name) in self.symbol_indexes:
            return True
        cell_count = sum(names.get_lengths()) * (len(names.classes) + 1)  # free indexes occupy memory too
        if len(names.classes) < MAX_CLASSES and cell_count <= MAX_CELLS:
            self.add_class(name)
            self._update_tracking()
            return True
        names.too_many_classes = True
        self._set_limit_marker(CLASSES)
        return False

    def register_features(self, numeric: Iterable[str], nominal: Mapping[str, str]) -> Eviction | None:
        """Add the new features and values of one labelled record, sorted by name.

        An eviction excludes the record's own names and frees indexes only for later records, so the record's
        prediction does not depend on whether it has a label.
        """
        blocked_groups: set[int] = set()  # those that lack capacity for a repeated name
        old_revision, indexes = self.revision, self.symbol_indexes
        numeric, nominal_items = sorted(numeric), sorted(nominal.items())
        for feature, symbol in zip(numeric, compute_symbols(("numeric",), numeric), strict=True):
            if symbol not in indexes:
                self._add_within_limits(NUMERIC, (feature,), blocked_groups)
        for feature, value in nominal_items:
            is_known = get_symbol_id("nominal", feature) in indexes
            is_known = is_known or self._add_within_limits(NOMINAL, (feature,), blocked_groups)
            if is_known and get_symbol_id("values", feature, value) not in indexes:
                self._add_within_limits(VALUES, (feature, value), blocked_groups)
        self._update_tracking()
        if not (usage := self.usage):
            return None
        time = usage.time
        for group in blocked_groups:
            self.set_symbol(group - 1, max(usage.next_eviction_time, time + 1))
        needs_inputs = self.revision > old_revision and self._count_inputs() > MAX_INPUTS
        if time < usage.next_eviction_time or not (blocked_groups or needs_inputs):
            return None
        history = usage.history
        for kind, names in enumerate((zip(numeric), zip(nominal), nominal_items)):
            for name in names:
                if (index := indexes.get(get_symbol_id(KINDS[kind], *name))) is not None:
                    record_use(history, kind, index, time)
        old_count, eviction = sum(self.active_counts), self._evict_names(usage)
        usage.schedule_eviction(old_count - sum(self.active_counts), has_backoff=not needs_inputs)
        return eviction

    def _add_within_limits(self, kind: int, name: Name, blocked_groups: set[int]) -> bool:
        """Return whether the name was added."""
        group, gap = get_symbol_id("nominal", name[0]) if kind == VALUES else FEATURES, None
        if is_limited := group - 1 in self.symbol_indexes:
            (fingerprint,) = compute_fingerprints(name[:1])
            if kind == VALUES:
                (fingerprint,) = compute_fingerprints(name[1:], seed=fingerprint)
            if not self.usage or (gap := self.usage.find_repeat_gap(fingerprint)) is None:
                return False
        is_group_full = self._are_values_full(name[0]) if kind == VALUES else self._are_features_full()
        if not (is_group_full or self._are_cells_full()):
            if self.usage:  # before `add_name`, so that an interrupt cannot leave an index out of bounds
                self.usage.start_history(kind, self.get_next_index(kind), gap)
            self.add_name(kind, name)
            return True
        if is_limited:
            blocked_groups.add(group)
        elif kind == VALUES:
            self.names.full_features.append(name[0])
        else:
            self.names.too_many_features = True
        self._set_limit_marker(group)
        return False

    def _evict_names(self, usage: UsageTracker) -> Eviction:
        """Evict from each pool that is full: one feature's values, all features, or all cells."""
        names, old_indexes = self.names, [self.list_active_indexes(kind) for kind in range(len(KINDS))]

        def evict_from_pool(pool: Mapping[int, Ints]) -> None:
            # Values first, since removing a nominal feature removes its remaining values.
            for kind, index in sorted(usage.select_evicted_names(pool).tolist(), reverse=True):
                self.remove_name(kind, index)

        for feature in filter(self._are_values_full, names.full_features):
            evict_from_pool({VALUES: np.sort(self.value_indexes[feature])})
        if names.too_many_features and self._are_features_full():
            evict_from_pool({kind: self.list_active_indexes(kind) for kind in (NUMERIC, NOMINAL)})
        if names.is_limited and self._are_cells_full():
            evict_from_pool({kind: self.list_active_indexes(kind) for kind in (NUMERIC, NOMINAL, VALUES)})
        numeric, nominal, values = (
            indexes[np.isin(indexes, names.free_indexes.get(kind_name, []))]
            for kind_name, indexes in zip(KINDS, old_indexes, strict=True)
        )
        stale_values = old_indexes[VALUES][usage.find_stale_names(VALUES, old_indexes[VALUES])]
        return Eviction(numeric, nominal, values, stale_values)

    def _update_tracking(self) -> None:
        """Track usage from half of any limit, so that smaller models spend no time or memory on it."""
        names, counts = self.names, self.active_counts
        if not self.usage and (
            names.is_limited
            or 2 * (counts[NUMERIC] + counts[NOMINAL]) >= MAX_FEATURES
            or (
                2 * counts[VALUES] >= MAX_VALUES
                and 2 * max(map(len, self.value_indexes.values())) >= MAX_VALUES
            )
            or 2 * sum(counts) * len(names.classes) >= MAX_CELLS
            or 2 * self._count_inputs() >= MAX_INPUTS
        ):
            self.usage = UsageTracker(self)
        if self.usage and names.is_limited:
            self.usage.reserve_candidates()

    def _are_values_full(self, feature: str) -> bool:
        return len(self.value_indexes.get(feature, ())) >= MAX_VALUES

    def _are_features_full(self) -> bool:
        return self.active_counts[NUMERIC] + self.active_counts[NOMINAL] >= MAX_FEATURES

    def _are_cells_full(self) -> bool:
        return (sum(self.active_counts) + 1) * len(self.names.classes) > MAX_CELLS

    def _count_inputs(self) -> int:
        """Count the inputs of the `auto` learner, whose limit can be reached before the vocabulary's."""
        return self.active_counts[NUMERIC] + self.active_counts[VALUES]

    def _set_limit_marker(self, group: int) -> None:
        if group - 1 not in self.symbol_indexes:
            self.set_symbol(group - 1, 0)
            for limit in self.names.list_reached_limits():
                _log_limit_once(limit)


@lru_cache(maxsize=4096)
def _log_limit_once(limit: str) -> None:
    log.warning("A model has reached a limit: %s.", limit)
