"""A rule whose attacker works on a cluster. Each row is attacked alone, so nothing changes."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from feint.attacks.evasions import Evasions
from feint.columns.edits import Edits
from feint.columns.schema import Schema
from feint.core.container import State
from feint.core.types import Floats, Rows
from feint.inspection.rule import Rule
from feint.threat.moves import Moves
from feint.workflows.cluster import Cluster

_TASKS_A_THREAD = 4  # rows differ in effort
_MOST_ROWS = 50_000


def spread(rule: Rule, cluster: Cluster | None) -> Rule:
    """Use it, and its evasions' edits, only while the cluster is connected."""
    return rule if cluster is None else _Spread(rule, cluster)


@dataclass(frozen=True)
class _Spread:
    rule: Rule
    cluster: Cluster

    @property
    def schema(self) -> Schema:
        return self.rule.schema

    def score(self, rows: Rows, n_jobs: int | None = None, /) -> Floats:
        return self.rule.score(rows, n_jobs)

    def curve(self, scores: Floats, /) -> Floats:
        return self.rule.curve(scores)

    def state(self) -> State:
        return self.rule.state()

    def attack(self, rows: Rows, moves: Moves, n_jobs: int | None = None) -> Evasions:
        count = rows.shape[0]
        size = min(count // (_TASKS_A_THREAD * self.cluster.threads()) + 1, _MOST_ROWS)
        firsts = range(0, max(count, 1), size)

        def edits() -> Edits:
            work = partial(_edits, self.rule, moves)
            found = self.cluster.map(work, (rows[first : first + size] for first in firsts))
            cells = [
                (e.row + first, e.column, e.value) for first, e in zip(firsts, found, strict=True)
            ]
            return Edits(*map(np.concatenate, zip(*cells, strict=True)))

        work = partial(_figures, self.rule, moves)
        found = self.cluster.map(work, (rows[first : first + size] for first in firsts))
        *figures, exact = zip(*found, strict=True)
        decay, probability, least = map(np.concatenate, figures)
        return Evasions(decay, probability, least, all(exact), edits)


def _figures(rule: Rule, moves: Moves, rows: Rows) -> tuple[Floats, Floats, Floats, bool]:
    found = rule.attack(rows, moves, 1)
    return found.decay, found.probability, found.least_probability, found.exact


def _edits(rule: Rule, moves: Moves, rows: Rows) -> Edits:
    return rule.attack(rows, moves, 1).edits()
