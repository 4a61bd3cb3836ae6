"""What evasions cost and which moves they make, from their changed cells alone."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from feint.core.types import Floats, Ints, Rows
from feint.data.edits import Edits, change_in_words
from feint.game.joint import JointMove
from feint.game.moves import Moves


class Priced(NamedTuple):
    cost: Floats  # of each row's changes; infinite if no moves of the threat lead there
    move: Ints  # for each changed cell: its move's place in `Moves.joint`, or −1


def price(moves: Moves, rows: Rows, edits: Edits) -> Priced:
    """Where several sets of moves give the same row, the cheapest counts. The amount is free."""
    count, move = rows.shape[0], np.full(len(edits.row), -1)
    if not len(edits.row):
        return Priced(np.zeros(count), move)
    tied = moves.mutable[edits.column] & ~moves.alone[edits.column]
    alone = ~tied & (edits.column != moves.amount)
    costs = moves.cost_alone(edits.column, rows[edits.row, edits.column], edits.value)
    cost = np.bincount(edits.row[alone], costs[alone], count).astype(np.float64)
    if tied.any():
        left = moves.most_changes - np.bincount(edits.row[alone], minlength=count)
        cells = np.flatnonzero(tied)[np.argsort(edits.row[tied], kind="stable")]
        moved, firsts = np.unique(edits.row[cells], return_index=True)
        sent = edits.of_rows(rows)[moved]
        fitting = np.column_stack([own.outcome_of(sent) >= 0 for own in moves.joint])
        cover = _Cover(moves.joint)
        for i, fits, own in zip(moved, fitting, np.split(cells, firsts[1:]), strict=True):
            columns, options = edits.column[own].tolist(), tuple(np.flatnonzero(fits).tolist())
            spent, made = cover.cheapest(frozenset(columns), options, int(left[i]))
            cost[i] += spent
            move[own] = [next((k for k in made if j in cover.columns[k]), -1) for j in columns]
    return Priced(cost, move)


def describe(moves: Moves, rows: Rows, edits: Edits) -> list[list[str]]:
    """Each row's changes in words: first its moves, and then the cells that it changes alone."""
    move, schema = price(moves, rows, edits).move, moves.schema
    described = edits.take(move < 0).describe(rows, schema)
    cells = np.flatnonzero(move >= 0)
    cells = cells[np.lexsort((edits.column[cells], -move[cells], edits.row[cells]))]
    if len(cells):
        old = rows[edits.row, edits.column]
        new = np.diff(edits.row[cells]) | np.diff(move[cells])
        for own in np.split(cells, np.flatnonzero(new) + 1):
            changes = zip(edits.column[own].tolist(), old[own], edits.value[own], strict=True)
            words = move_in_words(moves, int(move[own[0]]), list(changes))
            described[edits.row[own[0]]].insert(0, words)
    return described


def move_in_words(moves: Moves, place: int, changes: Sequence[tuple[int, float, float]]) -> str:
    """A move's name, or a change of category such as "port_80 → port_443".

    `changes` has the column, the old cell and the new cell of each change that the move made.
    """
    move, schema = moves.joint[place], moves.schema
    if not move.one_hot:
        return move.name
    left = [j for j, old, new in changes if old == 1 and new == 0]
    taken = [j for j, old, new in changes if old == 0 and new == 1]
    if len(left) == len(taken) == 1 and len(changes) == 2 and schema.names is not None:
        return f"{schema.name(left[0])} → {schema.name(taken[0])}"
    return ", ".join(change_in_words(schema, *change) for change in changes)


class _Cover:
    def __init__(self, joint: Sequence[JointMove]) -> None:
        self._costs = [move.cost for move in joint]
        self.columns = [frozenset(move.columns.tolist()) for move in joint]
        self.cheapest = cache(self._cheapest)

    def _cheapest(
        self, changed: frozenset[int], options: tuple[int, ...], most: int
    ) -> tuple[float, tuple[int, ...]]:
        """The cost of the cheapest moves that cover the columns and share none, and those moves."""
        if not changed:
            return 0.0, ()
        best: tuple[float, tuple[int, ...]] = np.inf, ()
        first = min(changed)
        for k in options if most > 0 else ():
            if first in self.columns[k]:
                rest = tuple(m for m in options if self.columns[m].isdisjoint(self.columns[k]))
                cost, made = self.cheapest(changed - self.columns[k], rest, most - 1)
                best = min(best, (cost + self._costs[k], (k, *made)))
        return best
