"""Eviction for Weighted Majority, whose experts store feature ids."""

import numpy as np

from driftwake.learners.eviction.base import Eviction, PartView, compact_rows


def remove_experts(wm: PartView, eviction: Eviction) -> int:
    """Remove the experts that use an evicted feature. The next feature with its index gets new experts."""
    feature_ids = np.concatenate([2 * eviction.numeric + 1, 2 * eviction.nominal + 2])
    is_expert_retained = ~np.isin(wm["subsets.members"][: wm["expert_count"]], feature_ids).any(axis=1)
    for array in wm.iterate_arrays("experts", "", "subsets"):
        compact_rows(array, is_expert_retained)
    wm["expert_count"][()] = is_expert_retained.sum()

    is_feature_retained = ~np.isin(wm["known_features"][: wm["known_count"]], feature_ids)
    compact_rows(wm["known_features"], is_feature_retained)
    wm["known_count"][()] = is_feature_retained.sum()
    for array in wm.iterate_arrays("feature_ids"):
        array[feature_ids] = 0
    return int((~is_expert_retained).sum())
