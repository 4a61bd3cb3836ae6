"""A beam search over sets of changes. One sweep of the trees prices every single change at once."""

import heapq
from typing import NamedTuple

import numpy as np

from feint.attacks.trees.choices import Prices, Starts
from feint.core.kernels import kernel
from feint.core.types import Floats, Ints
from feint.scores.trees.score import Forest

_SMALL_TREE = 512  # nodes; up to here, a pass over all of them is quicker than detours
_FINITE = 1e300
_PATIENCE = 3  # layers without a new point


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


@kernel
def search(
    starts: Starts,
    reach: Floats,
    forest: Forest,
    routes: Routes,
    prices: Prices,
    tags: Ints,
    width: int,
) -> tuple[list[tuple[int, float, int, int]], list[int]]:
    """Evasions as (row, cost, score, number of changes), and their new levels end to end.

    Each row's first is the row as it stands. A layer holds evasions with the same number of
    changes: those that fewer than `width` others beat at no more cost. `tags` are random numbers
    for the levels, whose sums tell evasions apart.
    """
    levels, low, high, costs, extras = starts
    slot, _, closed, varying, by_distance, rival_start, rivals, most_changes = prices
    reluctance, extra = prices.reluctance.copy(), np.zeros(len(slot))
    slots, room = len(by_distance), 4 * width
    allowed, rises = np.zeros(slots), np.empty(len(slot), np.int64)
    most_changes = min(most_changes, slots)
    points, changes = [(0, 0.0, 0, 0) for _ in range(0)], [0 for _ in range(0)]
    steps, state = np.zeros(len(slot) + 1, np.int64), np.empty(slots, np.int32)
    bottom, top = np.empty(slots, np.int32), np.empty(slots, np.int32)
    routed, runs = np.full(slots, -1, np.int32), np.empty((slots, 3), np.int64)
    way, value = np.zeros(len(forest.leaf), np.uint32), forest.leaf.copy()
    stack = np.empty((len(forest.edges) + 1, 4), np.int64)
    best_level, best_step = np.empty(slots, np.int64), np.empty(slots, np.int64)
    layer = np.empty((2, room, most_changes + 1), np.int64)
    spent, scores = np.empty(room), np.empty(room, np.int64)
    kept_tags = np.empty(room, np.int64)
    next_parent, next_level, next_tag = np.empty((3, room * (slots + len(varying))), np.int64)
    next_cost, offered = np.empty(len(next_tag)), np.empty(len(slot), np.int64)
    queue = [(0, 0) for _ in range(0)]  # the score and index of each evasion of the next layer

    for i in range(len(levels)):
        origin, first_point, size, idle = levels[i], len(points), 1, 0
        spent[0], cost = 0.0, costs[i]
        for k in range(len(varying)):
            extra[varying[k]] = extras[i, k]
        for level in range(len(slot)):
            reluctance[level] = prices.reluctance[level]
        for level in origin:
            if closed[level] >= 0:
                reluctance[closed[level]] = -1
        for depth in range(most_changes + 1):
            beam, count, idle, cheapest = layer[depth % 2], 0, idle + 1, np.inf
            queue.clear()
            bar, bar_cost = 0, np.inf
            for b in range(size):
                grows = polishes = False
                for c in range(slots):
                    state[c] = bottom[c] = top[c] = origin[c]
                    if depth < most_changes and spent[b] + cost[c] <= reach[i]:
                        bottom[c], top[c] = low[i, c], high[i, c]
                        grows |= bottom[c] < top[c]
                for c in range(slots if len(varying) else 0):
                    allowed[c] = min(max(reach[i] - spent[b] - cost[c], 0.0), _FINITE)
                for level in beam[b, :depth]:
                    c = slot[level]
                    state[c], bottom[c], top[c] = level, low[i, c], high[i, c]
                    polishes |= depth > 1 and top[c] - bottom[c] > 1
                    allowed[c] = extra[level]
                    for k in range(rival_start[c], rival_start[c + 1]):
                        bottom[rivals[k]] = top[rivals[k]] = origin[rivals[k]]
                # A later change can make another level best for an earlier one.
                sweeping = grows or polishes or depth == 0
                while sweeping:
                    _route(state, routed, forest, routes, way, value)
                    scores[b] = _sweep(
                        state,
                        bottom,
                        top,
                        forest,
                        routes.lone_edges,
                        way,
                        value,
                        steps,
                        runs,
                        stack,
                    )
                    if len(varying):
                        _price_out(bottom, top, prices, extra, allowed, steps, rises, reluctance)
                    _best_levels(
                        origin, state, bottom, top, reluctance, steps, best_level, best_step
                    )
                    sweeping, place, gain = False, 0, 0
                    for d in range(depth):
                        if best_step[slot[beam[b, d]]] < gain:
                            sweeping, place, gain = True, d, best_step[slot[beam[b, d]]]
                    if sweeping:
                        c = slot[beam[b, place]]
                        spent[b] += extra[best_level[c]] - extra[state[c]]
                        state[c] = beam[b, place] = best_level[c]
                        allowed[c] = extra[state[c]]

                beaten = False
                for point in range(first_point, len(points)):
                    beaten |= points[point][1] <= spent[b] and points[point][2] <= scores[b]
                tag = 0
                if not beaten:
                    points.append((i, spent[b], scores[b], depth))
                    idle = 0
                for level in beam[b, :depth]:
                    tag += tags[level]
                    if not beaten:
                        changes.append(level)
                for c in range(slots if grows else 0):
                    if scores[b] + best_step[c] > bar and spent[b] + cost[c] >= bar_cost:
                        continue
                    if state[c] != origin[c] or best_level[c] < 0:
                        continue
                    offered[0], offers = best_level[c], 1
                    if by_distance[c]:
                        ends = origin[c], bottom[c], top[c]
                        offers = _on_the_way(*ends, extra, allowed[c], rises, offered)
                    for k in range(offers):
                        level = offered[k]
                        price = spent[b] + cost[c] + extra[level]
                        next_parent[count], next_level[count] = b, level
                        next_cost[count], next_tag[count] = price, tag + tags[level]
                        step = rises[level] - rises[origin[c]] if k else best_step[c]
                        queue.append((scores[b] + step, count))
                        count, cheapest = count + 1, min(cheapest, price)
                if b == 0 and size > 1 and count >= width:
                    # One parent's children are distinct, so the best of them beat most others.
                    leaders, bar_cost = queue.copy(), 0.0
                    heapq.heapify(leaders)
                    for _ in range(width):
                        bar, k = heapq.heappop(leaders)
                        bar_cost = max(bar_cost, next_cost[k])
            if not count or idle == _PATIENCE:
                break

            following, size, too_dear = layer[1 - depth % 2], 0, np.inf
            heapq.heapify(queue)
            while queue and size < room and cheapest < too_dear:
                score, k = heapq.heappop(queue)
                if next_cost[k] >= too_dear:
                    continue
                better, repeated = 0, False
                for b in range(size):
                    better += spent[b] <= next_cost[k]
                    repeated |= kept_tags[b] == next_tag[k]
                if better >= (width if size < 2 * width else 1):  # leaves room for the cheap
                    too_dear = next_cost[k]
                elif not repeated:
                    for d in range(depth):
                        following[size, d] = beam[next_parent[k], d]
                    following[size, depth], kept_tags[size] = next_level[k], next_tag[k]
                    spent[size], scores[size] = next_cost[k], score
                    size += 1
    return points, changes


@kernel
def _price_out(
    bottom: Ints,
    top: Ints,
    prices: Prices,
    extra: Floats,
    allowed: Floats,
    steps: Ints,
    rises: Ints,
    reluctance: Ints,
) -> None:
    """Close the varying levels whose extra price is not allowed, and sum their steps as `rises`."""
    for level in prices.varying:
        c = prices.slot[level]
        reluctance[level] = prices.reluctance[level] if extra[level] <= allowed[c] else -1
        if bottom[c] <= level <= top[c]:
            rises[level] = steps[level] + (rises[level - 1] if level > bottom[c] else 0)


@kernel
def _on_the_way(
    origin: int, bottom: int, top: int, extra: Floats, allowed: float, rises: Ints, offered: Ints
) -> int:
    """Add to the best level, in `offered`, each that beats all nearer ones. Returns their count."""
    count = 1
    for step, end in (1, top + 1), (-1, bottom - 1):
        least = rises[origin]
        for level in range(origin + step, end, step):
            if rises[level] < least and extra[level] <= allowed and level != offered[0]:
                offered[count], count, least = level, count + 1, rises[level]
            elif level == offered[0]:
                break
    return count


@kernel
def _route(
    state: Ints, routed: Ints, forest: Forest, routes: Routes, way: Ints, value: Ints
) -> None:
    """Set each node's `way` on under the state, and in small trees the `value` that it ends at."""
    _, _, edge_start, edges, _, _ = forest
    by_slot, slot_start, upward, _ = routes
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


@kernel
def _sweep(
    state: Ints,
    bottom: Ints,
    top: Ints,
    forest: Forest,
    lone_edges: Ints,
    way: Ints,
    value: Ints,
    steps: Ints,
    runs: Ints,
    stack: Ints,
) -> int:
    """The state's score. `steps` becomes its rise from each level's predecessor to that level.

    Within a tree, `runs[c]` holds the levels of slot c that follow the state's own path so far.
    Those that leave it make a detour to their leaves, with all other slots as they are.
    """
    trees, nodes, edge_start, edges, leaf, score = forest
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
                    _push(stack, pending, child + side, c, first, edge - 1)
                    pending, first = pending + 1, edge
                side = not side
            runs[c, 1], runs[c, 2], node = first, last, way[node]
        own = leaf[node]
        score += own
        while pending:
            pending -= 1
            at = np.uint32(pending)
            node, free = np.uint32(stack[at, 0]), stack[at, 1]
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


@kernel
def _push(stack: Ints, size: int, node: int, slot: int, first: int, last: int) -> None:
    at = np.uint32(size)
    stack[at, 0], stack[at, 1], stack[at, 2], stack[at, 3] = node, slot, first, last


@kernel
def _best_levels(
    origin: Ints,
    state: Ints,
    bottom: Ints,
    top: Ints,
    reluctance: Ints,
    steps: Ints,
    best_level: Ints,
    best_step: Ints,
) -> None:
    """Each slot's best other level than the row's own, or −1, and its effect. Clears `steps`."""
    for c in range(len(origin)):
        chosen, least, nearest, rise, at_state = -1, 0, 0, 0, 0
        for level in range(bottom[c], top[c] + 1):
            at = np.uint32(level)
            rise += steps[at]
            at_state = rise if level == state[c] else at_state
            if (chosen < 0 or rise <= least) and reluctance[at] >= 0 and level != origin[c]:
                distance = reluctance[at] + abs(level - origin[c])
                if chosen < 0 or rise < least or distance < nearest:
                    chosen, least, nearest = level, rise, distance
        best_level[c], best_step[c] = chosen, least - at_state
    for level in range(len(steps)):
        steps[level] = 0
