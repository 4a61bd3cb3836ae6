"""Giving a file's text columns their types."""

from collections.abc import Collection

import polars as pl

from feint.columns.cells import as_text, holds_dates, holds_numbers, parse_numbers
from feint.core.errors import CellError
from feint.files.tables import Table

_CODE = r"^0\d"  # such as 007 or 02134
_DRESSED_NUMBER = r"^[-+−(]?[$€£¥]?\s?[-−]?\d[\d.,'’\s]*[$€£¥%]?\)?-?$"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d)"
    rf"|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})([ T,].*)?$"
)
_MOSTLY = 0.8


def typed_columns(table: Table, names: list[str], categories: Collection[str]) -> pl.DataFrame:
    """The named columns as numbers, dates or categories."""
    return pl.DataFrame(
        [
            as_text(table.column(name), name) if name in categories else _typed(table, name)
            for name in names
        ]
    )


def as_times(cells: pl.Series) -> pl.Series:
    """Values that sort as the times do."""
    times = cells
    if not (holds_dates(cells) or holds_numbers(cells)):
        texts = as_text(cells, cells.name)
        times, unreadable = parse_numbers(texts)
        if unreadable.any():
            # Only year-first dates are read: 01/02/2024 could be in either month.
            iso = texts.set(~texts.str.contains(r"^\d{4}\D").fill_null(False), None)
            try:
                times = iso.str.to_datetime(strict=False, time_zone="UTC")
            except pl.exceptions.PolarsError:
                times = times.clear(len(texts))
    if times.dtype.is_float():
        times = times.fill_nan(None)
    if times.has_nulls():
        row = times.is_null().arg_true()[0]
        found = "an empty cell" if cells[row] is None else repr(cells[row])
        problem = f"{found} is not a time. Use numbers, or dates such as 2024-01-31, in one form."
        raise CellError(row, cells.name, problem)
    return times.to_physical()


def _typed(table: Table, name: str) -> pl.Series:
    cells = table.column(name)
    if cells.dtype != pl.String:
        return cells
    numbers, unreadable = parse_numbers(cells)
    if not unreadable.any():
        return cells if table.typed or cells.str.contains(_CODE).any() else numbers
    odd = cells.filter(unreadable)
    filled = len(odd) + numbers.count()
    if odd.str.contains(_DATE).sum() >= _MOSTLY * filled:
        return pl.Series(name, dtype=pl.Date).clear(len(cells))  # only its type matters
    # An address such as 10.0.0.1 is no number.
    dressed = odd.str.contains(_DRESSED_NUMBER) & ~odd.str.contains(r"^\d+(\.\d+){3}$")
    if not table.typed and numbers.count() + dressed.sum() >= _MOSTLY * filled:
        raise CellError(
            unreadable.arg_true()[0],
            name,
            f"{odd[0]!r} is not a plain number, though the column looks numeric. Write numbers "
            "like 1234.5, or name the column with --category or --ignore.",
        )
    return cells
