"""Numerical functions that the experts share."""

from typing import Any

from numba import types
from numba.extending import intrinsic
lazy from numba.np.arrayobj import populate_array  # slow to import, and needed only to compile

from driftwake.kernels import Floats, State, declare_int, inline_helper
from driftwake.kernels.simd import WIDTH, Vector, arange, full, get_lane, load, maximum, store, where

MIN_EXPONENT = -32.0  # the lowest argument of `approximate_exp`
NEGLIGIBLE_ERROR = 0.01  # a smaller error in a probability skips the gradient step


class RandomGenerator(State, frozen=True):
    """A linear congruential generator. Its state is stored, so a restored model continues the sequence."""

    seed = declare_int()

    def draw_int(self, bound: int) -> int:
        self.seed = (self.seed * 1664525 + 1013904223) & 0xFFFFFFFF
        return self.seed * bound >> 32

    def draw_uniform(self) -> float:
        return self.draw_int(1 << 24) / (1 << 24)


@inline_helper
def approximate_exp(x: Any) -> Any:
    """Return (1 + x/64)^64 for a scalar or vector in [MIN_EXPONENT, 0]. Training corrects for the error."""
    power = 1 + x * (1 / 64)
    for _ in range(6):
        power = power * power
    return power


@inline_helper
def apply_softmax(scores: Floats, class_count: int) -> None:
    """Convert `scores[class, lane]` to probabilities, overwriting it, separately for each lane."""
    max_score, exp_sum = load(scores, (0, 0)), full(0)
    for label in range(1, class_count):
        max_score = maximum(max_score, load(scores, (label, 0)))
    for label in range(class_count):
        exponential = approximate_exp(maximum(load(scores, (label, 0)) - max_score, MIN_EXPONENT))
        store(scores, (label, 0), exponential)
        exp_sum += exponential
    normalizer = 1 / exp_sum
    for label in range(class_count):
        store(scores, (label, 0), load(scores, (label, 0)) * normalizer)


@inline_helper
def estimate_label_reliability(model_probability: float, noise_probability: float) -> float:
    """Return the posterior probability that a label came from the model's concept and not from label noise.

    Gradient steps are scaled by it, so that flipped labels far from the decision boundary barely move it.
    """
    return model_probability / (model_probability + noise_probability)


@inline_helper
def build_vector(constants: tuple[float, ...]) -> Vector:
    """Return a vector with `constants` in its first lanes and zero in the rest."""
    vector = full(0)
    for index in range(len(constants)):
        vector = where(arange(0) == index, constants[index], vector)
    return vector


@inline_helper
def find_max_lane(vector: Vector) -> tuple[int, float]:
    """Return the index and value of the first maximum."""
    max_index, max_value = 0, get_lane(vector, 0)
    for index in range(1, WIDTH):
        max_index = index if get_lane(vector, index) > max_value else max_index
        max_value = max(max_value, get_lane(vector, index))
    return max_index, max_value


@intrinsic
def view_as(_: Any, words: Any, dtype: Any) -> Any:
    """Return `words.view(dtype)`, flattened, without NumPy's checks, which cost more than a short loop."""
    view_type = types.Array(dtype.instance_type, 1, "C")
    item_size = dtype.instance_type.bitwidth // 8

    def generate_code(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        source = context.make_array(words)(context, builder, arguments[0])
        view = context.make_array(view_type)(context, builder)
        length = builder.mul(source.nitems, source.nitems.type(8 // item_size))
        data, stride = builder.bitcast(source.data, view.data.type), length.type(item_size)
        populate_array(view, data=data, shape=[length], strides=[stride], itemsize=stride, meminfo=None)
        return view._getvalue()

    return view_type(words, dtype), generate_code
