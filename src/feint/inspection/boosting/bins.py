"""A game's columns in bins, as the boosted trees of every fold see them."""

from typing import NamedTuple

import numpy as np

from feint.core.types import Bools, Floats, Ints
from feint.data.schema import Kind, Schema
from feint.scores.tree_sums import category_cuts

_BINS = 230
_MOST_CUTS = 254  # that scikit-learn takes
_CATEGORY_BINS = 48
_END_HALVINGS = 3  # rare extremes often matter most
_PRIOR_ROWS = 20.0  # that draw a category's share of attacks to that of all rows
_RARE = 5.0  # a category with fewer rows is treated as one that was never seen


class Bins(NamedTuple):
    """One column. As in a `TreeScore`, the last level is for a missing cell."""

    top: Floats
    level: Ints  # of each row
    ordered: bool

    @classmethod
    def of(cls, schema: Schema, column: int, cells: Floats, weight: Floats) -> "Bins":
        present = ~np.isnan(cells)
        ordered = schema.kinds[column] != Kind.CATEGORY
        cuts = _cuts(cells[present], weight[present]) if ordered else category_cuts(schema, column)
        level = np.where(present, np.searchsorted(cuts, cells), len(cuts) + 1)
        return cls(np.append(cuts, [np.inf, np.inf]), level.astype(np.int32), bool(ordered))

    def inputs(self, rows: Bools, labels: Floats, weight: Floats) -> Floats:
        """What the trees see of each level. Categories go in order of their share of attacks."""
        count, level = len(self.top), self.level[rows]
        if self.ordered:
            return np.append(np.arange(count - 1.0), np.nan)
        mass, attacks = (np.bincount(level, own, count) for own in (weight, weight * labels))
        prior = attacks.sum() / mass.sum()
        share = np.where(
            mass < _RARE, prior, (attacks + _PRIOR_ROWS * prior) / (mass + _PRIOR_ROWS)
        )
        rank = np.unique(share.round(12), return_inverse=True)[1]
        return np.floor(rank * min(1.0, _CATEGORY_BINS / (rank.max() + 1)))


def _cuts(values: Floats, weight: Floats) -> Floats:
    """Halfway between values: in every gap if there are few, and else near the quantiles."""
    distinct, which = np.unique(values, return_inverse=True)
    gaps = np.arange(len(distinct) - 1)
    if len(distinct) > _BINS:
        mass = np.bincount(which, weight)
        heavy = mass > mass.sum() / _BINS  # as zero often is; it gets a bin to itself
        light = np.cumsum(np.where(heavy, 0, mass))
        ends = 0.5 ** np.arange(1, _END_HALVINGS + 1) / _BINS
        shares = np.concatenate([ends, np.arange(1, _BINS) / _BINS, 1 - ends])
        near = np.searchsorted(light, shares * light[-1] * (1 - 1e-12))
        gaps = np.intersect1d(gaps, np.append(near, np.flatnonzero(heavy[1:] | heavy[:-1])))
    gaps = gaps[:: 1 + len(gaps) // _MOST_CUTS]
    below, above = distinct[gaps], distinct[gaps + 1]
    return np.clip(below / 2 + above / 2, below, np.nextafter(above, -np.inf))
