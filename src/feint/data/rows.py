"""Rows: making, cutting and stacking them, and keeping the user's own strings with them."""

from collections.abc import Sequence
from copy import copy
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
import scipy.sparse as sp

from feint.core.kernels import kernel
from feint.core.types import Floats, Ints, Rows

if TYPE_CHECKING:
    from feint.data.schema import Schema

_FEW_ROWS = 64


class VerbatimRows(sp.csr_array):  # type: ignore[misc]
    """For a user's model, which must be given the user's own strings again.

    A text's cell holds `k + 1`, and an unseen category's `−k − 1`, for `strings[k]`.
    """

    strings: pl.Series

    def __getitem__(self, key: Any) -> Any:
        part = super().__getitem__(key)
        if isinstance(part, VerbatimRows):
            part.strings = self.strings
        return part


def with_strings(rows: Rows, strings: pl.Series | None) -> Rows:
    if strings is None:
        return rows
    kept = VerbatimRows(rows)
    kept.strings = strings
    return kept


def strings_of(rows: Rows) -> pl.Series | None:
    return getattr(rows, "strings", None)


def compressed(values: Floats) -> Rows:
    """A dense table as rows, several times as fast as SciPy's way through coordinates."""
    if values.size >= 2**31 - 1:
        return sp.csr_array(values)
    if len(values) > _FEW_ROWS:
        return sp.csr_array(_compress(values.T), values.shape)
    rows = copy(_without_cells(values.shape))  # SciPy's checks take longer than scoring a few rows
    rows.data, rows.indices, rows.indptr = _compress(values.T)
    return rows


@lru_cache(maxsize=_FEW_ROWS)
def _without_cells(shape: tuple[int, int]) -> Rows:
    return sp.csr_array(shape)


@kernel
def _compress(by_column: Floats) -> tuple[Floats, Ints, Ints]:
    width, count = by_column.shape
    stored = 0
    for value in by_column.ravel():
        stored += value != 0
    data, columns = np.empty(stored + 1), np.empty(stored + 1, np.int32)
    indptr, end = np.zeros(count + 1, np.int32), np.uint64(0)
    for i in range(count):
        for j in range(width):  # each cell is written, and the next overwrites it if it is zero
            data[end], columns[end] = by_column[j, i], j
            end += np.uint64(by_column[j, i] != 0)
        indptr[i + 1] = end
    return data[:stored], columns[:stored], indptr


def stacked(parts: Sequence[Rows], schema: "Schema") -> Rows:
    """Rows that were encoded apart, as one table. It keeps the strings that its cells name."""
    rows, kept = sp.vstack(parts, format="csr"), list(map(strings_of, parts))
    if not (strings := [own for own in kept if own is not None]):
        return rows
    firsts = np.cumsum([0, *(0 if own is None else len(own) for own in kept[:-1])])
    named = np.isin(rows.indices, [text.column for text in schema.texts])
    named |= np.isin(rows.indices, list(schema.labels)) & (rows.data < 0)
    places = np.abs(rows.data[named]) - 1 + firsts.repeat([part.nnz for part in parts])[named]
    used = pl.concat(strings).gather(places.astype(np.int64))
    rows.data[named] = np.sign(rows.data[named]) * used.rank("dense").to_numpy()
    return with_strings(rows, used.unique().sort())


def chunk(rows: Rows, first: int, stop: int) -> tuple[Ints, Ints, Floats]:
    """The CSR arrays of a run of rows, without a copy and in the types that kernels expect."""
    indptr = rows.indptr[first : stop + 1].astype(np.int64)
    cells = slice(indptr[0], indptr[-1])
    return indptr - indptr[0], rows.indices[cells].astype(np.int32, copy=False), rows.data[cells]
