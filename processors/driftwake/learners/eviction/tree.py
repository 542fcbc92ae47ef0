"""Eviction for Hoeffding trees, whose splits store feature and value indexes."""

import numpy as np
from numpy.typing import NDArray

from driftwake.learners.eviction.base import Eviction, PartView

_LEFT, _RIGHT = range(2)


def prune_splits(tree: PartView, eviction: Eviction) -> int:
    """Replace each split on an evicted feature or value by its right subtree, which missing values reach.

    That frees the leaves of the left subtree, so a tree at `max_leaves` grows again.
    """
    features, is_nominal = np.divmod(tree["splits"], 2)
    is_evicted = np.where(
        is_nominal, np.isin(tree["operands"], eviction.values), np.isin(features, eviction.numeric)
    )
    is_evicted &= tree["children"][:, _LEFT] != 0
    for expert in np.unique(tree["owners"][is_evicted]).tolist():
        _prune_tree(tree, expert - 1, is_evicted)
    return 0


def _prune_tree(tree: PartView, expert: int, is_evicted: NDArray[np.bool_]) -> None:
    children = tree["children"].tolist()
    leaf_slots: list[int] = []
    split_slots: list[int] = []
    nodes = [int(tree["roots"][expert])]  # links; the children of retained split i are at 2i + 1 and 2i + 2
    index = 0
    for _ in range(2 * len(children)):  # terminates even if a snapshot's links form a cycle
        if index == len(nodes):
            break
        slot, is_split = divmod(nodes[index] - 1, 2)
        if is_split and is_evicted[slot]:
            nodes[index] = children[slot][_RIGHT]
            continue
        (split_slots if is_split else leaf_slots).append(slot)
        nodes += children[slot] * is_split
        index += 1

    # A split needs a slot whose leaf is retained, and there is one more leaf than there are splits.
    new_slots = dict(zip(split_slots, leaf_slots, strict=False))
    links = [link if link & 1 else 2 * new_slots[link // 2 - 1] + 2 for link in nodes]
    is_owned = tree["owners"] == expert + 1
    split_values = {
        "splits": tree["splits"][split_slots],
        "operands": tree["operands"][split_slots],
        "children": np.reshape(links[1:], (-1, 2)),
    }
    for name, values in split_values.items():
        tree[name][is_owned] = 0
        tree[name][list(new_slots.values())] = values
    tree["roots"][expert] = links[0]

    freed_slots = np.setdiff1d(np.flatnonzero(is_owned), leaf_slots)
    for array in (tree["owners"], *tree.iterate_arrays("experts", "leaves")):
        array[freed_slots] = 0
    tree["leaf_counts"][expert] = len(leaf_slots)
    tree["used_slot_count"][()] -= len(freed_slots)
