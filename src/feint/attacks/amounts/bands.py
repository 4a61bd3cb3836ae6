"""How a score depends on the amount, and so which sizes of a payment need a search of their own.

Within a *band* of sizes the score is `f(other columns) + term(size)`, so one frontier of the other
columns serves the whole band. An additive score has a single band. Trees have one between each two
of their cuts. Of any other score nothing is known, so some sizes are tried, each as a band.
"""

from typing import NamedTuple

import numpy as np

from feint.attacks.evasions import spans
from feint.core.types import Floats, Ints
from feint.game.moves import Moves
from feint.scores.additive import AdditiveScore
from feint.scores.rule import Score
from feint.scores.trees.score import TreeScore

# The shares of an amount that are tried. Each takes a search, if other columns can change too.
_FINE_SHARES = np.append(np.geomspace(1, 0.05, 150), np.geomspace(0.05, 1e-4, 40))
_COARSE_SHARES = np.append(np.geomspace(1, 0.1, 16), np.geomspace(0.1, 1e-4, 10))
_MOST_SPLITS_TRIED = 32


class Term(NamedTuple):
    """`constant[k] + size · (slope + curvature · size)`, for the first k whose `top` is no less.

    It is monotone between two tops, and infinite where the score takes no such size.
    """

    top: Floats
    constant: Floats
    slope: float = 0.0
    curvature: float = 0.0


_NO_TERM = Term(np.full(1, np.inf), np.zeros(1))


class Bands(NamedTuple):
    """Each row's bands in a run, from the one that holds its whole amount down."""

    row: Ints
    least: Floats  # both ends belong to the band
    most: Floats
    term: Term
    complete: bool  # whether they hold every positive size up to the amount


def bands_of(score: Score, moves: Moves, amounts: Floats) -> Bands:
    """A row whose amount is 0 has one band, of that size alone."""
    column = moves.amount
    assert column is not None
    if (term := _term_of(score, column)) is not None:
        return Bands(np.arange(len(amounts)), np.zeros(len(amounts)), amounts, term, True)
    if isinstance(score, TreeScore) or hasattr(score, "cuts"):
        return _between(_cuts_of(score, column), amounts)
    return _tried(moves, amounts)


def _term_of(score: Score, column: int) -> Term | None:
    """The column's term, if the score is its sum with a function of the other columns."""
    if not isinstance(score, AdditiveScore) or column in getattr(score, "curves", ()):
        return None
    levels = score.levels
    own = slice(levels.start[column], levels.of_missing[column])
    top, constant = levels.top[own], score.weights[own]
    if score.scorable is not None:
        constant = np.where(score.scorable[own], constant, np.inf)
    if score.polynomial is None:
        return Term(top, constant)
    slope, curvature = (float(part[column]) for part in score.polynomial)
    if not curvature:
        return Term(top, constant, slope)
    tops = np.union1d(top, -slope / (2 * curvature))  # it turns at the vertex
    return Term(tops, constant[np.searchsorted(top, tops)], slope, curvature)


def _cuts_of(score: Score, column: int) -> Floats:
    if not isinstance(score, TreeScore):
        return np.asarray(score.cuts(column))  # type: ignore[attr-defined]
    return score.top[np.repeat(score.columns, np.diff(score.start)) == column]


def _between(cuts: Floats, amounts: Floats) -> Bands:
    ends = np.concatenate([[0.0], np.unique(cuts[(cuts > 0) & np.isfinite(cuts)]), [np.inf]])
    counts = np.searchsorted(ends[1:], amounts) + 1
    row = np.arange(len(amounts)).repeat(counts)
    band = counts[row] - 1 - spans(np.zeros_like(counts), counts)
    most = np.minimum(ends[band + 1], amounts[row])
    return Bands(row, np.minimum(np.nextafter(ends[band], np.inf), most), most, _NO_TERM, True)


def _tried(moves: Moves, amounts: Floats) -> Bands:
    pieces = np.arange(1, min(moves.threat.max_split, _MOST_SPLITS_TRIED) + 1)
    shares = _COARSE_SHARES if moves.mutable.any() else _FINE_SHARES
    divisors = np.union1d(pieces, 1 / shares)  # so that k pieces are exactly `amount / k`
    counts = np.where(amounts > 0, len(divisors), 1)
    row = np.arange(len(amounts)).repeat(counts)
    sizes = amounts[row] / divisors[spans(np.zeros_like(counts), counts)]
    return Bands(row, sizes, sizes, _NO_TERM, False)
