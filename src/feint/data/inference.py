"""Learning a schema from the rows of a fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from feint.core.errors import InputError, listed, warn
from feint.core.gaps import GAPS
from feint.core.kernels import kernel
from feint.core.types import Bools, Floats, Ints, Rows
from feint.data.cells import (
    as_categories,
    as_text,
    extended_labels,
    holds_dates,
    holds_numbers,
    merged_labels,
)
from feint.data.inputs import EXACT, InputTable
from feint.data.schema import KINDS, Kind, Schema, Selector, encode, with_words
from feint.data.spelt_numbers import holds_amounts, warn_of_numbers
from feint.data.texts import DISGUISE, OWN_SPLITTING, Text, learn_text

_ROWS_FOR_USUAL = 1000


@dataclass(frozen=True)
class KnownColumns:
    """What a user's model says of the source's columns, by their places."""

    labels: dict[int, Sequence[str]] = field(default_factory=dict)
    categorical: dict[int, list[float]] = field(default_factory=dict)  # categories of numbers
    # How it splits each text, and its words; None where they are yet to be learnt.
    texts: dict[int, tuple[str, Sequence[str] | None]] = field(default_factory=dict)


def infer(
    source: InputTable,
    overrides: Mapping[str | int, str] | None = None,
    known: KnownColumns | None = None,
    *,
    disguise: bool = False,
) -> tuple[Schema, Rows]:
    """The source's schema, with the kinds in `overrides`, and its rows."""
    source = _without_dates(source)
    left_out = source.left_out
    forced = _forced_kinds(overrides, Selector(source.names, source.shape[1], left_out))
    forced |= dict.fromkeys([0] if source.bare else known.texts if known else [], Kind.TEXT)
    worded = sorted(j for j, kind in forced.items() if kind == Kind.TEXT)
    texts = _texts(source, worded, known, disguise)
    labels = {}
    if isinstance(source.data, list):
        for j, cells in enumerate(source.data):
            if known is not None:
                is_text = not holds_numbers(cells) or j in known.labels
            else:
                is_text = _is_text(source, j, forced.get(j))
            if is_text and forced.get(j, Kind.CATEGORY) == Kind.CATEGORY:
                labels[j] = _labels(source, j, known)
    rows = encode(source, labels, source.names, texts, verbatim=known is not None)

    low, high, missing, binary = _survey(rows.indices, rows.data, *rows.shape)
    kinds = np.where(binary, Kind.FLAG, Kind.NUMBER).astype(np.int8)
    kinds[[*labels, *source.categorical]] = Kind.CATEGORY
    kinds[[j for j in (known.categorical if known else ()) if not binary[j]]] = Kind.CATEGORY
    kinds[source.shape[1] :] = Kind.FLAG
    for j, kind in forced.items():
        if kind == Kind.FLAG and not binary[j]:
            raise InputError(
                f"Column {source.name(j)!r} cannot be a flag: it holds more than 0 and 1."
            )
        kinds[j] = kind
    low[kinds == Kind.FLAG], high[kinds == Kind.FLAG] = 0.0, 1.0
    low[kinds == Kind.TEXT] = high[kinds == Kind.TEXT] = 0.0
    categories = _categories(rows, np.flatnonzero(kinds == Kind.CATEGORY))
    for j, values in (known.categorical if known else {}).items():
        if j in categories and values:  # a user's model may know more than these rows show
            categories[j] = np.union1d(categories[j], values)
            low[j], high[j] = categories[j][[0, -1]]
    for j in labels:
        categories[j] = np.arange(len(labels[j]), dtype=np.float64)
        if labels[j]:
            low[j], high[j] = 0, len(labels[j]) - 1
    names, ranges = with_words(source.names, texts), (low, high, missing)
    schema = Schema(
        names, kinds, *ranges, categories, labels, left_out, texts, verbatim=known is not None
    )
    infinite = np.unique(rows.indices[np.isinf(rows.data)])
    rows = schema.finite(rows)
    if len(infinite):
        warn(
            f"Cells are infinite in {listed(map(schema.name, infinite))}. Each is read as its "
            "column's highest or lowest finite value."
        )
    return schema, rows


def with_usual(schema: Schema, rows: Rows, benign: Floats) -> Schema:
    """The schema with each column's median or mode, among rows of these weights."""
    usual = np.zeros(schema.width)
    taken = np.flatnonzero(benign)
    taken = taken[:: max(1, len(taken) // _ROWS_FOR_USUAL)]
    own, weight = rows[taken], benign[taken]
    stored = np.bincount(own.indices, weight.repeat(np.diff(own.indptr)), schema.width)
    seldom_zero = (2 * stored > weight.sum()) | (schema.kinds == Kind.CATEGORY)
    columns = np.flatnonzero((seldom_zero & (schema.kinds != Kind.TEXT))[: schema.input_width])
    for j, cells in zip(columns, own[:, columns].toarray().T, strict=True):
        present = ~np.isnan(cells)
        values, which = np.unique(cells[present], return_inverse=True)
        mass = np.bincount(which, weight[present])
        if not len(values):
            usual[j] = np.nan
        elif schema.kinds[j] == Kind.CATEGORY:
            usual[j] = values[mass.argmax()]
        else:
            usual[j] = values[np.searchsorted(mass.cumsum(), mass.sum() / 2)]
    return replace(schema, usual=usual)


def _is_text(source: InputTable, column: int, forced: Kind | None) -> bool:
    """Whether the column's categories, if it has any, are known by their text."""
    cells, name = source.data[column], source.name(column)
    declared = forced == Kind.CATEGORY or column in source.categorical
    if holds_numbers(cells):
        exact = cells.dtype.is_integer() or cells.dtype == pl.Decimal
        return declared and exact and bool((cells.cast(pl.Float64).abs() >= EXACT).any())
    if cells.dtype.is_nested() and forced is None:  # more likely a vector than a category
        raise InputError(
            f"Column {name!r} holds {cells.dtype}, not numbers or categories. Leave it out."
        )
    if cells.dtype != pl.String or declared or forced is not None:
        return True
    if holds_amounts(cells):
        return False
    warn_of_numbers(cells, name, f"Give its kind, as in columns={{{name!r}: 'category'}}.")
    return True


def _labels(source: InputTable, column: int, known: KnownColumns | None) -> tuple[str, ...]:
    cells = as_categories(source.data[column], source.name(column))
    if known is None:
        # A categorical type lists its categories, and NA may be one.
        typed = column in source.categorical or source.data[column].dtype in (
            pl.Categorical,
            pl.Enum,
        )
        return merged_labels(cells, () if typed else GAPS)
    own = pl.Series(known.labels.get(column, ()), dtype=pl.String)
    return extended_labels(cells, as_categories(own, column).drop_nulls().unique().sort().to_list())


def _texts(
    source: InputTable, columns: list[int], known: KnownColumns | None, disguise: bool
) -> tuple[Text, ...]:
    texts, first = [], source.shape[1]
    for j in columns:
        if not isinstance(source.data, list):
            raise InputError(f"Column {source.name(j)!r} holds numbers, so it cannot be a text.")
        cells = as_text(source.data[j], source.name(j))
        splitting, words = (known.texts if known else {}).get(j, (OWN_SPLITTING, None))
        text = learn_text(cells, j, first, splitting, words, disguise)
        if not set(text.words) - {DISGUISE}:
            warn(f"No word occurs in two rows of column {source.name(j)!r}, so it says nothing.")
        texts.append(text)
        first = text.span.stop
    return tuple(texts)


def _without_dates(source: InputTable) -> InputTable:
    if not isinstance(source.data, list):
        return source
    dates = [j for j, cells in enumerate(source.data) if holds_dates(cells)]
    if not dates:
        return source
    if source.names is None:
        raise InputError(f"Column {dates[0]} holds dates, which are not features. Leave it out.")
    left_out = tuple(source.names[j] for j in dates)
    kept = [j for j in range(source.shape[1]) if j not in dates]
    if not kept:
        raise InputError("The table has only dates, and so no columns to learn from.")
    warn(f"Dates are not features, so the model leaves out {listed(left_out)}.")
    return InputTable(
        [source.data[j] for j in kept],
        (source.shape[0], len(kept)),
        tuple(source.names[j] for j in kept),
        frozenset(place for place, j in enumerate(kept) if j in source.categorical),
        left_out=source.left_out + left_out,
    )


def _forced_kinds(overrides: Mapping[str | int, str] | None, selector: Selector) -> dict[int, Kind]:
    forced: dict[int, Kind] = {}
    for key, kind in (overrides or {}).items():
        if kind not in tuple(KINDS):
            raise InputError(
                f"A column's kind is 'flag', 'number', 'category' or 'text', not {kind!r}."
            )
        forced |= dict.fromkeys(selector.find(key, "columns"), KINDS[kind])
    return forced


def _categories(rows: Rows, columns: Ints) -> dict[int, Floats]:
    if not len(columns):
        return {}
    by_column = rows[:, columns].tocsc()
    found = {}
    for j, stored in zip(columns, np.split(by_column.data, by_column.indptr[1:-1]), strict=True):
        values = stored if len(stored) == rows.shape[0] else np.append(stored, 0.0)
        found[int(j)] = np.unique(values[np.isfinite(values)])
    return found


@kernel
def _survey(
    indices: Ints, data: Floats, count: int, width: int
) -> tuple[Floats, Floats, Bools, Bools]:
    """Each column's lowest and highest finite value, and whether it has gaps, or only 0 and 1."""
    low, high = np.full(width, np.inf), np.full(width, -np.inf)
    missing, binary = np.zeros(width, np.bool_), np.ones(width, np.bool_)
    stored = np.zeros(width, np.int64)
    for cell, j in enumerate(indices):
        value = data[cell]
        stored[j] += 1
        if np.isnan(value):
            missing[j] = True
        elif np.isfinite(value):
            low[j], high[j] = min(low[j], value), max(high[j], value)
            binary[j] &= value == 0 or value == 1
    for j in range(width):
        if stored[j] < count:
            low[j], high[j] = min(low[j], 0.0), max(high[j], 0.0)
        elif low[j] > high[j]:
            low[j], high[j], binary[j], missing[j] = np.nan, np.nan, False, True
    return low, high, missing, binary
