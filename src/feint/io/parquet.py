"""Parquet, in batches with the file's own types."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from feint.core.errors import InputError
from feint.io.folders import parquet_parts as parquet_parts
from feint.io.header import respelled

BATCH_CELLS = 1 << 22
BATCH_ROWS = 250_000  # not a power of two, whose columns would collide in the cache


def parquet_frames(path: Path, only: Collection[str]) -> Iterator[pl.DataFrame]:
    """If the file has all the columns in `only`, no others are read."""
    with _refusing_damage():
        # Polars would take a relative path for a URL, if it looked like one.
        scan = pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)
        names = scan.collect_schema().names()
        count = scan.select(pl.len()).collect().item()
    spelling = respelled(names, only)
    kept = [place for place, name in enumerate(names) if spelling.get(name, name) in only]
    width = len(names)
    if only and len(kept) == len(only):
        scan, width = scan.select(pl.nth(kept)), len(kept)
    size = max(1, min(BATCH_ROWS, BATCH_CELLS // max(width, 1)))
    for start in range(0, count, size):
        with _refusing_damage():
            frame = scan.slice(start, size).collect()
        if frame.height != min(size, count - start):
            raise InputError(f"The file is damaged: it lacks some of its {count:,} rows.")
        yield frame


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"The file is empty, damaged or not Parquet ({cause}).") from None
