"""One sweep of the trees, which prices every single change to an evasion at once."""

from typing import NamedTuple

import numpy as np

from feint.attacks.trees.choices import Prices
from feint.core.kernels import in_place
from feint.core.types import Ints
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

    @classmethod
    def of(cls, forest: Forest, slots: int) -> "Walk":
        routed, way = np.full(slots, -1, np.int32), np.zeros(len(forest.leaf), np.uint32)
        runs, stack = np.empty((slots, 3), np.int64), np.empty((len(forest.edges) + 1, 4), np.int64)
        return cls(routed, way, forest.leaf.copy(), runs, stack)


@in_place
def route(state: Ints, forest: Forest, routes: Routes, walk: Walk) -> None:
    """Set each node's `way` on under the state, and in small trees the `value` that it ends at."""
    _, _, edge_start, edges, _, _ = forest
    by_slot, slot_start, upward, _ = routes
    routed, way, value, _, _ = walk
    for c in range(len(state)):
        level = state[c]
        if level != routed[c]:
            routed[c] = level
            for k in range(slot_start[c], slot_start[c + 1]):
                at = np.uint32(k)
                node, second = by_slot[at, 0], by_slot[at, 3]
                side = (level >= by_slot[at, 2]) ^ (level >= second)
                if not second:
                    side = False
                    for e in range(edge_start[node], edge_start[node + 1]):
                        side ^= level >= edges[np.uint32(e)]
                way[node] = by_slot[at, 1] + side
                value[node] = value[way[node]]  # final, if both children are leaves
    for node in upward:
        value[node] = value[way[node]]


@in_place
def sweep(
    state: Ints, bottom: Ints, top: Ints, forest: Forest, lone_edges: Ints, walk: Walk, steps: Ints
) -> int:
    """The routed state's score. `steps` gets its rise to each level from `bottom` to `top`.

    Levels that leave its own path make a detour to their leaves, with all other slots as they are.
    """
    trees, nodes, edge_start, edges, leaf, score = forest
    _, way, value, runs, stack = walk
    for c in range(len(state)):
        runs[c, 0] = -1
    for tree in range(trees):
        node, pending = np.uint32(tree), 0
        while way[node]:
            if lone_edges[node, 0]:
                # Children come in pairs after the roots, so `nodes` can stay out of the cache.
                left = np.uint32(way[node] - ((way[node] - trees) & 1))
                rise = value[np.uint32(left + 1)] - value[left]
                steps[lone_edges[node, 0]] += rise
                steps[lone_edges[node, 1]] -= rise
                node = way[node]
                continue
            c, child = nodes[node, 0], nodes[node, 1]
            if runs[c, 0] != tree:
                runs[c, 0], runs[c, 1], runs[c, 2] = tree, bottom[c], top[c]
            first, last, side = runs[c, 1], runs[c, 2], False
            for e in range(edge_start[node], edge_start[node + 1]):
                edge = np.int64(edges[np.uint32(e)])
                if edge > state[c]:
                    if edge <= last:
                        _push(stack, pending, node, c, edge, last)
                        pending, last = pending + 1, edge - 1
                    break
                if edge > first:
                    _push(stack, pending, np.uint32(child + side), c, first, edge - 1)
                    pending, first = pending + 1, edge
                side = not side
            runs[c, 1], runs[c, 2], node = first, last, way[node]
        own = leaf[node]
        score += own
        while pending:
            pending -= 1
            at = np.uint32(pending)
            node, free = np.uint32(stack[at, 0]), np.uint32(stack[at, 1])
            first, last = stack[at, 2], stack[at, 3]
            while way[node]:
                if nodes[node, 0] != free:
                    node = way[node]
                    continue
                side = False
                for e in range(edge_start[node], edge_start[node + 1]):
                    edge = np.int64(edges[np.uint32(e)])
                    if edge > first:
                        if edge <= last:
                            _push(stack, pending, node, free, edge, last)
                            pending, last = pending + 1, edge - 1
                        break
                    side = not side
                node = np.uint32(nodes[node, 1] + side)
            steps[np.uint32(first)] += leaf[node] - own
            steps[np.uint32(last + 1)] -= leaf[node] - own
    return score


@in_place
def _push(stack: Ints, size: int, node: int, slot: int, first: int, last: int) -> None:
    at = np.uint32(size)
    stack[at, 0], stack[at, 1], stack[at, 2], stack[at, 3] = node, slot, first, last
