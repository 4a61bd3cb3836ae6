"""The smooth corner of the logistic loss."""

import numpy as np

from feint.core.types import Floats

_STRAIGHT = 37.0  # from here on, log(1 + eˢ) rounds to s


def softplus(scores: Floats) -> tuple[Floats, Floats]:
    """`log(1 + eˢ)` and its slope, from one exponential."""
    slope = np.exp(np.minimum(scores, _STRAIGHT))
    value = 1 + slope
    slope /= value
    return np.maximum(np.log(value, out=value), scores, out=value), slope
