"""The master LP (program 4 of Li and Vorobeychik), solved by constraint generation.

A policy stops an attack with the probability `q = Σ αⱼ φⱼ`, over any basis with `0 ≤ φⱼ ≤ 1`:

    minimize    constant + cost · α + Σ share[g] · θ[g]
    subject to  θ[g] ≥ the mean payoff of group g, for any evasions that its rows might send
                α lies in a `Region`, where it is a policy and keeps each action's budget

Each row chooses its evasion alone, so the tightest constraint on a group is the sum of its
rows' best responses. One variable for a group thus gives the optimum of one for each row, and
the LP does not grow with the rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import brentq

from feint.core.highs import TOLERANCE, LinearProgram
from feint.core.types import Floats, Ints
from feint.inspection.regions import Allowance, Region

ROUGH_GAP = 1e-3  # for comparisons and sweeps
_ONE_POINT = 0.01
_MAX_ROUNDS = 1000
# Of equally good policies, take the one that inspects least. The bounds allow for this price.
_REVIEW_PRICE = 1e-7
_COST_SCALE = 1e3  # lifts that price well clear of the solver's tolerance
# A unit of α stops at most 1, so a dearer φ is never used. The cap keeps the LP well scaled.
_USELESS_COST = 2.0
_MOST_EXCESS = _USELESS_COST + 2  # the furthest that α and θ can part two losses
# Breaking a promise has a price, so that the LP always has a solution, and shows how near it gets.
_SHORTFALL_PRICE = 100.0


class Cuts(NamedTuple):
    """Under the evasions found, group g's mean payoff is `kept[g] − exposure[g] · α`."""

    kept: Floats
    exposure: Floats
    ceiling: Floats | None = None  # a proven bound on each mean payoff, if the search fell short


class Promise(NamedTuple):
    """`fixed + caught · α` must reach the `least` that goes with the actions' limits."""

    caught: Floats
    fixed: float
    least: Callable[[Floats], float]


@dataclass(frozen=True)
class MasterProgram:
    constant: float
    cost: Floats
    shares: Floats
    region: Region
    respond: Callable[[Floats], Cuts]  # best responses to α
    quick: Callable[[Floats], Cuts] | None = None  # a heuristic, used until it finds no new cut
    promise: Promise | None = None


@dataclass(frozen=True)
class Optimum:
    alpha: Floats
    lower: float
    upper: float  # the loss of `alpha`, or a proven bound on it
    prices: Floats  # how fast the loss falls as each action's budget grows
    reason: str
    exact: bool  # whether `upper` rests on proven best responses
    shortfall: float = 0.0  # by which the promise is broken. Both bounds include its price


class Master:
    """Minimizes the largest loss of programs that share a basis, a region and a promise.

    It keeps its cuts, which hold at every budget.
    """

    def __init__(self, *programs: MasterProgram) -> None:
        self._programs, self._promise = programs, programs[0].promise
        self.region = region = programs[0].region
        size, floor, count = region.size, region.budget.floor, len(region.spend)
        self._constants = np.array([program.constant for program in programs])
        self._costs = np.stack([program.cost for program in programs])
        self._shares = block_diag(*(program.shares for program in programs))
        shares = [part.share for part in region.budget.parts]
        self._units = np.maximum(shares, region.unavoidable(floor).max(axis=1))

        # The variables are α, the share of each budget that is spent, θ, the excess of the largest
        # loss over the first program's, and last the promise's shortfall and what it lets pass.
        self._spent = size + np.arange(count)
        self._theta = size + count + np.arange(self._shares.shape[1])
        capped = np.minimum(self._costs, _USELESS_COST)
        self._uncapped = (self._costs - capped)[:, region.floored].sum(axis=1)  # per unit of floor
        constants = self._constants + self._uncapped * floor
        prices = np.full((len(programs), count), _REVIEW_PRICE)
        last = np.tile([1.0, _SHORTFALL_PRICE, 0.0], (len(programs), 1))
        losses = np.hstack([capped, prices, self._shares, last])
        self._width = width = losses.shape[1]
        lower, upper = np.zeros(width), np.ones(width)
        lower[region.floored], upper[-3] = floor, _MOST_EXCESS + np.ptp(constants)
        self._lp, self._floor = LinearProgram(_COST_SCALE * losses[0], lower, upper), floor

        rows, at_least = region.constraints()
        self._lp.add_rows(self._widened(rows), at_least)
        for action, unit in enumerate(self._units):
            rows = self._widened(-region.spend[action] / unit)
            rows[:, size + action] = 1.0
            self._lp.add_rows(rows, region.committed[action] / unit)
        if self._promise is not None:
            rows = self._widened(self._promise.caught[None])
            rows[:, -2:] = 1.0
            self._lp.add_rows(rows, np.array([1 - self._promise.fixed]))
        if len(programs) > 1:
            rivals = losses[0] - losses[1:]
            rivals[:, -3] = 1.0
            self._lp.add_rows(rivals, constants[1:] - constants[0])

    def solve(self, budget: float, gap: float = 1e-7) -> Optimum:
        """Solve at any budget up to the programs', to a `gap` relative to the value stopped."""
        return self.solve_within(self.region.allowance(budget), gap)

    def solve_within(self, allowance: Allowance, gap: float) -> Optimum:
        self._allow(allowance)
        size, constant = self.region.size, self._constants[0] + self._uncapped[0] * allowance.floor
        has_quick = any(program.quick for program in self._programs)
        best, upper, exact, reason, short = np.zeros(size), np.inf, True, "round_limit", 0.0
        for remaining in reversed(range(_MAX_ROUNDS)):
            solution = self._lp.solve()
            raw, theta, shortfall = solution.x[:size], solution.x[self._theta], solution.x[-2]
            alpha, penalty = self.region.within(raw, allowance), _SHORTFALL_PRICE * shortfall
            bound = constant + solution.bound / _COST_SCALE
            for quickly in (True, False) if has_quick and remaining else (False,):
                cuts = self._respond(alpha, quickly)
                loss = self._loss(alpha, cuts.kept - cuts.exposure @ alpha)
                open_by = loss + penalty + _REVIEW_PRICE * solution.x[self._spent].sum() - bound
                closed = open_by <= gap * abs(1 - loss) + 4 * TOLERANCE
                violated = np.flatnonzero(cuts.kept - cuts.exposure @ raw > theta + 2 * TOLERANCE)
                if len(violated) and not closed:
                    break
            if not quickly:
                proven = penalty + (
                    loss if cuts.ceiling is None else self._loss(alpha, cuts.ceiling)
                )
                if proven <= upper + TOLERANCE or (closed and not exact):
                    best, upper, short = alpha, max(proven, 0.0), float(shortfall)
                    exact = cuts.ceiling is None
                if closed or not len(violated):
                    reason = "converged" if closed else "stalled"
                    reason = reason if cuts.ceiling is None else "time_limit"
                    break
            self._add(cuts, violated)
        prices = -solution.reduced_cost[self._spent] / _COST_SCALE
        prices = np.where(prices > _REVIEW_PRICE, prices / self._units, 0.0)
        lower = min(max(bound - _REVIEW_PRICE * len(prices), 0.0), upper)
        return Optimum(best, lower, upper, prices, reason, exact, short)

    def loss_of(self, alpha: Floats) -> tuple[float, bool]:
        """The loss of any policy, or a proven bound on it, and whether it is the loss itself."""
        cuts = self._respond(alpha, quickly=False)
        payoff = cuts.kept - cuts.exposure @ alpha if cuts.ceiling is None else cuts.ceiling
        return max(self._loss(alpha, payoff), 0.0), cuts.ceiling is None

    def sufficient_budget(self, optimum: Optimum) -> float:
        """The smallest budget that does within one point as well as the programs' own."""

        def shortfall(budget: float) -> float:
            return self.solve(budget, ROUGH_GAP).upper - optimum.upper - _ONE_POINT

        least = self.region.least_share
        budget = max(self.region.budget.share, least)
        if shortfall(least) <= 0:
            return least
        return budget if shortfall(budget) > 0 else brentq(shortfall, least, budget, rtol=2e-3)

    def _allow(self, allowance: Allowance) -> None:
        for column, share in zip(self._spent, allowance.limits / self._units, strict=True):
            self._lp.set_upper(column, share)
        if allowance.floor != self._floor:
            self._floor = allowance.floor
            for column in self.region.floored:
                self._lp.set_lower(column, allowance.floor)
        if self._promise is not None:
            self._lp.set_upper(self._width - 1, 1 - self._promise.least(allowance.limits))

    def _respond(self, alpha: Floats, quickly: bool) -> Cuts:
        found = [(p.quick if quickly and p.quick else p.respond)(alpha) for p in self._programs]
        kept, exposure = (np.concatenate([cuts[part] for cuts in found]) for part in (0, 1))
        if all(cuts.ceiling is None for cuts in found):
            return Cuts(kept, exposure)
        ceilings = [c.kept - c.exposure @ alpha if c.ceiling is None else c.ceiling for c in found]
        return Cuts(kept, exposure, np.concatenate(ceilings))

    def _loss(self, alpha: Floats, payoff: Floats) -> float:
        return float((self._constants + self._costs @ alpha + self._shares @ payoff).max())

    def _add(self, cuts: Cuts, groups: Ints) -> None:
        rows = self._widened(cuts.exposure[groups])
        rows[np.arange(len(groups)), self._theta[groups]] = 1.0
        self._lp.add_rows(rows, cuts.kept[groups])

    def _widened(self, rows: Floats) -> Floats:
        """From rows over α to rows over all the variables."""
        return np.hstack([rows, np.zeros((len(rows), self._width - self.region.size))])
