"""A policy on the score basis: its candidate scores, and the curve over the best of them."""

from collections.abc import Sequence
from dataclasses import dataclass

from feint.core.errors import InputError
from feint.core.progress import task
from feint.inspection.candidates import user_estimator as wrapped
from feint.inspection.candidates.bounded import train_bounded_score
from feint.inspection.game import Game, Standing
from feint.inspection.preparation import Prepared
from feint.inspection.rule import Learnt, Solved, StepRule
from feint.inspection.score_basis import CurveSolver, Loss, RegretSolver
from feint.scores.profile import Profile
from feint.scores.protocol import Score


class OverspendError(InputError):
    """The override alone needs more than the budget."""


@dataclass(frozen=True)
class _Candidate:
    score: Score
    standings: list[Standing]  # under each threat


class StepLearner:
    """Holds the scores, so that a curve at another budget is quick to fit."""

    def __init__(self, prepared: Prepared, games: Sequence[Game]) -> None:
        # The score owes nothing to an override, which is a value of that score.
        self._games, self._override = games, games[0].budget.override
        plain, first = [game.with_budget(override=None) for game in games], games[0]
        model = prepared.model
        with task("Fitting the score"):
            scores = (
                [train_bounded_score(g) for g in plain] if model is None else [model.stand(first)]
            )
            self._candidates = [_Candidate(s, list(map(stand, plain))) for s, stand in scores]
        self.estimator, self._break_even = None if model is None else model.estimator, None
        if prepared.labels is None:
            own = self._candidates[0].standings[0].scores
            self._break_even = wrapped.break_even_score(first, own)

    def learn(self, budget: float) -> Learnt:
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
        fit = solver.solve()
        scores, shares = chosen.standings[0].budgeted[0]
        rule = StepRule(chosen.score, fit.curve)
        pairs = list(zip(games, chosen.standings, strict=True))
        return Learnt(
            Solved(rule, fit.certificate, fit.budget_price, fit.sufficient_budget),
            Profile.of(scores, fit.curve(scores), shares),
            lambda: min(game.figures(standing, fit.curve).stopped for game, standing in pairs),
            override_cost,
            chosen.standings,
        )

    def _own_best(self, games: Sequence[Game]) -> list[Loss]:
        """With several threats, the loss of each one's best policy, on its own box."""
        if len(games) == 1:
            return []
        owners = self._candidates * (len(games) // len(self._candidates))
        return [
            CurveSolver(game, owner.standings[k], self._break_even).loss
            for k, (game, owner) in enumerate(zip(games, owners, strict=True))
        ]

    def _solver(
        self, games: Sequence[Game], candidate: _Candidate, best: Sequence[Loss]
    ) -> CurveSolver | RegretSolver:
        if best:
            return RegretSolver(games, candidate.standings, best, self._break_even)
        return CurveSolver(games[0], candidate.standings[0], self._break_even)


def _require_affordable(game: Game, least_spend: float) -> None:
    budget = game.budget
    if least_spend > game.spendable(budget.share) + 1e-12:
        margin = "" if budget.confidence is None else ", less the margin for its confidence"
        raise OverspendError(
            f"Inspecting every score from {budget.override:g} up takes {least_spend:.2%} of "
            f"traffic, which is above the budget of {budget.share:.2%}{margin}. Raise the "
            "override, or the budget."
        )
