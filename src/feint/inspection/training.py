"""A whole fit: from a user's arguments to a policy on either basis."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from feint.attacks.measure import AttackedScores
from feint.core.errors import InputError
from feint.core.progress import task
from feint.data.row_hashes import RowHashes
from feint.game.game import Game
from feint.game.moves import Moves
from feint.inspection.fitted import FittedPolicy
from feint.inspection.parity.solver import ParityLearner
from feint.inspection.preparation import Prepared, prepare, with_probabilities
from feint.inspection.settings import PolicySettings, RowValues
from feint.inspection.solution import PolicySolution
from feint.inspection.step_learner import OverspendError, StepLearner

# Three digits, so that the budget which is printed is the budget which was used.
_BUDGETS = [float(f"{digits}e{power}") for power in range(-8, -2) for digits in range(100, 1000)]
_ROUNDING = 1e-6  # of the share stopped, which ties between evasions blur


@dataclass(frozen=True)
class Training:
    fitted: FittedPolicy
    games: list[Game]  # against each threat
    estimator: Any
    attacked: Sequence[AttackedScores]  # as in `PolicySolution`


def train(
    settings: PolicySettings,
    estimator: Any,
    X: Any,
    y: Any,
    values: RowValues,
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
    others = (Moves.resolve(threat, game.schema) for threat in settings.threats[1:])
    games = [game, *map(game.facing, others)]

    if target_stopped is None:
        budget, learn = game.budget.share, _learner(settings, prepared, games)
        with task("Fitting the policy"):
            solution = learn(budget)
    else:
        budget = max(target_stopped * game.weights.live_rate, game.budget.floor)
        # The best box depends on the budget, so a first search only corrects that guess.
        for _ in range(2 if own_score else 1):
            learn = _learner(settings, prepared, [own.with_budget(share=budget) for own in games])
            budget, solution = _smallest_budget(learn, games, target_stopped)

    fitted = FittedPolicy(
        replace(settings, budget=budget),
        solution.rule,
        solution.certificate,
        solution.budget_price,
        solution.sufficient_budget,
        prepared.classes,
        prepared.positive,
        own_score=own_score,
        histogram=solution.histogram(game),
        seen=RowHashes.of(game.rows, game.schema),
        override_cost=solution.override_cost,
    )
    games = [own.with_budget(share=budget) for own in games]
    return Training(fitted, games, prepared.model and prepared.model.estimator, solution.attacked)


def _learner(
    settings: PolicySettings, prepared: Prepared, games: Sequence[Game]
) -> Callable[[float], PolicySolution]:
    """From a budget to the best policy within it."""
    if settings.parity is not None:
        return ParityLearner(games, settings.parity).learn
    return StepLearner(prepared, games).learn


def _require_enough_rows(game: Game) -> None:
    budget = game.budget
    if budget.confidence and game.spendable(budget.share) <= budget.floor < budget.share:
        raise InputError(
            f"To keep a budget of {budget.share:g} with a confidence of {budget.confidence:g} "
            f"takes at least {budget.rows_needed:,} rows, and these count as "
            f"{game.budget_rows:,.0f}. Add rows of traffic, or lower the confidence."
        )


def _smallest_budget(
    learn: Callable[[float], PolicySolution], games: Sequence[Game], target: float
) -> tuple[float, PolicySolution]:
    """The least budget that stops this share of the attacks' value, and its policy."""
    learn, floor = cache(learn), games[0].budget.floor

    def reaches(budget: float) -> bool:
        try:
            return learn(budget).stopped(games) >= target - _ROUNDING
        except OverspendError:
            return False

    with task("Searching for the budget"):
        if not reaches(1.0):
            raise InputError(
                f"No budget stops {target:.1%} of the attacks' value. Even with no limit the best "
                f"policy stops {learn(1.0).stopped(games):.1%}, because more reviews would cost "
                "more in false alarms than they stop. Lower the target, or the false alarm cost."
            )
        budgets = [budget for budget in (*_BUDGETS, 1.0) if budget >= floor]
        budget = budgets[bisect_left(budgets, True, key=reaches)]
    return budget, learn(budget)
