"""What the beam search reads of the trees, and the memory in which it works."""

from typing import NamedTuple

import numpy as np

from feint.attacks.trees.choices import Prices
from feint.core.types import Floats, Ints
from feint.scores.trees.score import Forest

_SMALL_TREE = 512  # nodes; up to here, a pass over all of them is quicker than detours


class Routes(NamedTuple):
    """The tables by which the search finds its way through the trees."""

    by_slot: Ints  # the inner nodes, ordered by their slots: each with its child and two edges
    slot_start: Ints
    upward: Ints  # in small trees, the nodes above other inner nodes, from the last to the first
    # In small trees, the two edges of a node that no other on its paths shares a slot with. A
    # lacking one is the last level's successor. Both are 0 for any other node.
    lone_edges: Ints

    @classmethod
    def of(cls, forest: Forest, prices: Prices) -> "Routes":
        trees, nodes = forest.trees, forest.nodes
        slot = np.where(nodes[:, 1] > 0, nodes[:, 0].astype(np.int64), -1)
        inner = np.flatnonzero(slot >= 0)
        by_slot = inner[np.argsort(slot[inner], kind="stable")]
        slot_start = np.searchsorted(slot[by_slot], np.arange(len(prices.by_distance) + 1))
        unshared = len(slot) == trees + 2 * len(inner)  # as children are, unless there are moves
        upward = inner[::-1] if unshared and len(slot) <= _SMALL_TREE * trees else inner[:0]
        lone = np.zeros(len(slot), bool)
        lone[upward] = nodes[upward, 3] > 0
        node = above = upward
        while (deep := above >= trees).any():
            node, above = node[deep], inner[(above[deep] - trees) // 2]
            shared = slot[node] == slot[above]
            lone[node[shared]] = lone[above[shared]] = False
        lone_edges = np.minimum(nodes[:, 2:], len(prices.slot)) * lone[:, None]
        upward = upward[np.maximum(slot[nodes[upward, 1]], slot[nodes[upward, 1] + 1]) >= 0]
        by_slot = np.column_stack([by_slot, nodes[by_slot, 1:]])
        return cls(*(part.astype(np.uint32) for part in (by_slot, slot_start, upward, lone_edges)))


class Walk(NamedTuple):
    """The ways through the trees, under the levels that were `routed` last."""

    routed: Ints
    way: Ints  # each node's next, or 0 for a leaf
    value: Ints  # in small trees, of the leaf at which each node's way ends
    runs: Ints  # for each slot: a tree, and the first and last level that follow its path so far
    stack: Ints  # the detours still to make: a node, a slot, and a first and last level


class Evasion(NamedTuple):
    """The one at hand, slot by slot."""

    state: Ints
    bottom: Ints  # the lowest level that one more change could give it
    top: Ints
    allowed: Floats  # what a level may cost on top of the slot's cheapest
    best_level: Ints  # other than the row's own, or −1
    best_step: Ints  # the effect of that level on the score


class LevelTable(NamedTuple):
    reluctance: Ints  # as in `Prices`, but for the evasion at hand
    extra: Floats  # as in `Starts`, for the row at hand
    steps: Ints  # the rise of the score from each level's predecessor to that level
    rises: Ints  # for the varying levels, the sum of those


class Layer(NamedTuple):
    """The evasions with the same number of changes."""

    changes: Ints  # their new levels, for this layer and the next in turn
    spent: Floats
    score: Ints
    tag: Ints


class Offers(NamedTuple):
    """The evasions that may enter the next layer: a `parent` in this one, and one more change."""

    parent: Ints
    level: Ints
    tag: Ints
    cost: Floats
    score: Ints
    heap: Ints  # of their places, by score


class BeamMemory(NamedTuple):
    walk: Walk
    evasion: Evasion
    table: LevelTable
    layer: Layer
    offers: Offers

    @classmethod
    def of(cls, forest: Forest, prices: Prices, width: int) -> "BeamMemory":
        slots, levels, room = len(prices.by_distance), len(prices.slot), 4 * width
        most_offers = room * (slots + len(prices.varying))

        def ints(*shape: int) -> Ints:
            return np.empty(shape, np.int64)

        state, bottom, top, routed = np.full((4, slots), -1, np.int32)
        way, stack = np.zeros(len(forest.leaf), np.uint32), ints(len(forest.edges) + 1, 4)
        parent, level, tag, score, heap = ints(5, most_offers)
        return cls(
            Walk(routed, way, forest.leaf.copy(), ints(slots, 3), stack),
            Evasion(state, bottom, top, np.zeros(slots), ints(slots), ints(slots)),
            LevelTable(
                ints(levels), np.zeros(levels), np.zeros(levels + 1, np.int64), ints(levels)
            ),
            Layer(
                ints(2, room, min(prices.most_changes, slots) + 1), np.empty(room), *ints(2, room)
            ),
            Offers(parent, level, tag, np.empty(most_offers), score, heap),
        )
