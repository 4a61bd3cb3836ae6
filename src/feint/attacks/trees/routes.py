"""The tables by which the beam search finds its way through the trees."""

from typing import NamedTuple

import numpy as np

from feint.core.types import Ints
from feint.scores.trees.score import TreeScore

_SMALL_TREE = 512  # nodes; up to here, a pass over all of them is quicker than detours


class Routes(NamedTuple):
    by_slot: Ints  # the inner nodes, ordered by their slots: each with its child and two edges
    slot_start: Ints
    upward: Ints  # in small trees, the nodes above other inner nodes, from the last to the first
    # In small trees, the two edges of a node that no other on its paths shares a slot with. A
    # lacking one is the last level's successor. Both are 0 for any other node.
    lone_edges: Ints

    @classmethod
    def of(cls, score: TreeScore) -> "Routes":
        slot, nodes = score.slot, score.forest.nodes
        inner = np.flatnonzero(slot >= 0)
        by_slot = inner[np.argsort(slot[inner], kind="stable")]
        slot_start = np.searchsorted(slot[by_slot], np.arange(len(score.columns) + 1))
        upward = inner[::-1] if len(slot) <= _SMALL_TREE * score.trees else inner[:0]
        lone = np.zeros(len(slot), bool)
        lone[upward] = nodes[upward, 3] > 0
        node = above = upward
        while (deep := above >= score.trees).any():
            node, above = node[deep], inner[(above[deep] - score.trees) // 2]
            shared = slot[node] == slot[above]
            lone[node[shared]] = lone[above[shared]] = False
        lone_edges = np.minimum(nodes[:, 2:], len(score.top)) * lone[:, None]
        upward = upward[np.maximum(slot[nodes[upward, 1]], slot[nodes[upward, 1] + 1]) >= 0]
        by_slot = np.column_stack([by_slot, nodes[by_slot, 1:]])
        return cls(*(part.astype(np.uint32) for part in (by_slot, slot_start, upward, lone_edges)))
