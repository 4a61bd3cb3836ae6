"""The rows of a file, or of a folder's parts, in batches that know where they come from."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from feint.core.errors import CellError, InputError, listed
from feint.data.nesting import parents
from feint.io import limits, streams
from feint.io.file_cells import FileCells
from feint.io.folders import is_parquet, partition
from feint.io.formats import FileSource, opened
from feint.io.header import folded, is_unnamed, respelled
from feint.io.options import FileOptions

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")


@dataclass(frozen=True)
class FileBatch:
    name: str
    offset: int  # the rows of that file before these
    cells: FileCells
    source: FileSource


@contextmanager
def blaming(name: object, offset: int = 0) -> Iterator[None]:
    """Put a file's name on the block's errors, and count its rows from 1."""
    try:
        yield
    except CellError as error:
        raise InputError(f"{name}, {error.describe(first_row=offset + 1)}") from None
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def file_batches(
    path: Path, name: str, source: FileSource, options: FileOptions, wanted: Collection[str]
) -> Iterator[FileBatch]:
    """A part that is read without its folder gets only the partition columns that are wanted."""
    above = _wanted_above(path, wanted) if path.is_file() else {}
    return (_with_columns(batch, above) for batch in _numbered(name, source, options))


def _numbered(name: str, source: FileSource, options: FileOptions) -> Iterator[FileBatch]:
    offset = 0
    with blaming(name), streams.refusing_damage():
        for cells in source.batches():
            if cells.frame.height:
                limits.require_columns(cells.frame.width)
                cells = _with_small_cells(cells, offset, options.keep_unreadable)
                yield FileBatch(name, offset, cells, source)
            offset += cells.frame.height


def folder_batches(
    folder: Path,
    parts: list[Path],
    options: FileOptions,
    wanted: Collection[str],
    only_wanted: bool,
) -> Iterator[FileBatch]:
    places = [partition(part.relative_to(folder)) for part in parts]
    # As Spark does, a key all of whose values are whole numbers is a column of numbers.
    spelt = {k for own in places for k, v in own.items() if v and not _WHOLE.fullmatch(v)}
    first = None
    for part, place in zip(parts, places, strict=True):
        with blaming(part), streams.open_bytes(part) as file:
            if not is_parquet(part) and not file.read(1):
                continue  # Spark writes a part for a task without rows too
        with ExitStack() as stack:
            with blaming(part):
                source = stack.enter_context(opened(part, options, wanted, only_wanted))
            typed = {k: int(v) for k, v in place.items() if v and source.typed and k not in spelt}
            for batch in _numbered(str(part), source, options):
                first = first or batch
                if not (source.typed or source.keyed):
                    batch = _named_alike(batch, first)
                yield _with_columns(batch, _wanted_above(part, wanted) | place | typed)


def with_every_key(
    batches: Callable[[], Iterator[FileBatch]], wanted: Collection[str], only_wanted: bool
) -> Iterator[FileBatch]:
    """A key that a line of JSON lacks is an empty cell, even if no line of its batch has it."""
    keys, searched, sought = dict[str, None](), False, set(map(folded, wanted))
    objects = parents(wanted)

    def has_all(batch: FileBatch) -> bool:
        names = batch.cells.frame.columns
        keys.update((name, None) for name in names if not only_wanted or folded(name) in sought)
        # The fields of an object that is null are empty too.
        nulls = (name for name in names if name in objects and not batch.cells.frame[name].count())
        within = tuple(f"{name}." for name in nulls)
        keys.update((name, None) for name in wanted if name.startswith(within))
        return sought <= set(map(folded, keys))

    for batch in batches():
        if batch.source.keyed:
            if not has_all(batch) and not searched:
                searched = True
                any(map(has_all, batches()))
            frame = _with_columns(batch, keys).cells.frame
            if not only_wanted:  # a model without names needs one order of columns
                frame = frame[:, [name for name in keys if name in frame.schema]]
            batch = replace(batch, cells=replace(batch.cells, frame=frame))
        yield batch


def _wanted_above(path: Path, wanted: Collection[str]) -> dict[str, str | None]:
    keys = set(map(folded, wanted))
    return {key: value for key, value in partition(path.absolute()).items() if folded(key) in keys}


def _with_columns(batch: FileBatch, values: Mapping[str, object]) -> FileBatch:
    """With a column for each of these values that the file does not have itself."""
    frame = batch.cells.frame
    present = set(map(folded, frame.columns)) if values else set()
    new = {name: value for name, value in values.items() if folded(name) not in present}
    if not new:
        return batch
    kind = None if batch.source.typed else pl.String
    columns = (pl.Series(name, [value], kind) for name, value in new.items())
    frame = frame.hstack([cells.new_from_index(0, frame.height) for cells in columns])
    source = replace(batch.source, added=(*batch.source.added, *new))
    return replace(batch, cells=replace(batch.cells, frame=frame), source=source)


def _named_alike(batch: FileBatch, first: FileBatch) -> FileBatch:
    """Parts with other columns are other tables, as in a folder of Zeek's logs."""
    frame, expected = batch.cells.frame, first.cells.frame.columns
    frame = frame.rename(respelled(frame.columns, expected))
    if odd := sorted(name for name in {*frame.columns} ^ {*expected} if not is_unnamed(name)):
        raise InputError(
            f"{batch.name} and {first.name} are not parts of one table: only one has "
            f"{listed(odd, 3)}. Name one file, or move the other out of the folder."
        )
    return replace(batch, cells=replace(batch.cells, frame=frame))


def _with_small_cells(found: FileCells, offset: int, keep_unreadable: bool) -> FileCells:
    problem = f"the cell is over the limit of {limits.spelled(limits.CELL_BYTES)}."
    for cells in found.frame:
        if cells.dtype == pl.String and cells.estimated_size() > limits.CELL_BYTES:
            large = (cells.str.len_bytes() > limits.CELL_BYTES).fill_null(False)
            if not large.any():
                continue
            if not keep_unreadable:
                raise CellError(offset + large.arg_true()[0], cells.name, problem)
            problems = cells.clear(len(cells)) if found.problems is None else found.problems
            found = replace(
                found,
                frame=found.frame.with_columns(cells.set(large, None)),
                problems=problems.set(large, f"column {cells.name!r}: {problem}"),
            )
    return found
