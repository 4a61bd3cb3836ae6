"""One column's cells as numbers, as text, as ids, or as categories however they are spelt."""

import uuid
from collections.abc import Sequence

import numpy as np
import polars as pl

from feint.core.draws import without_gaps
from feint.core.errors import CellError, InputError
from feint.core.gaps import GAPS
from feint.core.types import Floats
from feint.data.nesting import json_text
from feint.data.numbers import Notation
from feint.data.spellings import Leniency, keys, places

UNSEEN = -1.0  # the code of a text category that the fit did not see


def holds_numbers(cells: pl.Series) -> bool:
    return cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null, pl.Duration)


def holds_dates(cells: pl.Series) -> bool:
    return cells.dtype in (pl.Date, pl.Datetime, pl.Time)


def read_numbers(
    cells: pl.Series, column: str | int, notation: Notation | None = None
) -> tuple[pl.Series, pl.Series | None]:
    """The cells as numbers. If some are none, also the problem with each of those."""
    if cells.dtype == pl.Duration:
        return cells.dt.total_microseconds() / 1e6, None
    if cells.dtype == pl.Decimal:  # through text, which rounds to the nearest float
        return cells.cast(pl.String).cast(pl.Float64), None
    if holds_numbers(cells):
        return cells.cast(pl.Float64).fill_nan(None), None
    texts, notation = as_text(cells, column), notation or Notation()
    numbers = texts.cast(pl.Float64, strict=False)
    if numbers.null_count() == texts.null_count() and notation.reads_plainly:
        return numbers.fill_nan(None), None
    if notation.is_open and texts.str.contains(",", literal=True).any():
        notation = notation.after(texts.to_frame(str(column)))[0]
    numbers, unreadable = notation.parse(texts)
    if not unreadable.any():
        return numbers, None
    # Only the first is explained in full, since a whole column may be bad.
    problems = pl.repeat("it is not a number.", len(texts), eager=True).set(~unreadable, None)
    first = unreadable.arg_true()[0]
    return numbers, problems.scatter(first, notation.problem(texts[first]))


def as_numbers(cells: pl.Series, column: str | int, notation: Notation | None = None) -> pl.Series:
    numbers, problems = read_numbers(cells, column, notation)
    if problems is not None:
        row = problems.is_not_null().arg_true()[0]
        raise CellError(row, column, problems[row])
    return numbers


def as_categories(cells: pl.Series, column: str | int) -> pl.Series:
    """Text in one Unicode form, since systems compose accents differently."""
    texts = as_text(cells, column)
    plain = texts.str.len_bytes().equals(texts.str.len_chars())  # ASCII has only one form
    return texts if plain else texts.str.normalize("NFC")


def as_text(cells: pl.Series, column: str | int) -> pl.Series:
    """Text, in which 7, 7.0 and "7" agree and an empty cell is missing."""
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary):
        cells = _spelt(cells, column)
    texts = cells.cast(pl.String)
    return texts.replace("", None) if texts.str.len_bytes().min() == 0 else texts


def as_ids(cells: pl.Series) -> pl.Series:
    """Text stays as typed, and a whole number has no point, whatever type holds it."""
    texts = as_text(cells, cells.name)
    return texts.str.replace(r"\.0+$", "") if cells.dtype == pl.Decimal else texts


def as_units(cells: pl.Series) -> pl.Series:
    """As ids, but that NA and the like are missing."""
    return without_gaps(as_ids(cells))


def merged_labels(texts: pl.Series, gaps: Sequence[str] = GAPS) -> tuple[str, ...]:
    """The categories among `texts`, each in its commonest spelling."""
    counted = texts.drop_nulls().rename("label").value_counts()
    spelt = pl.Series(keys(counted["label"].to_list(), Leniency.VALUE), dtype=pl.String)
    ranked = counted.with_columns(key=spelt).sort(
        ["key", "count", "label"], descending=[False, True, False]
    )
    key = pl.col("key")
    return tuple(ranked.filter(key.is_first_distinct(), ~key.is_in(["", *gaps]))["label"])


def extended_labels(texts: pl.Series, known: Sequence[str]) -> tuple[str, ...]:
    """For a user's model, which may tell spellings apart: what it knows, and what is new to it."""
    distinct = texts.drop_nulls().unique()
    if known:
        distinct = distinct.filter(codes(distinct, known, Leniency.VALUE) == UNSEEN)
    return tuple(sorted({*known, *distinct}))


def codes(texts: pl.Series, labels: Sequence[str], lenient: Leniency) -> Floats:
    """Each text's place among the labels, in its own spelling or else in another."""
    exact = texts.cast(pl.Enum(labels), strict=False).to_physical()
    if exact.null_count() == texts.null_count():
        return exact.cast(pl.Float64).to_numpy(writable=True)
    strange = exact.is_null() & texts.is_not_null()
    others = texts.filter(strange)
    distinct = others.unique().to_list()
    found = [UNSEEN if place is None else place for place in places(distinct, labels, lenient)]
    coded = exact.cast(pl.Float64).to_numpy(writable=True)
    coded[strange.to_numpy()] = np.array(found)[others.cast(pl.Enum(distinct)).to_physical()]
    return coded


def _spelt(cells: pl.Series, column: str | int) -> pl.Series:
    """Lists and objects as JSON spells them, and UUIDs, which Parquet keeps as 16 bytes."""

    def text(value: object) -> str | None:
        if isinstance(value, bytes) and len(value) == 16:
            return str(uuid.UUID(bytes=value))
        if value is None or isinstance(value, list | dict | uuid.UUID):
            return json_text(value)
        raise InputError(
            f"Column {column!r} holds {cells.dtype}, not numbers or categories. Leave it out."
        )

    return pl.Series(cells.name, list(map(text, cells.to_list())), pl.String)
