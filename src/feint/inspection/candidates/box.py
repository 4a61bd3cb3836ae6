"""The box that bounds how far one change can move an additive score."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from feint.core.types import Floats, Ints
from feint.data.levels import Levels
from feint.data.schema import Kind


@dataclass(frozen=True)
class Box:
    """The levels' weights are `expand @ θ`, for `lower ≤ θ ≤ upper`."""

    expand: sp.csr_array
    lower: Floats
    upper: Floats


def build_box(levels: Levels, bound: Floats, direction: Ints) -> Box:
    """No change that column j allows may lower the score by more than `bound[j]`.

    Levels that the fit never saw get no parameter, and so the neutral weight 0.
    """
    schema = levels.schema
    plain_flag = (schema.kinds == Kind.FLAG) & ~schema.missing
    fitted = levels.reachable.copy()
    fitted[levels.start[:-1][plain_flag]] = False  # absent is 0, so present may span ±bound
    own = np.flatnonzero(fitted)
    column = levels.column[own]
    upper = np.where(plain_flag, bound, bound / 2)[column]
    lower = -upper
    upper[plain_flag[column] & (direction[column] > 0)] = np.inf
    lower[plain_flag[column] & (direction[column] < 0)] = -np.inf
    out_of_reach = np.isnan(levels.typical[own]) & (direction[column] != 0)
    lower[out_of_reach], upper[out_of_reach] = -np.inf, np.inf

    ramps = _ramps(levels, np.flatnonzero(~plain_flag & (direction != 0)), direction)
    return Box(
        sp.hstack([sp.eye_array(levels.count, format="csc")[:, own], ramps], format="csr"),
        np.append(lower, np.zeros(ramps.shape[1])),
        np.append(upper, np.full(ramps.shape[1], np.inf)),
    )


def _ramps(levels: Levels, columns: Ints, direction: Ints) -> sp.csc_array:
    """Centred steps that rise the way the attacker must move, and so never help it."""
    blocks, places = [], []
    for j in columns:
        own = np.arange(levels.start[j], levels.start[j + 1] - 1)
        steps = np.tri(len(own), len(own) - 1, -1)
        blocks.append(sp.coo_array(direction[j] * (steps - steps.mean(axis=0))))
        places.append(own)
    if not blocks:
        return sp.csc_array((levels.count, 0))
    placed = sp.eye_array(levels.count, format="csc")[:, np.concatenate(places)]
    return sp.csc_array(placed @ sp.block_diag(blocks))
