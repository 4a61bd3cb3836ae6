"""Choosing the rows on which a fit is judged."""

import numpy as np
import polars as pl

from feint.core.errors import InputError
from feint.core.types import Bools, Floats, Ints, Rows
from feint.data.cells import as_units
from feint.data.table_options import TableOptions
from feint.inspection.folds import deal, identities
from feint.io.cell_types import as_times
from feint.io.tables import Table

_PARTS = 4  # about one part is held out


def hold_out(
    table: Table, options: TableOptions, rows: Rows, labels: Floats, seed: int
) -> tuple[Bools, str]:
    """The held-out rows, and words for how they were chosen."""
    groups = None if options.group is None else _groups(table.column(options.group))
    distinct = _PARTS  # rows; they are counted only where identical ones stay together
    if options.time is not None:
        times = as_times(table.column(options.time), options.time_format, table.notation)
        held = _latest(times.alias(options.time), groups)
        how = f"the latest {'' if groups is None else 'whole groups '}by {options.time!r}"
    elif options.time_format is not None:
        raise InputError("--time-format describes the column that --time names. Give --time too.")
    else:
        how = f"whole groups of {options.group!r}"
        if groups is None:
            groups = identities(rows, np.ones(len(labels)))
            _require_variety(distinct := len(np.unique(groups)))
            how = "a stratified sample, identical rows kept together"
        held = _sampled(groups, labels, seed)
    for part, where in (held, "held-out rows"), (~held, "rows left to fit"):
        for label, meaning in (1, "malicious"), (0, "benign"):
            if (labels[part] == label).any():
                continue
            if distinct < _PARTS:
                raise InputError(
                    "The features take too few different values between them to hold some out. "
                    "Add columns that vary, or hold out by --time or --group."
                )
            raise InputError(
                f"None of the {where} is {meaning} (held out: {how}). Both parts need both "
                f"classes: add more distinct {meaning} rows, or choose another --time or "
                "--group."
            )
    return held, how


def _require_variety(distinct: int) -> None:
    if distinct == 1:
        raise InputError(
            "Every feature is constant: all rows are identical, so nothing tells attacks from "
            "benign rows. Add columns that vary, or check --ignore."
        )


def _groups(cells: pl.Series) -> Ints:
    """A number for each row's group. A row with an empty cell is a group of its own."""
    ranks = as_units(cells).rank("dense").cast(pl.Int64).fill_null(0).to_numpy()
    return np.unique(np.where(ranks > 0, ranks, -np.arange(len(ranks))), return_inverse=True)[1]


def _sampled(groups: Ints, labels: Floats, seed: int) -> Bools:
    strata = np.nan_to_num(labels, nan=-1.0)
    folds = deal(groups, strata, np.ones(len(labels)), _PARTS, seed)
    # Large groups can leave folds uneven: take one that splits both classes, near its due size.
    shares = np.stack([np.bincount(folds, labels == label, _PARTS) for label in (0, 1)])
    shares = shares / shares.sum(axis=1, keepdims=True)
    unusable = ((shares == 0) | (shares == 1)).any(axis=0)
    return np.asarray(folds == np.argmin(np.abs(shares - 1 / _PARTS).max(axis=0) + unusable))


def _latest(cells: pl.Series, groups: Ints | None) -> Bools:
    """Rows of one time stay together, and a group goes by its first row."""
    order = cells.rank("dense").to_numpy().astype(np.int64)
    if groups is not None:
        first = np.full(groups.max() + 1, order.max())
        np.minimum.at(first, groups, order)
        order = first[groups]
    times, counts = np.unique(order, return_counts=True)
    if len(times) < 2:
        raise InputError(f"Column {cells.name!r} gives every row one time, so none is the latest.")
    later = 1 - np.cumsum(counts)[:-1] / len(order)
    return np.asarray(order > times[np.argmin(np.abs(later - 1 / _PARTS))])
