"""The exact attacker of an additive score."""

import numpy as np

from feint.attacks import knapsack
from feint.attacks.frontiers import Points
from feint.columns.edits import Edits
from feint.core.kernels import kernel, map_row_chunks
from feint.core.types import Floats, Ints, Rows
from feint.scores.additive import AdditiveScore, chunk
from feint.threat.moves import Moves

_COST_ROUNDING = 1 + 1e-12  # sums of costs depend on their order


class AdditiveAttacker:
    exact = True

    def __init__(self, score: AdditiveScore, moves: Moves, n_jobs: int | None = None) -> None:
        self._score, self._moves, self._n_jobs = score, moves, n_jobs
        self._limit = moves.most_changes
        costs = moves.cost[moves.mutable]
        self._cheapest = float(costs.min(initial=np.inf))
        self._equal_costs = self._cheapest > 0 and bool((costs == self._cheapest).all())

        # A landing is a value that a change may give to a column.
        levels = score.levels
        allowed = levels.reachable & moves.mutable[levels.column]
        allowed[levels.of_missing] &= moves.direction == 0
        columns, self._landing = levels.column[allowed], levels.typical[allowed]
        self._landing_term = score.terms(columns, self._landing)
        self._first_landing = np.searchsorted(columns, np.arange(len(moves.cost) + 1))
        self._lowest_term = np.full(len(moves.cost), np.inf)
        np.minimum.at(self._lowest_term, columns, self._landing_term)

        zeros = np.zeros(len(moves.cost))
        self._zero_gain = self._gains(np.arange(len(zeros), dtype=np.int32), zeros, zeros)
        order = np.argsort(-self._zero_gain, kind="stable").astype(np.int32)
        self._zero_order = order[: np.count_nonzero(self._zero_gain)]

    def frontiers(self, rows: Rows, reach: Floats) -> Points:
        """Each row's lowest score within every cost up to its `reach`."""
        self._score.require_scorable(rows)
        reach = reach * _COST_ROUNDING

        def search(first: int, stop: int) -> Points:
            scores, ends, columns, gains, totals = self._shortlist(rows, reach, first, stop)
            costs = self._moves.cost[columns]
            if self._equal_costs:
                ends, costs, drops = knapsack.prefixes(ends, costs, gains)
            else:
                ends, costs, drops, _ = knapsack.pareto(
                    ends, costs, gains, reach[first:stop], self._limit
                )
            counts = np.diff(ends)
            rounding = 1e-9 * (1 + np.abs(scores) + totals)
            return Points(counts, costs, scores.repeat(counts) - drops, scores - totals - rounding)

        return Points.join(map_row_chunks(search, rows.indptr, self._n_jobs))

    def evade(self, rows: Rows, cost: Floats) -> Edits:
        """The changes that take each row to its lowest score within its `cost`."""
        reach = cost * _COST_ROUNDING

        def search(first: int, stop: int) -> Ints:
            _, ends, columns, gains, _ = self._shortlist(rows, reach, first, stop)
            cells = np.stack([np.arange(first, stop).repeat(np.diff(ends)), columns])
            if self._equal_costs:
                return cells
            costs = self._moves.cost[columns]
            return cells[:, knapsack.pareto(ends, costs, gains, reach[first:stop], self._limit)[3]]

        row, column = np.hstack(map_row_chunks(search, rows.indptr, self._n_jobs))
        if not len(row):
            return Edits(row, column, np.empty(0))
        landings = _best_landings(column, rows[row, column], *self._landings())
        return Edits(row, column, self._landing[landings])

    def _shortlist(
        self, rows: Rows, reach: Floats, first: int, stop: int
    ) -> tuple[Floats, Ints, Ints, Floats, Floats]:
        indptr, columns, values = chunk(rows, first, stop)
        terms = self._score.terms(columns, values)
        return self._score.total(indptr, terms), *knapsack.shortlist(
            indptr,
            columns,
            self._gains(columns, values, terms),
            self._zero_order,
            self._zero_gain,
            self._moves.cost,
            self._cheapest,
            reach[first:stop],
            self._limit,
        )

    def _gains(self, columns: Ints, values: Floats, terms: Floats) -> Floats:
        """How far the best change to each cell lowers the score."""
        gains = _gains_either_way(columns, terms, self._lowest_term)
        if self._moves.direction.any():
            cells = np.flatnonzero((gains > 0) & (self._moves.direction[columns] != 0))
            best = _best_landings(columns[cells].astype(np.int64), values[cells], *self._landings())
            gains[cells] = np.maximum(terms[cells] - self._landing_term[best], 0) * (best >= 0)
        return gains

    def _landings(self) -> tuple[Ints, Floats, Floats, Ints]:
        return self._first_landing, self._landing, self._landing_term, self._moves.direction


@kernel
def _gains_either_way(columns: Ints, terms: Floats, lowest_term: Floats) -> Floats:
    gains = np.empty(len(terms))
    for cell in range(len(terms)):
        gains[cell] = max(terms[cell] - lowest_term[np.uint32(columns[cell])], 0.0)
    return gains


@kernel
def _best_landings(
    columns: Ints, values: Floats, first: Ints, landing: Floats, term: Floats, direction: Ints
) -> Ints:
    """For each cell, the nearest of the allowed landings with the least term, or −1."""
    best = np.full(len(columns), -1)
    for cell, j in enumerate(columns):
        least, nearest = np.inf, np.inf
        for k in range(first[j], first[j + 1]):
            step = landing[k] - values[cell]
            allowed = direction[j] == 0 or direction[j] * step > 0
            if allowed and (term[k] < least or (term[k] == least and abs(step) < nearest)):
                best[cell], least, nearest = k, term[k], abs(step)
    return best
