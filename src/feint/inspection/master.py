"""The master LP (program 4 of Li and Vorobeychik), solved by constraint generation.

A policy is `q = Σ αⱼ φⱼ` over any basis with `φ₀ = 1` and `0 ≤ φⱼ ≤ 1`:

    minimize    constant + cost · α + Σ share[g] · θ[g]
    subject to  θ[g] ≥ the mean payoff of group g, for any evasions that its rows might send
                spend · α ≤ budget,  Σ α ≤ 1,  α ≥ 0,  α₀ ≥ floor

Each row chooses its evasion alone, so the tightest constraint on a group is the sum of its
rows' best responses. One variable for a group thus gives the optimum of one for each row, and
the LP does not grow with the rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from feint.core.highs import TOLERANCE, LinearProgram
from feint.core.types import Floats, Ints

_MAX_ROUNDS = 1000
# Of equally good policies, take the one that inspects least. The bounds allow for this price.
_REVIEW_PRICE = 1e-7
_COST_SCALE = 1e3  # lifts that price well clear of the solver's tolerance
# A unit of α stops at most 1, so a dearer φ is never used. The cap keeps the LP well scaled.
_USELESS_COST = 2.0


class Cuts(NamedTuple):
    """Under the evasions found, group g's mean payoff is `kept[g] − exposure[g] · α`."""

    kept: Floats
    exposure: Floats
    ceiling: Floats | None = None  # a proven bound on each mean payoff, if the search fell short


@dataclass(frozen=True)
class Program:
    constant: float
    cost: Floats
    shares: Floats
    spend: Floats  # E[φⱼ]; a row for each set of rows on which the budget must hold
    budget: float
    floor: float
    respond: Callable[[Floats], Cuts]  # best responses to α
    quick: Callable[[Floats], Cuts] | None = None  # a heuristic, used until it finds no new cut


@dataclass(frozen=True)
class Optimum:
    alpha: Floats
    lower: float
    upper: float  # the loss of `alpha`, or a proven bound on it
    price: float  # how fast the loss falls as the budget grows
    reason: str
    exact: bool  # whether `upper` rests on proven best responses


class Master:
    """Keeps its cuts, which hold at every budget."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._size = len(program.cost)
        # The variables are α, then the share of the budget that is spent, then θ.
        capped = np.minimum(program.cost, _USELESS_COST)
        self._constant = program.constant + (program.cost[0] - capped[0]) * program.floor
        cost = np.concatenate([capped, [_REVIEW_PRICE], program.shares])
        lower = np.zeros(len(cost))
        lower[0] = program.floor
        self._lp = LinearProgram(_COST_SCALE * cost, lower, np.ones(len(cost)))
        rows = np.zeros((1 + len(program.spend), len(cost)))
        rows[0, : self._size] = -1.0
        rows[1:, : self._size], rows[1:, self._size] = -program.spend / program.budget, 1.0
        self._lp.add_rows(rows, np.append(-1.0, np.zeros(len(program.spend))))

    def solve(self, budget: float, gap: float = 1e-7) -> Optimum:
        """Solve at any budget up to the program's, to a `gap` relative to the value stopped."""
        program, size = self._program, self._size
        self._lp.set_upper(size, budget / program.budget)
        best, upper, exact, reason = np.zeros(size), np.inf, True, "round_limit"
        for remaining in reversed(range(_MAX_ROUNDS)):
            solution = self._lp.solve()
            raw, spent, theta = np.split(solution.x, [size, size + 1])
            alpha = self._within_limits(raw, budget)
            bound = self._constant + solution.bound / _COST_SCALE
            for respond in program.quick if remaining else None, program.respond:
                if respond is None:
                    continue
                cuts = respond(alpha)
                loss = self._loss(alpha, cuts.kept - cuts.exposure @ alpha)
                open_by = loss + _REVIEW_PRICE * spent[0] - bound
                closed = open_by <= gap * abs(1 - loss) + 4 * TOLERANCE
                violated = np.flatnonzero(cuts.kept - cuts.exposure @ raw > theta + 2 * TOLERANCE)
                if len(violated) and not closed:
                    break
            if respond is program.respond:
                proven = loss if cuts.ceiling is None else self._loss(alpha, cuts.ceiling)
                if proven <= upper + TOLERANCE or (closed and not exact):
                    best, upper, exact = alpha, max(proven, 0.0), cuts.ceiling is None
                if closed or not len(violated):
                    reason = "converged" if closed else "stalled"
                    reason = reason if cuts.ceiling is None else "time_limit"
                    break
            self._add(cuts, violated)
        price = float(-solution.reduced_cost[size] / _COST_SCALE)
        price = price / program.budget if price > _REVIEW_PRICE else 0.0
        lower = min(max(bound - _REVIEW_PRICE, 0.0), upper)
        return Optimum(best, lower, upper, price, reason, exact)

    def _loss(self, alpha: Floats, payoff: Floats) -> float:
        program = self._program
        return float(program.constant + program.cost @ alpha + program.shares @ payoff)

    def _add(self, cuts: Cuts, groups: Ints) -> None:
        theta = np.eye(len(cuts.kept))[groups]
        rows = np.hstack([cuts.exposure[groups], np.zeros((len(groups), 1)), theta])
        self._lp.add_rows(rows, cuts.kept[groups])

    def _within_limits(self, alpha: Floats, budget: float) -> Floats:
        """The solver keeps constraints only to its tolerance. A policy must keep them outright."""
        floor = self._program.floor
        extra = alpha.copy()
        extra[0] -= floor
        extra[extra < TOLERANCE / 1000] = 0.0
        for used, room in (extra.sum(), 1), ((self._program.spend @ extra).max(), budget):
            if used > room - floor:
                extra *= (room - floor) / used
        extra[0] += floor
        return extra
