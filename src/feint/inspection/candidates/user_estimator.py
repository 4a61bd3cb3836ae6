"""The score of a user's estimator: as it is if frozen, and otherwise fitted and cross-fitted."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from feint.attacks.measure import AttackedScores
from feint.core.errors import InputError, listed
from feint.core.progress import track
from feint.core.types import Bools, Floats, Rows
from feint.data import inputs
from feint.data.schema import Schema
from feint.game.game import Game
from feint.inspection.candidates.choice import Candidate, cross_fitted
from feint.inspection.folds import usable_folds
from feint.scores.estimators import import_score, numbers_or_frame, takes_sparse
from feint.scores.models.agreement import Witness
from feint.scores.models.forms import Form, take
from feint.scores.models.linear import require_numbers
from feint.scores.models.pipeline_parts import VECTORIZERS, unwrap
from feint.scores.trees.boosters import is_catboost
from feint.scores.trees.sources import is_tree_model


@dataclass(frozen=True)
class UserEstimator:
    estimator: Any  # frozen, or fitted to every row
    positive: int
    witness: Witness
    refit: Callable[[Bools], Any] | None = None  # to some of the rows

    @property
    def form(self) -> Form:
        return self.witness.form

    def candidate(self, game: Game) -> Candidate:
        """The curve over an unfrozen estimator is fitted to its cross-fitted scores."""
        refit, columns = self.refit, (self.positive, game.schema)
        score = import_score(unwrap(self.estimator), *columns, game.rows, self.witness)
        if refit is None or (folds := usable_folds(game)) is None:
            return Candidate(score, partial(AttackedScores.of, score))
        models = [
            import_score(refit(folds != fold), *columns, game.rows[folds != fold], self.witness)
            for fold in track(range(folds.max() + 1), "Cross-fitting the estimator")
        ]
        return cross_fitted(score, folds, models)


def frozen_model(estimator: Any) -> Any:
    """The model, if it is not to be fitted: it is frozen, or it cannot be."""
    model = unwrap(estimator)
    if model is estimator and hasattr(model, "fit") and hasattr(model, "get_params"):
        return None
    if isinstance(estimator, FrozenEstimator) and not is_fitted(model):
        raise InputError("The frozen estimator is not fitted. Fit it before freezing it.")
    return model


def is_fitted(model: Any) -> bool:
    if hasattr(model, "fit") and hasattr(model, "__sklearn_tags__"):
        try:
            check_is_fitted(model)
        except NotFittedError:
            return False
    return True


def classes_of(model: Any) -> list[Any]:
    classes: list[Any] = np.asarray(getattr(model, "classes_", [0, 1])).tolist()
    if len(classes) != 2:
        raise InputError(f"The estimator must have two classes, but it has {listed(classes)}.")
    return classes


def break_even_score(game: Game, scores: Floats) -> float:
    """The score from which p(x) makes a static row worth inspecting, whatever the model's link."""
    log_odds, p = game.weights.break_even_log_odds, game.weights.malicious
    worth = p >= np.exp(log_odds) * (1 - p)
    if worth.all() or not worth.any():
        return log_odds
    lowest = float(scores[worth].min())
    return log_odds if scores[~worth].max() < log_odds <= lowest else lowest


def reads_text(estimator: Any) -> bool:
    """Whether it takes texts as they are, and not feint's words."""
    parts = estimator, *estimator.get_params().values()
    return any(isinstance(part, (Pipeline, *VECTORIZERS)) for part in parts)


def training_table(estimator: Any, X: Any, schema: Schema, rows: Rows) -> tuple[Any, Form]:
    """`X`, or the rows where the estimator cannot take `X` as it is."""
    if schema.texts and not reads_text(estimator):
        require_numbers(estimator, schema)
        if not takes_sparse(estimator):
            raise InputError(f"A {type(estimator).__name__} takes no sparse input, as words are.")
        return Form("sparse").table(rows, schema), Form("sparse")
    form = Form.of(X, schema)
    if is_tree_model(estimator) and (schema.labels or form.container == "polars"):
        form = numbers_or_frame(form, schema)
        return form.table(rows, schema), form
    if is_catboost(estimator) and form.container == "polars":  # on which it can crash
        form = Form("pandas", ("whole",) * schema.input_width)  # as its categories must be
        return form.table(rows, schema), form
    if schema.texts and schema.input_width == 1 and _starts_with_vectorizer(estimator):
        cells = inputs.read(X, schema.inputs).data[0]
        return np.array(cells.fill_null("").to_list(), dtype=object), Form("texts")
    if inputs.is_frame(X):
        return (X[list(schema.inputs)] if schema.left_out and schema.inputs else X), form
    if isinstance(X, np.ndarray) and X.dtype.kind in "iuf":
        return np.asarray(X), form
    return (
        np.array(X, dtype=object) if schema.labels or schema.texts else form.table(rows, schema)
    ), form


def refitter(
    estimator: Any, table: Any, y: NDArray[Any], weight: Floats, seed: int
) -> Callable[[Bools], Any]:
    weighed = _weight_argument(estimator) if (weight != 1).any() else None

    def fit(rows: Bools) -> Any:
        # scikit-learn refuses to clone a CatBoost model that lists its categories.
        model = (
            type(estimator)(**estimator.get_params())
            if is_catboost(estimator)
            else clone(estimator)
        )
        unset = (name for name, value in model.get_params().items() if value is None)
        model.set_params(**{name: seed for name in unset if name.endswith("random_state")})
        model.fit(take(table, rows), y[rows], **({weighed: weight[rows]} if weighed else {}))
        return model

    return fit


def _starts_with_vectorizer(estimator: Any) -> bool:
    """Or with a union of them, as opposed to a step that picks a table's columns."""
    parts = list(estimator.get_params().values())
    picks = any(hasattr(part, "transformers") for part in parts)
    return not picks and any(isinstance(part, VECTORIZERS) for part in parts)


def _weight_argument(estimator: Any) -> str:
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_argument(last)}"
    if not has_fit_parameter(estimator, "sample_weight"):
        raise InputError(f"A {type(estimator).__name__} takes no sample_weight. Leave it out.")
    return "sample_weight"
