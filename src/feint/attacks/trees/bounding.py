"""A branch and bound for the lowest score within a cost.

A node of the search is a set of changes and a set of slots that stay as they are. A knapsack
over the trees' shared-out gains bounds it. Where one change is left, that bound is attained.

The search takes the slot with the greatest share, tries each of its levels that could still beat
the best score, and then leaves the slot as it is. The bound charges a slot only its cheapest
change, and lets rivals change together, both of which can only lower it.
"""

from typing import TypeAlias

import numpy as np

from feint.attacks.trees.bounding_memory import BoundingMemory, Branches, SearchNode
from feint.attacks.trees.choices import Prices, Starts
from feint.attacks.trees.sharing import NEVER, share_out
from feint.core.kernels import in_place
from feint.core.types import Bools, Floats, Ints
from feint.scores.trees.score import Forest

_Row: TypeAlias = tuple[Ints, Ints, Ints]  # its `levels`, `low` and `high`, as in `Starts`


def search(
    starts: Starts, max_cost: Floats, target: Ints, most_steps: int, forest: Forest, prices: Prices
) -> tuple[Ints, Ints, Ints, int]:
    """For each row, the levels of the lowest evasion found under its target, and their score.

    Also a score that no evasion within `max_cost` gets under, and the steps taken in all.
    """
    results = starts.levels.copy(), target.copy(), np.full(len(target), -NEVER)
    memory = BoundingMemory.of(forest, prices)
    return *results, _search(starts, max_cost, most_steps, forest, prices, memory, results)


@in_place
def _search(
    starts: Starts,
    max_cost: Floats,
    most_steps: int,
    forest: Forest,
    prices: Prices,
    memory: BoundingMemory,
    results: tuple[Ints, Ints, Ints],
) -> int:
    (shares, node, branches), (found, lowest, floors), all_steps = memory, results, 0
    ranges = node.state, node.bottom, node.top
    for i in range(len(max_cost)):
        row, cost = (starts.levels[i], starts.low[i], starts.high[i]), starts.cost[i]
        cheapest = _begin(row, cost, starts.extra[i], prices, node, branches)
        branches.means[0], allowance, depth, steps, fresh = max_cost[i], most_steps, 0, 0, True
        while depth >= 0:
            branching = not fresh
            if fresh:
                left, means = prices.most_changes - depth, branches.means[depth]
                if cheapest > 0 and means < left * cheapest:
                    left = int(means / cheapest)
                if depth == 0 and left <= 1:  # a few sweeps settle it
                    allowance = NEVER
                _narrow(row, cost, means, prices.by_distance, branches.extra, node)
                score, most_gain, steps = share_out(
                    ranges, means, left, steps, allowance, forest, cost, shares
                )
                if steps > allowance:
                    break
                if score < lowest[i]:
                    lowest[i] = score
                    for c in range(len(cost)):
                        found[i, c] = node.state[c]
                j = _gains(shares.total, branches.reluctance, node)
                bound = score - min(most_gain, _knapsack(node.gain, cost, means, left, node.taken))
                if depth == 0:
                    floors[i] = max(floors[i], bound)
                branching = bound < lowest[i]
                if branching:
                    node.gain[j], node.fixed_at[j], branches.slot[depth] = 0, depth, j
                    without = _knapsack(node.gain, cost, means, left, node.taken)
                    rest = _knapsack(node.gain, cost, means - cost[j], left - 1, node.taken)
                    branches.bound_without[depth] = score - without
                    _children(row, j, score - rest, shares.total, shares.parted, node, branches)
            depth, fresh = _move_on(row, cost, depth, branching, lowest[i], prices, node, branches)
        floors[i] = lowest[i] if depth < 0 else min(floors[i], lowest[i])
        all_steps += steps
    return all_steps


@in_place
def _begin(
    row: _Row, cost: Floats, extra: Floats, prices: Prices, node: SearchNode, branches: Branches
) -> float:
    """Set up a row's root. Returns the cost of its cheapest change."""
    (origin, low, high), reluctance, cheapest = row, branches.reluctance, np.inf
    for level in range(len(prices.slot)):
        reluctance[level] = prices.reluctance[level]
    for k in range(len(extra)):
        branches.extra[prices.varying[k]] = extra[k]
        if extra[k] == np.inf:
            reluctance[prices.varying[k]] = -1
    for c in range(len(cost)):
        cheapest = min(cheapest, cost[c])
        node.state[c], node.bottom[c], node.top[c], node.fixed_at[c] = (
            origin[c],
            low[c],
            high[c],
            -1,
        )
        if prices.closed[origin[c]] >= 0:
            reluctance[prices.closed[origin[c]]] = -1
    return cheapest


@in_place
def _narrow(
    row: _Row, cost: Floats, means: float, by_distance: Bools, extra: Floats, node: SearchNode
) -> None:
    """Where distance costs, to the origin and the levels that are within the means."""
    origin, low, high = row
    for c in range(len(cost)):
        if by_distance[c] and node.fixed_at[c] < 0:
            node.bottom[c], node.top[c] = low[c], high[c]
            while node.bottom[c] < origin[c] and not extra[node.bottom[c]] <= means - cost[c]:
                node.bottom[c] += 1
            while node.top[c] > origin[c] and not extra[node.top[c]] <= means - cost[c]:
                node.top[c] -= 1


@in_place
def _gains(total: Ints, reluctance: Ints, node: SearchNode) -> int:
    """Set each slot's gain. Returns the slot of the greatest."""
    greatest = 0
    for c in range(len(node.gain)):
        gain = 0
        for level in range(node.bottom[c], node.top[c] + 1):
            if total[level] > gain and reluctance[level] >= 0:
                gain = total[level]
        node.gain[c] = gain
        greatest = c if gain > node.gain[greatest] else greatest
    return greatest


@in_place
def _children(
    row: _Row, c: int, rest: int, total: Ints, parted: Bools, node: SearchNode, branches: Branches
) -> None:
    """Bound one level of each run that no split parts, but for the run that the row is in.

    A run lies to one side of the origin, so its nearest level is also its cheapest.
    """
    (origin, low, high), reluctance = row, branches.reluctance
    for level in range(low[c], high[c] + 1):
        branches.bound_of[level] = NEVER
    chosen, nearest, own = -1, NEVER, False
    for level in range(node.bottom[c], node.top[c] + 1):
        own, distance = own or level == origin[c], reluctance[level] + abs(level - origin[c])
        if reluctance[level] >= 0 and distance < nearest:
            chosen, nearest = level, distance
        if level == node.top[c] or parted[level + 1]:
            if chosen >= 0 and not own:
                branches.bound_of[chosen] = rest - total[chosen]
            chosen, nearest, own = -1, NEVER, False


@in_place
def _move_on(
    row: _Row,
    cost: Floats,
    depth: int,
    branching: bool,
    lowest: int,
    prices: Prices,
    node: SearchNode,
    branches: Branches,
) -> tuple[int, bool]:
    """To the next child that could beat `lowest`, or else back up: the depth, and if it is new."""
    (origin, low, high), (state, bottom, top, fixed_at, _, _) = row, node
    if branching:
        j, bound_of, means = branches.slot[depth], branches.bound_of, branches.means
        chosen = low[j]
        for level in range(low[j], high[j] + 1):
            chosen = level if bound_of[level] < bound_of[chosen] else chosen
        if bound_of[chosen] < lowest:
            state[j] = bottom[j] = top[j] = chosen
            bound_of[chosen] = NEVER
            means[depth + 1] = max(means[depth] - cost[j] - branches.extra[chosen], 0.0)
            for k in range(prices.rival_start[j], prices.rival_start[j + 1]):
                c = prices.rivals[k]
                if fixed_at[c] < 0:
                    bottom[c], top[c], fixed_at[c] = origin[c], origin[c], depth + 1
            return depth + 1, True
        state[j] = bottom[j] = top[j] = origin[j]
        if branches.bound_without[depth] < lowest:
            return depth, True
    for c in range(len(state)):
        if fixed_at[c] == depth:
            bottom[c], top[c], fixed_at[c] = low[c], high[c], -1
    return depth - 1, False


@in_place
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
