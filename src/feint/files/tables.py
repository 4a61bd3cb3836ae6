"""Reading a CSV or Parquet file."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from feint.columns.inputs import positions
from feint.core.errors import CellError, InputError
from feint.files.delimited import read_delimited

_OTHER_FORMATS = {".xlsx", ".xls", ".ods", ".json", ".jsonl", ".zip", ".bz2", ".xz", ".feint"}


@dataclass(frozen=True)
class FileOptions:
    """What settles a file that could be read in more than one way."""

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class Table:
    name: str
    frame: pl.DataFrame
    typed: bool  # a CSV file's cells are all text, so that an id such as 007 stays as typed

    def column(self, name: str) -> pl.Series:
        return self.frame.to_series(positions(self.frame.columns, [name])[0])

    def spelling(self, names: Iterable[str | None]) -> "Table":
        """The table, with these names given to columns that differ from them only in case."""
        wanted = {name for name in names if name is not None}
        present = set(self.frame.columns)
        spare = Counter(map(str.casefold, present - wanted))
        absent = {name.casefold(): name for name in wanted - present if spare[name.casefold()] == 1}
        renamed = {old: absent.get(old.casefold(), old) for old in present - wanted}
        return replace(self, frame=self.frame.rename(renamed))


@contextmanager
def blaming(name: object) -> Iterator[None]:
    """Put a file's name on the block's errors, and count its rows from 1."""
    try:
        yield
    except CellError as error:
        raise InputError(f"{name}, {error.describe(first_row=1)}") from None
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def read_table(
    path: Path, options: FileOptions | None = None, wanted: Iterable[str | None] = ()
) -> Table:
    """`wanted` are the columns that the user or the model names. They mark the header."""
    encoding = (options or FileOptions()).encoding
    with blaming(path):
        suffix = path.suffix.lower()
        if suffix in _OTHER_FORMATS:
            raise InputError(f"feint reads tables as CSV or Parquet, not {suffix}.")
        typed = suffix in (".parquet", ".pq")
        frame = _read_parquet(path) if typed else _named(*read_delimited(path, encoding))
        if not frame.height:
            raise InputError("The file is empty: it has a header, but no rows.")
        return Table(str(path), frame, typed)


def _read_parquet(path: Path) -> pl.DataFrame:
    with path.open("rb") as file:  # given a path, Polars would expand patterns and fetch URLs
        try:
            return pl.read_parquet(file)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"The file is empty, damaged or not Parquet ({cause}).") from None


def _named(header: list[str], cells: pl.DataFrame) -> pl.DataFrame:
    columns = [
        column.alias(name or f"column {place}")
        for place, (name, column) in enumerate(zip(header, cells, strict=True), 1)
        if name or column.is_not_null().any()
    ]
    for name, count in Counter(column.name for column in columns).items():
        if count > 1:
            raise InputError(
                f"The header has {count} columns named {name!r}. The first line must give "
                "each column a name of its own."
            )
    return pl.DataFrame(columns)
