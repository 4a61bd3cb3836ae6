"""Quantile bins: the levels of a number in feint's own score."""

from functools import cache

import numpy as np

from feint.core.types import Floats, Ints, Rows
from feint.data.levels import Levels
from feint.data.schema import Kind, Schema

_BINS = 16
_END_HALVINGS = 3  # rare extremes often matter most
_ROWS_PER_BIN = 8  # at least, on average; an end bin may have half as many


def quantile_levels(schema: Schema, rows: Rows, weight: Floats) -> Levels:
    by_column = rows.tocsc() if (schema.kinds == Kind.NUMBER).any() else None
    total = weight.sum()

    def split(j: int) -> tuple[Floats, Floats]:
        assert by_column is not None
        cells = slice(by_column.indptr[j], by_column.indptr[j + 1])
        values, weights = by_column.data[cells], weight[by_column.indices[cells]]
        if len(values) < len(weight):
            values, weights = np.append(values, 0.0), np.append(weights, total - weights.sum())
        present = ~np.isnan(values)
        distinct, which = np.unique(values[present], return_inverse=True)
        return _bins(distinct, np.bincount(which, weights[present]).astype(float))

    return Levels.divide(schema, split)


def _bins(values: Floats, mass: Floats) -> tuple[Floats, Floats]:
    """The cuts between bins of ascending `values`, and each bin's median."""
    if not len(values):
        return np.empty(0), np.full(1, np.nan)
    zero_apart = (values == 0) & (mass >= mass.sum() / _BINS)
    # Gap i lies between values i and i + 1.
    gaps = np.flatnonzero(zero_apart[1:] | zero_apart[:-1])
    others = np.flatnonzero(~zero_apart)
    if len(others) > 1:
        gaps = np.union1d(gaps, others[_quantile_gaps(mass[others])])
    below, above = values[gaps], values[gaps + 1]
    cuts = np.minimum(below / 2 + above / 2, np.nextafter(above, -np.inf))
    cuts[zero_apart[gaps]] = 0.0
    cuts[zero_apart[gaps + 1]] = -np.finfo(float).tiny
    cumulative = np.cumsum(mass)
    ends = np.concatenate([[0.0], cumulative[gaps], cumulative[-1:]])
    medians = np.searchsorted(cumulative, (ends[:-1] + ends[1:]) / 2)
    medians = np.clip(medians, np.append(0, gaps + 1), np.append(gaps, len(values) - 1))
    return np.maximum(cuts, below), values[medians]


def _quantile_gaps(mass: Floats) -> Ints:
    """The gap nearest to each quantile, so that a heavy value is cut off on both sides."""
    cumulative = np.cumsum(mass)
    total = cumulative[-1]
    shares = _shares(int(np.clip(total / _ROWS_PER_BIN, 2, _BINS)))
    rows_beyond = np.minimum(shares, 1 - shares) * total
    targets = shares[(rows_beyond >= _ROWS_PER_BIN / 2) | (shares == 0.5)] * total
    return np.searchsorted((cumulative[:-2] + cumulative[1:-1]) / 2, targets)


@cache
def _shares(bins: int) -> Floats:
    ends = 0.5 ** np.arange(1, _END_HALVINGS + 1) / bins
    return np.concatenate([ends, np.arange(1, bins) / bins, 1 - ends])
