"""An attack on a rule's rows in blocks, here or on a cluster.

The rows of one search share its effort. So the blocks depend on the rows alone, never on the
cluster, and even an attack that is not exact comes out the same everywhere.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from feint.attacks.choice import evasions_of
from feint.attacks.evasions import Evasions
from feint.core.types import Rows
from feint.data.edits import Edits
from feint.data.rows import stacked
from feint.game.moves import Moves
from feint.scores.rule import Rule
from feint.workflows.cluster import Cluster

Result = TypeVar("Result")

_BLOCKS, _FEWEST_ROWS, _MOST_ROWS = 256, 500, 50_000


def attack_in_blocks(
    cluster: Cluster | None, rule: Rule, rows: Rows, moves: Moves, n_jobs: int | None = None
) -> Evasions:
    """Ask for the evasions' edits only while the cluster is connected."""
    count = rows.shape[0]
    size = min(max(count // _BLOCKS + 1, _FEWEST_ROWS), _MOST_ROWS)
    firsts = range(0, max(count, 1), size)
    if (seconds := moves.threat.time_limit) is not None:
        moves = moves.altered(time_limit=seconds / len(firsts))

    def each(work: Callable[..., Result]) -> Iterator[Result]:
        blocks = (stacked([rows[first : first + size]], rule.schema) for first in firsts)
        if cluster is None:
            return map(partial(work, rule, moves, n_jobs), blocks)
        return cluster.map(partial(work, rule, moves, 1), blocks)

    places = [np.arange(first, min(first + size, count)) for first in firsts]

    def edits() -> Edits:
        return Edits.joined(zip(places, each(_edits), strict=True))

    return Evasions.joined(places, list(each(_figures)), edits)


def _figures(rule: Rule, moves: Moves, n_jobs: int | None, rows: Rows) -> Evasions:
    """Without the search behind the edits, which is too large to send back."""
    return replace(evasions_of(rule, rows, moves, n_jobs), edits=partial(Edits.joined, ()))


def _edits(rule: Rule, moves: Moves, n_jobs: int | None, rows: Rows) -> Edits:
    return evasions_of(rule, rows, moves, n_jobs).edits()
