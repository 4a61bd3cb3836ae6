"""Each row's best size, number of pieces and point of a frontier, against one curve.

k pieces of size s earn `k · s / amount · decay · (1 − q)`. On any step of the curve the largest s
is best, so only a few sizes matter: `amount / k`, each top of the term, and the size just under
each threshold that a rising part of the term crosses.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from feint.attacks.evasions import TIE
from feint.core.kernels import kernel
from feint.core.types import Bools, Floats, Ints

_UNDER = 1e-11  # a size stays this far under a threshold, relative to the scores, against rounding
_SAME_SHARE = 1e-12
_NEW_BANDS = 4  # of a row, to search at first: what they turn up may spare the others

# The payoff, share sent, pieces, size, decay, score, q, point and band of an evasion.
_Evasion: TypeAlias = tuple[float, float, int, float, float, float, float, int, int]


class BandTable(NamedTuple):
    """All rows' bands. Row i has those from `start[i]` to `start[i + 1]`, largest first."""

    amount: Floats
    start: Ints
    least: Floats
    most: Floats
    # Row i's term is number `term[i]`. Term t has the parts from `parts[t]` to `parts[t + 1]`.
    term: Ints
    parts: Ints
    top: Floats
    constant: Floats
    slope: Floats
    curvature: Floats


class Searched(NamedTuple):
    """Each band's frontier at its largest size, as in `Frontiers`. It is empty until searched."""

    first: Ints
    stop: Ints
    decay: Floats
    score: Floats
    lowest: Floats
    decay_at_reach: Floats
    ceiling: Floats  # no evasion in the band, or in a later one of its row, keeps a larger share


class Stakes(NamedTuple):
    thresholds: Floats
    heights: Floats
    split_decay: Floats  # of 1, 2, … pieces
    exponential: bool


@kernel
def ceilings(sizes: Floats, amounts: Floats, split_decay: Floats) -> Floats:
    """The largest share of each amount that pieces of at most each size can keep."""
    found = np.zeros(len(sizes))
    for band, size in enumerate(sizes):
        for k, decay in enumerate(split_decay):
            if (k + 1) * size >= amounts[band]:
                found[band] = max(found[band], decay)
                break
            found[band] = max(found[band], (k + 1) * size / amounts[band] * decay)
    return found


@kernel
def choose(table: BandTable, searched: Searched, stakes: Stakes) -> tuple[Floats, Ints, Bools]:
    """Each row's three choices, as in `Responses`, and the bands whose search could change them.

    A choice is its share, size, decay and score, and then its pieces, point and band.
    """
    rows, passes = len(table.amount), 1 - stakes.heights[0]
    first, stop, decay, score, lowest, decay_at_reach, ceiling = searched
    numbers, places = np.empty((3, 4, rows)), np.empty((3, 3, rows), np.int64)
    unsettled = np.zeros(len(first), np.bool_)
    options = [(0.0, 0.0, 0, 0.0, 0.0, 0.0, 0.0, 0, 0)]
    for i in range(rows):
        bands = range(table.start[i], table.start[i + 1])
        own = first[table.start[i]]
        q = stakes.heights[np.searchsorted(stakes.thresholds, score[own], "right")]
        best = 1 - q
        options.clear()
        options.append((best, 1.0, 1, table.amount[i], 1.0, score[own], q, own, table.start[i]))
        # Nothing beats staying put on the lowest step, and a row of no value has nothing to gain.
        moving = q > stakes.heights[0] and table.amount[i] > 0
        for band in bands:
            if not moving or ceiling[band] * passes < best - TIE:
                break
            for point in range(first[band], stop[band]):
                if decay[point] * passes < best - TIE:
                    break
                best = _try(
                    table, stakes, i, band, point, decay[point], score[point], best, options
                )
        for choice, option in enumerate(_picks(options, best)):
            _, share, pieces, size, kept, sent, _, point, band = option
            numbers[choice, :, i] = share, size, kept, sent
            places[choice, :, i] = pieces, point, band

        last, tied = len(first), max(best - TIE, TIE / 2)
        for band in bands:
            if not moving or ceiling[band] * passes < tied or band > last:
                break
            if first[band] == stop[band]:
                unsettled[band] = True  # each round searches as many new bands as all before it
                last = min(last, band + max(_NEW_BANDS, band - bands.start))
            elif lowest[band] < score[stop[band] - 1]:
                options.clear()
                _try(table, stakes, i, band, -1, decay_at_reach[band], lowest[band], best, options)
                for option in options:
                    unsettled[band] |= option[0] >= tied
    return numbers, places, unsettled


@kernel
def _picks(options: list[_Evasion], best: float) -> tuple[_Evasion, _Evasion, _Evasion]:
    highest = sent = stealthiest = options[0]
    for option in options:
        if option[0] == best:
            highest = sent = stealthiest = option
            break
    for option in options:
        if option[0] >= best - TIE:
            if _preferred(option, sent):
                sent = option
            same = option[6] == stealthiest[6]
            if option[6] < stealthiest[6] or (same and _preferred(option, stealthiest)):
                stealthiest = option
    return highest, sent, stealthiest


@kernel
def _preferred(option: _Evasion, other: _Evasion) -> bool:
    """The larger amount, then the fewer pieces, then the lower cost, and then no change."""
    if abs(option[1] - other[1]) > _SAME_SHARE:
        return option[1] > other[1]
    return (option[2], -option[4], option[7]) < (other[2], -other[4], other[7])


@kernel
def _try(
    table: BandTable,
    stakes: Stakes,
    row: int,
    band: int,
    point: int,
    decay: float,
    score: float,
    best: float,
    options: list[_Evasion],
) -> float:
    """Note the evasions from one point that tie with the `best` or beat it. Return the new best."""
    thresholds, heights, split_decay, exponential = stakes
    amount, least, most = table.amount[row], table.least[band], table.most[band]
    term = table.term[row]
    own = slice(table.parts[term], table.parts[term + 1])
    top, constant = table.top[own], table.constant[own]
    slope, curvature = table.slope[term], table.curvature[term]
    at_most = constant[np.searchsorted(top, most)] + most * (slope + curvature * most)

    for pieces in range(1, len(split_decay) + 1):
        split, whole = split_decay[pieces - 1], amount / pieces
        kept = decay * split
        if not exponential and pieces > 1:
            kept /= decay + split - kept  # the costs add, and each is 1 / decay − 1
        size = min(most, whole)
        if size < least or kept * (1 - heights[0]) < best - TIE:
            break
        part, step = np.searchsorted(top, size), len(heights)
        while step and size >= least and size > 0:
            share = size / whole
            if share * kept * (1 - heights[0]) < best - TIE:
                break
            sent = score + (constant[part] + size * (slope + curvature * size) - at_most)
            if sent < np.inf and (step == len(heights) or sent < thresholds[step - 1]):
                step = np.searchsorted(thresholds, sent, "right")
                payoff = share * kept * (1 - heights[step])
                if payoff >= best - TIE:
                    options.append(
                        (payoff, share, pieces, size, kept, sent, heights[step], point, band)
                    )
                    best = max(best, payoff)
                if not step and share == 1:  # more pieces could only cost more
                    return best
            bottom, under = max(top[part - 1], 0.0) if part else 0.0, 0.0
            if (slope or curvature) and 0 < step < len(heights) and sent < np.inf:
                limit = thresholds[step - 1] - score + at_most - constant[part]
                limit -= _UNDER * (1 + abs(thresholds[step - 1]) + abs(score) + abs(at_most))
                under = _rising_root(slope, curvature, limit)
            if bottom < under < size:
                size = under
            else:
                size, part = bottom, part - 1
    return best


@kernel
def _rising_root(slope: float, curvature: float, limit: float) -> float:
    """Where `size · (slope + curvature · size)` rises through the limit, or 0 if it never does."""
    square = slope * slope + 4 * curvature * limit
    if square < 0 or (slope <= 0 and curvature <= 0):
        return 0.0
    root = math.sqrt(square)
    return 2 * limit / (slope + root) if slope > 0 else (root - slope) / (2 * curvature)
