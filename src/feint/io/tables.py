"""Reading a table or mail, whole or in batches."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from feint.core.errors import CellError, InputError
from feint.data.cells import as_numbers
from feint.data.inputs import positions
from feint.data.numbers import Notation
from feint.io import limits
from feint.io.formats import FileSource, opened
from feint.io.header import respelled
from feint.io.options import FileOptions
from feint.io.parquet import parquet_parts


@dataclass(frozen=True)
class Table:
    name: str
    frame: pl.DataFrame
    typed: bool  # a CSV file's cells are all text, so that an id such as 007 stays as typed
    offset: int = 0  # the rows of the file that come before these
    notation: Notation = field(default_factory=Notation)
    mail: bool = False
    problems: pl.Series | None = None  # why rows could not be read, with `keep_unreadable`

    def take(self, rows: pl.Series) -> "Table":
        problems = None if self.problems is None else self.problems.filter(rows)
        return replace(self, frame=self.frame.filter(rows), problems=problems)

    def column(self, name: str) -> pl.Series:
        return self.frame.to_series(positions(self.frame.columns, [name])[0])

    def numbers(self, name: str) -> pl.Series:
        """A column that must hold numbers, read with the file's decimal mark."""
        return as_numbers(self.column(name), name, self.notation)

    def spelling(self, names: Iterable[str | None]) -> "Table":
        """The table, with these names on columns that differ from them only in case or spaces."""
        renamed = respelled(self.frame.columns, names)
        return replace(self, frame=self.frame.rename(renamed)) if renamed else self


@contextmanager
def blaming(name: object, offset: int = 0) -> Iterator[None]:
    """Put a file's name on the block's errors, and count its rows from 1."""
    try:
        yield
    except CellError as error:
        raise InputError(f"{name}, {error.describe(first_row=offset + 1)}") from None
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def read_table(
    path: Path, options: FileOptions | None = None, wanted: Iterable[str | None] = ()
) -> Table:
    """`wanted` are the columns that the user or the model names. They mark the header."""
    return joined(list(_tables(path, options, wanted, only_wanted=False, whole=True)), path)


def joined(tables: list[Table], path: Path) -> Table:
    """The batches of a file, or the files of a folder, as one table."""
    if len(tables) == 1:
        return tables[0]
    with blaming(path):
        try:
            frame = pl.concat([table.frame for table in tables], how="diagonal_relaxed")
        except pl.exceptions.PolarsError as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"Its files give a column different types ({cause}).") from None
    name = str(path) if path.is_dir() else tables[0].name
    return replace(tables[-1], name=name, frame=frame, offset=0)


def read_batches(
    path: Path,
    options: FileOptions | None = None,
    wanted: Iterable[str | None] = (),
    *,
    only_wanted: bool = False,
) -> Iterator[Table]:
    """The rows of `read_table` in one or more tables, none empty.

    Memory is bounded for delimited text, JSON Lines and Parquet. In a folder of Parquet files,
    each table's name and offset are those within its own file.
    """
    return _tables(path, options, wanted, only_wanted, whole=False)


def _tables(
    path: Path,
    options: FileOptions | None,
    wanted: Iterable[str | None],
    only_wanted: bool,
    whole: bool,
) -> Iterator[Table]:
    options = (options or FileOptions()).checked()
    names = dict.fromkeys(name for name in wanted if name is not None)
    empty = True
    for part in (str(path) != "-" and path.is_dir() and parquet_parts(path)) or [path]:
        name = "standard input" if str(part) == "-" else str(part)
        with blaming(name), opened(part, options, names, only_wanted) as source:
            size = 0
            for table in _batches(source, name, options.decimal):
                if whole and source.packed:
                    size += int(table.frame.estimated_size())
                    limits.require_unpacked(size, limits.UNPACKED_BYTES)
                table, empty = table.spelling(names), False
                yield _narrowed(table, names) if only_wanted else table
    if empty:
        with blaming(name if part == path else path):
            raise InputError("The file is empty: it has no rows.")


def _batches(source: FileSource, name: str, decimal: str | None) -> Iterator[Table]:
    notation = Notation(decimal, "as --decimal says" if decimal else "", source.plain_points, True)
    offset, searching = 0, not source.typed
    for frame in source.frames():
        _require_small_cells(frame, offset)
        if searching and notation.is_open:
            notation, ambiguous = notation.after(frame)
            if ambiguous and notation.is_open:  # a later cell may settle these
                later = (notation.after(ahead)[0] for ahead in source.frames())
                notation = next((found for found in later if not found.is_open), notation)
                searching = False
        if frame.height:
            yield Table(name, frame, source.typed, offset, notation, source.mail)
        offset += frame.height


def _narrowed(table: Table, names: Collection[str]) -> Table:
    """Where a column is absent, the others stay, for the error to suggest."""
    kept = [name for name in table.frame.columns if name in names]
    if names and len(kept) == len(names) < table.frame.width:
        return replace(table, frame=table.frame[:, kept])
    return table


def _require_small_cells(frame: pl.DataFrame, offset: int) -> None:
    for cells in frame:
        if cells.dtype == pl.String and cells.estimated_size() > limits.CELL_BYTES:
            large = cells.str.len_bytes() > limits.CELL_BYTES
            if large.any():
                problem = f"the cell is over the limit of {limits.spelled(limits.CELL_BYTES)}."
                raise CellError(offset + large.arg_true()[0], cells.name, problem)
