"""One sheet of a workbook, as text cells."""

import re
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path

import polars as pl

from feint.core.errors import InputError, listed, suggestion
from feint.io import limits
from feint.io.file_cells import FileCells
from feint.io.header import OPENING_ROWS, find_header, folded, named, with_names
from feint.io.streams import BLOCK

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^<>]*?\br="([A-Z]{1,9})(\d{1,18})"[^<>]*(?<!/)>')


def sheet_cells(path: Path, sheet: str | None, wanted: Collection[str]) -> Iterator[FileCells]:
    """Unless it is named, the sheet is the only one that has the wanted columns."""
    sheets = {name: cells for name, cells in _sheets(path, sheet).items() if cells.frame.height}
    if not sheets:
        raise InputError("The file is empty.")
    openings = {
        name: cells.frame[:OPENING_ROWS].fill_null("").rows() for name, cells in sheets.items()
    }
    matches = {name: max(named(row, wanted) for row in rows) for name, rows in openings.items()}
    best = [name for name, count in matches.items() if count == max(matches.values())]
    if len(best) > 1:
        raise InputError(f"The table could be on the sheets {listed(best)}. Choose with --sheet.")
    above, header = find_header(openings[best[0]], wanted)
    cells = sheets[best[0]]
    yield with_names(
        cells.take(pl.int_range(cells.frame.height, eager=True) >= above), header, wanted
    )


def _sheets(path: Path, sheet: str | None) -> dict[str, FileCells]:
    """The filled rows of the named sheet, or of every visible one."""
    import fastexcel

    try:
        if zipfile.is_zipfile(path):
            _require_small(path)
        book = fastexcel.read_excel(path.read_bytes())
        names = [name for name in book.sheet_names if folded(name) == folded(sheet or name)]
        if sheet and not names:
            raise InputError(f"There is no sheet {sheet!r}. {suggestion(sheet, book.sheet_names)}")
        found = {}
        for name in names:
            texts = book.load_sheet(name, header_row=None, dtypes="string")
            if texts.width and (sheet or texts.visible == "visible"):
                numbers = book.load_sheet(name, header_row=None, dtypes="float")
                cells = pl.DataFrame(map(_unrounded, texts.to_polars(), numbers.to_polars()))
                # A number can be read as a truth, and a text cannot.
                truths = book.load_sheet(name, header_row=None, dtypes="boolean").to_polars()
                typed = dict(zip(cells.columns, map(pl.Series.is_not_null, truths), strict=True))
                filled = cells.select(pl.any_horizontal(pl.all().str.strip_chars() != ""))
                found[name] = FileCells(cells, typed).take(filled.to_series().fill_null(False))
        return found
    except InputError:
        raise
    except BaseException as error:  # a panic in Rust is no Exception
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"The file is damaged, has a password or is not a workbook ({cause})."
        ) from None


def _require_small(path: Path) -> None:
    """fastexcel makes room for a sheet's whole rectangle, and aborts the process if it cannot."""
    with zipfile.ZipFile(path) as book:
        limits.require_unpacked(
            sum(part.file_size for part in book.filelist), limits.WORKBOOK_BYTES
        )
        for name in book.namelist():
            columns, height, tail = {b"A"}, 1, b""
            with book.open(name) as part:
                while "worksheets/" in name and (block := part.read(BLOCK)):
                    cells, tail = _FILLED_CELL.findall(tail + block), block[-200:]
                    columns.update(column for column, _ in cells)
                    height = max([height, *(int(row) for _, row in cells)])
            last = max(columns, key=lambda letters: (len(letters), letters))
            width = sum((letter - 64) * 26**power for power, letter in enumerate(last[::-1]))
            if width * height > limits.SHEET_CELLS:
                raise InputError(
                    f"A sheet reaches to column {last.decode()} and row {height}, past the limit "
                    f"of {limits.SHEET_CELLS:,} cells. Clear any stray cell, or save it as CSV."
                )


def _unrounded(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """fastexcel spells a number with only nine decimals."""
    rounded = (texts.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(rounded, texts).alias(texts.name)
