"""The exact attacker of an additive score."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from feint.attacks import knapsack
from feint.attacks.points import Points
from feint.columns.edits import Edits
from feint.core.errors import warn
from feint.core.kernels import kernel, map_row_chunks
from feint.core.types import Bools, Floats, Ints, Rows
from feint.scores.additive import AdditiveScore, chunk
from feint.threat.moves import Moves

_COST_ROUNDING = 1 + 1e-12  # sums of costs depend on their order
_MOST_SETS, _MOST_SETS_ROUNDED = 4096, 512  # undominated sets of changes, for one row
_FINEST_GRID = 1 / 64  # of the median cost

Result = TypeVar("Result")


class AdditiveAttacker:
    """Exact, unless costs are so finely graded that it must round them in its own favour."""

    def __init__(self, score: AdditiveScore, moves: Moves, n_jobs: int | None = None) -> None:
        self._score, self._moves, self._n_jobs = score, moves, n_jobs
        self._limit = moves.most_changes
        self.slack = 0.0
        self._grid = 2.0 ** np.floor(np.log2(_FINEST_GRID * (moves.median_cost or 1.0)))
        self._charge(moves.cost)
        self._lowest_term = np.where(moves.mutable, score.lowest_terms, np.inf)
        zeros = np.zeros(len(moves.cost))
        self._zero_gain = self._gains(np.arange(len(zeros), dtype=np.int32), zeros, zeros)
        gaining = np.flatnonzero(self._zero_gain > 0).astype(np.int32)
        self._zero_order = gaining[np.argsort(-self._zero_gain[gaining], kind="stable")]

    @property
    def exact(self) -> bool:
        return not self.slack

    def frontiers(self, rows: Rows, reach: Floats) -> Points:
        """Each row's lowest score within every cost up to its `reach`."""
        self._score.require_scorable(rows)
        reach = reach * _COST_ROUNDING

        def search(first: int, stop: int) -> Points:
            scores, ends, columns, gains = self._shortlist(rows, reach, first, stop)
            costs = self._cost[columns]
            if self._equal_costs:
                ends, costs, drops = knapsack.prefixes(ends, costs, gains)
            else:
                ends, costs, drops, _ = self._pareto(ends, costs, gains, reach[first:stop])
            counts = np.diff(ends)
            return Points(counts, costs, scores.repeat(counts) - drops)

        return Points.join(self._run(search, rows))

    def lowest(self, rows: Rows) -> Floats:
        """A bound under every evasion's score: that of making every change that gains."""
        drop = self._zero_gain.sum()

        def bound(first: int, stop: int) -> Floats:
            indptr, columns, values = chunk(rows, first, stop)
            terms = self._score.terms(columns, values)
            terms -= self._gains(columns, values, terms)
            terms += self._zero_gain.take(columns)
            scores = self._score.total(indptr, terms)
            return scores - drop - 1e-9 * (1 + np.abs(scores) + drop)

        return np.concatenate(self._run(bound, rows))

    def evade(self, rows: Rows, cost: Floats) -> Edits:
        """The changes that take each row to its lowest score within its `cost`."""
        reach = cost * _COST_ROUNDING

        def search(first: int, stop: int) -> tuple[Ints, Ints, Floats]:
            _, ends, columns, gains = self._shortlist(rows, reach, first, stop)
            row, column = np.arange(first, stop).repeat(np.diff(ends)), columns.astype(np.int64)
            if not self._equal_costs:
                chosen = self._pareto(ends, self._cost[column], gains, reach[first:stop])[3]
                row, column = row[chosen], column[chosen]
            values = rows[row, column] if len(row) else np.empty(0)
            return row, column, self._score.levels.typical[self._best_levels(column, values)]

        return Edits(*map(np.concatenate, zip(*self._run(search, rows), strict=True)))

    def _pareto(
        self, ends: Ints, costs: Floats, gains: Floats, reach: Floats
    ) -> tuple[Ints, Floats, Floats, Bools]:
        most_sets = _MOST_SETS_ROUNDED if self.slack else _MOST_SETS
        return knapsack.pareto(ends, costs, gains, reach, self._limit, most_sets)

    def _charge(self, cost: Floats) -> None:
        self._cost, costs = cost, cost[self._moves.mutable]
        self._cheapest = float(costs.min(initial=np.inf))
        self._equal_costs = self._cheapest > 0 and bool((costs == self._cheapest).all())

    def _run(self, search: Callable[[int, int], Result], rows: Rows) -> list[Result]:
        while True:
            try:
                return map_row_chunks(search, rows.indptr, self._n_jobs)
            except knapsack.TooManySetsError:
                self._round_costs_down()

    def _round_costs_down(self) -> None:
        """On a grid, few totals are possible. Each call takes a coarser one."""
        true = self._moves.cost
        self._charge(np.floor(true / self._grid) * self._grid)
        self._grid *= 2
        # If each cost shrinks by at most a share ε, no payoff grows by more than ε.
        priced = self._moves.mutable & (true > 0)
        self.slack = float((1 - self._cost[priced] / true[priced]).max(initial=0.0))
        if self.slack:
            warn(
                "The costs are too finely graded for an exact search, so they were rounded down, "
                "in the attacker's favour. For exact results, use multiples of 0.25 or the like."
            )

    def _shortlist(
        self, rows: Rows, reach: Floats, first: int, stop: int
    ) -> tuple[Floats, Ints, Ints, Floats]:
        indptr, columns, values = chunk(rows, first, stop)
        terms = self._score.terms(columns, values)
        return self._score.total(indptr, terms), *knapsack.shortlist(
            indptr,
            columns,
            self._gains(columns, values, terms),
            self._zero_order,
            self._zero_gain,
            self._cost,
            self._cheapest,
            reach[first:stop],
            self._limit,
        )

    def _gains(self, columns: Ints, values: Floats, terms: Floats) -> Floats:
        """How far the best change to each cell lowers the score."""
        gains = _gains_either_way(columns, terms, self._lowest_term)
        if self._moves.direction.any():
            cells = np.flatnonzero((gains > 0) & (self._moves.direction[columns] != 0))
            best = self._best_levels(columns[cells].astype(np.int64), values[cells])
            landed = np.where(best >= 0, self._score.level_terms[best], np.inf)
            gains[cells] = np.maximum(terms[cells] - landed, 0)
        return gains

    def _best_levels(self, columns: Ints, values: Floats) -> Ints:
        levels, terms = self._score.levels, self._score.level_terms
        direction = self._moves.direction
        return _best_levels(columns, values, levels.start, levels.typical, terms, direction)


@kernel
def _gains_either_way(columns: Ints, terms: Floats, lowest_term: Floats) -> Floats:
    gains = np.empty(len(terms))
    for cell in range(len(terms)):
        gains[cell] = max(terms[cell] - lowest_term[np.uint32(columns[cell])], 0.0)
    return gains


@kernel
def _best_levels(
    columns: Ints, values: Floats, start: Ints, typical: Floats, term: Floats, direction: Ints
) -> Ints:
    """For each cell, the nearest of the allowed levels with the least term, or −1."""
    best = np.full(len(columns), -1)
    for cell, j in enumerate(columns):
        least, nearest = np.inf, 0.0
        for k in range(start[j], start[j + 1]):
            step = typical[k] - values[cell]  # NaN to or from missing, which has no direction
            allowed = direction[j] == 0 or direction[j] * step > 0
            if allowed and (term[k] < least or (term[k] == least and abs(step) < nearest)):
                best[cell], least, nearest = k, term[k], abs(step)
    return best
