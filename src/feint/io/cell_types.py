"""Giving a file's text columns their types, and reading a column of times."""

from collections.abc import Collection

import polars as pl

from feint.core.errors import CellError, InputError
from feint.core.gaps import GAPS
from feint.data.cells import as_numbers, as_text, holds_dates, holds_numbers
from feint.data.inputs import positions
from feint.data.numbers import MOSTLY, Notation, looks_numeric, parse_numbers
from feint.data.spelt_numbers import CODE, holds_amounts, warn_of_numbers
from feint.io.dates import formatted_dates, spelt_dates
from feint.io.tables import Table

_SOME_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(st|nd|rd|th|\.)?"
_DATE_LIKE = (
    r"^([A-Z][a-z]+, )?(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d)"
    rf"|{_DAY}[-/ ]{_SOME_MONTH}[-/ ]\d{{2,4}}|{_SOME_MONTH} {_DAY},? \d{{4}})([ T,:].*)?$"
)
_ADVICE = "Use numbers or dates such as 2024-01-31, or give their form with --time-format."
_IN_SECONDS = "%s"  # the format that says what a plain number is taken for
# What else numbers in each range may be, for the years 1970 to 2099.
_NUMBERED_DAYS = {
    (25_569, 73_051): "a spreadsheet's day number. If so, format the column as dates and save it",
    (19_700_101, 20_991_231): "a date without separators. If so, give --time-format %Y%m%d",
}


def typed_columns(
    table: Table, names: list[str], categories: Collection[str], texts: Collection[str] = ()
) -> pl.DataFrame:
    """The named columns as numbers, dates, categories or texts."""

    def typed(cells: pl.Series) -> pl.Series:
        if cells.name in texts:
            return as_text(cells, cells.name)
        if cells.name in categories:
            return _categories(own := as_text(cells, cells.name), looks_numeric(own, 0.5))
        return _typed(table, cells)

    return pl.DataFrame(list(map(typed, table.frame[:, positions(table.frame.columns, names)])))


def _typed(table: Table, cells: pl.Series) -> pl.Series:
    name = cells.name
    if cells.dtype.is_nested():  # a list, as in JSON Lines
        return as_text(cells, name)
    if cells.dtype != pl.String:
        return cells
    plain, odd = parse_numbers(cells)
    filled = plain.count() + int(odd.sum())
    if odd.any() and cells.str.contains(_DATE_LIKE).sum() >= MOSTLY * filled:
        return pl.Series(name, dtype=pl.Date).clear(len(cells))  # only its type matters
    if table.typed and holds_amounts(cells):
        return as_numbers(cells, name, table.notation)
    if table.typed or (odd.any() and not looks_numeric(cells)):
        return _unnamed_categories(cells)
    if not filled and (cells == "-").any():  # a later file may have text here
        return _without_gaps(cells)
    numbers, unreadable = table.notation.parse(cells)
    if unreadable.any():
        row = unreadable.arg_true()[0]
        advice = "If the column holds no amounts, name it with --category or --ignore."
        raise CellError(row, name, f"{table.notation.problem(cells[row])} {advice}")
    return _unnamed_categories(cells) if cells.str.contains(CODE).any() else numbers


def _unnamed_categories(cells: pl.Series) -> pl.Series:
    advice = "If that is meant, name it with --category."
    return _categories(cells, warn_of_numbers(cells, cells.name, advice, few=0))


def _categories(texts: pl.Series, numeric: bool) -> pl.Series:
    """With NA and the like as empty cells. Its type keeps a fit from reading it as numbers."""
    texts = _without_gaps(texts)
    return texts.cast(pl.Categorical) if numeric else texts


def _without_gaps(texts: pl.Series) -> pl.Series:
    return texts.set(texts.str.to_lowercase().is_in(GAPS).fill_null(False), None)


def as_times(
    cells: pl.Series, time_format: str | None = None, notation: Notation | None = None
) -> pl.Series:
    """Values that sort as the times do."""
    times = _times(cells, time_format, notation)
    _require_times(cells, times.is_null(), time_format)
    return times.to_physical()


def as_seconds(
    cells: pl.Series,
    time_format: str | None = None,
    notation: Notation | None = None,
    *,
    strict: bool = True,
) -> pl.Series:
    """Seconds since 1970 in UTC, which a plain number already is.

    A gap is null, and so is a cell that is no time, unless `strict`.
    """
    times = _times(cells, time_format, notation)
    if strict and times.has_nulls():
        filled = _without_gaps(as_text(cells, cells.name)).is_not_null()
        _require_times(cells, filled & times.is_null(), time_format)
    if times.dtype == pl.Time:
        raise InputError(f"Column {cells.name!r} holds times of day without their dates.")
    if holds_dates(times):
        return times.dt.epoch("us") / 1e6
    seconds = as_numbers(times, cells.name)
    if notation and notation.in_file and not time_format:
        _refuse_numbered_days(seconds.alias(cells.name))
    return seconds


def _refuse_numbered_days(seconds: pl.Series) -> None:
    """One number outside a range settles that the column counts seconds."""
    for (first, last), reading in _NUMBERED_DAYS.items():
        if seconds.count() and seconds.is_between(first, last).all():
            row = seconds.is_not_null().arg_true()[0]
            raise CellError(
                row,
                seconds.name,
                f"{seconds[row]:.12g} is ambiguous, since it may be {reading}. If it counts "
                f"seconds, give --time-format {_IN_SECONDS}.",
            )


def _times(cells: pl.Series, time_format: str | None, notation: Notation | None) -> pl.Series:
    times = cells
    if time_format and time_format != _IN_SECONDS and not holds_dates(cells):
        times = formatted_dates(as_text(cells, cells.name), time_format).cast(pl.Datetime("us"))
    elif not (holds_dates(cells) or holds_numbers(cells)):
        texts = as_text(cells, cells.name)
        times, unreadable = (notation or Notation()).parse(texts)
        if unreadable.sum() > times.count():
            times = spelt_dates(texts)
    return times.set(~times.is_finite().fill_null(True), None) if times.dtype.is_float() else times


def _require_times(cells: pl.Series, bad: pl.Series, time_format: str | None) -> None:
    if bad.any():
        row = bad.arg_true()[0]
        found = "an empty cell" if cells[row] is None else repr(cells[row])
        advice = f"It must match --time-format {time_format}." if time_format else _ADVICE
        raise CellError(row, cells.name, f"{found} is not a time. {advice}")
