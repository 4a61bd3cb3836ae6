"""How an attack loses value as the cost of its changes grows.

Numba's cache misses changes to a callee in another file, so each file of parity kernels keeps its
own copy of `Decay.__call__`. A test holds them all to this one.
"""

from dataclasses import dataclass

import numpy as np

from feint.core.types import Floats


@dataclass(frozen=True)
class Decay:
    """`exp(−delta · cost)` if `exponential`, and `1 / (1 + delta · cost)` if not."""

    delta: float
    exponential: bool

    def __call__(self, cost: Floats) -> Floats:
        """The share of its value that an attack keeps after changes of this total cost."""
        return np.exp(self.log(cost))

    def log(self, cost: Floats) -> Floats:
        return -self.delta * cost if self.exponential else -np.log1p(self.delta * cost)

    def cost_keeping(self, share: Floats) -> Floats:
        """The inverse: the cost after which an attack keeps this share. It is infinite for 0."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return (-np.log(share) if self.exponential else 1 / share - 1) / self.delta
