"""Robust scaling of numeric features to 16-bit codes, whatever their unit and distribution.

With z = (x - centre) / scale, the code is CODES_PER_SCALE * z up to |z| = _LINEAR_LIMIT, then logarithmic.
"""

import math
from typing import ClassVar

from driftwake.kernels import (
    State,
    declare_float,
    declare_float_array,
    declare_int_array,
    declare_simd_array,
    inline_helper,
)
from driftwake.kernels.simd import WIDTH, full, load, sum_lanes, where

MIN_CODE, MAX_CODE = -(2**15), 2**15 - 1
CODES_PER_SCALE = 512
_LINEAR_LIMIT = 2.5
_MAX_MAGNITUDE = 31.0  # in scales, so that the difference of two codes also fits 16 bits

_SAMPLE_SIZE = 64
_MAX_SAMPLING_INTERVAL = 31  # prime, to avoid aliasing with a daily or weekly cycle
_REFIT_INTERVAL = 8  # sampled values
_OFFSET_TOLERANCE, _RATIO_TOLERANCE = 1.5, 3.0


class Scaling(State, frozen=True):
    """The centre is the median, and the scale 1.3 median absolute deviations, of a sample of recent values.

    A change invalidates the experts' weights, so once the sample is full it must exceed a tolerance.
    """

    stored_names: ClassVar = {
        "value_counts": "seen",
        "values_until_sample": "waiting",
        "sample_counts": "sampled",
    }

    centres = declare_float_array("numeric")
    scales = declare_float_array("numeric")  # 0 until the feature has varied
    value_counts = declare_int_array("numeric")
    values_until_sample = declare_int_array("numeric")
    sample_counts = declare_int_array("numeric")
    sample = declare_float_array("numeric", _SAMPLE_SIZE)
    values = declare_simd_array(_SAMPLE_SIZE, scratch=True)
    # After a refit, new z = old z * ratio + offset.
    offset = declare_float(scratch=True)
    ratio = declare_float(scratch=True)

    def encode_value(self, feature: int, x: float) -> int:
        """Return the code of `x`. A missing value is 0, like the centre. The feature must have varied."""
        return 0 if math.isnan(x) else _encode_z_score((x - self.centres[feature]) / self.scales[feature])

    def add_value(self, feature: int, x: float) -> bool:
        """Return whether `x` changed the feature's scaling. If so, `rescale_code` converts its old codes."""
        self.value_counts[feature] += 1
        self.values_until_sample[feature] -= 1
        if self.value_counts[feature] == 1:
            self.centres[feature] = x
        is_first_variation = self.scales[feature] == 0 and x != self.centres[feature]
        if self.values_until_sample[feature] > 0 and not is_first_variation:
            return False
        interval = min(1 + self.value_counts[feature] // _SAMPLE_SIZE, _MAX_SAMPLING_INTERVAL)
        self.values_until_sample[feature] = interval
        self.sample[feature, self.sample_counts[feature] % _SAMPLE_SIZE] = x
        self.sample_counts[feature] += 1
        count = self.sample_counts[feature]
        should_refit = count & (count - 1) == 0 if count <= _SAMPLE_SIZE else count % _REFIT_INTERVAL == 0
        return (should_refit or is_first_variation) and self.refit_feature(feature, count)

    def refit_feature(self, feature: int, sample_count: int) -> bool:
        """Estimate the centre and scale from the sample. Return whether they replaced the old ones."""
        length = min(sample_count, _SAMPLE_SIZE)
        self.values[:] = math.inf
        for index in range(length):
            self.values[index] = self.sample[feature, index]
        centre, nonzero_count = self.select_by_rank((length - 1) // 2), 0
        for index in range(length):  # zero deviations are excluded, so that a sparse feature has a scale
            deviation = abs(self.values[index] - centre)
            self.values[index] = deviation if deviation else math.inf
            nonzero_count += deviation > 0
        if nonzero_count == 0:
            return False
        scale = 1.3 * self.select_by_rank(nonzero_count // 2)  # about one standard deviation
        self.offset, self.ratio = (self.centres[feature] - centre) / scale, self.scales[feature] / scale
        is_similar_scale = 1 / _RATIO_TOLERANCE < self.ratio < _RATIO_TOLERANCE
        if sample_count > _SAMPLE_SIZE and abs(self.offset) < _OFFSET_TOLERANCE and is_similar_scale:
            return False
        self.centres[feature], self.scales[feature] = centre, scale
        return True

    def select_by_rank(self, rank: int) -> float:
        """Return `sorted(values)[rank]` by counting, which has no branch to mispredict."""
        selected = math.inf
        for x in self.values:
            count = full(0)
            for start in range(0, _SAMPLE_SIZE, WIDTH):
                count += where(load(self.values, start) <= x, 1, 0)
            selected = min(selected, x if sum_lanes(count) > rank else math.inf)
        return selected

    def rescale_code(self, code: int) -> int:
        magnitude = abs(code) / CODES_PER_SCALE
        if magnitude > _LINEAR_LIMIT:
            magnitude = _LINEAR_LIMIT + math.expm1(magnitude - _LINEAR_LIMIT)
        return _encode_z_score(math.copysign(magnitude, code) * self.ratio + self.offset)


@inline_helper
def _encode_z_score(z: float) -> int:
    magnitude = abs(z)
    if not magnitude <= _LINEAR_LIMIT:  # also true for NaN, which extreme scales can produce
        magnitude = _LINEAR_LIMIT + math.log1p(magnitude - _LINEAR_LIMIT)
        magnitude = magnitude if magnitude < _MAX_MAGNITUDE else _MAX_MAGNITUDE
    return int(math.copysign(magnitude * CODES_PER_SCALE + 0.5, z))
