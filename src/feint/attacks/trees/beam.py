"""A beam search over sets of changes."""

import numpy as np

from feint.attacks.trees.beam_memory import BeamMemory, BeamOffers, Evasion, Layer, LevelTable
from feint.attacks.trees.choices import Prices, Starts
from feint.attacks.trees.sweeping import Routes, route, sweep
from feint.core.kernels import in_place, kernel
from feint.core.types import Bools, Floats, Ints
from feint.scores.trees.score import Forest

_FINITE = 1e300
_PATIENCE = 3  # layers without a new point


@kernel
def search(
    starts: Starts,
    reach: Floats,
    forest: Forest,
    routes: Routes,
    prices: Prices,
    tags: Ints,
    width: int,
    memory: BeamMemory,
) -> tuple[list[tuple[int, float, int, int]], list[int]]:
    """Evasions as (row, cost, score, number of changes), and their new levels end to end.

    Each row's first is the row as it stands. A layer holds evasions with the same number of
    changes: those that fewer than `width` others beat at no more cost. `tags` are random numbers
    for the levels, whose sums tell evasions apart.
    """
    walk, evasion, table, layer, offers = memory
    state, bottom, top, _, _, _ = evasion
    points, changes = [(0, 0.0, 0, 0)], [0]  # these only give the lists their types
    points.clear()
    changes.clear()
    for i in range(len(reach)):
        origin, first_point, size, idle = starts.levels[i], len(points), 1, 0
        _price_row(origin, starts.extra[i], prices, table)
        layer.spent[0] = 0.0
        for depth in range(layer.changes.shape[2]):
            count, idle, bar = 0, idle + 1, (0, np.inf)
            for b in range(size):
                made, spent = layer.changes[depth % 2, b][:depth], layer.spent[b]
                grows, sweeping = _open(starts, i, reach[i], made, spent, prices, table, evasion)
                score = layer.score[b]
                while sweeping:
                    route(state, forest, routes, walk)
                    score = sweep(state, bottom, top, forest, routes.lone_edges, walk, table.steps)
                    _best_levels(origin, prices, table, evasion)
                    sweeping, spent = _polish(made, spent, prices.slot, table.extra, evasion)

                beaten, tag = False, 0
                for point in range(first_point, len(points)):
                    beaten |= points[point][1] <= spent and points[point][2] <= score
                if not beaten:
                    points.append((i, spent, score, depth))
                    idle = 0
                for d in range(depth):
                    tag += tags[made[d]]
                    if not beaten:
                        changes.append(made[d])
                if grows:
                    parent, row = (b, spent, score, tag), (origin, starts.cost[i])
                    count = _offer(
                        parent, row, bar, prices.by_distance, tags, evasion, table, offers, count
                    )
                if b == 0 and size > 1 and count >= width:
                    bar = _bar(offers, count, width)
            if not count or idle == _PATIENCE:
                break
            size = _select(offers, count, width, depth, layer)
    return points, changes


@in_place
def _price_row(origin: Ints, extra: Floats, prices: Prices, table: LevelTable) -> None:
    for k in range(len(extra)):
        table.extra[prices.varying[k]] = extra[k]
    for level in range(len(prices.slot)):
        table.reluctance[level] = prices.reluctance[level]
    for c in range(len(origin)):
        if prices.closed[origin[c]] >= 0:
            table.reluctance[prices.closed[origin[c]]] = -1


@in_place
def _open(
    starts: Starts,
    i: int,
    reach: float,
    made: Ints,
    spent: float,
    prices: Prices,
    table: LevelTable,
    evasion: Evasion,
) -> tuple[bool, bool]:
    """Take an evasion in hand. Returns whether it can grow, and whether it needs a sweep."""
    origin, low, high, cost = starts.levels[i], starts.low[i], starts.high[i], starts.cost[i]
    state, bottom, top, allowed, _, _ = evasion
    grows, polishes = False, len(made) == 0
    for c in range(len(state)):
        state[c] = bottom[c] = top[c] = origin[c]
        if len(made) < min(prices.most_changes, len(state)) and spent + cost[c] <= reach:
            bottom[c], top[c] = low[c], high[c]
            grows |= bottom[c] < top[c]
    for c in range(len(state) if len(prices.varying) else 0):
        allowed[c] = min(max(reach - spent - cost[c], 0.0), _FINITE)
    for d in range(len(made)):
        c = prices.slot[made[d]]
        state[c], bottom[c], top[c], allowed[c] = made[d], low[c], high[c], table.extra[made[d]]
        polishes |= len(made) > 1 and top[c] - bottom[c] > 1
        for k in range(prices.rival_start[c], prices.rival_start[c + 1]):
            bottom[prices.rivals[k]] = top[prices.rivals[k]] = origin[prices.rivals[k]]
    return grows, grows or polishes


@in_place
def _polish(
    made: Ints, spent: float, slot: Ints, extra: Floats, evasion: Evasion
) -> tuple[bool, float]:
    """A later change can make another level best for an earlier one: if so, and the new cost."""
    place, gain = -1, 0
    for d in range(len(made)):
        if evasion.best_step[slot[made[d]]] < gain:
            place, gain = d, evasion.best_step[slot[made[d]]]
    if place >= 0:
        c = slot[made[place]]
        level = evasion.best_level[c]
        spent += extra[level] - extra[made[place]]
        evasion.state[c], made[place], evasion.allowed[c] = level, level, extra[level]
    return place >= 0, spent


@in_place
def _offer(
    parent: tuple[int, float, int, int],
    row: tuple[Ints, Floats],
    bar: tuple[int, float],
    by_distance: Bools,
    tags: Ints,
    evasion: Evasion,
    table: LevelTable,
    offers: BeamOffers,
    count: int,
) -> int:
    """Offer each unchanged slot's best level, unless the `bar` beats it. Returns the new count."""
    (b, spent, score, tag), (origin, cost) = parent, row
    state, bottom, top, allowed, best_level, best_step = evasion
    extra, rises, first = table.extra, table.rises, count
    for c in range(len(state)):
        own, best, price = origin[c], best_level[c], spent + cost[c]
        if (score + best_step[c] > bar[0] and price >= bar[1]) or state[c] != own or best < 0:
            continue
        offers.level[count], offers.score[count] = best, score + best_step[c]
        offers.cost[count], count = price + extra[best], count + 1
        # Where distance costs, each level on the way is offered too, if it beats all nearer ones.
        for side in range(2 * by_distance[c]):
            least, step = rises[own], 1 - 2 * side
            level = own + step
            while bottom[c] <= level <= top[c] and level != best:
                if rises[level] < least and extra[level] <= allowed[c]:
                    least = rises[level]
                    offers.level[count], offers.score[count] = level, score + least - rises[own]
                    offers.cost[count], count = price + extra[level], count + 1
                level += step
    for k in range(first, count):
        offers.parent[k], offers.tag[k] = b, tag + tags[offers.level[k]]
    return count


@in_place
def _bar(offers: BeamOffers, count: int, width: int) -> tuple[int, float]:
    """The score and cost that `width` of one parent's offers reach. They beat most others."""
    _heapify(offers.heap, count, offers.score)
    score, cost = 0, 0.0
    for left in range(count, count - width, -1):
        k = _pop(offers.heap, left, offers.score)
        score, cost = offers.score[k], max(cost, offers.cost[k])
    return score, cost


@in_place
def _select(offers: BeamOffers, count: int, width: int, depth: int, layer: Layer) -> int:
    """Fill the next layer from the lowest score up. Returns its size."""
    changes, spent, scores, tags = layer
    size, cheapest, too_dear = 0, np.inf, np.inf
    for k in range(count):
        cheapest = min(cheapest, offers.cost[k])
    _heapify(offers.heap, count, offers.score)
    while count and size < len(spent) and cheapest < too_dear:
        k, count = _pop(offers.heap, count, offers.score), count - 1
        cost, better, repeated = offers.cost[k], 0, False
        if cost >= too_dear:
            continue
        for b in range(size):
            better += spent[b] <= cost
            repeated |= tags[b] == offers.tag[k]
        if better >= (width if size < 2 * width else 1):  # leaves room for the cheap
            too_dear = cost
        elif not repeated:
            for d in range(depth):
                changes[1 - depth % 2, size, d] = changes[depth % 2, offers.parent[k], d]
            changes[1 - depth % 2, size, depth] = offers.level[k]
            spent[size], scores[size], tags[size] = cost, offers.score[k], offers.tag[k]
            size += 1
    return size


@in_place
def _heapify(heap: Ints, size: int, score: Ints) -> None:
    for place in range(size - 1, -1, -1):
        _sink(heap, size, score, place, place)


@in_place
def _pop(heap: Ints, size: int, score: Ints) -> int:
    least: int = heap[0]
    _sink(heap, size - 1, score, 0, heap[size - 1])
    return least


@in_place
def _sink(heap: Ints, size: int, score: Ints, place: int, k: int) -> None:
    """Put offer k at this place of the heap, or under it. Of equal scores, the earlier is less."""
    at = place
    while 2 * at + 1 < size:
        child = 2 * at + 1
        j, other = heap[child], heap[min(child + 1, size - 1)]
        if score[other] < score[j] or (score[other] == score[j] and other < j):
            child, j = child + 1, other
        if score[k] < score[j] or (score[k] == score[j] and k < j):
            break
        heap[at], at = j, child
    heap[at] = k


@in_place
def _best_levels(origin: Ints, prices: Prices, table: LevelTable, evasion: Evasion) -> None:
    """Set each slot's best level and its effect, and clear the `steps`."""
    state, bottom, top, allowed, best_level, best_step = evasion
    reluctance, extra, steps, rises = table
    for k in range(len(prices.varying)):
        level = prices.varying[k]
        c = prices.slot[level]
        reluctance[level] = prices.reluctance[level] if extra[level] <= allowed[c] else -1
        if bottom[c] <= level <= top[c]:
            rises[level] = steps[level] + (rises[level - 1] if level > bottom[c] else 0)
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
