"""Assigns columns and inputs, in order of first use, and encodes rows with them.

A column holds a feature's 16-bit code: a scaled number, or the input index of a nominal value. Code 0 means
missing. An input is an element of the one-hot vector: the bias (0), a numeric feature or a nominal value.
"""

import math
from typing import ClassVar

import numpy as np

from driftwake.kernels import State, declare_int, declare_int_array
from driftwake.learners.auto.arithmetic import view_as
from driftwake.learners.auto.example import Example
from driftwake.learners.auto.scaling import Scaling
from driftwake.learners.auto.window import Window
from driftwake.learners.base import NONE, EncodedRow

MAX_INPUTS = 16000  # an input index must fit a 16-bit code; further features and values count as missing


class InputEncoder(State, frozen=True):
    """A numeric feature that has not varied, or a value that has not been learned, has no input."""

    stored_names: ClassVar = {"column_count": "columns_used", "numeric_columns": "number_columns"}

    scaling = Scaling()

    column_count = declare_int(at_most="columns")
    last_input = declare_int(below="inputs")
    numeric_columns = declare_int_array("numeric", at_most="columns")  # column index + 1, or 0 for none
    nominal_columns = declare_int_array("nominal", at_most="columns")
    column_inputs = declare_int_array("columns", below="inputs")  # 0 for a nominal column
    value_inputs = declare_int_array("values", below="inputs")

    def encode_row(self, row: EncodedRow, example: Example) -> None:
        for feature, column in enumerate(self.numeric_columns):
            if column:
                code = self.scaling.encode_value(feature, row.numeric_values[feature])
                example.codes[np.uint64(column - 1)] = code
        for feature, column in enumerate(self.nominal_columns):
            if column:
                value = row.nominal_indexes[np.uint64(feature)]
                code = 0 if value == NONE else self.value_inputs[np.uint64(value)]
                example.codes[np.uint64(column - 1)] = code
        example.build_terms(self.column_inputs[: self.column_count], self.last_input)

    def load_example(self, window: Window, window_index: int, example: Example) -> None:
        for column in range(self.column_count):
            example.codes[column] = view_as(window.words[column], np.int16)[np.uint64(window_index)]
        example.build_terms(self.column_inputs[: self.column_count], self.last_input)

    def update_scaling(self, feature: int, x: float) -> int:
        """Return the feature's column if `x` changed its scaling, otherwise NONE."""
        if math.isnan(x) or not self.scaling.add_value(feature, x):
            return NONE
        if self.numeric_columns[feature] == 0 and self.can_add_column():
            self.last_input += 1
            self.column_inputs[self.column_count] = self.last_input
            self.column_count += 1
            self.numeric_columns[feature] = self.column_count
        return self.numeric_columns[feature] - 1

    def register_nominal_values(self, row: EncodedRow) -> bool:
        """Assign an input to each new nominal value of `row`. Return whether any was assigned."""
        previous_last_input = self.last_input
        for feature in range(len(self.nominal_columns)):
            value = row.nominal_indexes[feature]
            if value == NONE or self.value_inputs[np.uint64(value)]:
                continue
            if self.nominal_columns[feature] == 0 and self.can_add_column():
                self.column_count += 1
                self.nominal_columns[feature] = self.column_count
            if self.last_input < MAX_INPUTS:
                self.last_input += 1
                self.value_inputs[value] = self.last_input
        return self.last_input > previous_last_input

    def can_add_column(self) -> bool:
        return self.last_input < MAX_INPUTS and self.column_count < len(self.column_inputs)
