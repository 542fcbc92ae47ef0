"""A sliding window of the most recent examples and their labels."""

from typing import ClassVar

import numpy as np

from driftwake.kernels import State, declare_int, declare_int_array
from driftwake.learners.auto.arithmetic import view_as
from driftwake.learners.auto.example import Example
from driftwake.learners.auto.scaling import Scaling

MAX_WINDOW_SIZE = 2048  # a power of two


class Window(State, frozen=True):
    """A ring buffer: record number n has index n mod the capacity."""

    stored_names: ClassVar = {"record_count": "count", "class_count": "known_classes"}

    record_count = declare_int()  # includes the records that have been overwritten
    class_count = declare_int(at_most="classes")
    labels = declare_int_array("window_capacity", below="classes")
    words = declare_int_array("columns", "stride", padded=True)  # four 16-bit codes per word

    def get_index(self, record: int) -> int:
        return record & (len(self.labels) - 1)

    def get_label(self, record: int) -> int:
        return self.labels[np.uint64(self.get_index(record))]

    def get_size(self) -> int:
        return max(0, min(self.record_count, len(self.labels)))

    def append_example(self, example: Example, column_count: int, label: int) -> None:
        index = self.get_index(self.record_count)
        for column in range(column_count):
            view_as(self.words[column], np.int16)[index] = example.codes[column]
        self.labels[index] = label
        self.class_count = max(self.class_count, label + 1)
        self.record_count += 1

    def rescale_column(self, column: int, scaling: Scaling) -> None:
        codes = view_as(self.words[column], np.int16)
        for index in range(self.get_size()):
            codes[index] = scaling.rescale_code(codes[index])
