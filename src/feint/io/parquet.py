"""Parquet, in batches with the file's own types."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from feint.core.errors import InputError
from feint.data.nesting import parents, unnested
from feint.io import limits
from feint.io.folders import partition
from feint.io.header import folded, respelled

BATCH_CELLS = 1 << 22
BATCH_ROWS = 250_000  # not a power of two, whose columns would collide in the cache


def parquet_frames(
    path: Path, wanted: Collection[str], only_wanted: bool = True
) -> Iterator[pl.DataFrame]:
    """A struct's fields are columns. With `only_wanted`, others are read only if one is absent."""
    with _refusing_damage():
        # Polars would take a relative path for a URL, if it looked like one.
        scan = pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)
        schema = scan.collect_schema()
        widths = [_width(name, kind, 1) for name, kind in schema.items()]
        limits.require_columns(sum(widths))
        count = scan.select(pl.len()).collect().item()
    keys = set(map(folded, wanted))
    needed = keys | parents(keys)
    kept = [place for place, name in enumerate(schema) if folded(name) in needed]
    whole = {*wanted, *respelled(schema.names(), wanted)}
    width = sum(widths)
    if (
        only_wanted
        and kept
        and _has_all(schema, keys - set(map(folded, partition(path.absolute()))))
    ):
        scan, width = scan.select(pl.nth(kept)), sum(widths[place] for place in kept)
    size = max(1, min(BATCH_ROWS, BATCH_CELLS // max(width, 1)))
    for start in range(0, count, size):
        with _refusing_damage():
            frame = scan.slice(start, size).collect()
        if frame.height != min(size, count - start):
            raise InputError(f"The file is damaged: it lacks some of its {count:,} rows.")
        yield unnested(frame, whole)


def _has_all(schema: pl.Schema, keys: set[str]) -> bool:
    names = set(map(folded, unnested(pl.DataFrame(schema=schema)).columns))
    return keys <= names | parents(names)


def _width(name: str, kind: Any, depth: int) -> int:
    """The columns within one."""
    if depth > limits.NESTING:
        raise InputError(f"A column is nested deeper than the limit of {limits.NESTING} levels.")
    if isinstance(kind, pl.List | pl.Array):
        return _width(name, kind.inner, depth + 1)
    if not isinstance(kind, pl.Struct):
        return 1
    if len(name) > limits.NAME_CHARACTERS:
        raise InputError(f"A name is over the limit of {limits.NAME_CHARACTERS:,} characters.")
    return sum(_width(f"{name}.{own.name}", own.dtype, depth + 1) for own in kind.fields)


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"The file is empty, damaged or not Parquet ({cause}).") from None
