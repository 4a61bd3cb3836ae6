"""The best rising curve over a score, against one threat or with the least regret over several."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from feint.attacks.frontiers import Verification
from feint.attacks.measure import AttackedScores
from feint.core.types import Certificate, Floats
from feint.game.game import Game
from feint.inspection.master import ROUGH_GAP, Master, Optimum
from feint.inspection.solution import PolicySolution
from feint.inspection.steps import StepProgram, choose_thresholds, has_few_scores
from feint.scores.rule import Curve, Score, StepRule

_HEIGHT_PRICE = 0.015  # of the attacks' value, for a rise from 0 to 1


@dataclass(frozen=True)
class Loss:
    """What the attacker found, and proven bounds on the optimum, in units of all attacks' value."""

    found: float = 0.0
    lower: float = 0.0
    upper: float = 0.0
    exact: bool = True


class _Solver:
    """Minimizes the largest excess of each program's loss over its entry of `best`."""

    def __init__(self, game: Game, programs: Sequence[StepProgram], best: Sequence[Loss]) -> None:
        self._game, self._programs, self._best = game, programs, best
        self._master = Master(
            *(
                replace(steps.program, constant=steps.program.constant - own.found)
                for steps, own in zip(programs, best, strict=True)
            )
        )
        self.least_spend = self._master.least_spend

    def rough_loss(self, budget: float) -> float:
        return self._master.solve(budget, ROUGH_GAP).upper

    def rough_curve(self, gap: float = ROUGH_GAP) -> Curve:
        return self._programs[0].curve(self._master.solve(self._game.budget.share, gap).alpha)

    @cached_property
    def loss(self) -> Loss:
        optimum, proofs = self._verified
        sides = list(zip(self._programs, proofs, self._best, strict=True))
        below = max(steps.slack + best.upper - best.found for steps, _, best in sides)
        above = max(proven.missed.sum() + best.found - best.lower for _, proven, best in sides)
        exact = all(proven.exact and best.exact for _, proven, best in sides)
        return Loss(optimum.upper, max(optimum.lower - below, 0.0), optimum.upper + above, exact)

    def solve(self, score: Score) -> PolicySolution:
        optimum, loss, weights = self._verified[0], self.loss, self._game.weights
        lower, upper = weights.normalize(loss.lower), weights.normalize(loss.upper)
        return PolicySolution(
            StepRule(score, self._programs[0].curve(optimum.alpha)),
            Certificate(lower, upper, loss.exact, optimum.reason),
            optimum.price * weights.total_value,
            self._master.sufficient_budget(optimum),
        )

    @cached_property
    def _verified(self) -> tuple[Optimum, list[Verification]]:
        """Solve again for as long as proofs turn up evasions that a heuristic missed."""
        while True:
            optimum = self._master.solve(self._game.budget.share)
            proofs = [steps.verify(steps.curve(optimum.alpha)) for steps in self._programs]
            if not any(proven.improved for proven in proofs):
                return optimum, proofs


class CurveSolver(_Solver):
    def __init__(
        self, game: Game, attacked: AttackedScores, break_even: float | None = None
    ) -> None:
        self.thresholds = _thresholds(game, attacked, break_even)
        super().__init__(game, [StepProgram(game, attacked, self.thresholds)], [Loss()])


class RegretSolver(_Solver):
    """`attacked` are one score's, and `best` the loss of each threat's own best policy."""

    def __init__(
        self,
        games: Sequence[Game],
        attacked: Sequence[AttackedScores],
        best: Sequence[Loss],
        break_even: float | None = None,
    ) -> None:
        pairs = list(zip(games, attacked, strict=True))
        self.thresholds = np.unique(np.concatenate([_thresholds(*p, break_even) for p in pairs]))
        super().__init__(games[0], [StepProgram(*pair, self.thresholds) for pair in pairs], best)


def _thresholds(game: Game, attacked: AttackedScores, break_even: float | None) -> Floats:
    cut = game.weights.break_even_log_odds if break_even is None else break_even
    static = not game.moves.threat.adaptive_share
    steps = choose_thresholds(
        attacked, game.weights, game.spendable(game.budget.share), cut, static
    )
    if static or not attacked.in_sample or not game.moves.mutable.any() or has_few_scores(attacked):
        return steps
    return steps[steps <= _highest_step(game, attacked, steps)]


def _highest_step(game: Game, attacked: AttackedScores, steps: Floats) -> float:
    """The last step of the curve that is best when its height has a price.

    New attacks score lower than those that trained the score. A curve that climbs to the very top
    of those would leave its budget unspent, and one that levels off earlier gives up little.
    """
    steps_program = StepProgram(game.with_budget(override=None), attacked, steps)
    program = steps_program.program
    price = _HEIGHT_PRICE * game.moves.threat.adaptive_share * (np.arange(len(program.cost)) > 0)
    master = Master(replace(program, cost=program.cost + price))
    optimum = master.solve(game.budget.share, ROUGH_GAP)
    return float(steps_program.curve(optimum.alpha).thresholds.max(initial=-np.inf))
