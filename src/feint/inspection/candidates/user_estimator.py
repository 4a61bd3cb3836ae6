"""The score of a user's estimator: taken as it is if frozen, and otherwise cross-fitted."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from feint.attacks.measure import AttackedScores
from feint.core.errors import InputError, listed
from feint.core.progress import track
from feint.core.types import Bools, Floats
from feint.game.game import Game
from feint.inspection.candidates.choice import Candidate, cross_fitted
from feint.inspection.folds import usable_folds
from feint.scores.estimators import import_score
from feint.scores.models.forms import Form
from feint.scores.models.pipeline_parts import unwrap


@dataclass(frozen=True)
class UserEstimator:
    estimator: Any  # frozen, or fitted to every row
    positive: int
    form: Form
    refit: Callable[[Bools], Any] | None = None  # to some of the rows

    def candidate(self, game: Game) -> Candidate:
        """The curve over an unfrozen estimator is fitted to its cross-fitted scores."""
        refit, columns = self.refit, (self.positive, game.schema)
        score = import_score(unwrap(self.estimator), *columns, game.rows, self.form)
        if refit is None or (folds := usable_folds(game)) is None:
            return Candidate(score, partial(AttackedScores.of, score))
        models = [
            import_score(refit(folds != fold), *columns, game.rows[folds != fold], self.form)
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
