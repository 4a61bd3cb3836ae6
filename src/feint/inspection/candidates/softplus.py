"""The smooth corner of the logistic loss."""

from collections.abc import Callable

import numpy as np

from feint.core.types import Floats

_STRAIGHT = 37.0  # from here on, log(1 + eˢ) rounds to s
_BLOCK = 1 << 14  # scores


def softplus(scores: Floats) -> tuple[Floats, Floats]:
    """`log(1 + eˢ)` and its slope, from one exponential."""
    return in_blocks(_softplus, scores)


def in_blocks(
    function: Callable[[Floats], tuple[Floats, Floats]], scores: Floats
) -> tuple[Floats, Floats]:
    """A function's value and slope at each score. A block's temporary arrays stay in the cache."""
    if len(scores) <= 2 * _BLOCK:
        return function(scores)
    value, slope = np.empty(len(scores)), np.empty(len(scores))
    for first in range(0, len(scores), _BLOCK):
        block = slice(first, first + _BLOCK)
        value[block], slope[block] = function(scores[block])
    return value, slope


def _softplus(scores: Floats) -> tuple[Floats, Floats]:
    slope = np.exp(np.minimum(scores, _STRAIGHT))
    value = 1 + slope
    slope /= value
    return np.maximum(np.log(value, out=value), scores, out=value), slope
