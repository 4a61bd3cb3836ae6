"""A rule that attacks its rows in blocks, here or on a cluster.

The rows of one search share its effort. So the blocks depend on the rows alone, never on the
cluster, and even an attack that is not exact comes out the same everywhere.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from feint.attacks.evasions import Evasions
from feint.core.types import Floats, Rows
from feint.data.edits import Edits
from feint.data.schema import Schema
from feint.data.stacking import stacked
from feint.game.moves import Moves
from feint.inspection.rule import Rule
from feint.workflows.cluster import Cluster

Result = TypeVar("Result")

_BLOCKS, _FEWEST_ROWS, _MOST_ROWS = 256, 500, 50_000


@dataclass(frozen=True)
class SpreadRule:
    """Use it, and its evasions' edits, only while the cluster is connected."""

    rule: Rule
    cluster: Cluster | None

    @property
    def schema(self) -> Schema:
        return self.rule.schema

    def score(self, rows: Rows, n_jobs: int | None = None, /) -> Floats:
        return self.rule.score(rows, n_jobs)

    def curve(self, scores: Floats, /) -> Floats:
        return self.rule.curve(scores)

    def attack(self, rows: Rows, moves: Moves, n_jobs: int | None = None) -> Evasions:
        count, cluster = rows.shape[0], self.cluster
        size = min(max(count // _BLOCKS + 1, _FEWEST_ROWS), _MOST_ROWS)
        firsts = range(0, max(count, 1), size)
        if (seconds := moves.threat.time_limit) is not None:
            moves = moves.altered(time_limit=seconds / len(firsts))

        def each(work: Callable[..., Result]) -> Iterator[Result]:
            blocks = (stacked([rows[first : first + size]], self.schema) for first in firsts)
            if cluster is None:
                return map(partial(work, self.rule, moves, n_jobs), blocks)
            return cluster.map(partial(work, self.rule, moves, 1), blocks)

        def edits() -> Edits:
            found = each(_edits)
            cells = [
                (e.row + first, e.column, e.value) for first, e in zip(firsts, found, strict=True)
            ]
            return Edits(*map(np.concatenate, zip(*cells, strict=True)))

        *figures, exact = zip(*each(_figures), strict=True)
        decay, probability, least = map(np.concatenate, figures)
        return Evasions(decay, probability, least, all(exact), edits)


def _figures(
    rule: Rule, moves: Moves, n_jobs: int | None, rows: Rows
) -> tuple[Floats, Floats, Floats, bool]:
    found = rule.attack(rows, moves, n_jobs)
    return found.decay, found.probability, found.least_probability, found.exact


def _edits(rule: Rule, moves: Moves, n_jobs: int | None, rows: Rows) -> Edits:
    return rule.attack(rows, moves, n_jobs).edits()
