"""A policy on the score basis: its candidate scores, and the curve over the best of them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from feint.attacks.measure import AttackedScores
from feint.core.errors import InputError
from feint.core.progress import task
from feint.game.game import Game
from feint.inspection.candidates.bounded import train_bounded_score
from feint.inspection.candidates.user_estimator import break_even_score
from feint.inspection.curve_solver import CurveSolver, Loss, RegretSolver
from feint.inspection.preparation import Prepared
from feint.inspection.solution import PolicySolution
from feint.scores.rule import Score


class OverspendError(InputError):
    """The override alone needs more than the budget."""


class _Option(NamedTuple):
    score: Score
    attacked: list[AttackedScores]  # under each threat


class StepLearner:
    """Holds the scores, so that a curve at another budget is quick to fit."""

    def __init__(self, prepared: Prepared, games: Sequence[Game]) -> None:
        self._games, self._override = games, games[0].budget.override
        # The score owes nothing to an override, which is a value of that score.
        plain, model = [game.with_budget(override=None) for game in games], prepared.model
        with task("Fitting the score"):
            found = [model.candidate(games[0])] if model else map(train_bounded_score, plain)
            self._candidates = [_Option(c.score, list(map(c.attacked, plain))) for c in found]
        self._break_even = None
        if prepared.labels is None:
            self._break_even = break_even_score(games[0], self._candidates[0].attacked[0].scores)

    def learn(self, budget: float) -> PolicySolution:
        games = [game.with_budget(share=budget, override=None) for game in self._games]
        best = self._own_best(games)
        chosen = self._candidates[0]
        if len(self._candidates) > 1:
            chosen = min(self._candidates, key=lambda c: self._solver(games, c, best).loss.found)
        solver, override_cost = self._solver(games, chosen, best), 0.0
        if self._override is not None:
            free = solver.loss.found
            games = [game.with_budget(override=self._override) for game in games]
            solver = self._solver(games, chosen, best)
            _require_affordable(games[0], solver.least_spend)
            override_cost = games[0].weights.normalize(max(solver.loss.found - free, 0.0))
        solution = solver.solve(chosen.score)
        return replace(solution, override_cost=override_cost, attacked=chosen.attacked)

    def _own_best(self, games: Sequence[Game]) -> list[Loss]:
        """With several threats, the loss of each one's best policy, on its own box."""
        if len(games) == 1:
            return []
        owners = self._candidates * (len(games) // len(self._candidates))
        return [
            CurveSolver(game, owner.attacked[k], self._break_even).loss
            for k, (game, owner) in enumerate(zip(games, owners, strict=True))
        ]

    def _solver(
        self, games: Sequence[Game], candidate: _Option, best: Sequence[Loss]
    ) -> CurveSolver | RegretSolver:
        if best:
            return RegretSolver(games, candidate.attacked, best, self._break_even)
        return CurveSolver(games[0], candidate.attacked[0], self._break_even)


def _require_affordable(game: Game, least_spend: float) -> None:
    budget = game.budget
    if least_spend > game.spendable(budget.share) + 1e-12:
        margin = "" if budget.confidence is None else ", less the margin for its confidence"
        raise OverspendError(
            f"Inspecting every score from {budget.override:g} up takes {least_spend:.2%} of "
            f"traffic, which is above the budget of {budget.share:.2%}{margin}. Raise the "
            "override, or the budget."
        )
