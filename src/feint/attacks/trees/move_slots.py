"""Trees rewritten so that a move of several columns is a change to one slot.

Each move gets a slot after those of the columns. At its first level the move is not made, and each
other level is one of its outcomes. A node that tests a column of the move first asks whether the
move is made, and if so tests the move's slot instead. Both tests share the node's children, so the
trees grow by two nodes for each test, and the searches need to know only which slots are rivals.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from feint.core.types import Bools, Ints
from feint.game.joint import JointMove
from feint.game.moves import Moves
from feint.scores.trees.score import NO_EDGE, Forest, TreeScore


class MoveSlot(NamedTuple):
    move: JointMove
    slots: Ints  # of the move's columns that the trees test
    outcomes: Ints  # one of each kind that the trees or the threat tell apart
    levels: Ints  # that each of those gives each of the slots


def move_slots(score: TreeScore, moves: Moves) -> list[MoveSlot]:
    """For the moves that the trees can notice."""
    found = []
    for move in moves.joint:
        if not len(slots := np.flatnonzero(np.isin(score.columns, move.columns))):
            continue
        own, count = move.outcomes, move.outcomes.shape[0]
        cells = own.data, move.columns[own.indices], own.indptr
        levels = score.levels(sp.csr_array(cells, (count, score.schema.width)), 0, count)[:, slots]
        restricted = np.nan_to_num(own[:, moves.restricted(move)].toarray(), nan=np.inf)
        kinds = np.unique(np.hstack([levels, restricted]), return_index=True, axis=0)[1]
        if len(kinds := kinds[score.scorable[levels[kinds]].all(axis=1)]):
            found.append(MoveSlot(move, slots, kinds, levels[kinds]))
    return found


def rewritten(score: TreeScore, added: list[MoveSlot]) -> Forest:
    forest = score.forest
    if not added:
        return forest
    slot, child = forest.nodes[:, :2].T.astype(np.int64).tolist()
    edges = np.split(forest.edges.astype(np.int64), forest.edge_start[1:-1])
    testing = [np.flatnonzero(score.slot == c).tolist() for c in range(len(score.columns))]
    first = len(score.top)
    for place, own in enumerate(added, len(score.columns)):
        for c, levels in zip(own.slots, own.levels.T, strict=True):
            for k, node in enumerate(testing[c]):
                sides: Bools = np.searchsorted(edges[node], levels, "right") % 2 == 1
                testing[c][k] = len(
                    slot
                )  # the test of the column, which a later move may split too
                slot += [slot[node], place]
                child += [child[node], child[node]]
                edges += [edges[node], first + 1 + np.flatnonzero(np.diff(sides, prepend=False))]
                slot[node], child[node], edges[node] = place, len(slot) - 2, np.array([first + 1])
        first += 1 + len(own.outcomes)

    counts = np.array(list(map(len, edges)))
    starts, every = np.append(0, counts.cumsum()), np.concatenate([*edges, [NO_EDGE, NO_EDGE]])
    leading = np.where(counts > 0, every[starts[:-1]], NO_EDGE)
    second = np.select([counts < 2, counts == 2], [NO_EDGE, every[starts[:-1] + 1]], 0)
    parts = np.column_stack([slot, child, leading, second]), starts, every[:-2]
    nodes, starts, every = (part.astype(np.uint32) for part in parts)
    leaf = np.append(forest.leaf, np.zeros(len(slot) - len(forest.leaf), np.int64))
    return Forest(forest.trees, nodes, starts, every, leaf, forest.intercept)
