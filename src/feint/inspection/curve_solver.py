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
from feint.inspection.regions import Allowance
from feint.inspection.solution import PolicySolution, with_margin
from feint.inspection.step_program import StepProgram
from feint.inspection.steps import Gaps, choose_thresholds, pooled
from feint.scores.rule import Curve, Rung, Score, StepRule

_HEIGHT_PRICE = 0.015  # of the attacks' value, for a rise from 0 to 1
_RUNGS = (0.7, 0.5, 1 / 4, 1 / 8, 1 / 16, 1 / 32)  # of what an action takes beside the override
_UNUSED = 1e-9  # of the traffic


@dataclass(frozen=True)
class Loss:
    """What the attacker found, and proven bounds on the optimum, in units of all attacks' value."""

    found: float = 0.0
    lower: float = 0.0
    upper: float = 0.0
    exact: bool = True


class StepSolver:
    """Minimizes the largest excess of each threat's loss over its entry of `best`.

    `attacked` are one score's. With one threat `best` is nothing. With several it holds the loss of
    each one's own best policy, so the excess is the regret.
    """

    def __init__(
        self,
        games: Sequence[Game],
        attacked: Sequence[AttackedScores],
        thresholds: Floats,
        best: Sequence[Loss] = (Loss(),),
    ) -> None:
        self._game, self.thresholds, self._best = games[0], thresholds, best
        self._programs = [StepProgram(*p, thresholds) for p in zip(games, attacked, strict=True)]
        self._master = Master(
            *(
                replace(steps.program, constant=steps.program.constant - own.found)
                for steps, own in zip(self._programs, best, strict=True)
            )
        )
        self.region = self._master.region
        self.least_spend = self.region.least_share

    def rough_loss(self, budget: float) -> float:
        return self._master.solve(budget, ROUGH_GAP).upper

    def rough_curve(self, gap: float = ROUGH_GAP, budget: float | None = None) -> Curve:
        share = self._game.budget.share if budget is None else budget
        return self._programs[0].curve(self._master.solve(share, gap).alpha)

    @property
    def limits(self) -> Floats:
        """The share of the game's rows that each action may take."""
        return self.region.allowance(self._game.budget.share).limits

    @property
    def optimum(self) -> Optimum:
        return self._verified[0]

    @property
    def curve(self) -> Curve:
        return self._programs[0].curve(self.optimum.alpha)

    @cached_property
    def loss(self) -> Loss:
        optimum, proofs = self._verified
        return self._bounds(optimum.lower, optimum.upper, proofs)

    def loss_of(self, alpha: Floats) -> Loss:
        """Of another solver's policy over the same steps, with this one's optimum as the lower."""
        proofs = [steps.verify(steps.curve(alpha)) for steps in self._programs]
        lower = self._master.solve(self._game.budget.share).lower
        return self._bounds(lower, self._master.loss_of(alpha)[0], proofs)

    def solve(self, score: Score, loss: Loss | None = None) -> PolicySolution:
        """Its certificate holds `loss`, if that is given in place of the solver's own."""
        optimum, loss, weights = self.optimum, loss or self.loss, self._game.weights
        lower, upper = weights.normalize(loss.lower), weights.normalize(loss.upper)
        return PolicySolution(
            StepRule(score, self.curve),
            Certificate(lower, upper, loss.exact, optimum.reason),
            tuple((optimum.prices * weights.total_value).tolist()),
            self._master.sufficient_budget(optimum),
        )

    def ladder(self, action: int, taken: Floats) -> tuple[Rung, ...]:
        """The best curves if this action takes less and less, and the others keep their budgets.

        `taken` is what it takes under the policy, of each set of rows that carries the budget.
        """
        region, rungs, last = self.region, [], taken[0]
        whole, committed = region.allowance(self._game.budget.share), region.committed[action].max()
        for fraction in _RUNGS if taken.max() > committed + _UNUSED else ():
            limits = whole.limits.copy()
            limits[action] = committed + fraction * (taken.max() - committed)
            floor = whole.floor * (fraction if action == region.main else 1.0)
            alpha = self._master.solve_within(Allowance(limits, floor), ROUGH_GAP).alpha
            if (share := region.taken(alpha)[action, 0]) < last - _UNUSED:
                rungs.append(Rung(float(last := share), self._programs[0].curve(alpha)))
        return tuple(rungs)

    def _bounds(self, lower: float, found: float, proofs: Sequence[Verification]) -> Loss:
        sides = list(zip(self._programs, proofs, self._best, strict=True))
        below = max(steps.slack + best.upper - best.found for steps, _, best in sides)
        above = max(proven.missed.sum() + best.found - best.lower for _, proven, best in sides)
        exact = all(proven.exact and best.exact for _, proven, best in sides)
        return Loss(found, max(min(lower, found) - below, 0.0), found + above, exact)

    @cached_property
    def _verified(self) -> tuple[Optimum, list[Verification]]:
        """Solve again for as long as proofs turn up evasions that a heuristic missed."""
        while True:
            optimum = self._master.solve(self._game.budget.share)
            proofs = [steps.verify(steps.curve(optimum.alpha)) for steps in self._programs]
            if not any(proven.improved for proven in proofs):
                return optimum, proofs


class CurveSolver(StepSolver):
    """Against one threat. Where the game has a margin, its losses are those planned for.

    It has steps for the `smaller` budgets too, and what one solve learns speeds up the next.
    """

    def __init__(
        self,
        game: Game,
        attacked: AttackedScores,
        break_even: float | None = None,
        smaller: Sequence[float] = (),
    ) -> None:
        if game.budget.margin:
            game = with_margin(game)
            attacked = attacked.under(game.moves)
        thresholds = thresholds_for([game], [attacked], break_even, smaller=smaller)
        super().__init__([game], [attacked], thresholds)


def thresholds_for(
    games: Sequence[Game],
    attacked: Sequence[AttackedScores],
    break_even: float | None,
    any_budget: bool = False,
    smaller: Sequence[float] = (),
) -> Floats:
    """With `any_budget`, the steps go on to the top, where the curves of smaller budgets rise."""
    found = []
    for game, own in zip(games, attacked, strict=True):
        cut = game.weights.break_even_log_odds if break_even is None else break_even
        static, gaps = not game.moves.threat.adaptive_share, Gaps(own)
        spendable = np.array([game.spendable(share) for share in (game.budget.share, *smaller)])
        steps = choose_thresholds(own, game.weights, spendable, cut, static, gaps)
        if gaps.many and len(game.budget.actions) > 1:
            steps = pooled(steps, own.scores, game.weights)
        elif (
            gaps.many and own.in_sample and not (static or any_budget) and game.moves.mutable.any()
        ):
            steps = steps[steps <= _highest_step(game, own, steps)]
        found += [steps, gaps.thresholds[gaps.under(np.array(own.steps))]]
    return np.unique(np.concatenate(found))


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
