"""The master LP (program 4 of Li and Vorobeychik), solved by constraint generation.

A policy is `q = Σ αⱼ φⱼ` over any basis with `φ₀ = 1` and `0 ≤ φⱼ ≤ 1`:

    minimize    constant + cost · α + Σ share[g] · θ[g]
    subject to  θ[g] ≥ the mean payoff of group g, for any evasions that its rows might send
                committed + spend · α ≤ budget,  Σ α ≤ 1,  α ≥ 0,  α₀ ≥ floor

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

ROUGH_GAP = 1e-3  # for comparisons and sweeps
_ONE_POINT = 0.01
_MAX_ROUNDS = 1000
# Of equally good policies, take the one that inspects least. The bounds allow for this price.
_REVIEW_PRICE = 1e-7
_COST_SCALE = 1e3  # lifts that price well clear of the solver's tolerance
# A unit of α stops at most 1, so a dearer φ is never used. The cap keeps the LP well scaled.
_USELESS_COST = 2.0
_MOST_EXCESS = _USELESS_COST + 2  # the furthest that α and θ can part two losses


class Cuts(NamedTuple):
    """Under the evasions found, group g's mean payoff is `kept[g] − exposure[g] · α`."""

    kept: Floats
    exposure: Floats
    ceiling: Floats | None = None  # a proven bound on each mean payoff, if the search fell short


@dataclass(frozen=True)
class MasterProgram:
    constant: float
    cost: Floats
    shares: Floats
    spend: Floats  # E[φⱼ]; a row for each set of rows on which the budget must hold
    budget: float
    floor: float
    respond: Callable[[Floats], Cuts]  # best responses to α
    quick: Callable[[Floats], Cuts] | None = None  # a heuristic, used until it finds no new cut
    committed: Floats | float = 0.0  # of each set of rows, inspected whatever α is
    spendable: Callable[[float], float] = float  # how much of a budget those rows may take


@dataclass(frozen=True)
class Optimum:
    alpha: Floats
    lower: float
    upper: float  # the loss of `alpha`, or a proven bound on it
    price: float  # how fast the loss falls as the budget grows
    reason: str
    exact: bool  # whether `upper` rests on proven best responses


class Master:
    """Minimizes the largest loss of programs that share a basis and a budget.

    It keeps its cuts, which hold at every budget.
    """

    def __init__(self, *programs: MasterProgram) -> None:
        self._programs, first = programs, programs[0]
        self._size = size = len(first.cost)
        self._constants = np.array([program.constant for program in programs])
        self._costs = np.stack([program.cost for program in programs])
        self._shares = block_diag(*(program.shares for program in programs))
        self._committed = first.committed + np.zeros(len(first.spend))
        self._unavoidable = self._committed + first.spend[:, 0] * first.floor
        self._unit = max(first.budget, self.least_spend)

        # The variables are α, the share of the budget that is spent, θ, and last the excess of
        # the largest loss over the first program's.
        capped = np.minimum(self._costs, _USELESS_COST)
        constants = self._constants + (self._costs - capped)[:, 0] * first.floor
        price, excess = np.full((len(programs), 1), _REVIEW_PRICE), np.ones((len(programs), 1))
        losses = np.hstack([capped, price, self._shares, excess])
        lower, upper = np.zeros(losses.shape[1]), np.ones(losses.shape[1])
        lower[0], upper[-1] = first.floor, _MOST_EXCESS + np.ptp(constants)
        self._lp = LinearProgram(_COST_SCALE * losses[0], lower, upper)
        self._constant = constants[0]
        rows = np.zeros((1 + len(first.spend), len(lower)))
        rows[0, :size] = -1.0
        rows[1:, :size], rows[1:, size] = -first.spend / self._unit, 1.0
        self._lp.add_rows(rows, np.append(-1.0, self._committed / self._unit))
        if len(programs) > 1:
            rivals = losses[0] - losses[1:]
            rivals[:, -1] = 1.0
            self._lp.add_rows(rivals, constants[1:] - constants[0])

    @property
    def least_spend(self) -> float:
        """What the floor and the commitments take. A smaller budget is raised to it."""
        return float(self._unavoidable.max())

    def solve(self, budget: float, gap: float = 1e-7) -> Optimum:
        """Solve at any budget up to the programs', to a `gap` relative to the value stopped."""
        size = self._size
        budget = max(self._programs[0].spendable(budget), self.least_spend)
        self._lp.set_upper(size, budget / self._unit)
        has_quick = any(program.quick for program in self._programs)
        best, upper, exact, reason = np.zeros(size), np.inf, True, "round_limit"
        for remaining in reversed(range(_MAX_ROUNDS)):
            solution = self._lp.solve()
            raw, spent, theta = np.split(solution.x[:-1], [size, size + 1])
            alpha = self._within_limits(raw, budget)
            bound = self._constant + solution.bound / _COST_SCALE
            for quickly in (True, False) if has_quick and remaining else (False,):
                cuts = self._respond(alpha, quickly)
                loss = self._loss(alpha, cuts.kept - cuts.exposure @ alpha)
                open_by = loss + _REVIEW_PRICE * spent[0] - bound
                closed = open_by <= gap * abs(1 - loss) + 4 * TOLERANCE
                violated = np.flatnonzero(cuts.kept - cuts.exposure @ raw > theta + 2 * TOLERANCE)
                if len(violated) and not closed:
                    break
            if not quickly:
                proven = loss if cuts.ceiling is None else self._loss(alpha, cuts.ceiling)
                if proven <= upper + TOLERANCE or (closed and not exact):
                    best, upper, exact = alpha, max(proven, 0.0), cuts.ceiling is None
                if closed or not len(violated):
                    reason = "converged" if closed else "stalled"
                    reason = reason if cuts.ceiling is None else "time_limit"
                    break
            self._add(cuts, violated)
        price = float(-solution.reduced_cost[size] / _COST_SCALE)
        price = price / self._unit if price > _REVIEW_PRICE else 0.0
        lower = min(max(bound - _REVIEW_PRICE, 0.0), upper)
        return Optimum(best, lower, upper, price, reason, exact)

    def sufficient_budget(self, optimum: Optimum) -> float:
        """The smallest budget that does within one point as well as the programs' own."""

        def shortfall(budget: float) -> float:
            return self.solve(budget, ROUGH_GAP).upper - optimum.upper - _ONE_POINT

        least, budget = self.least_spend, self._unit
        if shortfall(least) <= 0:
            return least
        return budget if shortfall(budget) > 0 else brentq(shortfall, least, budget, rtol=2e-3)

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
        theta, unused = np.eye(len(cuts.kept))[groups], np.zeros((len(groups), 1))
        rows = np.hstack([cuts.exposure[groups], unused, theta, unused])
        self._lp.add_rows(rows, cuts.kept[groups])

    def _within_limits(self, alpha: Floats, budget: float) -> Floats:
        """The solver keeps constraints only to its tolerance. A policy must keep them outright."""
        floor, spend = self._programs[0].floor, self._programs[0].spend
        extra = alpha.copy()
        extra[0] -= floor
        extra[extra < TOLERANCE / 1000] = 0.0
        used = np.append(spend @ extra, extra.sum())
        room = np.append(budget - self._unavoidable, 1 - floor)
        extra *= (room[used > room] / used[used > room]).min(initial=1.0)
        extra[0] += floor
        return extra
