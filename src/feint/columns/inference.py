"""Learning a schema from the rows of a fit."""

from collections.abc import Mapping

import numpy as np

from feint.columns.cells import as_categories, holds_dates, holds_numbers
from feint.columns.inputs import Source
from feint.columns.schema import Kind, Schema, encode
from feint.columns.selection import Selector
from feint.core.errors import InputError, listed, warn
from feint.core.kernels import kernel
from feint.core.types import Bools, Floats, Ints, Rows


def infer(source: Source, overrides: Mapping[str | int, str] | None = None) -> tuple[Schema, Rows]:
    """The source's schema, with the kinds in `overrides`, and its rows."""
    source, left_out = _without_dates(source)
    count, width = source.shape
    forced = _forced_kinds(overrides, Selector(source.names, width, left_out))
    labels = {}
    if isinstance(source.data, list):
        for j, cells in enumerate(source.data):
            if not holds_numbers(cells) and forced.get(j, Kind.CATEGORY) == Kind.CATEGORY:
                texts = as_categories(cells, source.names[j] if source.names else j)
                labels[j] = tuple(texts.drop_nulls().unique().sort())
    rows = encode(source, labels, source.names)

    low, high, missing, binary = _survey(rows.indices, rows.data, count, width)
    kinds = np.where(binary, Kind.FLAG, Kind.NUMBER).astype(np.int8)
    kinds[[*labels, *source.categorical]] = Kind.CATEGORY
    for j, kind in forced.items():
        if kind == Kind.FLAG and not binary[j]:
            name = source.names[j] if source.names else j
            raise InputError(f"Column {name!r} cannot be a flag: it holds more than 0 and 1.")
        kinds[j] = kind
    low[kinds == Kind.FLAG], high[kinds == Kind.FLAG] = 0.0, 1.0
    categories = _categories(rows, np.flatnonzero(kinds == Kind.CATEGORY))
    return Schema(source.names, kinds, low, high, missing, categories, labels, left_out), rows


def _without_dates(source: Source) -> tuple[Source, tuple[str, ...]]:
    if not isinstance(source.data, list):
        return source, ()
    dates = [j for j, cells in enumerate(source.data) if holds_dates(cells)]
    if not dates:
        return source, ()
    if source.names is None:
        raise InputError(f"Column {dates[0]} holds dates, which are not features. Leave it out.")
    left_out = tuple(source.names[j] for j in dates)
    kept = [j for j in range(source.shape[1]) if j not in dates]
    if not kept:
        raise InputError("The table has only dates, and so no columns to learn from.")
    warn(f"Dates are not features, so the model leaves out {listed(left_out)}.")
    return Source(
        [source.data[j] for j in kept],
        (source.shape[0], len(kept)),
        tuple(source.names[j] for j in kept),
        frozenset(place for place, j in enumerate(kept) if j in source.categorical),
    ), left_out


def _forced_kinds(overrides: Mapping[str | int, str] | None, selector: Selector) -> dict[int, Kind]:
    forced: dict[int, Kind] = {}
    for key, kind in (overrides or {}).items():
        if kind not in ("flag", "number", "category"):
            raise InputError(f"A column's kind is 'flag', 'number' or 'category', not {kind!r}.")
        forced |= dict.fromkeys(selector.find(key, "columns"), Kind[kind.upper()])
    return forced


def _categories(rows: Rows, columns: Ints) -> dict[int, Floats]:
    if not len(columns):
        return {}
    by_column = rows[:, columns].tocsc()
    found = {}
    for j, stored in zip(columns, np.split(by_column.data, by_column.indptr[1:-1]), strict=True):
        values = stored if len(stored) == rows.shape[0] else np.append(stored, 0.0)
        found[int(j)] = np.unique(values[~np.isnan(values)])
    return found


@kernel
def _survey(
    indices: Ints, data: Floats, count: int, width: int
) -> tuple[Floats, Floats, Bools, Bools]:
    """Each column's lowest and highest value, and whether it has gaps, or only 0 and 1."""
    low, high = np.full(width, np.inf), np.full(width, -np.inf)
    missing, binary = np.zeros(width, np.bool_), np.ones(width, np.bool_)
    stored = np.zeros(width, np.int64)
    for cell, j in enumerate(indices):
        value = data[cell]
        stored[j] += 1
        if np.isnan(value):
            missing[j] = True
        else:
            low[j], high[j] = min(low[j], value), max(high[j], value)
            binary[j] &= value == 0 or value == 1
    for j in range(width):
        if stored[j] < count:
            low[j], high[j] = min(low[j], 0.0), max(high[j], 0.0)
        elif low[j] > high[j]:
            low[j], high[j], binary[j] = np.nan, np.nan, False
    return low, high, missing, binary
