"""The score of a user's estimator: taken as it is if frozen, and otherwise cross-fitted."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from feint.core.errors import InputError, listed
from feint.core.progress import track
from feint.core.types import Bools, Floats
from feint.inspection.folds import crossed_standing, crossed_with_budgets, usable_folds
from feint.inspection.game import Game, Standing
from feint.scores.estimators import import_score
from feint.scores.models.anatomy import unwrap
from feint.scores.models.forms import Form
from feint.scores.protocol import Score


@dataclass(frozen=True)
class Wrapped:
    estimator: Any  # frozen, or fitted to every row
    positive: int
    form: Form
    refit: Callable[[Bools], Any] | None = None  # to some of the rows

    def stand(self, game: Game) -> tuple[Score, Callable[[Game], Standing]]:
        """Its score, and its standing in `game` under any threat.

        An unfrozen estimator stands by its cross-fitted scores.
        """
        refit, reading = self.refit, (self.positive, game.schema)
        score = import_score(unwrap(self.estimator), *reading, game.rows, self.form)
        if refit is None or (folds := usable_folds(game)) is None:
            return score, lambda against: against.standing(score)
        scores = [
            import_score(refit(folds != fold), *reading, game.rows[folds != fold], self.form)
            for fold in track(range(folds.max() + 1), "Cross-fitting the estimator")
        ]

        def stand(against: Game) -> Standing:
            final = against.budgeted(score)
            return crossed_with_budgets(against, crossed_standing(against, folds, scores), final)

        return score, stand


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
