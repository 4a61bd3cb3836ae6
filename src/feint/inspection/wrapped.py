"""The score of a user's estimator: taken as it is if frozen, and otherwise cross-fitted."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from feint.core.errors import InputError, listed
from feint.core.progress import task
from feint.core.types import Bools, Floats, Rows
from feint.inspection.folds import crossed_standing, crossed_with_budgets, usable_folds
from feint.inspection.game import Game, Standing
from feint.scores.estimators import ask, import_score, matrix_for, unwrap
from feint.scores.protocol import Score


def frozen_classes(model: Any, width: int) -> list[Any]:
    try:
        check_is_fitted(model)
    except NotFittedError:
        raise InputError("The frozen estimator is not fitted. Fit it before freezing it.") from None
    if getattr(model, "n_features_in_", width) != width:
        raise InputError(f"X has {width} columns, but the estimator takes {model.n_features_in_}.")
    classes: list[Any] = np.asarray(getattr(model, "classes_", [])).tolist()
    if len(classes) != 2:
        raise InputError(f"The estimator must have two classes, but it has {listed(classes)}.")
    return classes


def malicious_probability(model: Any, positive: int, rows: Rows) -> Floats:
    if not hasattr(model, "predict_proba"):
        raise InputError(
            f"Without labels the estimator must give p(x), but a {type(model).__name__} has no "
            "predict_proba. Pass y."
        )
    return ask(model, "predict_proba", rows)[:, positive]


def break_even_score(game: Game, scores: Floats) -> float:
    """The score from which p(x) makes a static row worth inspecting, whatever the model's link."""
    log_odds, p = game.stakes.break_even_log_odds, game.stakes.malicious
    worth = p >= np.exp(log_odds) * (1 - p)
    if worth.all() or not worth.any():
        return log_odds
    lowest = float(scores[worth].min())
    return log_odds if scores[~worth].max() < log_odds <= lowest else lowest


def take_estimator(
    estimator: Any, game: Game, y: NDArray[Any] | None, positive: int
) -> tuple[Any, Score, Callable[[Game], Standing]]:
    """The fitted estimator, its score, and its standing in `game` under any threat.

    An unfrozen one is fitted to every row, and stands by its cross-fitted scores.
    """
    if isinstance(estimator, FrozenEstimator):
        frozen = import_score(unwrap(estimator), positive, game.schema, game.rows)
        return estimator, frozen, lambda against: against.standing(frozen)
    assert y is not None
    weight = game.stakes.weight
    weighted = bool((weight != 1).any())
    if weighted and not has_fit_parameter(estimator, "sample_weight"):
        raise InputError(f"A {type(estimator).__name__} takes no sample_weight. Leave it out.")

    def fit(rows: Bools) -> tuple[Any, Score]:
        model = clone(estimator)
        if model.get_params().get("random_state", game.seed) is None:
            model.set_params(random_state=game.seed)
        extra = {"sample_weight": weight[rows]} if weighted else {}
        seen = game.rows[rows]
        model.fit(matrix_for(model, seen), y[rows], **extra)
        return model, import_score(model, positive, game.schema, seen)

    model, score = fit(np.ones(len(y), bool))
    folds = usable_folds(game)
    if folds is None:
        return model, score, lambda against: against.standing(score)
    with task("Cross-fitting the estimator"):
        scores = [fit(folds != fold)[1] for fold in range(folds.max() + 1)]

    def stand(against: Game) -> Standing:
        final = against.budgeted(score)
        return crossed_with_budgets(against, crossed_standing(against, folds, scores), final)

    return model, score, stand
