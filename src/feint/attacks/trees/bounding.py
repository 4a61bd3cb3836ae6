"""A branch and bound for the lowest score within a cost.

A node of the search is a set of changes and a set of slots that stay as they are. To bound it,
each tree's gain is shared out among single changes: `share[level]` is raised until, for every leaf
within reach, the shares of the changes that lead to it add up to its gain. Summed over the trees,
that is an additive score which no evasion beats, and a knapsack bounds that. Where one change is
left, the shares are the signed effects themselves, and the bound is attained.

The search takes the slot with the greatest share, tries each of its levels that could still beat
the best score, and then leaves the slot as it is. The bound charges a slot only its cheapest
change, and lets rivals change together, both of which can only lower it.
"""

from typing import NamedTuple

import numpy as np

from feint.attacks.trees.choices import Prices, Starts
from feint.core.kernels import kernel
from feint.core.types import Bools, Floats, Ints
from feint.scores.trees.score import Forest

NEVER = 1 << 62


class Scratch(NamedTuple):
    total: Ints  # each level's shares, summed over the trees
    parted: Bools  # whether a split within reach parts each level from the one before
    share: Ints  # each level's, in the tree at hand
    load: Ints  # the shares handed to each slot so far
    touched: Ints  # the slots with shares in the tree at hand
    changed: Ints  # the slots changed on the way to the node at hand
    stack: Ints
    stack_cost: Floats
    trail: Ints  # the ranges to restore on the way back up
    open_before: Ints  # how many levels under each one a change can lead to


def scratch(forest: Forest, prices: Prices) -> Scratch:
    levels, slots = len(prices.slot) + 1, len(prices.by_distance)
    deepest = len(forest.edges) + len(forest.nodes) + 1
    return Scratch(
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


@kernel
def search(
    starts: Starts,
    max_cost: Floats,
    target: Ints,
    most_steps: int,
    forest: Forest,
    prices: Prices,
    memory: Scratch,
) -> tuple[Ints, Ints, Ints, int]:
    """For each row, the levels of the lowest evasion found under its target, and their score.

    Also a score that no evasion within `max_cost` gets under, and the steps taken in all.
    """
    levels, low, high, costs, extras = starts
    _, _, closed, varying, by_distance, rival_start, rivals, most_changes = prices
    reluctance, extra = prices.reluctance.copy(), np.zeros(len(closed))
    slots, total, all_steps = len(by_distance), memory.total, 0
    found, lowest, floors = levels.copy(), target.copy(), np.full(len(levels), -NEVER)
    state, bottom, top = np.empty((3, slots), np.int32)
    gain, taken = np.zeros(slots, np.int64), np.zeros(slots, np.bool_)
    bound_of = np.empty(len(reluctance), np.int64)  # the child that takes each level
    branch, bound_without = np.empty((2, slots + 1), np.int64)  # at each depth
    left_over, fixed_at = np.empty(slots + 1), np.empty(slots, np.int64)

    for i in range(len(levels)):
        origin, depth, steps, fresh = levels[i], 0, 0, True
        for level in range(len(reluctance)):
            reluctance[level] = prices.reluctance[level]
        for k in range(len(varying)):
            extra[varying[k]] = extras[i, k]
            if extras[i, k] == np.inf:
                reluctance[varying[k]] = -1
        cost, cheapest = costs[i], np.inf
        for c in range(slots):
            cheapest = min(cheapest, cost[c])
            state[c], bottom[c], top[c], fixed_at[c] = origin[c], low[i, c], high[i, c], -1
            if closed[origin[c]] >= 0:
                reluctance[closed[origin[c]]] = -1
        left_over[0], allowance = max_cost[i], most_steps
        while depth >= 0:
            finished = False
            if fresh:
                left, means = most_changes - depth, left_over[depth]
                if cheapest > 0 and means < left * cheapest:
                    left = int(means / cheapest)
                if depth == 0 and left <= 1:  # a few sweeps settle it
                    allowance = NEVER
                for c in range(slots if len(varying) else 0):
                    if by_distance[c] and fixed_at[c] < 0:
                        ends = origin[c], low[i, c], high[i, c]
                        bottom[c], top[c] = _within(*ends, extra, means - cost[c])
                score, most_gain, steps = _share_out(
                    state, bottom, top, means, left, steps, allowance, forest, cost, memory
                )
                if steps > allowance:
                    break
                if score < lowest[i]:
                    lowest[i] = score
                    for c in range(slots):
                        found[i, c] = state[c]
                j, greatest = 0, 0
                for c in range(slots):
                    gain[c] = 0
                    for level in range(bottom[c], top[c] + 1):
                        if total[level] > gain[c] and reluctance[level] >= 0:
                            gain[c] = total[level]
                    if gain[c] > greatest:
                        j, greatest = c, gain[c]
                bound = score - min(most_gain, _knapsack(gain, cost, means, left, taken))
                if depth == 0:
                    floors[i] = max(floors[i], bound)
                finished = bound >= lowest[i]
                if not finished:
                    gain[j] = 0
                    bound_without[depth] = score - _knapsack(gain, cost, means, left, taken)
                    rest = score - _knapsack(gain, cost, means - cost[j], left - 1, taken)
                    bound_of[low[i, j] : high[i, j] + 1] = NEVER
                    ends = origin[j], bottom[j], top[j]
                    _children(*ends, rest, reluctance, memory, bound_of)
                    branch[depth], fixed_at[j] = j, depth
            if not finished:
                j = branch[depth]
                chosen = low[i, j]
                for level in range(low[i, j], high[i, j] + 1):
                    if bound_of[level] < bound_of[chosen]:
                        chosen = level
                if bound_of[chosen] < lowest[i]:
                    state[j], bound_of[chosen] = chosen, NEVER
                    left_over[depth + 1] = max(left_over[depth] - cost[j] - extra[chosen], 0.0)
                    depth += 1
                    for c in rivals[rival_start[j] : rival_start[j + 1]]:
                        if fixed_at[c] < 0:
                            bottom[c], top[c], fixed_at[c] = origin[c], origin[c], depth
                else:
                    state[j], finished = origin[j], bound_without[depth] >= lowest[i]
                bottom[j] = top[j] = state[j]
            fresh = not finished
            if finished:
                for c in range(slots):
                    if fixed_at[c] == depth:
                        bottom[c], top[c], fixed_at[c] = low[i, c], high[i, c], -1
                depth -= 1
        floors[i] = lowest[i] if depth < 0 else min(floors[i], lowest[i])
        all_steps += steps
    return found, lowest, floors, all_steps


@kernel
def _within(origin: int, low: int, high: int, extra: Floats, means: float) -> tuple[int, int]:
    """The range of the origin and the levels whose extra price is within the means."""
    while low < origin and not extra[low] <= means:
        low += 1
    while high > origin and not extra[high] <= means:
        high -= 1
    return low, high


@kernel
def _children(
    origin: int,
    first: int,
    last: int,
    rest: int,
    reluctance: Ints,
    memory: Scratch,
    bounds: Ints,
) -> None:
    """Bound one level of each run that no split parts, but for the run that the row is in.

    A run lies to one side of the origin, so its nearest level is also its cheapest.
    """
    chosen, nearest, own = -1, NEVER, False
    for level in range(first, last + 1):
        own = own or level == origin
        if reluctance[level] >= 0 and reluctance[level] + abs(level - origin) < nearest:
            chosen, nearest = level, reluctance[level] + abs(level - origin)
        if level == last or memory.parted[level + 1]:
            if chosen >= 0 and not own:
                bounds[chosen] = rest - memory.total[chosen]
            chosen, nearest, own = -1, NEVER, False


@kernel
def _knapsack(gain: Ints, cost: Floats, means: float, count: int, taken: Bools) -> int:
    """A bound on the gains of `count` slots within `means`: the lesser of two relaxations."""
    least = NEVER
    for by_ratio in (False, True):
        for c in range(len(gain)):
            taken[c] = gain[c] <= 0 or cost[c] > means
        total, room = 0, means
        for _ in range(len(gain) if by_ratio else count):
            j, greatest = -1, 0.0
            for c in range(len(gain)):
                if not taken[c]:
                    worth = gain[c] / max(cost[c], 1e-200) if by_ratio else float(gain[c])
                    if worth > greatest:
                        j, greatest = c, worth
            if j < 0 or total >= least:
                break
            if by_ratio and cost[j] > room:
                total += int(greatest * room) + 1
                break
            taken[j], total, room = True, total + gain[j], room - cost[j]
        least = min(least, total)
        if not by_ratio and room >= 0:  # the greatest gains are affordable
            break
    return least


@kernel
def _share_out(
    state: Ints,
    bottom: Ints,
    top: Ints,
    means: float,
    left: int,
    steps: int,
    allowance: int,
    forest: Forest,
    cost: Floats,
    memory: Scratch,
) -> tuple[int, int, int]:
    """Walk to every leaf within `left` changes and `means`, and fill `total` and `parted`.

    Returns the state's score, the sum of each tree's greatest gain, and the steps so far.
    """
    trees, nodes, edge_start, edges, leaf, score = forest
    total, parted, share, load, touched, changed, stack, stack_cost, trail, open_before = memory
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
                c, child, side = nodes[node, 0], nodes[node, 1], False
                first, last = np.int64(bottom[c]), np.int64(top[c])
                paid = not first <= state[c] <= last
                level = first if paid else np.int64(state[c])
                steps += 1
                if first == last or not (paid or (count < left and spent + cost[c] <= means)):
                    for e in range(edge_start[node], edge_start[node + 1]):
                        side ^= level >= edges[np.uint32(e)]
                    node = np.uint32(child + side)
                    continue
                # The run of levels with the state's own goes on, so its leaf is reached first.
                trail[depth, 0], trail[depth, 1], trail[depth, 2] = c, first, last
                depth += 1
                e, stop = np.int64(edge_start[node]), np.int64(edge_start[node + 1])
                while first <= last:
                    end = min(np.int64(edges[np.uint32(e)]), last + 1) if e < stop else last + 1
                    if end > first:
                        parted[np.uint32(end)] |= end <= last
                        if first <= level < end:
                            node, bottom[c], top[c] = np.uint32(child + side), first, end - 1
                        elif open_before[np.uint32(end)] > open_before[np.uint32(first)]:
                            at = np.uint32(pending)
                            stack[at, 0], stack[at, 1], stack[at, 2] = child + side, first, end - 1
                            stack[at, 3], stack[at, 4], stack[at, 5] = depth, count, not paid
                            stack_cost[at] = spent if paid else spent + cost[c]
                            pending += 1
                        first = end
                    e, side = e + 1, not side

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
                    j, least = changed[k], NEVER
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
            back_to = 0 if done else stack[pending, 3]
            while depth > back_to:
                depth -= 1
                bottom[trail[depth, 0]], top[trail[depth, 0]] = trail[depth, 1], trail[depth, 2]
            if done:
                break
            j = trail[depth - 1, 0]
            node, bottom[j], top[j] = (
                np.uint32(stack[pending, 0]),
                stack[pending, 1],
                stack[pending, 2],
            )
            count, spent = stack[pending, 4], stack_cost[pending]
            changed[count] = j
            count += stack[pending, 5]

        score, most_gain = score + own, most_gain + greatest
        for k in range(with_shares):
            j = touched[k, 0]
            for at in range(np.uint32(bottom[j]), np.uint32(top[j] + 1)):
                total[at] += share[at]
                share[at] = 0
        if steps > allowance:
            break
    for level in range(1, len(total) if left == 1 else 0):
        total[level] += total[level - 1]
    return score, most_gain, steps
