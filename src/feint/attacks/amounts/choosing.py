"""Each row's best size, number of pieces and point of a frontier, against one curve.

k pieces of size s earn `k · s / amount · decay · (1 − q)`. On any step of the curve the largest s
is best, so only a few sizes matter: `amount / k`, each top of the term, and the size just under
each threshold that a rising part of the term crosses.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from feint.attacks.amounts.bands import SizeBands
from feint.attacks.choosing import Searched
from feint.attacks.evasions import TIE
from feint.core.kernels import in_place
from feint.core.types import Bools, Floats, Ints

_UNDER = 1e-11  # a size stays this far under a threshold, relative to the scores, against rounding
_SAME_SHARE = 1e-12
_NEW_BANDS = 4  # of a row, to search at first: what they turn up may spare the others

_PICK = np.dtype(
    [(name, np.float64) for name in ("payoff", "share", "size", "decay", "score", "q")]
    + [(name, np.int64) for name in ("pieces", "point", "band")],
    align=True,
)
_BEST, _SENT, _STEALTHIEST, _AT_HAND = range(4)  # the places of a row's picks


class BandTable(NamedTuple):
    """All rows' bands. Row i has those from `start[i]` to `start[i + 1]`, largest first."""

    amount: Floats
    start: Ints
    least: Floats
    most: Floats
    # Each band's sizes lie in a run of the parts of all terms, end to end.
    first_part: Ints
    last_part: Ints
    dip: Floats  # no size in a band takes its scores further under those of its largest
    slope: Floats  # of each band's term
    curvature: Floats
    top: Floats  # of each part
    constant: Floats

    @classmethod
    def of(
        cls, amounts: Floats, members: Sequence[Ints], found: Sequence[SizeBands]
    ) -> "BandTable":
        """From the bands of several scores, each of which has some of the rows as `members`."""
        columns, parts = [], 0
        for own, (row, least, most, term, _) in zip(members, found, strict=True):
            first, last = np.searchsorted(term.top, [least, most])
            dip = np.full(len(row), -np.inf)
            if not (term.slope or term.curvature) and np.isfinite(term.constant).all():
                runs = np.column_stack([first, last + 1]).ravel()
                dip = (
                    np.minimum.reduceat(np.append(term.constant, 0), runs)[::2]
                    - term.constant[last]
                )
            shape = np.full(len(row), term.slope), np.full(len(row), term.curvature)
            columns.append((own[row], least, most, parts + first, parts + last, dip, *shape))
            parts += len(term.top)
        row, *by_band = map(np.concatenate, zip(*columns, strict=True))
        order = np.argsort(row, kind="stable")
        start = np.searchsorted(row[order], np.arange(len(amounts) + 1))
        by_part = (np.concatenate([bands.term[k] for bands in found]) for k in (0, 1))
        return cls(amounts, start, *(column[order] for column in by_band), *by_part)


class Stakes(NamedTuple):
    thresholds: Floats
    heights: Floats
    split_decay: Floats  # of 1, 2, … pieces
    exponential: bool
    ceiling: Floats  # no evasion in each band, or in a later one of its row, keeps a larger share


def ceilings(sizes: Floats, amounts: Floats, split_decay: Floats) -> Floats:
    """The largest share of each amount that pieces of at most each size can keep."""
    found, short = np.zeros(len(sizes)), np.arange(len(sizes))
    for pieces, decay in enumerate(split_decay, 1):
        sent = pieces * sizes[short]
        less = sent < amounts[short]
        share = np.divide(sent, amounts[short], out=np.ones(len(sent)), where=less)
        found[short], short = np.maximum(found[short], share * decay), short[less]
    return found


def choose(table: BandTable, searched: Searched, stakes: Stakes) -> tuple[NDArray[np.void], Bools]:
    """Each row's three picks, as in `Responses`, and the bands whose search could change them."""
    picks, bands = np.empty((len(table.amount), _AT_HAND + 1), _PICK), len(table.most)
    unsettled = np.zeros(bands, bool)
    _choose(table, searched, stakes, picks, np.empty(bands), unsettled)
    return picks[:, :_AT_HAND], unsettled


@in_place
def _choose(
    table: BandTable,
    searched: Searched,
    stakes: Stakes,
    picks: NDArray[np.void],
    payoffs: Floats,
    unsettled: Bools,
) -> None:
    first, stop, decay, score, lowest, decay_at_reach = searched
    passes, ceiling = 1 - stakes.heights[0], stakes.ceiling
    for i in range(len(picks)):
        own, whole = picks[i], table.start[i]
        q = stakes.heights[_reached(stakes.thresholds, score[first[whole]])]
        # Nothing beats staying put on the lowest step, and a row of no value has nothing to gain.
        moving = q > stakes.heights[0] and table.amount[i] > 0
        best, end = 1 - q, whole
        while moving and end < table.start[i + 1] and ceiling[end] * passes >= best - TIE:
            points = first[end], stop[end]
            payoffs[end] = _try(table, stakes, i, end, decay, score, points, best, own, False)
            best, end = max(best, payoffs[end]), end + 1

        # Only now is it known which evasions tie with the best.
        own[_BEST]["payoff"] = -1.0
        if 1 - q >= best - TIE:
            sent = score[first[whole]]
            _pick(own, 1 - q, 1.0, table.amount[i], 1.0, sent, q, 1, first[whole], whole)
        for band in range(whole, end):
            if payoffs[band] >= best - TIE:
                _try(
                    table, stakes, i, band, decay, score, (first[band], stop[band]), best, own, True
                )

        last, tied = len(first), max(best - TIE, TIE / 2)
        for band in range(whole, end):
            if ceiling[band] * passes < tied or band > last:
                break
            if first[band] == stop[band]:
                unsettled[band] = True  # each round searches as many new bands as all before it
                last = min(last, band + max(_NEW_BANDS, band - whole))
            elif lowest[band] < score[stop[band] - 1]:
                points = band, band + 1
                hope = _try(
                    table, stakes, i, band, decay_at_reach, lowest, points, best, own, False
                )
                unsettled[band] = hope >= tied


@in_place
def _try(
    table: BandTable,
    stakes: Stakes,
    row: int,
    band: int,
    decay: Floats,
    score: Floats,
    points: tuple[int, int],
    best: float,
    picks: NDArray[np.void],
    picking: bool,
) -> float:
    """The highest payoff from a run of points, if it ties with the `best` or beats it."""
    thresholds, heights, split_decay, exponential, _ = stakes
    amount, least, most = table.amount[row], table.least[band], table.most[band]
    top, constant, first, last = (
        table.top,
        table.constant,
        table.first_part[band],
        table.last_part[band],
    )
    slope, curvature = table.slope[band], table.curvature[band]
    at_most = constant[last] + most * (slope + curvature * most)
    highest, passes = -1.0, 1 - heights[0]

    for point in range(*points):
        if decay[point] * passes < best - TIE:
            break
        lowest = _reached(thresholds, score[point] + table.dip[band])  # of the steps in reach
        through, holding = 1 - heights[lowest], last
        for pieces in range(1, len(split_decay) + 1):
            split, whole = split_decay[pieces - 1], amount / pieces
            kept = decay[point] * split
            if not exponential and pieces > 1:
                kept /= decay[point] + split - kept  # the costs add, and each is 1 / decay − 1
            size = min(most, whole)
            if size < least or kept * through < best - TIE:
                break
            while holding > first and top[holding - 1] >= size:
                holding -= 1
            part, step, share = holding, len(heights), 0.0
            while step > lowest and size >= least and size > 0:
                share = size / whole
                if share * kept * through < best - TIE:
                    break
                sent = score[point] + (constant[part] + size * (slope + curvature * size) - at_most)
                if sent < np.inf and (step == len(heights) or sent < thresholds[step - 1]):
                    step = _reached(thresholds, sent)
                    q = heights[step]
                    payoff = share * kept * (1 - q)
                    if picking and payoff >= best - TIE:
                        _pick(picks, payoff, share, size, kept, sent, q, pieces, point, band)
                    highest, best = max(highest, payoff), max(best, payoff)
                bottom, under = top[part - 1] if part > first else 0.0, 0.0
                if (slope or curvature) and 0 < step < len(heights) and sent < np.inf:
                    above = thresholds[step - 1]
                    limit = above - score[point] + at_most - constant[part]
                    limit -= _UNDER * (1 + abs(above) + abs(score[point]) + abs(at_most))
                    under = _rising_root(slope, curvature, limit)
                if bottom < under < size:
                    size = under
                else:
                    size, part = bottom, part - 1
            if step == lowest and share == 1:  # more pieces could only cost more
                break
    return highest


@in_place
def _pick(
    picks: NDArray[np.void],
    payoff: float,
    share: float,
    size: float,
    decay: float,
    score: float,
    q: float,
    pieces: int,
    point: int,
    band: int,
) -> None:
    """Let an evasion that ties with the best replace each pick to which it is preferred."""
    new, first = picks[_AT_HAND], picks[_BEST]["payoff"] < 0
    new["payoff"], new["share"], new["size"], new["decay"] = payoff, share, size, decay
    new["score"], new["q"], new["pieces"], new["point"], new["band"] = score, q, pieces, point, band
    if payoff > picks[_BEST]["payoff"]:
        picks[_BEST] = new
    for place in range(_SENT, _STEALTHIEST + 1):
        # The larger amount, then the fewer pieces, then the lower cost, and then no change.
        old = picks[place]
        if place == _STEALTHIEST and q != old["q"]:
            preferred = q < old["q"]
        elif abs(share - old["share"]) > _SAME_SHARE:
            preferred = share > old["share"]
        else:
            preferred = (pieces, -decay, point) < (old["pieces"], -old["decay"], old["point"])
        if first or preferred:
            picks[place] = new


@in_place
def _reached(ascending: Floats, value: float) -> int:
    """How many are at or under the value. NumPy's search takes long to compile."""
    low, high = 0, len(ascending)
    while low < high:
        middle = (low + high) >> 1
        low, high = (low, middle) if value < ascending[middle] else (middle + 1, high)
    return low


@in_place
def _rising_root(slope: float, curvature: float, limit: float) -> float:
    """Where `size · (slope + curvature · size)` rises through the limit, or 0 if it never does."""
    square = slope * slope + 4 * curvature * limit
    if square < 0 or (slope <= 0 and curvature <= 0):
        return 0.0
    root = math.sqrt(square)
    return 2 * limit / (slope + root) if slope > 0 else (root - slope) / (2 * curvature)
