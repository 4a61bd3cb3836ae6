"""How a score depends on the amount, and so which sizes of a payment need a search of their own.

Within a *band* of sizes the score is `f(other columns) + term(size)`, so one frontier of the other
columns serves the whole band. An additive score has a single band. Trees that test only the amount
make a term, and the others' cuts end the bands. Of any other score nothing is known, so some sizes
are tried, each as a band.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from feint.attacks.evasions import spans
from feint.attacks.frontiers import Attacker
from feint.attacks.proofs import Prover
from feint.core.types import Floats, Ints
from feint.game.moves import Moves
from feint.scores.additive import AdditiveScore
from feint.scores.boosted import tree_cuts
from feint.scores.gated import GatedScore
from feint.scores.rule import Score
from feint.scores.trees.score import TreeScore

# The shares of an amount that are tried. Each takes a search, if other columns can change too.
_FINE_SHARES = np.append(np.geomspace(1, 0.05, 150), np.geomspace(0.05, 1e-4, 40))
_COARSE_SHARES = np.append(np.geomspace(1, 0.1, 16), np.geomspace(0.1, 1e-4, 10))
_MOST_SPLITS_TRIED = 32


class SizeTerm(NamedTuple):
    """`constant[k] + size · (slope + curvature · size)`, for the first k whose `top` is no less.

    It is monotone between two tops, and infinite where the score takes no such size.
    """

    top: Floats
    constant: Floats
    slope: float = 0.0
    curvature: float = 0.0


NO_TERM = SizeTerm(np.full(1, np.inf), np.zeros(1))


class SizeBands(NamedTuple):
    """Each row's bands in a run, from the one that holds its whole amount down."""

    row: Ints
    least: Floats  # both ends belong to the band
    most: Floats
    term: SizeTerm
    complete: bool  # whether they hold every positive size up to the amount


def bands_of(score: Score, attacker: Attacker, moves: Moves, amounts: Floats) -> SizeBands:
    """A row whose amount is 0 has one band, of that size alone."""
    column, inner, cuts = moves.amount, score, np.empty(0)
    assert column is not None
    summed = complete = True
    if isinstance(score, GatedScore):
        inner, cuts = score.inner, score.locked.cuts(column)
        summed = math.isinf(score.cut) and math.isinf(score.ceiling)
    term = NO_TERM
    if isinstance(inner, TreeScore):
        own, term = _of_trees(inner, column) if summed else (tree_cuts(inner, column), term)
        cuts = np.append(cuts, own)
    elif isinstance(inner, AdditiveScore) and column not in getattr(inner, "curves", ()):
        term = _term_of(inner, column)
        if not summed or isinstance(attacker, Prover):  # a proof allows for no slope
            complete = not (term.slope or term.curvature)
            cuts, term = np.append(cuts, term.top), NO_TERM
    else:
        complete = False
    return _between(cuts, term, amounts) if complete else _tried(moves, amounts)


def _of_trees(score: TreeScore, column: int) -> tuple[Floats, SizeTerm]:
    """The cuts of the trees that test other columns too, and the sum of the rest."""
    cuts, inner = tree_cuts(score, column), np.flatnonzero(score.slot >= 0)
    on_amount = np.append(score.columns == column, False)[score.slot]
    root = np.append(np.arange(score.trees), inner.repeat(2))  # at first, each node's parent
    while (root >= score.trees).any():
        root = root[root]
    mixed = np.isin(root, root[(score.slot >= 0) & ~on_amount])
    if not (on_amount & ~mixed).any():
        return cuts, NO_TERM
    # In whole units, so that a score and a difference of terms add up exactly.
    leaf = np.where(mixed, 0, score.forest.leaf) * score.unit
    alone = replace(score, leaf=leaf, intercept=0.0, scorable=np.ones_like(score.scorable))
    top = np.append(cuts, np.inf)
    cells = np.nan_to_num(top), np.full(len(top), column), np.arange(len(top) + 1)
    term = SizeTerm(top, alone(sp.csr_array(cells, (len(top), score.schema.width))))
    return score.top[score.edges[(on_amount & mixed).repeat(np.diff(score.edge_start))] - 1], term


def _term_of(score: AdditiveScore, column: int) -> SizeTerm:
    levels = score.levels
    own = slice(levels.start[column], levels.of_missing[column])
    top, constant = levels.top[own], score.weights[own]
    if score.scorable is not None:
        constant = np.where(score.scorable[own], constant, np.inf)
    if score.polynomial is None:
        return SizeTerm(top, constant)
    slope, curvature = (float(part[column]) for part in score.polynomial)
    if not curvature:
        return SizeTerm(top, constant, slope)
    tops = np.union1d(top, -slope / (2 * curvature))  # it turns at the vertex
    return SizeTerm(tops, constant[np.searchsorted(top, tops)], slope, curvature)


def _between(cuts: Floats, term: SizeTerm, amounts: Floats) -> SizeBands:
    ends = np.concatenate([[0.0], np.unique(cuts[(cuts > 0) & np.isfinite(cuts)]), [np.inf]])
    counts = np.searchsorted(ends[1:], amounts) + 1
    row = np.arange(len(amounts)).repeat(counts)
    band = counts[row] - 1 - spans(np.zeros_like(counts), counts)
    most = np.minimum(ends[band + 1], amounts[row])
    return SizeBands(row, np.minimum(np.nextafter(ends[band], np.inf), most), most, term, True)


def _tried(moves: Moves, amounts: Floats) -> SizeBands:
    pieces = np.arange(1, min(moves.threat.max_split, _MOST_SPLITS_TRIED) + 1)
    shares = _COARSE_SHARES if moves.mutable.any() else _FINE_SHARES
    divisors = np.union1d(pieces, 1 / shares)  # so that k pieces are exactly `amount / k`
    counts = np.where(amounts > 0, len(divisors), 1)
    row = np.arange(len(amounts)).repeat(counts)
    sizes = amounts[row] / divisors[spans(np.zeros_like(counts), counts)]
    return SizeBands(row, sizes, sizes, NO_TERM, False)
