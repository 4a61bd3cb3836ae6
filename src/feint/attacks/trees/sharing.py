"""An additive score that no evasion beats, from sharing out each tree's gains among changes.

`share[level]` is raised until, for every leaf within reach, the shares of the changes that lead to
it add up to its gain. Where one change is left, the shares are the signed effects themselves.
"""

from typing import NamedTuple

import numpy as np

from feint.attacks.trees.choices import Prices
from feint.core.kernels import in_place
from feint.core.types import Bools, Floats, Ints
from feint.scores.trees.score import Forest

NEVER = 1 << 62


class Shares(NamedTuple):
    """Of the trees' gains, as they are handed out among single changes."""

    total: Ints  # each level's, summed over the trees
    parted: Bools  # whether a split within reach parts each level from the one before
    share: Ints  # each level's, in the tree at hand
    load: Ints  # the shares handed to each slot so far
    touched: Ints  # the slots with shares in the tree at hand
    changed: Ints  # the slots changed on the way to the node at hand
    stack: Ints
    stack_cost: Floats
    trail: Ints  # the ranges to restore on the way back up
    open_before: Ints  # how many levels under each one a change can lead to

    @classmethod
    def of(cls, forest: Forest, prices: Prices) -> "Shares":
        levels, slots = len(prices.slot) + 1, len(prices.by_distance)
        deepest = len(forest.edges) + len(forest.nodes) + 1
        return cls(
            np.zeros(levels, np.int64),
            np.zeros(levels, bool),
            np.zeros(levels, np.int64),
            np.zeros(slots, np.int64),
            np.zeros((slots, 2), np.int64),
            np.zeros(slots + 1, np.int64),
            np.empty((deepest, 6), np.int64),
            np.empty(deepest),
            np.empty((deepest, 3), np.int64),
            np.append(0, np.cumsum(prices.reluctance >= 0)),
        )


@in_place
def share_out(
    ranges: tuple[Ints, Ints, Ints],
    means: float,
    left: int,
    steps: int,
    allowance: int,
    forest: Forest,
    cost: Floats,
    shares: Shares,
) -> tuple[int, int, int]:
    """Walk to every leaf within `left` changes and `means`, and fill `total` and `parted`.

    Returns the state's score, the sum of each tree's greatest gain, and the steps so far. Indices
    are unsigned, which spares the test for a negative one.
    """
    trees, nodes, edge_start, edges, leaf, score = forest
    total, parted, share, load, touched, changed, stack, stack_cost, trail, open_before = shares
    state, bottom, top = ranges
    for level in range(len(total)):
        total[level], parted[level] = 0, False
    for c in range(len(state)):
        load[c], touched[c, 1] = 0, -1
    steps, most_gain = steps + len(total) // 4, 0
    for tree in range(trees):
        node, pending, depth, count, spent = np.uint32(tree), 0, 0, 0, 0.0
        own = greatest = with_shares = 0
        while True:
            while nodes[node, 1]:
                c, lower, edge = nodes[node, 0], nodes[node, 1], np.int64(nodes[node, 2])
                first, last, level = np.int64(bottom[c]), np.int64(top[c]), np.int64(state[c])
                paid, upper = (level < first) | (level > last), np.uint32(lower + 1)
                if not (paid | ((count < left) & (spent + cost[c] <= means))):
                    first = last = level
                steps += 1
                if nodes[node, 3] <= last:  # levels past the next edge meet this node again
                    e, stop = edge_start[node], edge_start[node + 1]
                    while e < stop and edges[e] <= first:
                        e, lower, upper = np.uint32(e + 1), upper, lower
                    edge, upper = np.int64(edges[e]) if e < stop else NEVER, node
                    steps -= edge <= last
                if (edge <= first) | (edge > last):
                    node = upper if edge <= first else lower
                    continue

                # The run of levels with the state's own goes on, so its leaf is reached first.
                at, depth = np.uint32(depth), depth + 1
                trail[at, 0], trail[at, 1], trail[at, 2] = c, first, last
                parted[np.uint32(edge)], middle = True, open_before[np.uint32(edge)]
                open_under = middle > open_before[np.uint32(first)]
                at = np.uint32(pending)
                stack[at, 3], stack[at, 4], stack[at, 5] = depth, count, not paid
                stack_cost[at] = spent if paid else spent + cost[c]
                if (not open_under) if paid else (level >= edge):
                    stack[at, 0], stack[at, 1], stack[at, 2] = lower, first, edge - 1
                    node, bottom[c], pending = upper, edge, pending + open_under
                else:
                    stack[at, 0], stack[at, 1], stack[at, 2] = upper, edge, last
                    node, top[c] = lower, edge - 1
                    pending += open_before[np.uint32(last + 1)] > middle

            gain = own - leaf[node]
            if count == 0:
                own = leaf[node]
            elif left == 1:
                total[bottom[changed[0]]] += gain
                total[top[changed[0]] + 1] -= gain
                greatest = max(greatest, gain)
            elif gain > 0:
                # What the shares lack goes to the weakest slot, which the knapsack may leave out.
                greatest, weakest, base = max(greatest, gain), -1, 0
                for k in range(count):
                    j, least = np.uint32(changed[k]), NEVER
                    for at in range(np.uint32(bottom[j]), np.uint32(top[j] + 1)):
                        least = min(least, share[at])
                    gain, steps = gain - least, steps + (top[j] - bottom[j]) // 8
                    if weakest < 0 or load[j] < load[weakest]:
                        weakest, base = j, least
                if gain > 0:
                    load[weakest] += gain
                    for at in range(np.uint32(bottom[weakest]), np.uint32(top[weakest] + 1)):
                        share[at] = max(share[at], base + gain)
                    if touched[weakest, 1] != tree:
                        touched[with_shares, 0], touched[weakest, 1] = weakest, tree
                        with_shares += 1

            done = not pending or steps > allowance
            pending -= 1
            at = np.uint32(pending)
            while depth > (0 if done else stack[at, 3]):
                depth -= 1
                back = np.uint32(depth)
                j = np.uint32(trail[back, 0])
                bottom[j], top[j] = trail[back, 1], trail[back, 2]
            if done:
                break
            j = np.uint32(trail[np.uint32(depth - 1), 0])
            node, bottom[j], top[j] = np.uint32(stack[at, 0]), stack[at, 1], stack[at, 2]
            changed[np.uint32(stack[at, 4])] = j
            count, spent = stack[at, 4] + stack[at, 5], stack_cost[at]

        score, most_gain = score + own, most_gain + greatest
        for k in range(with_shares):
            j = np.uint32(touched[k, 0])
            for at in range(np.uint32(bottom[j]), np.uint32(top[j] + 1)):
                total[at] += share[at]
                share[at] = 0
        if steps > allowance:
            break
    for level in range(1, len(total) if left == 1 else 0):
        total[level] += total[level - 1]
    return score, most_gain, steps
