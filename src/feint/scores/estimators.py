"""A user's linear model or naive Bayes, read as an additive score."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import (
    BernoulliNB,
    CategoricalNB,
    ComplementNB,
    GaussianNB,
    MultinomialNB,
)
from sklearn.utils import get_tags

from feint.columns.levels import Levels
from feint.columns.schema import Schema
from feint.core.errors import InputError, listed
from feint.core.types import Floats, Rows
from feint.scores.additive import AdditiveScore, refuse_missing

_ROWS_COMPARED = 512


def unwrap(estimator: Any) -> Any:
    while isinstance(estimator, FrozenEstimator):
        estimator = estimator.estimator
    return estimator


def require_classifier(estimator: Any, sparse: bool) -> None:
    model = unwrap(estimator)
    if not isinstance(model, BaseEstimator) or not is_classifier(model):
        raise InputError(f"estimator must be a scikit-learn classifier or None, not {model!r}.")
    if sparse and not takes_sparse(model):
        raise InputError(f"A {type(model).__name__} takes no sparse input. Pass a dense array.")


def require_numbers(schema: Schema, rows: Rows) -> None:
    if schema.labels:
        raise InputError(
            f"The estimator takes only numbers, but there is text in column "
            f"{listed(map(schema.name, schema.labels))}. Leave out the estimator, and feint "
            "trains its own score on such columns."
        )
    refuse_missing(rows, schema)


def matrix_for(model: Any, rows: Rows) -> Any:
    """The rows in a form that the model takes."""
    full = 2 * rows.nnz > rows.shape[0] * rows.shape[1]  # then dense is no larger, and faster
    return rows.toarray() if full or not takes_sparse(model) else rows


def takes_sparse(model: Any) -> bool:
    return bool(get_tags(model).input_tags.sparse)


def ask(model: Any, method: str, rows: Rows) -> Floats:
    with warnings.catch_warnings():  # the columns were already matched by name
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        return np.asarray(getattr(model, method)(matrix_for(model, rows)), dtype=np.float64)


def import_score(model: Any, positive: int, schema: Schema, rows: Rows) -> AdditiveScore:
    """The model's score for class `classes_[positive]`, checked against the model on `rows`."""
    sample = rows[:: max(1, rows.shape[0] // _ROWS_COMPARED)]
    sign = 1.0 if positive == 1 else -1.0
    importer = next((read for kind, read in _NAIVE_BAYES if isinstance(model, kind)), None)
    if importer is not None:
        score = importer(model, schema)
        expected = _odds(ask(model, "predict_joint_log_proba", sample).T)
    elif hasattr(model, "coef_") and hasattr(model, "decision_function"):
        slope = model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_
        score = _polynomial(schema, np.ravel(model.intercept_)[0], np.ravel(slope))
        expected = ask(model, "decision_function", sample)
    else:
        raise InputError(
            f"feint has no attacker for a {type(model).__name__}. Give a linear model or naive "
            "Bayes, or leave out the estimator to use feint's own score."
        )
    if not np.allclose(score(sample), expected, rtol=1e-4, atol=1e-4):
        raise InputError(
            f"The {type(model).__name__}'s scores differ from those that its weights give, so an "
            "attack on it would not be exact. Give a plain linear model or naive Bayes."
        )
    assert score.polynomial is not None
    slope, curvature = score.polynomial
    signed = sign * slope, sign * curvature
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


def _polynomial(
    schema: Schema, intercept: float, slope: Floats, curvature: Floats | None = None
) -> AdditiveScore:
    bend = np.zeros(schema.width) if curvature is None else curvature
    levels = _levels_at(schema, lambda j: [-slope[j] / (2 * bend[j])] if bend[j] else [])
    polynomial = slope.astype(np.float64), bend
    return AdditiveScore(levels, np.zeros(levels.count), float(intercept), polynomial)


def _stepwise(levels: Levels, weights: Floats, intercept: float) -> AdditiveScore:
    zeros = np.zeros(levels.schema.width)
    return AdditiveScore(levels, weights, float(intercept), (zeros, zeros))


def _multinomial(model: Any, schema: Schema) -> AdditiveScore:
    prior = 0.0 if isinstance(model, ComplementNB) else _odds(model.class_log_prior_)
    return _polynomial(schema, prior, _odds(model.feature_log_prob_))


def _gaussian(model: Any, schema: Schema) -> AdditiveScore:
    mean, variance = model.theta_.astype(np.float64), model.var_.astype(np.float64)
    constant = np.log(model.class_prior_) - (np.log(variance) + mean**2 / variance).sum(1) / 2
    return _polynomial(schema, _odds(constant), _odds(mean / variance), _odds(-0.5 / variance))


def _bernoulli(model: Any, schema: Schema) -> AdditiveScore:
    absent = np.log1p(-np.exp(model.feature_log_prob_))
    present = _odds(model.feature_log_prob_ - absent)
    intercept = _odds(model.class_log_prior_ + absent.sum(1))
    if model.binarize is None:
        return _polynomial(schema, intercept, present)
    cut = float(model.binarize)

    def split(j: int) -> tuple[Floats, Floats]:
        ends = np.array([schema.low[j], schema.high[j]])
        return np.array([cut]), np.where([ends[0] <= cut, ends[1] > cut], ends, np.nan)

    levels = Levels.divide(schema, split, flag_cut=cut)
    return _stepwise(levels, present[levels.column] * (levels.top > cut), intercept)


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


_NAIVE_BAYES = (
    (BernoulliNB, _bernoulli),
    (CategoricalNB, _categorical),
    (GaussianNB, _gaussian),
    ((MultinomialNB, ComplementNB), _multinomial),
)
