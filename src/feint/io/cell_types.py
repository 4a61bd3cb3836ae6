"""Giving a file's text columns their types."""

from collections.abc import Collection

import polars as pl

from feint.core.errors import CellError
from feint.data.cells import GAPS, as_text, parse_numbers
from feint.data.inputs import positions
from feint.io.numbers import MOSTLY, looks_numeric
from feint.io.tables import Table

_CODE = r"^0\d"  # such as 007 or 02134
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(st|nd|rd|th|\.)?"
_DATE = (
    r"^([A-Z][a-z]+, )?(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d)"
    rf"|{_DAY}[-/ ]{_MONTH}[-/ ]\d{{2,4}}|{_MONTH} {_DAY},? \d{{4}})([ T,:].*)?$"
)


def typed_columns(
    table: Table, names: list[str], categories: Collection[str], texts: Collection[str] = ()
) -> pl.DataFrame:
    """The named columns as numbers, dates, categories or texts."""

    def typed(cells: pl.Series) -> pl.Series:
        if cells.name in texts or (cells.name in categories and table.typed):
            return as_text(cells, cells.name)
        return _without_gaps(cells) if cells.name in categories else _typed(table, cells)

    return pl.DataFrame(list(map(typed, table.frame[:, positions(table.frame.columns, names)])))


def _typed(table: Table, cells: pl.Series) -> pl.Series:
    name = cells.name
    if cells.dtype != pl.String:
        return cells
    plain, odd = parse_numbers(cells)
    if odd.any() and cells.str.contains(_DATE).sum() >= MOSTLY * (plain.count() + int(odd.sum())):
        return pl.Series(name, dtype=pl.Date).clear(len(cells))  # only its type matters
    if table.typed:
        return cells
    if odd.any() and not looks_numeric(cells):
        return _without_gaps(cells)
    numbers, unreadable = table.notation.parse(cells)
    if unreadable.any():
        row = unreadable.arg_true()[0]
        advice = "If the column holds no amounts, name it with --category or --ignore."
        raise CellError(row, name, f"{table.notation.problem(cells[row])} {advice}")
    return _without_gaps(cells) if cells.str.contains(_CODE).any() else numbers


def _without_gaps(cells: pl.Series) -> pl.Series:
    """Categories, with ?, NA and the like as empty cells."""
    return cells.set(cells.str.to_lowercase().is_in(GAPS).fill_null(False), None)
