"""The columns or words that raise a row's score most."""

from itertools import pairwise

import numpy as np
import polars as pl

from feint.core.types import Floats, Ints, Rows
from feint.data.edits import Edits, column_in_words
from feint.data.schema import Kind, Schema
from feint.scores.rule import ScoreFunction, additive_form

_CELLS_PER_BATCH = 1 << 21
_ROUNDING = 1e-12


def reasons(score: ScoreFunction, schema: Schema, rows: Rows, most: int) -> pl.Series:
    """For each row, a list of up to `most` names, the strongest first.

    A cell's strength is how far the score would fall if that cell alone were like the fit's
    benign rows: a word or flag at its commoner state, a number at its median, a category at its
    mode. A word that the row lacks is never a reason.
    """
    usual = schema.usual if schema.usual is not None else np.zeros(schema.width)
    effort = np.diff(rows.indptr) + np.count_nonzero(usual) + 1
    if additive_form(score) is None:
        effort = effort.astype(np.int64) ** 2
    batch = np.cumsum(effort) // _CELLS_PER_BATCH
    ends = [0, *(np.flatnonzero(np.diff(batch)) + 1).tolist(), rows.shape[0]]
    parts = []
    for first, stop in pairwise(ends):
        own = rows[first:stop]
        unusual = _unusual(own, usual, schema)
        fall = _falls(score, own, unusual)
        order = np.lexsort((unusual.column, -fall, unusual.row))
        order = order[fall[order] > _ROUNDING]
        row = unusual.row[order]
        kept = np.arange(len(row)) - np.searchsorted(row, row) < most
        parts.append((row[kept] + first, unusual.column[order][kept]))
    row, column = map(np.concatenate, zip(*parts, strict=True))
    return _lists(row, column, rows.shape[0], schema)


def _unusual(rows: Rows, usual: Floats, schema: Schema) -> Edits:
    """The changes that would each make one cell usual."""
    shifted = np.flatnonzero(usual)
    stored = rows.tocoo()
    plain = (usual[stored.col] == 0) & (schema.kinds[stored.col] != Kind.TEXT)
    cells = rows[:, shifted].toarray()
    row, place = np.nonzero((cells != usual[shifted]) & ~np.isnan(usual[shifted]))
    column = np.append(stored.col[plain], shifted[place]).astype(np.int32)
    return Edits(np.append(stored.row[plain], row), column, usual[column])


def _falls(score: ScoreFunction, rows: Rows, changes: Edits) -> Floats:
    row, column = changes.row, changes.column
    if not len(row):
        return np.empty(0)
    if additive := additive_form(score):
        return additive.terms(column, rows[row, column]) - additive.terms(column, changes.value)
    falls = score(rows)[row]
    size = max(1, _CELLS_PER_BATCH // int(np.diff(rows.indptr).max(initial=1) + 1))
    for first in range(0, len(row), size):
        own = slice(first, first + size)
        each = Edits(np.arange(len(row[own])), column[own], changes.value[own])
        falls[own] -= score(each.of_rows(rows[row[own]]))
    return falls


def _lists(row: Ints, column: Ints, count: int, schema: Schema) -> pl.Series:
    used, which = np.unique(column, return_inverse=True)
    names = pl.Series([column_in_words(schema, j) for j in used.tolist()], dtype=pl.String)
    found = pl.DataFrame({"row": row.astype(np.int64), "reasons": names.gather(which)})
    listed = found.group_by("row", maintain_order=True).agg("reasons")
    every = pl.int_range(count, eager=True).to_frame("row")
    return every.join(listed, on="row", how="left", maintain_order="left")["reasons"].fill_null([])
