from typing import NamedTuple

import numpy as np
import pytest

from driftwake.kernels import (
    Buffer,
    Kernel,
    RowGroups,
    State,
    declare_capacity,
    declare_float,
    declare_float_array,
    declare_int,
    declare_simd_array,
)
from driftwake.kernels.simd import (
    APPROXIMATE_LOG_ERROR,
    WIDTH,
    approximate_log,
    load,
    load_or_nan,
    log,
    store,
    sum_lanes,
    where,
)


class LogArrays(NamedTuple):
    inputs: np.ndarray
    logs: np.ndarray


class ScaledSum(State, frozen=True):
    scale: float

    value = declare_float()

    def add_value(self, number):
        self.value += self.scale * number


class RowSums(State, frozen=True):
    part: ScaledSum

    capacity = declare_capacity(1)
    row_count = declare_int(at_most="capacity")
    sums = declare_float_array("capacity")

    def process_rows(self, io, rows):
        for completed_count in range(len(rows)):
            if self.row_count == len(self.sums):
                self.capacity = 2 * self.row_count
                return completed_count
            vector = load(io.inputs, (rows[completed_count], 0))
            store(io.logs, (rows[completed_count], 0), log(vector))
            self.sums[self.row_count] = sum_lanes(where((vector > 1) & (vector < 1e9), vector, 0))
            self.part.add_value(self.sums[self.row_count])
            self.row_count += 1
        return len(rows)


def run_row_sums(inputs, model_indexes):
    buffers = [Buffer(RowSums(ScaledSum(0.5)), ()) for _ in range(max(model_indexes) + 1)]
    io, ends = LogArrays(inputs, np.empty_like(inputs)), np.cumsum(np.bincount(model_indexes))
    groups = RowGroups(np.argsort(model_indexes, kind="stable"), ends - np.bincount(model_indexes), ends)
    handles = np.array([buffer.handle for buffer in buffers])
    Kernel(buffers[0].state)(io, handles, groups, lambda model, _: buffers[model].ensure_capacity())
    return buffers, io.logs


def test_each_buffer_grows_and_receives_only_its_rows():
    inputs = np.arange(7.0 * WIDTH).reshape(7, WIDTH) + 2
    (even, odd), _ = run_row_sums(inputs, [0, 1, 0, 1, 0, 1, 0])
    assert even["sums"].tolist() == inputs[::2].sum(axis=1).tolist()
    assert odd["part.value"] == 0.5 * inputs[1::2].sum()


def test_simd_log_matches_numpy_over_float_range():
    rng = np.random.default_rng(0)
    inputs = np.concatenate([10 ** rng.uniform(-300, 300, (500, WIDTH)), rng.uniform(0.5, 2, (500, WIDTH))])
    assert run_row_sums(inputs, [0] * 1_000)[1] == pytest.approx(np.log(inputs), rel=1e-15, abs=1e-13)


class OldSchema(State, frozen=True):
    capacity = declare_capacity(4)
    table = declare_float_array("capacity", "width")
    dropped = declare_float()


class NewSchema(State, frozen=True):
    capacity = declare_capacity(1)
    table = declare_simd_array("width", "capacity")
    added = declare_float()


def test_convert_to_matches_variables_and_axes_by_name():
    old = Buffer(OldSchema(), (("width", 3),))
    old["table"][:], old["dropped"][()] = np.arange(12).reshape(4, 3), 5
    new = old.convert_to(NewSchema())
    assert new["table"].tolist() == [[*column, 0, 0, 0, 0] for column in old["table"].T]
    assert new["added"] == 0


class ApproximateLogs(State, frozen=True):
    unused = declare_float()

    def process_rows(self, io, rows):
        for row in rows:
            inputs = load_or_nan(io.inputs[row], 0)
            store(io.logs, (row, 0), where(inputs == inputs, approximate_log(inputs), inputs))
        return len(rows)


def test_approximate_log_is_within_error_bound_and_short_row_is_nan_padded():
    inputs = np.concatenate([np.logspace(-300, 300, 5_000), np.linspace(0.5, 2, 5_000)]).reshape(-1, 5)
    io, buffer = LogArrays(inputs, np.empty((len(inputs), WIDTH))), Buffer(ApproximateLogs(), ())
    groups = RowGroups(np.arange(len(inputs)), np.array([0]), np.array([len(inputs)]))
    Kernel(buffer.state)(io, np.array([buffer.handle]), groups)
    assert io.logs[:, :5] == pytest.approx(np.log(inputs), abs=APPROXIMATE_LOG_ERROR)
    assert np.isnan(io.logs[:, 5:]).all()


def test_digest_ignores_unused_capacity():
    (buffer,), _ = run_row_sums(np.full((3, WIDTH), 2.0), [0, 0, 0])
    expected = list(buffer.iterate_digest_chunks())
    buffer["capacity"][...] = 64
    buffer.ensure_capacity()
    assert (len(buffer["sums"]), list(buffer.iterate_digest_chunks())) == (64, expected)
