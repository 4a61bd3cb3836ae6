"""A linear model behind a pipeline's steps, as an additive score of the user's columns."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.decomposition import PCA, TruncatedSVD

from feint.core.types import Floats, Ints, Rows
from feint.data.cells import UNSEEN
from feint.data.levels import Levels
from feint.data.schema import Kind, Schema
from feint.scores.additive import AdditiveScore
from feint.scores.models.column_transform import ColumnTransform, OpaqueError
from feint.scores.models.linear import LinearTerms, linear_terms_of, log_odds
from feint.scores.models.opaque import OpaqueScore, QueriedModel
from feint.scores.models.pipeline_parts import parts_of
from feint.scores.models.transforms import through, trace


class _FeatureTerm(NamedTuple):
    feature: ColumnTransform
    slope: float
    curvature: float

    def __call__(self, values: Floats) -> Floats:
        inputs = self.feature(values)
        with np.errstate(all="ignore"):
            return inputs * (self.slope + self.curvature * inputs)


@dataclass(frozen=True, eq=False)
class CurvedScore(AdditiveScore):
    """Some numbers also add a monotone term, such as a logarithm, that only the model knows."""

    curves: Mapping[int, Callable[[Floats], Floats]] = field(default_factory=dict)
    opaque: OpaqueScore | None = None  # that model, as a file recognizes it

    def terms(self, columns: Ints, values: Floats) -> Floats:
        terms = super().terms(columns, values)
        for j, curve in self.curves.items():
            own = np.flatnonzero((columns == j) & ~np.isnan(values))
            terms[own] += np.nan_to_num(curve(values[own]), posinf=0, neginf=0)
        return terms

    def __reduce__(self) -> tuple[Any, ...]:
        return recompose, (self.opaque,)


def compose(queried: QueriedModel, rows: Rows) -> AdditiveScore:
    """The score, which must agree with the model on `rows`."""
    sign = 1.0 if queried.positive == 1 else -1.0
    score = _but_for_a_constant(queried, sign)
    ours = score(rows)
    theirs = sign * log_odds(parts_of(queried.model).final, queried.encoded(rows))
    intercept = float(np.median(theirs - ours))
    if not np.allclose(ours + intercept, theirs, rtol=1e-4, atol=1e-4):
        raise OpaqueError
    return replace(score, intercept=intercept)


def recompose(opaque: OpaqueScore) -> AdditiveScore:
    score = compose(opaque.queried, opaque.probes)
    return replace(score, opaque=opaque) if isinstance(score, CurvedScore) else score


def _but_for_a_constant(queried: QueriedModel, sign: float) -> AdditiveScore:
    schema, (steps, final) = queried.schema, parts_of(queried.model)
    linear = linear_terms_of(final)
    while mixers := [k for k, step in enumerate(steps) if type(step) in (PCA, TruncatedSVD)]:
        linear = _before_projection(steps[mixers[-1]], steps[mixers[-1] + 1 :], linear)
        steps = steps[: mixers[-1]]
    features = trace(queried.model, steps, schema, queried.form)
    if linear.cut is not None:
        features = [feature.above(linear.cut) for feature in features]
    slope, curvature = np.zeros((2, schema.width))
    terms = defaultdict(list)
    for term in map(_FeatureTerm, features, sign * linear.slope, sign * linear.curvature):
        if term.feature.transform is None:  # as most words are, of which there may be many
            slope[term.feature.column] += term.slope
            curvature[term.feature.column] += term.curvature
        else:
            terms[term.feature.column].append(term)
    used = np.isin(np.arange(schema.width), [w.column for w in features if w.transform is None])
    return _additive(terms, slope, curvature, used, schema)


def _before_projection(projection: Any, after: list[Any], linear: LinearTerms) -> LinearTerms:
    features = through(after, [ColumnTransform(k) for k in range(len(projection.components_))])
    rates = np.array([feature.slope for feature in features])
    if linear.cut is not None or linear.curvature.any() or not (np.abs(rates) > 0).all():
        raise OpaqueError
    columns = [feature.column for feature in features]
    slope = np.bincount(columns, rates * linear.slope, len(projection.components_))
    if getattr(projection, "whiten", False):
        slope = slope / np.sqrt(projection.explained_variance_)
    slope = slope @ projection.components_
    return LinearTerms(0.0, slope, np.zeros(len(slope)))


def _additive(
    terms: Mapping[int, list[_FeatureTerm]],
    slope: Floats,
    curvature: Floats,
    bare: Any,
    schema: Schema,
) -> AdditiveScore:
    """`slope` and `curvature` come with the `bare` columns' shares, which no step touches."""
    given, curves = (slope.copy(), curvature.copy()), {}
    for j, own in terms.items():
        for term in own:
            if abs(rate := term.feature.slope) > 0:
                offset = term.feature(np.zeros(1))[0]
                slope[j] += rate * (term.slope + 2 * term.curvature * offset)
                curvature[j] += term.curvature * rate**2
        if curved := [term for term in own if np.isnan(term.feature.slope)]:
            if len(curved) > 1 or curved[0].curvature or slope[j] or curvature[j]:
                raise OpaqueError  # their sum need not be monotone
            curves[j] = partial(_from_zero, curved[0])

    def split(j: int) -> tuple[Floats, Floats]:
        ends = [schema.low[j], schema.high[j]]
        vertex = [-slope[j] / (2 * curvature[j])] if curvature[j] else []
        return _levels_around([term.feature for term in terms.get(j, ())], ends, vertex)

    levels = Levels.divide(schema, split)
    weights = np.zeros(levels.count)
    weights[levels.of_missing[bare]] = np.nan
    for j, own in terms.items():
        at = _one_value_each(levels, j)
        known = np.nan_to_num(at)
        rest = sum(term(at) for term in own) - known * (slope[j] - given[0][j])
        rest -= known**2 * (curvature[j] - given[1][j])
        if j in curves:
            rest[:-1] -= curves[j](at[:-1])
        weights[levels.start[j] : levels.start[j + 1]] += rest
    scorable = np.isfinite(weights)
    parts = levels, np.where(scorable, weights, 0.0), 0.0, (slope, curvature), scorable
    return CurvedScore(*parts, curves) if curves else AdditiveScore(*parts)


def _from_zero(term: _FeatureTerm, values: Floats) -> Floats:
    return term(values) - np.nan_to_num(term(np.zeros(1)), posinf=0, neginf=0)


def _levels_around(
    features: Sequence[ColumnTransform], ends: Any, vertex: Any
) -> tuple[Floats, Floats]:
    """A level for each end of the range, for the vertex, and for each side of each jump."""
    jumps = np.concatenate([np.empty(0), *(np.asarray(feature.breaks) for feature in features)])
    sides = jumps, np.nextafter(jumps, np.inf), np.nextafter(jumps, -np.inf)
    values = np.unique(np.concatenate([ends, vertex, *sides]))
    values = values[np.isfinite(values)]
    within = (ends[0] <= values) & (values <= ends[1])
    return values, np.append(np.where(within, values, np.nan), np.nan)


def _one_value_each(levels: Levels, column: int) -> Floats:
    """A value in each of the column's levels, the missing one too."""
    top = levels.top[levels.start[column] : levels.start[column + 1] - 2]
    if levels.schema.kinds[column] == Kind.FLAG:
        return np.array([0.0, 1.0, np.nan])
    beyond = UNSEEN if column in levels.schema.labels else 2 * np.abs(top).max(initial=0) + 1
    return np.append(top, [beyond, np.nan])
