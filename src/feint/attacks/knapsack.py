"""Kernels that find the largest drop in an additive score within each cost.

Each column of a row offers one change, with a gain (the drop in the score) and a cost. Choosing
among them is a 0/1 knapsack: `shortlist` finds the few changes that can matter, and `pareto`
combines them, with any others of which some exclude each other.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from feint.core.kernels import in_place, kernel
from feint.core.types import Bools, Floats, Ints

_GAIN_ROUNDING = 1e-12  # or 0.1 + 0.2 and 0.3 would count as two sets


class TooManySetsError(Exception):
    """Where gains follow costs, every subset is undominated: this is subset sum, and NP-hard."""


@kernel
def _with_room(array: NDArray[Any], size: int) -> NDArray[Any]:
    grown = np.empty(2 * size, array.dtype)
    for k in range(len(array)):
        grown[k] = array[k]
    return grown


@in_place
def _sift_down(gains: Floats, columns: Ints, slot: int, size: int) -> None:
    gain, column = gains[slot], columns[slot]
    while 2 * slot + 1 < size:
        child = 2 * slot + 1
        if child + 1 < size and gains[child + 1] > gains[child]:
            child += 1
        if gains[child] <= gain:
            break
        gains[slot], columns[slot] = gains[child], columns[child]
        slot = child
    gains[slot], columns[slot] = gain, column


@kernel
def shortlist(
    indptr: Ints,
    columns: Ints,
    gains: Floats,
    zero_order: Ints,
    zero_gain: Floats,
    cost: Floats,
    cheapest: float,
    reach: Floats,
    limit: int,
) -> tuple[Ints, Ints, Floats]:
    """Each row's useful changes by falling gain, in CSR form.

    `gains` belong to the stored cells. A cell that is not stored gains `zero_gain` of its column,
    and `zero_order` sorts the columns where that is positive. Change j is to a stored cell of
    column j, and change `width + j` to a zero, which may have another `cost`.

    A best evasion that makes some change might as well make every change that gains no less and
    costs no more. So a change is useless once those exceed the row's `reach`, or the `limit`.
    """
    rows, width = len(indptr) - 1, len(zero_gain)
    ends = np.zeros(rows + 1, np.int64)
    out_column, out_gain = np.empty(8 * rows, np.int32), np.empty(8 * rows)
    heap_column, heap_gain = np.empty(width + 1, np.int32), np.empty(width + 1)
    stored_in = np.full(width, -1, np.int32)
    size = 0
    for i in range(rows):
        first, stop = np.uint64(indptr[i]), np.uint64(indptr[i + 1])
        for cell in range(first, stop):
            stored_in[np.uint32(columns[cell])] = i

        # Enough of the cheapest zero cells set a bar that spares sorting most stored cells.
        bar, zeros, found = 0.0, len(zero_order), 0
        for k in range(len(zero_order)):
            j = zero_order[k]
            if stored_in[j] != i and cost[width + j] == cheapest:
                found += 1
                if found >= limit or (found + 1) * cheapest > reach[i]:
                    bar, zeros = zero_gain[j], k + 1
                    break
        heap = 0
        for cell in range(first, stop):
            if gains[cell] > bar:
                heap_column[heap], heap_gain[heap] = columns[cell], gains[cell]
                heap += 1
        for slot in range(heap // 2 - 1, -1, -1):
            _sift_down(heap_gain, heap_column, slot, heap)

        if size + heap + zeros > len(out_gain):
            out_column = _with_room(out_column, size + heap + zeros)
            out_gain = _with_room(out_gain, size + heap + zeros)
        begin, k = size, 0
        spent, dearest, useless_from = 0.0, 0.0, np.inf
        while (heap or k < zeros) and useless_from > cheapest:
            if k < zeros and (heap == 0 or zero_gain[zero_order[k]] >= heap_gain[0]):
                j, gain = zero_order[k], zero_gain[zero_order[k]]
                k += 1
                if stored_in[j] == i:
                    continue
                j += width
            else:
                j, gain = heap_column[0], heap_gain[0]
                heap -= 1
                heap_column[0], heap_gain[0] = heap_column[heap], heap_gain[heap]
                _sift_down(heap_gain, heap_column, 0, heap)
            if cost[j] >= useless_from:
                continue
            better_cost, better = spent, size - begin
            if cost[j] < dearest:
                better_cost, better = 0.0, 0
                for earlier in range(begin, size):
                    if cost[out_column[earlier]] <= cost[j]:
                        better_cost, better = better_cost + cost[out_column[earlier]], better + 1
            if better >= limit or better_cost + cost[j] > reach[i]:
                useless_from = cost[j]
            else:
                out_column[size], out_gain[size] = j, gain
                size, spent, dearest = size + 1, spent + cost[j], max(dearest, cost[j])
        ends[i + 1] = size
    return ends, out_column[:size], out_gain[:size]


@kernel
def prefixes(indptr: Ints, cost: float, gain: Floats, score: Floats) -> tuple[Ints, Floats, Floats]:
    """The frontiers where every change has this `cost`, so that the best k are the first."""
    counts = np.empty(len(score), np.int64)
    costs, scores = np.empty(len(gain) + len(score)), np.empty(len(gain) + len(score))
    for i in range(len(score)):
        spent = drop = 0.0
        costs[indptr[i] + i], scores[indptr[i] + i] = spent, score[i]
        for k in range(indptr[i], indptr[i + 1]):
            spent, drop = spent + cost, drop + gain[k]
            costs[k + i + 1], scores[k + i + 1] = spent, score[i] - drop
        counts[i] = indptr[i + 1] - indptr[i] + 1
    return counts, costs, scores


@kernel
def pareto(
    indptr: Ints,
    cost: Floats,
    gain: Floats,
    counted: Ints,
    instead: Bools,
    reach: Floats,
    limit: int,
    most_sets: int,
) -> tuple[Ints, Floats, Floats, Bools]:
    """Each row's undominated (cost, drop) pairs in CSR form, and the changes of its last pair.

    A row's first pair is (0, 0): the row as it stands. Each change counts as `counted` towards
    the `limit`. One marked `instead` is an alternative to the one before, and to its alternatives.
    """
    rows = len(indptr) - 1
    ends, chosen = np.zeros(rows + 1, np.int64), np.zeros(len(gain), np.bool_)
    costs, drops = np.empty(rows), np.empty(rows)
    size = 0
    for i in range(rows):
        own = slice(indptr[i], indptr[i + 1])
        sets, change, parent = _undominated_sets(
            cost[own], gain[own], counted[own], instead[own], reach[i], limit, most_sets
        )
        needed = size + 1 + len(sets)
        if needed > len(costs):
            costs, drops = _with_room(costs, needed), _with_room(drops, needed)
        costs[size], drops[size] = 0.0, 0.0
        size, last = size + 1, 0
        for set_cost, drop, _, node in sets:
            if drop > drops[size - 1]:
                costs[size], drops[size] = set_cost, drop
                size, last = size + 1, node
        ends[i + 1] = size
        while last:
            chosen[indptr[i] + change[last]] = True
            last = parent[last]
    return ends, costs[:size], drops[:size], chosen


@kernel
def _undominated_sets(
    cost: Floats,
    gain: Floats,
    counted: Ints,
    instead: Bools,
    reach: float,
    limit: int,
    most_sets: int,
) -> tuple[list[tuple[float, float, int, int]], list[int], list[int]]:
    """Sets of changes as (cost, drop, count, node), by rising cost (Nemhauser and Ullmann).

    Node n is the set `parent[n]` with `change[n]` added, and node 0 is the empty set.
    """
    counts = int(limit < counted.sum())  # only a limit that can bind makes the count matter
    sets, change, parent = [(0.0, 0.0, 0, 0)], [0], [0]
    best = np.empty(limit + 1 if counts else 1)  # the largest drop yet, within each count
    bases = sets
    for item in range(len(gain)):
        if not instead[item]:
            bases = sets
        merged, size = sets[:0], counts * counted[item]
        best[:] = -1.0
        plain = extended = 0
        while plain < len(sets) or extended < len(bases):
            is_new = False
            if extended < len(bases):
                base = bases[extended]
                entry = (base[0] + cost[item], base[1] + gain[item], base[2] + size, base[3])
                if entry[0] > reach or entry[2] > limit:
                    extended = len(bases) if entry[0] > reach else extended + 1
                    continue
                is_new = plain == len(sets) or (
                    entry[0] < sets[plain][0]
                    or (entry[0] == sets[plain][0] and entry[1] > sets[plain][1])
                )
            if is_new:
                extended += 1
            else:
                entry = sets[plain]
                plain += 1
            if entry[1] > best[entry[2]] + _GAIN_ROUNDING:
                for count in range(entry[2], len(best)):
                    best[count] = max(best[count], entry[1])
                if is_new:
                    change.append(item)
                    parent.append(entry[3])
                    entry = (entry[0], entry[1], entry[2], len(parent) - 1)
                merged.append(entry)
        sets = merged
        if len(sets) > most_sets + len(gain):
            raise TooManySetsError
    return sets, change, parent
