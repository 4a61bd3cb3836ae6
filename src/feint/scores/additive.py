"""A score that is a sum of one term for each column."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import ClassVar

import numpy as np

from feint.core.errors import CellError
from feint.core.kernels import kernel, map_row_chunks
from feint.core.types import Bools, Floats, Ints, Rows
from feint.data.levels import Levels
from feint.data.rows import chunk
from feint.data.schema import Schema, refuse_cells

MISSING_VALUE = "the value is missing, and the estimator takes no NaN. Fill it in."
UNKNOWN_VALUE = "the estimator takes no such value. Give one like those that it was fitted to."


@dataclass(frozen=True, eq=False)
class AdditiveScore:
    """`intercept + Σⱼ (weights[level of xⱼ] + slope[j] · xⱼ + curvature[j] · xⱼ²)`.

    feint's own score has only weights. A user's model may have a slope and a curvature, and
    then takes no missing value, unless it says which levels are `scorable`.

    Whoever builds a score must choose its levels so that, from any
    value and in either direction, a column's least term within its range is at that value or at
    a level's typical value. That is what makes the attacker exact.
    """

    kind: ClassVar[str] = "additive"

    levels: Levels
    weights: Floats
    intercept: float
    polynomial: tuple[Floats, Floats] | None = None  # slope and curvature
    scorable: Bools | None = None

    @property
    def schema(self) -> Schema:
        return self.levels.schema

    @property
    def additive(self) -> "AdditiveScore":
        return self

    def __call__(self, rows: Rows, n_jobs: int | None = None) -> Floats:
        self.require_scorable(rows)

        def score(first: int, stop: int) -> Floats:
            indptr, columns, values = chunk(rows, first, stop)
            return self.total(indptr, self.terms(columns, values))

        return np.concatenate(map_row_chunks(score, rows.indptr, n_jobs))

    def require_scorable(self, rows: Rows) -> None:
        if self.scorable is None:
            if self.polynomial is not None:
                refuse_missing(rows, self.schema)
            return
        if self.scorable.all():
            return
        bad = ~self.scorable[self.levels.of(*chunk(rows, 0, rows.shape[0])[1:])]
        refuse_cells(rows, bad & np.isnan(rows.data), self.schema.names, MISSING_VALUE)
        refuse_cells(rows, bad, self.schema.names, UNKNOWN_VALUE)
        for j in np.flatnonzero(~self.scorable[self.levels.of_zero]):
            if len(zeros := np.flatnonzero(rows[:, [j]].toarray() == 0)):
                raise CellError(int(zeros[0]), self.schema.name(j), UNKNOWN_VALUE)

    def takes(self, columns: Ints, values: Floats) -> Bools:
        """Whether each of these cells can be scored."""
        if self.scorable is not None:
            return self.scorable[self.levels.of(columns, values)]
        return ~np.isnan(values) | (self.polynomial is None)

    def terms(self, columns: Ints, values: Floats) -> Floats:
        """How far each cell raises the score above that of a zero in its place."""
        terms = self._over_zero(columns, values)
        if self.polynomial is not None:
            _add_polynomial(terms, columns, values, *self.polynomial)
        return terms

    def total(self, indptr: Ints, terms: Floats) -> Floats:
        """The scores of rows, from the terms of their stored cells."""
        return _row_sums(indptr, terms, self.of_zeros)

    @cached_property
    def level_terms(self) -> Floats:
        """The term of each level's typical value; infinite where no change can lead."""
        levels = self.levels
        reachable = levels.reachable if self.scorable is None else levels.reachable & self.scorable
        return np.where(reachable, self.terms(levels.column, levels.typical), np.inf)

    @cached_property
    def lowest_terms(self) -> Floats:
        """The least term of each column."""
        lowest = np.full(self.schema.width, np.inf)
        np.minimum.at(lowest, self.levels.column, self.level_terms)
        return lowest

    @cached_property
    def of_zeros(self) -> float:
        """The score of a row of zeros."""
        return self.intercept + float(self.weights.take(self.levels.of_zero).sum())

    @cached_property
    def _over_zero(self) -> Callable[[Ints, Floats], Floats]:
        return self.levels.reader(self.weights - self.weights.take(self.levels.zero_beside))

    def __getstate__(self) -> dict[str, object]:
        return {entry.name: getattr(self, entry.name) for entry in fields(self)}  # and no kernel


def with_suspect_blanks(levels: Levels, weights: Floats) -> Floats:
    """A blank that the fit never saw takes its column's highest weight, so that none pays."""
    seen = np.where(levels.reachable, weights, -np.inf)
    unseen, weights = ~levels.schema.missing, weights.copy()
    highest = np.maximum.reduceat(seen, levels.start[:-1])
    weights[levels.of_missing[unseen]] = np.nan_to_num(highest[unseen], neginf=0.0)
    return weights


def refuse_missing(rows: Rows, schema: Schema) -> None:
    refuse_cells(rows, np.isnan(rows.data), schema.names, MISSING_VALUE)


@kernel
def _add_polynomial(
    terms: Floats, columns: Ints, values: Floats, slope: Floats, curvature: Floats
) -> None:
    for cell in range(len(terms)):
        j, value = np.uint32(columns[cell]), values[cell]
        if value == value:  # a missing cell has only its level's weight
            terms[cell] += value * (slope[j] + curvature[j] * value)


@kernel
def _row_sums(indptr: Ints, terms: Floats, base: float) -> Floats:
    sums = np.empty(len(indptr) - 1)
    for i in range(len(sums)):
        total = base
        for term in terms[indptr[i] : indptr[i + 1]]:
            total += term
        sums[i] = total
    return sums
