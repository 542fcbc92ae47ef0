"""Fixed Share over the lanes of a vector: Herbster and Warmuth, "Tracking the Best Expert" (1998)."""

from typing import ClassVar

from driftwake.kernels import Floats, State, declare_simd_array
from driftwake.kernels.simd import WIDTH, Vector, load, store, sum_lanes

_LABEL_NOISE = 0.02  # added to each likelihood, which bounds the effect of one wrong label


class FixedShareWeights(State, frozen=True):
    """A Bayesian update of each lane's weight, plus a fixed share that lets a low weight recover."""

    stored_names: ClassVar = {"posterior": "earned"}

    posterior = declare_simd_array(WIDTH)

    def get_weights(self, fixed_shares: Vector) -> Vector:
        weights = load(self.posterior, 0) + fixed_shares
        return weights / sum_lanes(weights)

    def update_posterior(self, weights: Vector, probabilities: Floats, label: int) -> None:
        posterior = weights * (load(probabilities, (label, 0)) + _LABEL_NOISE)
        store(self.posterior, 0, posterior / sum_lanes(posterior))
