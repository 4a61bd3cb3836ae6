"""Attacks on scores that are made of sums of trees, but are not one.

Such a score is never under what its sums say. So the tree attacker's proofs carry over, and its
evasions only have to be scored again. What that leaves in doubt is enumerated, if it is small.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from feint.attacks.evasions import COST_ROUNDING, Points
from feint.attacks.opaque.attacker import Enumeration
from feint.attacks.proofs import Proof
from feint.attacks.trees.attacker import TreeAttacker
from feint.core.types import Bools, Floats, Ints, Rows
from feint.data.edits import Edits
from feint.game.moves import Moves
from feint.scores.additive import AdditiveScore
from feint.scores.boosted import BoostedScore
from feint.scores.gated import GatedScore
from feint.scores.rule import Score
from feint.scores.tree_sums import as_trees, trial_levels, weighted_sum
from feint.scores.trees.score import TreeScore

_ROUNDING = 1e-9  # between a score and the same one as a single sum of trees
_FEW_EVASIONS = 10_000  # of one row in all, which are enumerated whatever the effort
_EVASIONS_PER_BATCH = 1 << 20


def cheapest_change(moves: Moves, columns: Ints) -> float:
    """No evasion that touches one of these columns costs less."""
    costs = moves.cheapest[columns[moves.mutable[columns]]]
    return float(costs.min(initial=math.inf)) if moves.most_changes else math.inf


class _SumsAttacker(ABC):
    slack = 0.0
    exact = False

    def __init__(
        self, score: Score, parts: Sequence[TreeScore], moves: Moves, n_jobs: int | None
    ) -> None:
        self._score, self._parts, self._moves, self._n_jobs = score, parts, moves, n_jobs
        self._trees = sum(part.trees for part in parts)  # about the steps of scoring one evasion
        self.cheapest = min(cheapest_change(moves, part.columns) for part in parts)

    def frontiers(self, rows: Rows, reach: Floats) -> Points:
        """The lowest score found for each row within every cost up to its `reach`."""
        if (reach * COST_ROUNDING < self.cheapest).all():
            return self._merged(rows, [])
        each = np.arange(rows.shape[0])
        return self._merged(rows, [(each, guide.frontiers(rows, reach)) for guide in self._guides])

    def prove(self, rows: Rows, max_cost: Floats, target: Floats, effort: int) -> Proof:
        """Look for scores under `target` within `max_cost`, for about `effort` steps a row."""
        found, floor, steps = self._bound(rows, max_cost, target, effort)
        points = self._merged(rows, found)
        reached = _lowest_found(points)
        floor = np.where(floor >= reached - 4 * _ROUNDING, reached, floor)
        undecided = floor < np.minimum(target, reached)
        if not undecided.any():
            return Proof(points, floor, steps)
        found = [(np.arange(rows.shape[0]), points)]
        few = self._enumeration.count(math.inf) <= _FEW_EVASIONS
        for cost in np.unique(max_cost[undecided]):
            count = self._enumeration.count(cost)
            if few or count * self._trees <= effort:
                own = np.flatnonzero(undecided & (max_cost == cost))
                for part in np.array_split(
                    own, min(len(own), math.ceil(len(own) * count / _EVASIONS_PER_BATCH))
                ):
                    found.append((part, self._enumeration.frontiers(rows[part], max_cost[part])))
                    floor[part] = _lowest_found(found[-1][1])
                steps += 0 if few else int(len(own) * count * self._trees)
        return Proof(self._merged(rows, found), floor, steps)

    @cached_property
    def _enumeration(self) -> Enumeration:
        levels = trial_levels(weighted_sum(self._parts, np.ones(len(self._parts)).tolist()))
        return Enumeration(self._score, levels, self._moves)

    @property
    @abstractmethod
    def _guides(self) -> Sequence[TreeAttacker]:
        """The attackers whose evasions are worth a try."""

    @abstractmethod
    def _bound(
        self, rows: Rows, max_cost: Floats, target: Floats, effort: int
    ) -> tuple[list[tuple[Ints, Points]], Floats, int]:
        """As a `Proof`, but the evasions are of some of the rows, and are not yet scored."""

    def _attacker(self, trees: TreeScore) -> TreeAttacker:
        plain = trees.plain if isinstance(trees, BoostedScore) else trees
        return TreeAttacker(plain, self._moves, self._n_jobs)

    def _merged(self, rows: Rows, found: Sequence[tuple[Ints, Points]]) -> Points:
        """One frontier for each row, from evasions that were found against other scores."""
        count, none = rows.shape[0], Edits.joined([])
        standing = Points(np.ones(count, int), np.zeros(count), np.zeros(count), none)
        points = Points.join([standing, *(own for _, own in found)])
        row = np.concatenate([np.arange(count), *(at.repeat(own.counts) for at, own in found)])
        assert points.edits is not None
        scores = self._score(points.edits.of_rows(rows[row]), self._n_jobs)
        return points._replace(score=scores).undominated(row)


class BoostedAttacker(_SumsAttacker):
    """The tree attacker, but for rows with a blank."""

    def __init__(self, score: BoostedScore, moves: Moves, n_jobs: int | None = None) -> None:
        super().__init__(score, [score], moves, n_jobs)
        self._plain = self._attacker(score)

    def lowest(self, rows: Rows) -> Floats:
        return self._plain.lowest(rows)

    @property
    def _guides(self) -> Sequence[TreeAttacker]:
        return [self._plain]

    def _bound(
        self, rows: Rows, max_cost: Floats, target: Floats, effort: int
    ) -> tuple[list[tuple[Ints, Points]], Floats, int]:
        points, floor, steps = self._plain.prove(rows, max_cost, target, effort)
        return [(np.arange(rows.shape[0]), points)], floor, steps


class GateCrossingAttacker(_SumsAttacker):
    """For a threat that can change the gate's columns, and so must lower two sums at once."""

    def __init__(self, score: GatedScore, moves: Moves, n_jobs: int | None = None) -> None:
        inner = as_trees(score.inner) if isinstance(score.inner, AdditiveScore) else score.inner
        assert isinstance(inner, TreeScore)
        self._gated = score
        super().__init__(score, [inner, score.locked], moves, n_jobs)
        outside = weighted_sum([inner, score.locked], [1, score.lean]) if score.lean else inner
        self._gate, self._outside = self._attacker(score.locked), self._attacker(outside)

    def lowest(self, rows: Rows) -> Floats:
        outside = self._outside.lowest(rows) - _ROUNDING
        return self._gated.combined(self._gate.lowest(rows), outside)

    @cached_property
    def _guides(self) -> Sequence[TreeAttacker]:
        if math.isinf(self._gated.cut):
            return [self._outside]
        parts = self._parts
        both = weighted_sum(parts, [1, self._gated.lean + _spread(parts[0]) / _spread(parts[1])])
        return [self._outside, self._gate, self._attacker(both)]

    def _bound(
        self, rows: Rows, max_cost: Floats, target: Floats, effort: int
    ) -> tuple[list[tuple[Ints, Points]], Floats, int]:
        score, steps = self._gated, 0
        found: list[tuple[Ints, Points]] = []
        gate, outside = np.full((2, rows.shape[0]), -np.inf)

        def bound(attacker: TreeAttacker, wanted: Bools, under: Floats, floors: Floats) -> None:
            nonlocal steps
            if len(own := np.flatnonzero(wanted)):
                proof = attacker.prove(rows[own], max_cost[own], under[own] + 2 * _ROUNDING, effort)
                found.append((own, proof.points))
                floors[own], steps = proof.floor, steps + proof.steps

        inside = score.locked(rows, self._n_jobs) >= score.cut
        bound(self._gate, inside, score.cut + np.maximum(target - score.entry, 0), gate)
        bound(self._outside, gate < score.cut, np.minimum(target, score.ceiling), outside)
        return found, score.combined(gate, outside - _ROUNDING), steps


def _lowest_found(points: Points) -> Floats:
    return points.score[np.cumsum(points.counts) - 1]


def _spread(trees: TreeScore) -> float:
    """A scale by which to weigh one sum against another."""
    return float(np.abs(trees.leaf).sum() / max((trees.slot < 0).sum(), 1) * trees.trees) or 1.0
