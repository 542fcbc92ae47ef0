"""Changes to the stored state of learners."""

from functools import partial

import numpy as np

from driftwake.kernels import declare_capacity, declare_int_array, declare_simd_array
from driftwake.learners.auto.window import Window
from driftwake.learners.bayes.naive_bayes import NaiveBayes
from driftwake.learners.bayes.vectorized import VectorizedNaiveBayes
from driftwake.learners.ensembles.blum import BlumTables
from driftwake.learners.ensembles.wm import Wm
from driftwake.learners.numeric_filter import CHANGE_COUNT, LAST_WINDOW_END
from driftwake.learners.trees.hoeffding_tree import HoeffdingTree
from driftwake.models.snapshots.migrations.base import Migration, VariableGetter


def _start_numeric_filter(name: str, feature_axis: int, old: VariableGetter, new: VariableGetter) -> None:
    """Start each learned feature at its last window, which sets its bounds and can never reset it.

    A feature is learned if the variable `name` has a nonzero element at its index along `feature_axis`.
    """
    statistics = np.moveaxis(old(name), feature_axis, 0)
    is_learned = statistics.any(axis=tuple(range(1, statistics.ndim)))
    new("numeric_filter.statistics")[CHANGE_COUNT, np.flatnonzero(is_learned)] = LAST_WINDOW_END // 2


MIGRATIONS = (
    Migration(
        1,
        NaiveBayes,
        {
            "class_counts": declare_simd_array("classes", "experts"),
            "moments": declare_simd_array("numeric", "groups", 3, "experts"),
            "value_counts": declare_simd_array("values", "groups", "experts"),
            "feature_counts": declare_simd_array("nominal", "classes", "experts"),
            "distinct_counts": declare_simd_array("nominal", "experts"),
        },
    ),
    Migration(1, HoeffdingTree, {"slots": declare_capacity(8)}),
    Migration(1, Window, {"words": declare_int_array("columns", "quarter")}),
    Migration(2, NaiveBayes, {"numeric_filter": None}, partial(_start_numeric_filter, "moments", 3)),
    Migration(
        2, VectorizedNaiveBayes, {"numeric_filter": None}, partial(_start_numeric_filter, "moments", 0)
    ),
    Migration(2, BlumTables, {"numeric_filter": None}, partial(_start_numeric_filter, "counts", 0)),
    Migration(2, Wm, {"occurrences": None, "join_records": None, "record_count": None}),
)
