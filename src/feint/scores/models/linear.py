"""A user's linear model or naive Bayes, read as an additive score."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, ComplementNB, GaussianNB, MultinomialNB
from sklearn.utils import get_tags

from feint.core.errors import InputError, listed
from feint.core.types import Floats, Rows
from feint.data.levels import Levels
from feint.data.schema import Schema
from feint.scores.additive import AdditiveScore
from feint.scores.models.column_transform import OpaqueError
from feint.scores.models.forms import ask

_NAIVE_BAYES = BernoulliNB, CategoricalNB, ComplementNB, GaussianNB, MultinomialNB


class LinearTerms(NamedTuple):
    """`intercept + Σ z · (slope + curvature · z)`, for z an input, or whether it is > `cut`."""

    intercept: float
    slope: Floats
    curvature: Floats
    cut: float | None = None


def is_linear(model: Any) -> bool:
    weighted = hasattr(model, "coef_") and hasattr(model, "intercept_")
    return isinstance(model, _NAIVE_BAYES) or (weighted and hasattr(model, "decision_function"))


def log_odds(model: Any, inputs: Any) -> Floats:
    if isinstance(model, _NAIVE_BAYES):
        return _odds(ask(model, "predict_joint_log_proba", inputs).T)
    return np.asarray(ask(model, "decision_function", inputs), dtype=np.float64)


def linear_terms_of(model: Any) -> LinearTerms:
    if not is_linear(model) or isinstance(model, CategoricalNB):
        raise OpaqueError
    if isinstance(model, GaussianNB):
        mean, variance = model.theta_.astype(np.float64), model.var_.astype(np.float64)
        constant = np.log(model.class_prior_) - (np.log(variance) + mean**2 / variance).sum(1) / 2
        return LinearTerms(_odds(constant), _odds(mean / variance), _odds(-0.5 / variance))
    if isinstance(model, BernoulliNB):
        absent = np.log1p(-np.exp(model.feature_log_prob_))
        intercept = _odds(model.class_log_prior_ + absent.sum(1))
        slope = _odds(model.feature_log_prob_ - absent)
    elif isinstance(model, _NAIVE_BAYES):
        intercept = 0.0 if isinstance(model, ComplementNB) else _odds(model.class_log_prior_)
        slope = _odds(model.feature_log_prob_)
    else:
        intercept = np.ravel(model.intercept_)[0]
        slope = np.ravel(model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_)
    cut = getattr(model, "binarize", None)
    return LinearTerms(float(intercept), slope.astype(np.float64), np.zeros(len(slope)), cut)


def require_numbers(model: Any, schema: Schema) -> None:
    if schema.labels:
        raise InputError(
            f"A {type(model).__name__} takes only numbers, but there is text in column "
            f"{listed(map(schema.name, schema.labels))}. Put an encoder before it in a pipeline, "
            "or leave out the estimator, and feint trains its own score."
        )


def import_linear(model: Any, positive: int, schema: Schema, rows: Rows) -> AdditiveScore:
    """For a model that takes the columns as they are. It must agree with the score on `rows`."""
    if isinstance(model, CategoricalNB):
        score = _categorical(model, schema)
    elif len((terms := linear_terms_of(model)).slope) != schema.width:
        raise OpaqueError
    else:
        score = _polynomial(schema, terms) if terms.cut is None else _binarized(schema, terms)
    sparse = hasattr(model, "__sklearn_tags__") and get_tags(model).input_tags.sparse
    expected = log_odds(
        model, rows if sparse and 2 * rows.nnz < np.prod(rows.shape) else rows.toarray()
    )
    if not np.allclose(score(rows), expected, rtol=1e-4, atol=1e-4):
        raise OpaqueError
    assert score.polynomial is not None
    sign = 1.0 if positive == 1 else -1.0
    signed = sign * score.polynomial[0], sign * score.polynomial[1]
    return AdditiveScore(score.levels, sign * score.weights, sign * score.intercept, signed)


def _odds(by_class: Floats) -> Any:
    return by_class[1] - by_class[0]


def _levels_at(schema: Schema, inner: Callable[[int], Any]) -> Levels:
    """A level for each end of a number's range, and for each of the `inner` values within it."""

    def split(j: int) -> tuple[Floats, Floats]:
        low, high = schema.low[j], schema.high[j]
        values = np.array(sorted({low, high, *(x for x in inner(j) if low < x < high)}))
        return values[:-1], values

    return Levels.divide(schema, split)


def _polynomial(schema: Schema, terms: LinearTerms) -> AdditiveScore:
    slope, bend = terms.slope, terms.curvature
    levels = _levels_at(schema, lambda j: [-slope[j] / (2 * bend[j])] if bend[j] else [])
    return AdditiveScore(levels, np.zeros(levels.count), float(terms.intercept), (slope, bend))


def _stepwise(levels: Levels, weights: Floats, intercept: float) -> AdditiveScore:
    zeros = np.zeros(levels.schema.width)
    return AdditiveScore(levels, weights, float(intercept), (zeros, zeros))


def _binarized(schema: Schema, terms: LinearTerms) -> AdditiveScore:
    cut = float(terms.cut or 0)

    def split(j: int) -> tuple[Floats, Floats]:
        ends = np.array([schema.low[j], schema.high[j]])
        return np.array([cut]), np.where([ends[0] <= cut, ends[1] > cut], ends, np.nan)

    levels = Levels.divide(schema, split, flag_cut=cut)
    return _stepwise(levels, terms.slope[levels.column] * (levels.top > cut), terms.intercept)


def _categorical(model: Any, schema: Schema) -> AdditiveScore:
    def split(j: int) -> tuple[Floats, Floats]:
        codes = np.arange(model.n_categories_[j] + 1.0)  # the last stands for any unseen one
        seen = (schema.low[j] <= codes) & (codes <= schema.high[j])
        return np.nextafter(codes[1:], 0), np.where(seen, codes, np.nan)

    levels = Levels.divide(schema, split)
    weights = np.zeros(levels.count)
    for j, by_class in enumerate(model.feature_log_prob_):
        own = np.arange(levels.start[j], levels.start[j + 1] - 1)
        codes = np.where(np.isnan(levels.typical[own]), levels.top[own], levels.typical[own])
        known = codes < model.n_categories_[j]
        weights[own[known]] = _odds(by_class)[codes[known].astype(int)]
    return _stepwise(levels, weights, _odds(model.class_log_prior_))
