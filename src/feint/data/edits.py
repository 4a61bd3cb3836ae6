"""Changes to cells: applied to rows or to the user's own table, or said in words."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse as sp
from numpy.typing import NDArray

from feint.core.types import Bools, Floats, Ints, Rows
from feint.data import inputs
from feint.data.cells import as_text
from feint.data.rows import strings_of, with_strings
from feint.data.schema import Schema
from feint.data.texts import Text, rewrite


@dataclass(frozen=True)
class Edits:
    """Cell `(row[k], column[k])` takes `value[k]`. No cell appears twice."""

    row: Ints
    column: Ints
    value: Floats

    @classmethod
    def joined(cls, parts: Iterable[tuple[Ints, "Edits"]]) -> "Edits":
        """From edits to parts of a table, each with the numbers that its rows have in the whole."""
        cells = [(rows[part.row], part.column, part.value) for rows, part in parts]
        none = np.empty(0, int), np.empty(0, int), np.empty(0)
        return cls(*map(np.concatenate, zip(none, *cells, strict=True)))

    def take(self, cells: Bools | Ints) -> "Edits":
        return Edits(self.row[cells], self.column[cells], self.value[cells])

    def of_rows(self, rows: Rows) -> Rows:
        # Number the old cells and then the new, so that one merge keeps the later of any two.
        values, kind = np.concatenate([[0.0], rows.data, self.value]), rows.indices.dtype
        old, new = np.split(np.arange(1, len(values)), [rows.nnz])
        cells = self.row.astype(kind), self.column.astype(kind)
        edited = sp.csr_array((old, rows.indices, rows.indptr), rows.shape)
        edited = edited.maximum(sp.csr_array((new, cells), rows.shape))
        edited.data = values[edited.data]
        edited.eliminate_zeros()
        return with_strings(edited, strings_of(rows))

    def describe(self, rows: Rows, schema: Schema) -> list[list[str]]:
        """Each row's changes in words, such as "drop free" or "amount 900 → 480"."""
        described: list[list[str]] = [[] for _ in range(rows.shape[0])]
        if len(self.row):
            before = rows[self.row, self.column]
            for k in np.lexsort((self.column, self.value != 0, self.row)).tolist():
                change = change_in_words(schema, int(self.column[k]), before[k], self.value[k])
                described[self.row[k]].append(change)
        return described

    def of_table(self, X: Any, schema: Schema) -> Any:
        """A copy of `X` with the changes. Its types widen only where a new value needs it."""
        if sp.issparse(X):
            edited = self.of_rows(schema.rows(X)).astype(_holding(X.dtype, self.value))
            return type(X)(edited)
        if inputs.bare_texts(X) is not None:
            return self._of_texts(X, schema)
        if not inputs.is_frame(X):
            return self._of_array(X, schema)
        X = inputs.flat(X, schema.inputs or ())
        names = inputs.column_names(X)
        by_name = names is not None and schema.names is not None
        place = inputs.positions(names or (), schema.inputs or ()) if by_name else range(X.shape[1])
        changes = list(self._by_input(X, schema))
        X = X.copy() if inputs.is_pandas(X) else X.clone()
        for j, rows, values in changes:
            if inputs.is_pandas(X):
                X.isetitem(place[j], _edit_pandas(X.iloc[:, place[j]], rows, values))
            else:
                X.replace_column(place[j], _edit_polars(X.to_series(place[j]), rows, values))
        return X

    def _of_array(self, X: Any, schema: Schema) -> NDArray[Any]:
        edited = np.array(X, dtype=object if schema.texts else None)
        if edited.dtype.kind in "biuf":
            edited = edited.astype(_holding(edited.dtype, self.value), copy=False)
            edited[self.row, self.column] = self.value
            return edited
        edited = np.array(X, dtype=object)
        for j, rows, values in self._by_input(X, schema):
            edited[rows, j] = values
        return edited

    def _of_texts(self, X: Any, schema: Schema) -> Any:
        edited = np.fromiter(X, object, len(X))
        for _, rows, values in self._by_input(X, schema):
            edited[rows] = values
        if isinstance(X, list | tuple):
            return type(X)(edited)
        if isinstance(X, pl.Series):
            return pl.Series(X.name, edited.tolist(), pl.String)
        return edited if isinstance(X, np.ndarray) else type(X)(edited, X.index, name=X.name)

    def _by_input(self, X: Any, schema: Schema) -> Iterator[tuple[int, Ints, NDArray[Any]]]:
        """Each of the user's columns that changes, with the rows and their new cells."""
        for j in np.unique(self.column[self.column < schema.input_width]).tolist():
            yield j, self.row[self.column == j], self._cells(j, schema)
        source = inputs.read(X, schema.inputs) if schema.texts else None
        for text in schema.texts:
            assert source is not None
            rows, texts = self.rewritten(text, as_text(source.data[text.column], text.column))
            if len(rows):
                yield text.column, rows, np.array(texts, dtype=object)

    def rewritten(self, text: Text, cells: pl.Series) -> tuple[Ints, list[str]]:
        """The rows in which words of this text change, and their new texts."""
        own = np.flatnonzero((self.column >= text.first) & (self.column < text.span.stop))
        own = own[np.lexsort((self.column[own], self.row[own]))]
        rows, firsts = np.unique(self.row[own], return_index=True)
        before = cells.gather(rows).fill_null("")
        distinct = before.unique()
        pieces = dict(zip(distinct, text.pieces(distinct), strict=True))
        words = [text.words[j - text.first] for j in self.column[own].tolist()]
        changes = list(zip(words, self.value[own].tolist(), strict=True))
        texts = []
        for old, first, stop in zip(before, firsts, [*firsts[1:], len(own)], strict=False):
            dropped = {word for word, value in changes[first:stop] if not value}
            added = [word for word, value in changes[first:stop] if value]
            texts.append(rewrite(pieces[old], dropped, added))
        return rows, texts

    def _cells(self, column: int, schema: Schema) -> NDArray[Any]:
        """One column's new values as the user writes them."""
        values = self.value[self.column == column]
        if column not in schema.labels:
            return values
        labels = np.array([*schema.labels[column], None], dtype=object)
        return labels[np.nan_to_num(values, nan=-1).astype(int)]


def _holding(dtype: Any, values: Floats) -> Any:
    with np.errstate(invalid="ignore", over="ignore"):
        fits = np.array_equal(values.astype(dtype).astype(np.float64), values, equal_nan=True)
    return dtype if fits else np.float64


def _edit_pandas(cells: Any, rows: Ints, values: NDArray[Any]) -> Any:
    wide = cells.astype(object)
    wide.iloc[rows] = values
    if cells.dtype.name == "category":
        known = cells.cat.categories
        added = [value for value in wide.dropna().unique() if value not in known]
        return wide.astype(cells.cat.add_categories(added).dtype)
    if cells.dtype.kind not in "biuf":
        return wide.astype(cells.dtype)
    if values.dtype == object:
        if cells.dtype.kind not in "iu" or None in values:
            return wide
        wide.iloc[rows] = np.array(list(map(int, values)), object)  # too long for floats
        return wide.astype(cells.dtype)
    plain = getattr(cells.dtype, "numpy_dtype", getattr(cells.dtype, "subtype", cells.dtype))
    nullable = hasattr(cells.dtype, "numpy_dtype")
    if _holding(plain, values[~np.isnan(values)] if nullable else values) == plain:
        return wide.astype(cells.dtype)
    return wide.where(wide.notna(), np.nan).astype(np.float64)


def _edit_polars(cells: pl.Series, rows: Ints, values: NDArray[Any]) -> pl.Series:
    if values.dtype == object:
        new = pl.Series(values.tolist(), dtype=pl.String)
    else:
        new = pl.Series(values, nan_to_null=True)
    if cells.dtype == pl.Duration:
        new = (new * 1e6).round().cast(pl.Duration("us"))
    dtype = cells.dtype
    through = pl.String if dtype in (pl.Categorical, pl.Enum) else new.dtype
    narrowed = new.cast(through).cast(dtype, strict=False)
    if dtype != pl.Null and narrowed.cast(through).cast(new.dtype).equals(new):
        new = narrowed
    else:
        cells = cells.cast(through).cast(new.dtype)
    index = pl.int_range(len(cells), eager=True).scatter(rows, np.arange(len(rows)) + len(cells))
    return pl.concat([cells, new]).gather(index)


def column_in_words(schema: Schema, column: int) -> str:
    name = schema.name(column)
    return name if isinstance(name, str) else f"column {name}"


def change_in_words(schema: Schema, column: int, old: float, new: float) -> str:
    text = schema.text_of(column)
    if text is not None:
        change = f"{'add' if new else 'drop'} {text.words[column - text.first]}"
        where = f" {'to' if new else 'from'} {column_in_words(schema, text.column)}"
        return change + where if len(schema.texts) > 1 else change
    digits = next((d for d in range(6, 17) if f"{old:.{d}g}" != f"{new:.{d}g}"), 17)
    before, after = (_value(schema, column, value, digits) for value in (old, new))
    return f"{column_in_words(schema, column)} {before} → {after}"


def _value(schema: Schema, column: int, value: float, digits: int) -> str:
    if math.isnan(value):
        return "(missing)"
    if column in schema.labels:
        return schema.labels[column][int(value)] if value >= 0 else "(unseen)"
    whole = len(f"{abs(value):.0f}")  # all of which are shown, rather than an exponent
    return f"{value:.{max(digits, min(whole + 2, 15))}g}"
