"""Boxes for the weights of an additive score, within which no move lowers it much for its cost."""

import math
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from feint.core.types import Bools, Floats, Ints
from feint.data.levels import Levels
from feint.data.schema import Kind
from feint.game.joint import JointMove
from feint.game.moves import Moves


@dataclass(frozen=True)
class Box:
    """The levels' weights are `expand @ θ`, for `lower ≤ θ ≤ upper`."""

    expand: sp.csr_array
    lower: Floats
    upper: Floats


def build_box(levels: Levels, bound: Floats, direction: Ints) -> Box:
    """No change that column j allows may lower the score by more than `bound[j]`."""
    return _assembled(levels, *_limits(levels, bound, direction), direction, np.zeros(levels.count))


def box_for(levels: Levels, moves: Moves, width: float, worth: Floats | None = None) -> Box:
    """No move lowers the score by more than `−width · log decay(cost)`.

    A distance counts between the levels' typical values. The columns of one move share its bound,
    equally or by their `worth`.
    """

    def bound(cost: Floats) -> Floats:
        return -width * moves.decay.log(cost) if math.isfinite(width) else np.full(len(cost), width)

    lower, upper = _limits(levels, bound(moves.cost), moves.direction * moves.alone)
    added = np.flatnonzero(moves.words & (moves.direction >= 0))
    cost = moves.cost_from_zero[added]
    free = (cost == 0) & (moves.threat.adaptive_share > 0)  # however wide the box is
    lower[levels.start[added] + 1] = np.where(free, 0.0, -bound(cost))

    rate, slopes = moves.per_unit[levels.column], np.zeros(levels.count)
    gaps = np.nan_to_num(np.diff(levels.typical, append=np.nan))
    slopes[rate > 0] = bound((rate * gaps)[rate > 0])
    blanks = levels.of_missing[moves.per_unit > 0]  # which no distance leads to or from
    lower[blanks], upper[blanks] = -np.inf, np.inf

    if moves.joint and math.isfinite(width):
        tied = (moves.mutable & ~moves.alone)[levels.column]
        bounds = bound(np.array([move.cost for move in moves.joint]))
        lower[tied], upper[tied] = (end[tied] for end in _joint(levels, moves, bounds, worth))
    return _assembled(levels, lower, upper, moves.direction * moves.alone, slopes)


def _plain_flags(levels: Levels) -> Bools:
    """Absent is 0 for these, so present may span the whole bound either way."""
    return (levels.schema.kinds == Kind.FLAG) & ~levels.schema.missing


def _limits(levels: Levels, bound: Floats, direction: Ints) -> tuple[Floats, Floats]:
    """On each level's own weight."""
    flag, way = _plain_flags(levels)[levels.column], direction[levels.column]
    half = np.where(flag, 1.0, 0.5) * bound[levels.column]
    out_of_reach = np.isnan(levels.typical) & (way != 0)
    lower = np.where(out_of_reach | (flag & (way < 0)), -np.inf, -half)
    return lower, np.where(out_of_reach | (flag & (way > 0)), np.inf, half)


def _joint(
    levels: Levels, moves: Moves, bounds: Floats, worth: Floats | None
) -> tuple[Floats, Floats]:
    """A level that no move leads to may be as low as it likes, and one that none leaves as high."""
    width = levels.schema.width
    unit = np.arange(width)  # a one-hot group counts as one column
    for group in levels.schema.observed.one_hot:
        unit[list(group.columns)] = group.columns[0]
    lone_flag = _plain_flags(levels) & (np.bincount(unit, minlength=width)[unit] == 1)
    unit_worth = np.ones(width) if worth is None else np.bincount(unit, worth, width)
    lower, upper = np.full(levels.count, -np.inf), np.full(levels.count, np.inf)
    for move, bound in zip(moves.joint, bounds, strict=True):
        own = np.flatnonzero(np.isin(levels.column, move.columns))
        column, target = levels.column[own], _targets(levels, move)[own]
        share = unit_worth[unit[column]] / unit_worth[np.unique(unit[move.columns])].sum()
        half = bound * share * np.where(lone_flag[column], 1.0, 0.5)
        left = np.bincount(column, target)[column] > target
        lower[own] = np.maximum(lower[own], np.where(target, -half, -np.inf))
        upper[own] = np.minimum(upper[own], np.where(left, half, np.inf))
    return lower, upper


def _targets(levels: Levels, move: JointMove) -> Bools:
    """The levels that the move can lead to."""
    outcomes, target = move.outcomes, np.zeros(levels.count, bool)
    target[levels.of(move.columns[outcomes.indices].astype(np.int32), outcomes.data)] = True
    stored = np.bincount(outcomes.indices, minlength=len(move.columns))
    target[levels.of_zero[move.columns[stored < outcomes.shape[0]]]] = True
    return target


def _assembled(
    levels: Levels, lower: Floats, upper: Floats, direction: Ints, slopes: Floats
) -> Box:
    """A parameter for each level that the fit saw, and for each step up to the next level.

    A step may lower the score by its entry in `slopes`. It may rise freely the way that a one-way
    column must move, since that never helps the attacker.
    """
    flags, fitted = _plain_flags(levels), levels.reachable.copy()
    fitted[levels.start[:-1][flags]] = False
    own = np.flatnonzero(fitted)
    sloped = np.maximum.reduceat(slopes, levels.start[:-1]) > 0
    steps, below = _steps(levels, np.flatnonzero(~flags & (sloped | (direction != 0))), direction)
    one_way = direction[levels.column[below]] != 0
    return Box(
        sp.hstack([sp.eye_array(levels.count, format="csc")[:, own], steps], format="csr"),
        np.append(lower[own], -slopes[below]),
        np.append(upper[own], np.where(one_way, np.inf, slopes[below])),
    )


def _steps(levels: Levels, columns: Ints, direction: Ints) -> tuple[sp.csc_array, Ints]:
    """Centred steps that rise the way the attacker must move, and the level below each."""
    blocks, places = [], []
    for j in columns:
        own = np.arange(levels.start[j], levels.start[j + 1] - 1)
        steps = np.tri(len(own), len(own) - 1, -1)
        blocks.append(sp.coo_array((direction[j] or 1) * (steps - steps.mean(axis=0))))
        places.append(own)
    if not blocks:
        return sp.csc_array((levels.count, 0)), np.empty(0, int)
    placed = sp.eye_array(levels.count, format="csc")[:, np.concatenate(places)]
    below = np.concatenate([own[:-1] for own in places])
    return sp.csc_array(placed @ sp.block_diag(blocks)), below
