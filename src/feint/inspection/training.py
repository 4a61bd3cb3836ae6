"""A whole fit: from a user's arguments to a policy on either basis."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from feint.attacks.measure import AttackedScores
from feint.core.errors import InputError
from feint.core.progress import task
from feint.data.row_hashes import RowHashes
from feint.game.game import Game
from feint.game.moves import Moves
from feint.inspection.boosting.cross_fitting import Boosting
from feint.inspection.fitted import FittedPolicy
from feint.inspection.parity.solver import ParityLearner
from feint.inspection.preparation import prepare, with_probabilities
from feint.inspection.settings import PolicySettings, RowValues
from feint.inspection.solution import OutOfReachError, PolicySolution
from feint.inspection.step_learner import StepLearner
from feint.scores.histogram import ScoreHistogram
from feint.scores.rule import action_probabilities

# Three digits, so that the budget which is printed is the budget which was used.
_BUDGETS = [float(f"{digits}e{power}") for power in range(-8, -2) for digits in range(100, 1000)]
_ROUNDING = 1e-6  # of the share stopped, which ties between evasions blur

_Learner: TypeAlias = ParityLearner | StepLearner


@dataclass(frozen=True)
class Training:
    fitted: FittedPolicy
    games: list[Game]  # against each threat
    estimator: Any
    attacked: Sequence[AttackedScores]  # as in `PolicySolution`
    boosting: Boosting  # with the trees that the fit has grown, for the baselines to reuse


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
    if settings.actions and target_stopped is not None:
        raise InputError(
            "A target sets one budget, but each action has its own. Leave out one or the other."
        )
    if settings.gate and estimator is None:
        raise InputError(
            "A gate goes around your own model, so it needs one. feint's own score takes a gate "
            "by itself, where that pays."
        )
    prepared = prepare(settings, estimator, X, y, values, traffic, n_jobs)
    if settings.parity is not None:
        prepared = with_probabilities(prepared)
    game = prepared.game
    if target_stopped is None:
        _require_enough_rows(game)
    others = (Moves.resolve(threat, game.schema) for threat in settings.threats[1:])
    games, boosting = [game, *map(game.facing, others)], Boosting(game)

    def learner_at(budget: float) -> _Learner:
        within = [own.with_budget(share=budget) for own in games]
        if settings.parity is not None:
            return ParityLearner(within, settings.parity)
        return StepLearner(prepared, within, settings, boosting)

    if target_stopped is None:
        budget, learner = game.budget.share, learner_at(game.budget.share)
    else:
        budget = max(target_stopped * game.weights.live_rate, game.budget.floor)
        # The best box depends on the budget, so a first search only corrects that guess.
        for _ in range(2 if own_score else 1):
            learner = learner_at(budget)
            budget = _smallest_budget(learner, game.budget.floor, target_stopped)
    with task("Fitting the policy"):
        solution = learner.learn(budget)

    scores, shares = solution.budgeted(game)
    taken = action_probabilities(solution.rule, scores)
    histogram = ScoreHistogram.of(scores, np.minimum(taken.sum(axis=1), 1.0), shares)
    labelled = prepared.labels is not None
    fitted = FittedPolicy(
        replace(settings, budget=budget),
        solution.rule,
        solution.certificate,
        solution.prices,
        solution.sufficient_budget,
        prepared.classes,
        prepared.positive,
        own_score=own_score,
        histogram=_with_unseen(histogram, solution, game) if labelled else histogram,
        seen=RowHashes.of(game.rows, game.schema),
        override_cost=solution.override_cost,
        action_shares=tuple((shares @ taken).tolist()),
        ladders=solution.ladders,
        static=solution.static,
        choice=solution.choice,
    )
    games = [own.with_budget(share=budget) for own in games]
    estimator = prepared.model and prepared.model.estimator
    return Training(fitted, games, estimator, solution.attacked, boosting)


def _with_unseen(histogram: ScoreHistogram, solution: PolicySolution, game: Game) -> ScoreHistogram:
    """With the attacks that get through on rows that did not train their score, if any did not."""
    if not solution.attacked:
        return histogram
    attacked, weights = solution.attacked[0], game.weights
    scores = attacked.unseen if attacked.in_sample else attacked.scores
    if scores is None:
        return histogram
    stopping = solution.rule.curve(scores)
    return histogram.with_held_out(scores, weights.traffic, weights.attacks, stopping)


def _require_enough_rows(game: Game) -> None:
    if not game.budget.confidence:
        return
    for place, budget in enumerate(game.budget.parts):
        if budget.spendable(game.budget_rows) <= budget.floor < budget.share:
            whose = f" for {game.budget.actions[place].name!r}" if game.budget.actions else ""
            raise InputError(
                f"To keep a budget of {budget.share:g}{whose} with a confidence of "
                f"{budget.confidence:g} takes at least {budget.rows_needed:,} rows, and these "
                f"count as {game.budget_rows:,.0f}. Add rows of traffic, or lower the confidence."
            )


def _smallest_budget(learner: _Learner, floor: float, target: float) -> float:
    """The least budget that stops this share of the attacks' value."""

    def reaches(budget: float) -> bool:
        try:
            return learner.stopped(budget) >= target - _ROUNDING
        except OutOfReachError:
            return False

    with task("Searching for the budget"):
        if not reaches(1.0):
            raise InputError(
                f"No budget stops {target:.1%} of the attacks' value. Even with no limit the best "
                f"policy stops {learner.stopped(1.0):.1%}, because more reviews would cost more in "
                "false alarms than they stop. Lower the target, or the false alarm cost."
            )
        budgets = [budget for budget in (*_BUDGETS, 1.0) if budget >= floor]
        return budgets[bisect_left(budgets, True, key=reaches)]
