"""A table's columns as the features of a linear model, and what each is worth to the attacker.

A feature of 0 counts as deleted.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import xlogy

from feint.core.errors import InputError, listed, number_in
from feint.core.types import Bools, Floats, Ints, Rows
from feint.data.edits import Edits
from feint.data.schema import Kind, Schema, Selector
from feint.game.deletion import DeletionThreat

_DEFAULT_SHARE = 0.05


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


def threat_for(
    features: Features, values: Floats, deletions: float, noise: float, attacked: str
) -> DeletionThreat:
    """`values` are the columns'."""
    total, schema = float(values.sum()), features.schema
    threat = DeletionThreat(values[features.column], total, deletions, noise, attacked)
    if noise and (schema.categories or schema.texts):
        columns = [*schema.categories, *(text.column for text in schema.texts)]
        raise InputError(
            f"Noise applies to numbers, but {listed(map(schema.name, columns))} holds categories "
            "or text. Leave out such columns, or the noise."
        )
    if features.scale is not None and noise > 1:
        raise InputError(
            f"With scaled columns, noise is on their scale and so at most 1, not {noise:g}. "
            "At 1, an attacked cell may hold any number."
        )
    return threat


def column_values(
    given: Any, features: Features, rows: Rows, upper: Bools | None, weight: Floats
) -> Floats:
    """Each column's value. A text's words have the text's, and its own empty place has none."""
    schema = features.schema
    if isinstance(given, str):
        if given != "mutual_info":
            raise InputError(f"feature_values takes numbers or 'mutual_info', not {given!r}.")
        if upper is None:
            raise InputError("feature_values='mutual_info' needs the labels, y.")
        values = _mutual_information(features, rows, upper, weight)
        values = values / values[schema.kinds != Kind.TEXT].mean() if values.any() else values + 1
    elif given is None or isinstance(given, Mapping):
        values = _named_values(given or {}, schema)
    else:
        values = _listed_values(given, schema)
    return np.where(schema.kinds == Kind.TEXT, 0.0, values)


def default_deletions(values: Floats, matrix: Rows) -> float:
    """5% of the median row's value, and at least one feature's where that leaves another."""
    usual = float(np.median((matrix != 0) @ values))
    one = float(values[values > 0].mean()) if values.any() else 0.0
    return max(_DEFAULT_SHARE * usual, one if usual > one * (1 + 1e-9) else 0.0)


def _named_values(given: Mapping[Any, Any], schema: Schema) -> Floats:
    selector = Selector(schema.inputs, schema.input_width, schema.left_out, schema.texts)
    values = np.ones(schema.width)
    for key in sorted(given, key=selector.precedence):
        value = number_in(f"The feature value of {key!r}", given[key], 0, math.inf, "[)")
        values[selector.find(key, "feature_values")] = value
    return values


def _listed_values(given: Any, schema: Schema) -> Floats:
    try:
        values = np.array(given, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"feature_values must hold numbers ({error}).") from None
    if values.shape != (schema.input_width,):
        raise InputError(
            f"feature_values has shape {values.shape}, but X has {schema.input_width:,} features. "
            "Give one value each."
        )
    if (bad := ~(np.isfinite(values) & (values >= 0))).any():
        column = int(bad.argmax())
        raise InputError(
            f"feature_values must be finite and not negative, but column {schema.name(column)!r} "
            f"has {values[column]:g}."
        )
    words = [np.full(len(text.words), values[text.column]) for text in schema.texts]
    return np.concatenate([values, *words])


def _mutual_information(features: Features, rows: Rows, upper: Bools, weight: Floats) -> Floats:
    """With the label. A number counts by the quartiles of its non-zeros, with zero apart."""
    shares = np.stack([weight * ~upper, weight * upper]) / weight.sum()
    prior, width = shares.sum(axis=1, keepdims=True), features.schema.width

    def information(joint: Any) -> Floats:
        joint = np.maximum(joint, 0.0)
        return (xlogy(joint, joint) - xlogy(joint, joint.sum(axis=0) * prior)).sum(axis=0)

    present = shares @ (features.matrix(rows) != 0)
    found = np.bincount(features.column, information(present), width).astype(np.float64)
    for column, row, cells in number_columns(features.schema, rows):
        quartile = np.searchsorted(np.quantile(cells, [0.25, 0.5, 0.75]), cells)
        joint = np.stack([np.bincount(quartile, own[row], 4) for own in shares])
        found[column] = information(joint).sum()
    absent = prior - np.stack([np.bincount(features.column, own, width) for own in present])
    found += information(absent)
    return np.where(found > 1e-12, found, 0.0)
