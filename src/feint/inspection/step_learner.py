"""A policy on the score basis: its candidate scores, and the curve over the best of them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import cycle, islice
from typing import NamedTuple

from feint.attacks.measure import AttackedScores
from feint.core.progress import task
from feint.game.game import Game
from feint.inspection.boosting.cross_fitting import Boosting
from feint.inspection.boosting.rivals import best_rival
from feint.inspection.candidates.choice import Candidate, budget_is_ample
from feint.inspection.candidates.default import train_score
from feint.inspection.candidates.user_estimator import break_even_score
from feint.inspection.candidates.user_gate import user_candidate
from feint.inspection.curve_solver import CurveSolver, Loss, StepSolver, thresholds_for
from feint.inspection.fitted import StaticResult
from feint.inspection.preparation import Prepared
from feint.inspection.settings import PolicySettings
from feint.inspection.solution import OutOfReachError, PolicySolution, with_margin
from feint.inspection.static_promise import KEPT, StaticPromise
from feint.inspection.steps import RowScores, Scored
from feint.scores.rule import Rung


class _Option(NamedTuple):
    candidate: Candidate
    attacked: list[AttackedScores]  # under each threat, with the margin


class _Plan(NamedTuple):
    """The best curve at one budget, with what led to it."""

    option: _Option
    games: list[Game]  # with the margin
    solver: StepSolver
    best: Sequence[Loss]
    override_cost: float


class StepLearner:
    """Holds the scores, so that a curve at another budget is quick to fit."""

    def __init__(
        self,
        prepared: Prepared,
        games: Sequence[Game],
        settings: PolicySettings,
        boosting: Boosting,
    ) -> None:
        self._prepared, self._stated, self._settings = prepared, games, settings
        self._boosting, model = boosting, prepared.model
        self._promise = None
        if (allowed := settings.max_static_loss) is not None:
            self._promise = StaticPromise(games[0], allowed, self._top_scores, model is None)
        static = self._promise and self._promise.least
        # The score owes nothing to an override, which is a value of that score.
        self._games = [with_margin(own).with_budget(override=None, static=static) for own in games]
        with task("Fitting the score"):
            if model is None:
                found = [train_score(game, boosting, len(games) == 1) for game in self._games]
            else:
                found = [user_candidate(model, self._games[0], settings.gate)]
            self._options = [_Option(c, list(map(c.attacked, self._games))) for c in found]
        self._break_even = None
        if prepared.labels is None:
            self._break_even = break_even_score(games[0], self._users_scores.scores)
        self._plans: dict[float, _Plan] = {}

    def stopped(self, budget: float) -> float:
        """On the fit's own rows, under the worst of the threats."""
        plan = self._plan(budget)
        pairs = zip(self._as_stated(plan.option).attacked, self._stated, strict=True)
        return min(own.measure(plan.solver.curve, game).after().stopped for own, game in pairs)

    def learn(self, budget: float) -> PolicySolution:
        plan = self._plan(budget)
        solver, option, loss = plan.solver, plan.option, None
        if self._settings.margin_used:  # the certificate is that of the stated δ
            option = self._as_stated(option)
            pairs = zip(plan.games, self._stated, strict=True)
            games = [own.facing(stated.moves).with_budget(margin=0.0) for own, stated in pairs]
            best = self._own_best(games, map(self._as_stated, self._options))
            stated = StepSolver(games, option.attacked, solver.thresholds, best)
            loss = stated.loss_of(solver.optimum.alpha)
        return replace(
            solver.solve(option.candidate.score, loss),
            override_cost=plan.override_cost,
            attacked=option.attacked,
            ladders=self._ladders(plan),
            static=self._static_result(plan),
            choice=option.candidate.choice,
        )

    def _plan(self, budget: float) -> _Plan:
        if budget in self._plans:
            return self._plans[budget]
        games = [game.with_budget(share=budget) for game in self._games]
        best = self._own_best(games, self._options)
        tried = ((option, self._solver(games, option, best)) for option in self._options)
        option, solver = min(tried, key=lambda pair: pair[1].loss.found)
        override_cost = 0.0
        if (override := self._settings.override) is not None:
            free, games = solver.loss.found, [game.with_budget(override=override) for game in games]
            # An override may make changes pay which a candidate had ruled out without a search.
            option = option._replace(attacked=list(map(option.candidate.attacked, games)))
            solver = self._solver(games, option, best)
            _require_affordable(games[0], solver)
            override_cost = games[0].weights.normalize(max(solver.loss.found - free, 0.0))
        if self._promise is not None and solver.optimum.shortfall > KEPT:
            self._promise.concede(solver.limits, solver.optimum.shortfall)
            solver = self._solver(games, option, best)
        self._plans[budget] = _Plan(option, games, solver, best, override_cost)
        return self._plans[budget]

    def _ladders(self, plan: _Plan) -> tuple[tuple[Rung, ...], ...]:
        solver, attacked = plan.solver, plan.option.attacked
        taken = solver.region.taken(solver.optimum.alpha)
        thresholds = thresholds_for(plan.games, attacked, self._break_even, any_budget=True)
        if len(thresholds) > len(solver.thresholds):
            solver = StepSolver(plan.games, attacked, thresholds, plan.best)
        return tuple(solver.ladder(action, own) for action, own in enumerate(taken))

    def _own_best(self, games: Sequence[Game], options: Iterable[_Option]) -> list[Loss]:
        """With several threats, the loss of each one's best policy, on its own score."""
        if len(games) == 1:
            return [Loss()]
        owners = list(islice(cycle(options), len(games)))
        free = [game.with_budget(override=None, static=None) for game in games]
        return [
            CurveSolver(game, owner.attacked[k], self._break_even).loss
            for k, (game, owner) in enumerate(zip(free, owners, strict=True))
        ]

    def _solver(self, games: Sequence[Game], option: _Option, best: Sequence[Loss]) -> StepSolver:
        thresholds = thresholds_for(games, option.attacked, self._break_even)
        return StepSolver(games, option.attacked, thresholds, best)

    def _as_stated(self, option: _Option) -> _Option:
        pairs = zip(option.attacked, self._stated, strict=True)
        return option._replace(attacked=[own.under(game.moves) for own, game in pairs])

    @cached_property
    def _users_scores(self) -> AttackedScores:
        """Those of the user's model, without any gate."""
        candidate, attacked = self._options[0]
        return candidate.ungated.attacked(self._games[0]) if candidate.ungated else attacked[0]

    def _top_scores(self) -> Scored:
        """The user's model's or else the boosted baseline's, on rows that they did not see."""
        game = self._stated[0]
        if self._prepared.model is not None:
            return self._users_scores
        if self._boosting.folds is None:
            final = self._boosting.fit().final
            return RowScores(final(game.rows, game.n_jobs), (game.budgeted(final),))
        rival = best_rival(game, self._boosting, None)
        crossed = () if game.traffic is not None else ((rival.scores, game.weights.traffic),)
        return RowScores(rival.scores, (game.budgeted(rival.final), *crossed))

    def _static_result(self, plan: _Plan) -> StaticResult | None:
        if self._promise is None:
            return None
        (candidate, attacked), solver, weights = plan.option, plan.solver, plan.games[0].weights
        unseen = attacked[0].scores if attacked[0].unseen is None else attacked[0].unseen
        games = [own.with_budget(static=None) for own in plan.games]
        cost = solver.loss.found - self._solver(games, plan.option, plan.best).loss.found
        if self._prepared.model is None:  # the promise may also have ruled out a better score
            own = [option.candidate is candidate for option in self._options].index(True)
            game = self._games[own].with_budget(static=None)
            free = train_score(game, self._boosting, len(games) == 1)
            held, other = candidate.choice, free.choice
            # Their losses are not alike if one holds a shortfall's price, or a smaller budget.
            alike = not (self._promise.conceded(solver.limits) or budget_is_ample(game))
            if held and other and held.losses and other.losses and alike:
                cost = max(cost, held.losses[held.chosen] - other.losses[other.chosen])
            else:
                option = _Option(free, list(map(free.attacked, games)))
                cost = max(
                    cost, solver.loss.found - self._solver(games, option, plan.best).loss.found
                )
        return StaticResult(
            self._promise.top_scores(solver.limits),
            float(weights.value @ solver.curve(unseen)),
            weights.normalize(max(cost, 0.0)),
        )


def _require_affordable(game: Game, solver: StepSolver) -> None:
    budget, main = game.budget, solver.region.main
    least, own = solver.region.unavoidable(budget.floor).max(), budget.parts[main]
    if least > own.spendable(game.budget_rows) + 1e-12:
        whose = f" of {budget.actions[main].name!r}," if budget.actions else " of"
        margin = "" if budget.confidence is None else ", less the margin for its confidence"
        raise OutOfReachError(
            f"Inspecting every score from {budget.override:g} up takes {least:.2%} of traffic, "
            f"which is above the budget{whose} {own.share:.2%}{margin}. Raise the override, or the "
            "budget."
        )
