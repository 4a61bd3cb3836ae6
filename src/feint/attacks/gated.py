"""The attackers of a gated score.

While the gate's columns are locked, no change moves a row across it. Outside the gate the score
then rises with the inner one, whose own attacker serves.
"""

import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from feint.attacks.boosted import GateCrossingAttacker
from feint.attacks.evasions import Points
from feint.attacks.frontiers import Attacker, Retracer
from feint.attacks.opaque.attacker import OpaqueAttacker
from feint.attacks.proofs import Proof, Prover
from feint.core.types import Floats, Rows
from feint.data.edits import Edits
from feint.data.rows import compressed
from feint.game.moves import Moves
from feint.scores.additive import AdditiveScore
from feint.scores.gated import GatedScore
from feint.scores.rule import Score
from feint.scores.tree_sums import trial_levels
from feint.scores.trees.score import TreeScore

_ROUNDING = 1e-12  # of taking the lean off a score and adding it again


def gated_attacker(
    score: GatedScore,
    moves: Moves,
    n_jobs: int | None,
    attacker_for: Callable[[Score, Moves, int | None], Attacker],
) -> Attacker:
    if not moves.mutable[score.locked.columns].any():
        inner = attacker_for(score.inner, moves, n_jobs)
        if isinstance(inner, Retracer):
            return _OutsideRetracer(score, inner, n_jobs)
        return (_OutsideProver if isinstance(inner, Prover) else _Outside)(score, inner, n_jobs)
    if isinstance(score.inner, TreeScore) or _has_weights_alone(score.inner):
        return GateCrossingAttacker(score, moves, n_jobs)
    return OpaqueAttacker(cast(Any, _Queried(score)), moves)


class _Outside:
    """Changes only matter outside the gate."""

    def __init__(self, score: GatedScore, inner: Any, n_jobs: int | None) -> None:
        self._score, self._inner, self._n_jobs = score, inner, n_jobs
        self.slack: float = inner.slack
        self.cheapest: float = getattr(inner, "cheapest", 0.0)

    @property
    def exact(self) -> bool:
        return bool(self._inner.exact)

    def frontiers(self, rows: Rows, reach: Floats) -> Points:
        locked = self._locked(rows)
        inside = locked >= self._score.cut
        found = self._inner.frontiers(rows, np.where(inside, 0.0, reach))
        self.slack = self._inner.slack  # a search may have had to round the costs
        return self._gated(found, locked)

    def lowest(self, rows: Rows) -> Floats:
        return self._combined(self._locked(rows), self._inner.lowest(rows))

    def _locked(self, rows: Rows) -> Floats:
        return self._score.locked(rows, self._n_jobs)

    def _combined(self, locked: Floats, inner: Floats) -> Floats:
        return self._score.combined(locked, inner + self._score.lean * locked)

    def _gated(self, points: Points, locked: Floats) -> Points:
        """Without the changes that gain nothing, as inside the gate or above the ceiling."""
        scores = self._combined(locked.repeat(points.counts), points.score)
        row = np.arange(len(locked)).repeat(points.counts)
        kept = np.flatnonzero((np.diff(row, prepend=-1) > 0) | (np.diff(scores, prepend=0) < 0))
        counts = np.bincount(row[kept], minlength=len(locked))
        return points._replace(score=scores).take(counts, kept)


class _OutsideRetracer(_Outside):
    def evade(self, rows: Rows, cost: Floats, under: Floats | None = None) -> Edits:
        if under is not None:
            under = np.minimum(under, self._score.ceiling) - self._score.lean * self._locked(rows)
        edits: Edits = self._inner.evade(rows, cost, under)
        return edits


class _OutsideProver(_Outside):
    def prove(self, rows: Rows, max_cost: Floats, target: Floats, effort: int) -> Proof:
        score, locked = self._score, self._locked(rows)
        target = np.minimum(target, score.ceiling) - score.lean * locked + _ROUNDING
        target[locked >= score.cut] = -math.inf
        points, floor, steps = self._inner.prove(rows, max_cost, target, effort)
        return Proof(self._gated(points, locked), self._combined(locked, floor), steps)


class _Queried:
    """A gate around a model that is no sum of trees, as the attacker of any model needs it."""

    least = -math.inf

    def __init__(self, score: GatedScore) -> None:
        self._score, self.schema = score, score.schema
        model: Any = score.opaque or score.inner
        self.levels = trial_levels(score.locked, model.levels)
        usual = np.zeros(self.schema.width) if self.schema.usual is None else self.schema.usual
        self.probes = model.probes if score.opaque else compressed(usual[None])
        self.probe_scores = score(self.probes)

    def __call__(self, rows: Rows, n_jobs: int | None = None) -> Floats:
        return self._score(rows, n_jobs)


def _has_weights_alone(score: Score) -> bool:
    return isinstance(score, AdditiveScore) and score.polynomial is None and score.scorable is None
