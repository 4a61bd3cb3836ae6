"""One sheet of a workbook, as text cells."""

from collections.abc import Collection, Iterator
from pathlib import Path

import polars as pl

from feint.core.errors import InputError, listed, suggestion
from feint.files.header import OPENING_ROWS, find_header, folded, named, with_names


def sheet_frames(path: Path, sheet: str | None, wanted: Collection[str]) -> Iterator[pl.DataFrame]:
    """Unless it is named, the sheet is the only one that has the wanted columns."""
    sheets = {name: cells for name, cells in _sheets(path, sheet).items() if cells.height}
    if not sheets:
        raise InputError("The file is empty.")
    openings = {name: cells[:OPENING_ROWS].fill_null("").rows() for name, cells in sheets.items()}
    matches = {name: max(named(row, wanted) for row in rows) for name, rows in openings.items()}
    best = [name for name, count in matches.items() if count == max(matches.values())]
    if len(best) > 1:
        raise InputError(f"The table could be on the sheets {listed(best)}. Choose with --sheet.")
    above, header = find_header(openings[best[0]], wanted)
    yield with_names(sheets[best[0]][above:], header, wanted)


def _sheets(path: Path, sheet: str | None) -> dict[str, pl.DataFrame]:
    """The filled rows of the named sheet, or of every visible one."""
    import fastexcel

    try:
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
                found[name] = cells.filter(pl.any_horizontal(pl.all().str.strip_chars() != ""))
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


def _unrounded(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """fastexcel spells a number with only nine decimals."""
    rounded = (texts.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(rounded, texts).alias(texts.name)
