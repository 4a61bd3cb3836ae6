"""A whole fit: from a user's arguments to a score, and then to its curve."""

from dataclasses import dataclass
from typing import Any

from feint.core.progress import task
from feint.inspection import arguments, wrapped
from feint.inspection.bounded import train_bounded_score
from feint.inspection.fitted import Fitted
from feint.inspection.game import Game
from feint.inspection.preparation import prepare
from feint.inspection.rule import StepRule
from feint.inspection.score_basis import CurveSolver
from feint.inspection.settings import Settings
from feint.scores.profile import Profile
from feint.scores.protocol import Score


@dataclass(frozen=True)
class Training:
    fitted: Fitted
    game: Game
    estimator: Any


def train(
    settings: Settings,
    estimator: Any,
    X: Any,
    y: Any,
    values: arguments.RowValues,
    traffic: Any = None,
    n_jobs: int | None = None,
) -> Training:
    prepared = prepare(settings, estimator, X, y, values, traffic, n_jobs)
    game, labels = prepared.game, prepared.labels
    score: Score
    with task("Fitting the score"):
        if estimator is None:
            score, standing = train_bounded_score(game)
        else:
            estimator, score, stand = wrapped.take_estimator(
                estimator, game, labels, prepared.positive
            )
            standing = stand(game)
    with task("Fitting the curve"):
        break_even = wrapped.break_even_score(game, standing.scores) if labels is None else None
        fit = CurveSolver(game, standing, break_even).solve()
    scores, shares = standing.budgeted[0]
    fitted = Fitted(
        settings,
        StepRule(score, fit.curve),
        fit.certificate,
        fit.budget_price,
        fit.sufficient_budget,
        prepared.classes,
        prepared.positive,
        own_score=estimator is None,
        profile=Profile.of(scores, fit.curve(scores), shares),
    )
    return Training(fitted, game, estimator)
