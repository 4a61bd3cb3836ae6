"""The exact attacker of an additive score."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

import numpy as np

from feint.attacks import flags, knapsack
from feint.attacks.alternatives import Alternatives, Distances, FreePadding, MoveSets
from feint.attacks.descent import descend
from feint.attacks.evasions import COST_ROUNDING, Evasions, Points
from feint.core.errors import warn
from feint.core.kernels import kernel, map_row_chunks
from feint.core.types import Bools, Floats, Ints, Rows
from feint.data.edits import Edits
from feint.data.rows import chunk
from feint.game.moves import Moves
from feint.scores.additive import AdditiveScore
from feint.scores.rule import Curve

_MOST_SETS, _MOST_SETS_ROUNDED = 4096, 512  # undominated sets of changes, for one row
_DISTANCE_FACTOR, _SETS_IN_ALL = 4, 1 << 26  # distances need more, as far as memory allows
_FINEST_GRID = 1 / 64  # of the median cost

Result = TypeVar("Result")


class _Items(NamedTuple):
    """The changes worth combining, row after row. The first five are as `knapsack.pareto` has."""

    ends: Ints
    cost: Floats
    gain: Floats
    counted: Ints
    instead: Bools
    source: Ints  # the place of its `Alternatives`, or −1 for one column at its fixed cost
    which: Ints  # that alternative, or that column


class AdditiveAttacker:
    """Exact, unless costs are so finely graded that it must round them in its own favour.

    Nor is it for a distance along a user's smooth term, where it tries a grid.
    """

    def __init__(self, score: AdditiveScore, moves: Moves, n_jobs: int | None = None) -> None:
        self._score, self._moves, self._n_jobs = score, moves, n_jobs
        self._limit, self._unlimited = moves.most_changes, moves.threat.max_changes is None
        self.slack = self._rounded_to = 0.0
        self._grid = 2.0 ** np.floor(np.log2(_FINEST_GRID * (moves.median_cost or 1.0)))
        fixed = moves.alone & (moves.per_unit == 0)
        self._lowest_term = np.where(fixed, score.lowest_terms, np.inf)
        zeros = np.zeros(len(moves.cost))
        self._zero_gain = self._gains(np.arange(len(zeros), dtype=np.int32), zeros, zeros.copy())

        distances = [Distances(score, moves, j) for j in np.flatnonzero(moves.per_unit).tolist()]
        self._on_a_grid = not all(own.exact for own in distances)
        self._others: list[Alternatives] = [*distances, *MoveSets.all_of(score, moves)]
        free = moves.words & (moves.cost_from_zero == 0) & (self._zero_gain > 0)
        if free.any() and self._unlimited:
            self._others.append(FreePadding(np.flatnonzero(free), self._zero_gain))
            self._zero_gain[free] = 0.0

        offered = np.append(fixed, self._zero_gain > 0)
        self._true_cost = np.where(offered, np.append(moves.cost, moves.cost_from_zero), np.inf)
        self._charge(self._true_cost)

    @property
    def exact(self) -> bool:
        return not (self.slack or self._on_a_grid)

    def frontiers(self, rows: Rows, reach: Floats) -> Points:
        """Each row's lowest score within every cost up to its `reach`."""
        self._score.require_scorable(rows)
        reach = reach * COST_ROUNDING
        if self.equal_costs and (found := self._flag_frontiers(rows, reach)):
            return found

        def search(first: int, stop: int) -> Points:
            scores, items = self._items(rows, reach, first, stop)
            if self.equal_costs:
                return Points(*knapsack.prefixes(items.ends, self._cheapest, items.gain, scores))
            ends, costs, drops, _ = self._pareto(items, reach[first:stop], len(reach))
            counts = np.diff(ends)
            return Points(counts, costs, scores.repeat(counts) - drops)

        return Points.join(self._run(search, rows))

    def lowest(self, rows: Rows) -> Floats:
        """A bound under every evasion's score: that of making every change that gains."""

        def bound(first: int, stop: int) -> Floats:
            indptr, columns, values = chunk(rows, first, stop)
            terms, drop = self._score.terms(columns, values), self._zero_gain.sum()
            terms -= self._gains(columns, values, terms.copy())
            terms += self._zero_gain.take(columns)
            scores = self._score.total(indptr, terms)
            if self._others:
                cells = rows[first:stop].tocsc()
                drop += sum(own.offers(cells).gain.max(axis=1, initial=0) for own in self._others)
            return scores - drop - 1e-9 * (1 + np.abs(scores) + drop)

        return np.concatenate(self._run(bound, rows))

    def evade(self, rows: Rows, cost: Floats, under: Floats | None = None) -> Edits:
        """The changes that take each row to its lowest score within its `cost`.

        Free padding goes only so far as takes the row `under` that score.
        """
        reach = cost * COST_ROUNDING

        def search(first: int, stop: int) -> tuple[Ints, Edits]:
            scores, items = self._items(rows, reach, first, stop)
            row, chosen = np.arange(stop - first).repeat(np.diff(items.ends)), items.gain > 0
            if not self.equal_costs:
                chosen = self._pareto(items, reach[first:stop], len(reach))[3]
            row, source, which = row[chosen], items.source[chosen], items.which[chosen]
            own, columns = row[source < 0], which[source < 0].astype(np.int64)
            values = rows[first + own, columns] if len(own) else np.empty(0)
            parts = [(np.arange(stop - first), self._edits(own, columns, values))]
            scores -= np.bincount(row, items.gain[chosen], stop - first)
            spare = np.zeros(len(scores)) if under is None else under[first:stop] - scores
            for k in np.unique(source[source >= 0]).tolist():
                own = row[source == k]
                cells = rows[first + own].tocsc()
                parts.append((own, self._others[k].edits(cells, which[source == k], spare[own])))
            return np.arange(first, stop), Edits.joined(parts)

        return Edits.joined(self._run(search, rows))

    def evasions(self, rows: Rows, curve: Curve) -> Evasions:
        """With `equal_costs`, what `Frontiers` would answer to this curve, in one pass."""
        self._score.require_scorable(rows)
        decay = self._moves.decay(self._cheapest * np.arange(self._limit + 1, dtype=np.float64))

        def search(first: int, stop: int) -> tuple[Ints, Floats, Floats, Ints, Floats]:
            indptr, columns, values = chunk(rows, first, stop)
            terms = self._score.terms(columns, values)
            scores = self._score.total(indptr, terms)
            return descend(
                indptr,
                columns,
                values,
                self._gains(columns, values, terms),
                scores,
                self._zero_order,
                self._zero_gain,
                decay,
                curve.thresholds,
                curve.heights,
            )

        counts, sent, least, *cells = map(
            np.concatenate, zip(*self._run(search, rows), strict=True)
        )
        edits = partial(self._edits, np.arange(len(counts)).repeat(counts), *cells)
        return Evasions(decay[counts], sent, least, True, edits)

    @cached_property
    def _zero_order(self) -> Ints:
        gaining = np.flatnonzero(self._zero_gain > 0).astype(np.int32)
        return gaining[np.argsort(-self._zero_gain[gaining], kind="stable")]

    def _flag_frontiers(self, rows: Rows, reach: Floats) -> Points | None:
        """A faster way, if every stored cell is 1 and the frontiers are short."""
        costs = flags.costs_within(self._cheapest, reach.max(initial=0), self._limit)
        if costs is None or not flags.seem_flags(rows):
            return None
        columns = np.arange(rows.shape[1], dtype=np.int32)
        terms = self._score.terms(columns, ones := np.ones(len(columns)))
        gains = self._gains(columns, ones, terms.copy())
        table = flags.FlagTable(self._score.of_zeros, terms, gains, self._zero_gain)
        return flags.frontiers(rows, table, costs, reach, self._n_jobs)

    def _edits(self, row: Ints, column: Ints, values: Floats) -> Edits:
        return Edits(row, column, self._score.levels.typical[self._best_levels(column, values)])

    def _pareto(
        self, items: _Items, reach: Floats, rows: int
    ) -> tuple[Ints, Floats, Floats, Bools]:
        """For some of so many `rows`."""
        most_sets = _MOST_SETS_ROUNDED if self.slack else _MOST_SETS
        if self._moves.per_unit.any():
            most_sets = int(
                np.clip(_SETS_IN_ALL // rows, _MOST_SETS_ROUNDED, _DISTANCE_FACTOR * most_sets)
            )
        limit = len(items.gain) * self._limit if self._unlimited else self._limit
        return knapsack.pareto(*items[:5], reach, limit, most_sets)

    def _charge(self, cost: Floats) -> None:
        self._cost, self._cheapest = cost, float(cost.min(initial=np.inf))
        equal = not ((self._cheapest < cost) & (cost < np.inf)).any()
        self.equal_costs = 0 < self._cheapest < np.inf and equal and not self._others

    def _run(self, search: Callable[[int, int], Result], rows: Rows) -> list[Result]:
        while True:
            try:
                return map_row_chunks(search, rows.indptr, self._n_jobs)
            except knapsack.TooManySetsError:
                self._round_costs_down()

    def _round_costs_down(self) -> None:
        """On a grid, few totals are possible. Each call takes a coarser one."""
        true, self._rounded_to = self._true_cost, self._grid
        self._charge(np.floor(true / self._grid) * self._grid)
        # If each cost shrinks by at most a share ε, no payoff grows by more than ε. If their sum
        # shrinks by at most c, none grows by more than δ · c.
        priced = np.isfinite(true) & (true > 0)
        self.slack = float((1 - self._cost[priced] / true[priced]).max(initial=0.0))
        self.slack = min(self.slack + self._moves.decay.delta * self._grid * len(self._others), 1)
        self._grid *= 2
        if self.slack:
            advice = "multiples of 0.25 or the like"
            warn(
                "The costs are too finely graded for an exact search, so they were rounded down, "
                "in the attacker's favour. For exact results, use "
                f"{'per_unit on fewer columns' if self._moves.per_unit.any() else advice}."
            )

    def _items(self, rows: Rows, reach: Floats, first: int, stop: int) -> tuple[Floats, _Items]:
        """The scores of a run of rows, and their changes."""
        indptr, columns, values = chunk(rows, first, stop)
        terms = self._score.terms(columns, values)
        scores = self._score.total(indptr, terms)
        ends, change, gain = knapsack.shortlist(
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
        ones = np.ones(len(gain), np.int64)
        items = _Items(
            ends, self._cost[change], gain, ones, ones < 0, -ones, change % rows.shape[1]
        )
        if self._others:
            items = self._with_others(items, rows[first:stop].tocsc(), reach[first:stop])
        return scores, items

    def _with_others(self, items: _Items, cells: Rows, reach: Floats) -> _Items:
        parts = [(np.arange(len(reach)).repeat(np.diff(items.ends)), *items[1:])]
        for k, alternatives in enumerate(self._others):
            cost, gain, counted = alternatives.offers(cells)
            if self._rounded_to:
                cost = np.floor(cost / self._rounded_to) * self._rounded_to
            useful = (gain > 0) & (cost <= reach[:, None])
            if (counted == 1).all():  # then one that costs more must also gain more
                order = np.argsort(cost, axis=1, kind="stable")
                best = np.maximum.accumulate(np.take_along_axis(gain, order, axis=1), axis=1)
                rises = np.diff(best, axis=1, prepend=0) > 0
                np.put_along_axis(useful, order, rises & np.take_along_axis(useful, order, 1), 1)
            row, which = np.nonzero(useful)
            instead, source = np.diff(row, prepend=-1) == 0, np.full(len(row), k)
            parts.append((row, cost[useful], gain[useful], counted[which], instead, source, which))
        row, *merged = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(row, kind="stable")
        ends = np.searchsorted(row[order], np.arange(len(reach) + 1))
        return _Items(ends, *(part[order] for part in merged))

    def _gains(self, columns: Ints, values: Floats, terms: Floats) -> Floats:
        """How far the best change to each cell lowers the score, written over `terms`."""
        if not self._moves.direction.any():
            return _gains_either_way(columns, terms, self._lowest_term)
        cells = np.flatnonzero(self._moves.direction[columns])
        cells = cells[terms[cells] > self._lowest_term[columns[cells]]]
        best = self._best_levels(columns[cells].astype(np.int64), values[cells])
        one_way = terms[cells] - np.where(best >= 0, self._score.level_terms[best], np.inf)
        gains = _gains_either_way(columns, terms, self._lowest_term)
        gains[cells] = np.maximum(one_way, 0)
        return gains

    def _best_levels(self, columns: Ints, values: Floats) -> Ints:
        levels, terms = self._score.levels, self._score.level_terms
        direction = self._moves.direction
        return _best_levels(columns, values, levels.start, levels.typical, terms, direction)


@kernel
def _gains_either_way(columns: Ints, terms: Floats, lowest_term: Floats) -> Floats:
    for cell in range(len(terms)):
        terms[cell] = max(terms[cell] - lowest_term[np.uint32(columns[cell])], 0.0)
    return terms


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
