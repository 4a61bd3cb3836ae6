"""The attacker of a tree ensemble."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from feint.attacks.evasions import COST_ROUNDING, Points
from feint.attacks.proofs import Proof
from feint.attacks.trees import beam, bounding
from feint.attacks.trees.beam_memory import BeamMemory
from feint.attacks.trees.choices import Choices, Starts
from feint.attacks.trees.sharing import NEVER
from feint.attacks.trees.sweeping import Routes
from feint.core.kernels import in_place, map_row_chunks
from feint.core.types import Floats, Ints, Rows
from feint.game.moves import Moves
from feint.scores.trees.score import Forest, TreeScore

WIDTH = 16
_MANY_FREE, _NARROW = 16, 2  # free changes make evasions long, so past so many the beam is narrow
_FREE_WALKS = 4  # of all the nodes, which even the least effort allows
_EFFORT_PER_ROW = 4096  # in cells of a table, to size the chunks
_STEPS_PER_CELL = 16  # of a proof, likewise

Result = TypeVar("Result")


class TreeAttacker:
    """Its frontiers come from a beam search. `prove` closes or bounds what that leaves open."""

    slack = 0.0
    exact = False

    def __init__(
        self, score: TreeScore, moves: Moves, n_jobs: int | None = None, width: int = WIDTH
    ) -> None:
        self._score, self._n_jobs, self._width = score, n_jobs, width
        if (
            np.count_nonzero((moves.words & (moves.cost_from_zero == 0))[score.columns])
            > _MANY_FREE
        ):
            self._width = min(width, _NARROW)
        self._choices = Choices(score, moves)
        self._routes = Routes.of(self._choices.forest, self._choices.prices)
        self._tags = np.random.default_rng(0).integers(1 << 48, size=len(self._choices.prices.slot))

    def frontiers(self, rows: Rows, reach: Floats) -> Points:
        """The lowest score found for each row within every cost up to its `reach`."""
        self._score.require_scorable(rows)
        forest, prices, reach = self._choices.forest, self._choices.prices, reach * COST_ROUNDING

        def search(first: int, stop: int) -> Points:
            starts = self._choices.starts(rows, first, stop, reach[first:stop])
            memory = BeamMemory.of(forest, prices, self._width)
            points, changes = beam.search(
                starts,
                reach[first:stop],
                forest,
                self._routes,
                prices,
                self._tags,
                self._width,
                memory,
            )
            row, cost, score, size = np.reshape(points, (-1, 4)).T
            changed = np.arange(len(row)).repeat(size.astype(int)), np.array(changes, int)
            return self._points(rows, first, starts, row.astype(int), cost, score, *changed)

        return Points.join(self._run(search, rows, _EFFORT_PER_ROW))

    def prove(self, rows: Rows, max_cost: Floats, target: Floats, effort: int) -> Proof:
        """Look for scores under `target` within `max_cost`, for about `effort` steps a row."""
        forest, prices, unit = self._choices.forest, self._choices.prices, self._score.unit
        standing = np.rint(self._score(rows, self._n_jobs) / unit)
        under = np.clip(np.ceil(target / unit), -NEVER, standing).astype(np.int64)
        effort += _FREE_WALKS * (len(forest.nodes) + len(prices.slot))

        def search(first: int, stop: int) -> Proof:
            own, count = slice(first, stop), stop - first
            within = max_cost[own] * COST_ROUNDING
            starts = self._choices.starts(rows, first, stop, within)
            found, lowest, floor, steps = bounding.search(
                starts, within, under[own], effort, forest, prices
            )
            row, slot = np.nonzero(found != starts.levels)
            new, both = found[row, slot], np.tile(np.arange(count), 2)
            paid = self._choices.cost_of(starts, row, new)
            cost = np.bincount(count + row, paid, 2 * count).astype(np.float64)
            score = np.append(standing[own], np.where(lowest < under[own], lowest, standing[own]))
            points = self._points(rows, first, starts, both, cost, score, count + row, new)
            return Proof(points, np.multiply(floor, unit), steps)

        points, floors, steps = zip(
            *self._run(search, rows, effort // _STEPS_PER_CELL), strict=True
        )
        return Proof(Points.join(points), np.concatenate(floors), sum(steps))

    def lowest(self, rows: Rows) -> Floats:
        """A bound under every evasion's score: the least leaf in reach, summed over the trees."""
        forest = self._score.forest

        def bound(first: int, stop: int) -> Ints:
            low, high = self._choices.bounds(self._score.levels(rows, first, stop))
            sums = np.full(len(low), forest.intercept)
            _add_least_leaves(low, high, forest, np.empty(len(forest.nodes), np.uint32), sums)
            return sums

        return np.concatenate(self._run(bound, rows, _EFFORT_PER_ROW)) * self._score.unit

    def _points(
        self,
        rows: Rows,
        first: int,
        starts: Starts,
        row: Ints,
        cost: Floats,
        score: Floats,
        point: Ints,
        new: Ints,
    ) -> Points:
        """Frontiers from a kernel's evasions, where each `point` takes one `new` level."""
        old = starts.levels[row[point], self._choices.prices.slot[new]]
        edits = self._choices.edits(point, old, new, rows, first + row[point])
        return Points(row[:0], cost, score * self._score.unit, edits).undominated(row)

    def _run(self, work: Callable[[int, int], Result], rows: Rows, effort: int) -> list[Result]:
        effort = min(effort, 1 << 20) + len(self._score.columns)
        return map_row_chunks(work, np.arange(rows.shape[0] + 1) * effort, self._n_jobs)


@in_place
def _add_least_leaves(low: Ints, high: Ints, forest: Forest, stack: Ints, sums: Ints) -> None:
    trees, nodes, edge_start, edges, leaf, _ = forest
    for i in range(len(low)):
        for tree in range(trees):
            stack[0], pending, least = tree, 1, NEVER
            while pending:
                pending -= 1
                node = stack[pending]
                while nodes[node, 1]:
                    c, side, both = nodes[node, 0], False, False
                    for e in range(edge_start[node], edge_start[node + 1]):
                        side ^= edges[e] <= low[i, c]
                        both |= low[i, c] < edges[e] <= high[i, c]
                    stack[pending] = nodes[node, 1] + (not side)
                    node, pending = np.uint32(nodes[node, 1] + side), pending + both
                least = min(least, leaf[node])
            sums[i] += least
