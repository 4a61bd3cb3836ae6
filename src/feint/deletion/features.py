"""A table's columns as the features of a linear model, in which 0 means deleted."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from feint.core.types import Floats, Ints, Rows
from feint.data.edits import Edits
from feint.data.schema import Kind, Schema


@dataclass(frozen=True, eq=False)
class Features:
    """A number, a flag or a word is one feature. A category has one for each of its values."""

    schema: Schema
    scale: Floats | None = None  # each column's; scaled cells are clipped to ±1

    @classmethod
    def scaled(cls, schema: Schema, rows: Rows) -> "Features":
        """By the median size of the non-zeros. Centring would change what deletion means."""
        scale = np.ones(schema.width)
        for column, _, cells in number_columns(schema, rows):
            scale[column] = np.median(np.abs(cells))
        return cls(schema, scale)

    @cached_property
    def column(self) -> Ints:
        """The column of each feature."""
        sizes = np.ones(self.schema.width, int)
        for column, values in self.schema.categories.items():
            sizes[column] = max(len(values), 1)
        return np.repeat(np.arange(self.schema.width), sizes)

    @property
    def names(self) -> list[str]:
        schema = self.schema
        names = [str(schema.name(column)) for column in self.column]
        for column, values in schema.categories.items():
            labels = schema.labels.get(column) or [f"{value:g}" for value in values]
            first = int(np.searchsorted(self.column, column))
            names[first : first + len(labels)] = [f"{names[first]}={label}" for label in labels]
        return names

    def matrix(self, rows: Rows) -> Rows:
        """A missing cell counts as deleted, and so does a category that the fit did not see."""
        data = rows.data
        if self.scale is not None:
            data = np.clip(data / self.scale[rows.indices], -1, 1)
        matrix = sp.csr_array((data, rows.indices, rows.indptr), rows.shape)
        if np.isnan(data.min(initial=0)) or not data.all():
            matrix = matrix.copy()
            matrix.data[np.isnan(data)] = 0
            matrix.eliminate_zeros()
        return self._with_categories(matrix, rows) if self.schema.categories else matrix

    def edits(self, of_features: Edits) -> Edits:
        """The same changes to the table's own cells. A deleted category is left empty."""
        column = self.column[of_features.column]
        value = of_features.value * (1.0 if self.scale is None else self.scale[column])
        is_category = self.schema.kinds[column] == Kind.CATEGORY
        return Edits(of_features.row, column, np.where(is_category, np.nan, value))

    def _with_categories(self, matrix: Rows, rows: Rows) -> Rows:
        first, cells = np.searchsorted(self.column, np.arange(rows.shape[1])), matrix.tocoo()
        plain = self.schema.kinds[cells.col] != Kind.CATEGORY
        parts = [(cells.data[plain], cells.row[plain], first[cells.col[plain]])]
        categories = self.schema.categories
        by_column = rows[:, list(categories)].toarray().T
        for (column, values), found in zip(categories.items(), by_column, strict=True):
            row = np.flatnonzero(np.isin(found, values))
            level = np.searchsorted(values, found[row])
            parts.append((np.ones(len(row)), row, first[column] + level))
        data, row, feature = map(np.concatenate, zip(*parts, strict=True))
        places = row.astype(np.int32), feature.astype(np.int32)
        return sp.csr_array((data, places), (rows.shape[0], len(self.column)))


def number_columns(schema: Schema, rows: Rows) -> Iterator[tuple[int, Ints, Floats]]:
    """Each column of numbers that has non-zeros, with their rows and their values."""
    columns = np.flatnonzero(schema.kinds == Kind.NUMBER)
    by_column = rows[:, columns].tocsc()
    for place, column in enumerate(columns.tolist()):
        own = slice(by_column.indptr[place], by_column.indptr[place + 1])
        present = np.abs(by_column.data[own]) > 0
        if present.any():
            yield column, by_column.indices[own][present], by_column.data[own][present]
