"""The current record, as dense codes for the forest and neighbours and as a sparse vector for the others."""

import numpy as np

from driftwake.kernels import Ints, State, declare_float, declare_float_array, declare_int, declare_int_array
from driftwake.learners.auto.scaling import CODES_PER_SCALE


class Example(State, frozen=True):
    """A term is a non-zero element of the one-hot vector: an input and its value. Term 0 is the bias."""

    codes = declare_int_array("padded_columns", scratch=True)
    term_count = declare_int(scratch=True)
    term_inputs = declare_int_array("terms", scratch=True)
    term_values = declare_float_array("terms", scratch=True)
    squared_norm = declare_float(scratch=True)  # of `term_values`; learning rates are divided by it

    def build_terms(self, column_inputs: Ints, last_input: int) -> None:
        """Derive the terms from `codes`. The input of a nominal column is its code, and its value is 1."""
        self.term_inputs[0], self.term_values[0] = 0, 1.0
        count, squared_norm = 1, 1.0
        for column in range(len(column_inputs)):
            code, numeric_input = self.codes[column], column_inputs[column]
            value = code * (1 / CODES_PER_SCALE) if numeric_input else 1.0 * (code != 0)
            input_index = numeric_input if numeric_input else min(abs(code), last_input)
            self.term_inputs[np.uint64(count)], self.term_values[np.uint64(count)] = input_index, value
            count += code != 0
            squared_norm += value * value
        self.term_count, self.squared_norm = count, squared_norm
