"""A whole fit: from a user's arguments to a policy on either basis."""

from dataclasses import dataclass, replace
from typing import Any

from feint.core.errors import InputError
from feint.core.progress import task
from feint.data.sketch import Sketch
from feint.game.moves import Moves
from feint.inspection import arguments
from feint.inspection.fitted import Fitted
from feint.inspection.game import Game
from feint.inspection.parity_policy import ParityLearner, with_probabilities
from feint.inspection.preparation import Prepared, prepare
from feint.inspection.rule import Learnt
from feint.inspection.settings import Settings
from feint.inspection.step_policy import StepLearner
from feint.inspection.target import smallest_budget


@dataclass(frozen=True)
class Training:
    fitted: Fitted
    game: Game  # against the first threat
    estimator: Any
    learnt: Learnt


def train(
    settings: Settings,
    estimator: Any,
    X: Any,
    y: Any,
    values: arguments.RowValues,
    traffic: Any = None,
    n_jobs: int | None = None,
    target_stopped: float | None = None,
) -> Training:
    """With `target_stopped`, the smallest budget that reaches it replaces that of `settings`."""
    own_score = estimator is None and settings.parity is None
    prepared = prepare(settings, estimator, X, y, values, traffic, n_jobs)
    if settings.parity is not None:
        prepared = with_probabilities(prepared)
    game = prepared.game
    if target_stopped is None:
        _require_enough_rows(game)
        learner = _learner(settings, prepared, game)
        with task("Fitting the policy"):
            learnt = learner.learn(game.budget.share)
    else:
        game = game.with_budget(
            share=max(target_stopped * game.weights.live_rate, game.budget.floor)
        )
        # The best box depends on the budget, so a first search only corrects that guess.
        for _ in range(2 if own_score else 1):
            learner = _learner(settings, prepared, game)
            budget, learnt = smallest_budget(learner.learn, target_stopped, game.budget.floor)
            game = game.with_budget(share=budget)
    solved = learnt.solved
    fitted = Fitted(
        replace(settings, budget=game.budget.share),
        solved.rule,
        solved.certificate,
        solved.budget_price,
        solved.sufficient_budget,
        prepared.classes,
        prepared.positive,
        own_score=own_score,
        profile=learnt.profile,
        seen=Sketch.of(game.rows, game.schema),
        override_cost=learnt.override_cost,
    )
    return Training(fitted, game, learner.estimator, learnt)


def _learner(settings: Settings, prepared: Prepared, game: Game) -> StepLearner | ParityLearner:
    others = [replace(game, moves=Moves.resolve(t, game.schema)) for t in settings.threats[1:]]
    if settings.parity is not None:
        return ParityLearner(prepared, [game, *others], settings.parity)
    return StepLearner(prepared, [game, *others])


def _require_enough_rows(game: Game) -> None:
    budget = game.budget
    if (
        budget.confidence is not None
        and game.spendable(budget.share) <= budget.floor < budget.share
    ):
        raise InputError(
            f"To keep a budget of {budget.share:g} with a confidence of {budget.confidence:g} "
            f"takes at least {budget.rows_needed:,} rows, and these count as "
            f"{game.budget_rows:,.0f}. Add rows of traffic, or lower the confidence."
        )
