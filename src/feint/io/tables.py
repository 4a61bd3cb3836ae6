"""Reading a table or mail, whole or in batches."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import polars as pl

from feint.core.errors import InputError
from feint.data.cells import as_numbers
from feint.data.inputs import positions
from feint.data.nesting import parents
from feint.data.numbers import Notation
from feint.io import limits
from feint.io.batches import FileBatch, blaming, file_batches, folder_batches, with_every_key
from feint.io.folders import table_parts
from feint.io.formats import opened
from feint.io.header import respelled
from feint.io.options import FileOptions

__all__ = ["Table", "blaming", "joined", "read_batches", "read_table"]


@dataclass(frozen=True)
class Table:
    name: str
    frame: pl.DataFrame
    typed: bool  # a CSV file's cells are all text, so that an id such as 007 stays as typed
    offset: int = 0  # the rows of the file that come before these
    notation: Notation = field(default_factory=Notation)
    mail: bool = False
    problems: pl.Series | None = None  # why rows could not be read, with `keep_unreadable`
    added: tuple[str, ...] = ()  # columns that a model which counts its columns does not expect

    def column(self, name: str) -> pl.Series:
        return self.frame.to_series(positions(self.frame.columns, [name])[0])

    def numbers(self, name: str) -> pl.Series:
        """A column that must hold numbers, read with the file's decimal mark."""
        return as_numbers(self.column(name), name, self.notation)

    def take(self, rows: pl.Series) -> "Table":
        problems = None if self.problems is None else self.problems.filter(rows)
        return replace(self, frame=self.frame.filter(rows), problems=problems)

    def spelling(self, names: Iterable[str | None]) -> "Table":
        """The table, with these names on columns that differ from them only in case or spaces."""
        renamed = respelled(self.frame.columns, names)
        return replace(self, frame=self.frame.rename(renamed)) if renamed else self


def read_table(
    path: Path, options: FileOptions | None = None, wanted: Iterable[str | None] = ()
) -> Table:
    """`wanted` are the columns that the user or the model names. They mark the header."""
    options, names = (
        replace((options or FileOptions()).checked(), keep_unreadable=False),
        _names(wanted),
    )
    with _batches(path, options, names, only_wanted=False) as batches:
        found, size = [], 0
        for batch in batches():
            found.append(batch)
            if batch.source.packed:
                size += int(batch.cells.frame.estimated_size())
                with blaming(batch.name):
                    limits.require_unpacked(size, limits.UNPACKED_BYTES)
    _require_rows(path, bool(found))
    notation = _settled(_unsettled(found[0], options), found)
    table = joined([_table(batch, notation, names) for batch in found], path)
    # An object that is null in a whole batch has passed for a column of its own.
    objects = parents(table.frame.columns).difference(names) if found[0].source.keyed else ()
    kept = [cells for cells in table.frame if cells.name not in objects or cells.count()]
    return replace(table, frame=pl.DataFrame(kept)) if len(kept) < table.frame.width else table


def joined(tables: list[Table], path: Path) -> Table:
    """The batches of a file, or the files of a folder, as one table."""
    if len(tables) == 1:
        return tables[0]
    with blaming(path):
        names = {name for table in tables for name in table.frame.columns}
        if any(table.frame.width < len(names) for table in tables):
            rows = sum(table.frame.height for table in tables)
            gaps = sum(table.frame.height * (len(names) - table.frame.width) for table in tables)
            limits.require_cells(rows if gaps > limits.SPARSE_CELLS else 0, len(names), limits.KEYS)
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

    Memory is bounded, except for workbooks and mail. In a folder, each table's name and offset
    are those within its own file.
    """
    options, names = (options or FileOptions()).checked(), _names(wanted)
    notation, searching = None, True
    with _batches(path, options, names, only_wanted) as batches:
        for batch in with_every_key(batches, names, only_wanted):
            notation = notation or _unsettled(batch, options)
            if searching and notation.is_open and not batch.source.typed:
                notation, ambiguous = notation.after(batch.cells.written())
                if ambiguous and notation.is_open:  # a later cell may settle these
                    notation, searching = _settled(notation, batches()), False
            table = _table(batch, notation, names)
            yield _narrowed(table, names) if only_wanted else table
    _require_rows(path, notation is not None)


@contextmanager
def _batches(
    path: Path, options: FileOptions, names: Collection[str], only_wanted: bool
) -> Iterator[Callable[[], Iterator[FileBatch]]]:
    """Each call reads from the start."""
    if str(path) != "-" and path.is_dir() and (parts := table_parts(path)):
        yield partial(folder_batches, path, parts, options, names, only_wanted)
        return
    with ExitStack() as stack:
        with blaming(_called(path)):
            source = stack.enter_context(opened(path, options, names, only_wanted))
        yield partial(file_batches, path, _called(path), source, options, names)


def _names(wanted: Iterable[str | None]) -> Collection[str]:
    return dict.fromkeys(name for name in wanted if name is not None)


def _called(path: Path) -> str:
    return "standard input" if str(path) == "-" else str(path)


def _require_rows(path: Path, found: bool) -> None:
    if not found:
        raise InputError(f"{_called(path)}: The file is empty: it has no rows.")


def _unsettled(batch: FileBatch, options: FileOptions) -> Notation:
    reason = "as --decimal says" if options.decimal else ""
    return Notation(options.decimal, reason, batch.source.plain_points, in_file=True)


def _settled(notation: Notation, batches: Iterable[FileBatch]) -> Notation:
    """By the first batch that shows a decimal mark."""
    for batch in batches:
        if not notation.is_open or batch.source.typed:
            break
        notation = notation.after(batch.cells.written())[0]
    return notation


def _table(batch: FileBatch, notation: Notation, names: Collection[str]) -> Table:
    cells, source = batch.cells, batch.source
    cells = cells.with_decimal_commas() if notation.mark == "," else cells
    about = batch.offset, notation, source.mail, cells.problems, source.added
    return Table(batch.name, cells.frame, source.typed, *about).spelling(names)


def _narrowed(table: Table, names: Collection[str]) -> Table:
    """Where a column is absent, the others stay, for the error to suggest."""
    kept = [name for name in table.frame.columns if name in names]
    if names and len(kept) == len(names) < table.frame.width:
        return replace(table, frame=table.frame[:, kept])
    return table
