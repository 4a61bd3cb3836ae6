"""Writing CSV that is safe to open in a spreadsheet."""

import io
import os
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import BinaryIO

import polars as pl

_RUNS = r"(?:[\t\r]|\s*[=+\-@])"
_FORMULA = rf"^'*{_RUNS}"  # with any apostrophes before it, or the marking could not be undone
_NUMBER = r"^[+-]\d+(\.\d+)?$"


def write_csv(frames: Iterable[pl.DataFrame], file: BinaryIO, to_disk: bool = False) -> None:
    """As one table. A leading apostrophe keeps a cell or heading from being run as a formula.

    A thread writes each frame while the next is made. With `to_disk`, another syncs the file as
    it grows, so that a final sync has little to do.
    """
    writes: list[Future[None]] = []
    syncs: list[Future[None]] = []
    with ThreadPoolExecutor(2) as pool:
        for k, frame in enumerate(frames):
            if k:
                writes.pop().result()
                if to_disk and (not syncs or syncs[-1].done()):
                    syncs.append(pool.submit(os.fsync, file.fileno()))
            writes.append(pool.submit(_write, frame, file, heading=k == 0))
    for task in writes + syncs:
        task.result()  # the system reports a failed write to only one sync


def csv_bytes(frame: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    write_csv([frame], buffer)
    return buffer.getvalue()


def as_typed(texts: pl.Series) -> pl.Series:
    """Cells that `write_csv` wrote, without the apostrophe that it added."""
    bare = texts.str.strip_prefix("'")
    return bare.zip_with(_risky(bare), texts)


def _write(frame: pl.DataFrame, file: BinaryIO, heading: bool) -> None:
    if heading:
        names = _inert(pl.Series(frame.columns, dtype=pl.String))
        names.to_frame().transpose().write_csv(file, include_header=False)
    texts = frame.select(pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String))
    frame.with_columns(map(_inert, texts)).write_csv(file, include_header=False)


def _inert(texts: pl.Series) -> pl.Series:
    lettered = (texts >= "A") & (texts < "~")  # safe, and five times as quick to tell as a search
    if lettered.all() or not texts.str.contains(_FORMULA).any():
        return texts
    return ("'" + texts).zip_with(_risky(texts), texts).alias(texts.name)


def _risky(texts: pl.Series) -> pl.Series:
    return texts.str.contains(_FORMULA) & ~texts.str.contains(_NUMBER)
