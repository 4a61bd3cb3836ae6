"""Short frontiers of an additive score in one pass, for rows of flags whose changes cost the same.

Every stored cell of such rows is 1, so its term and its gain depend only on its column. The best k
changes are those with the largest gains.
"""

from typing import NamedTuple

import numpy as np

from feint.attacks.evasions import Points
from feint.core.kernels import kernel, map_row_chunks
from feint.core.types import Bools, Floats, Ints, Rows
from feint.data.rows import chunk

_DEEPEST = 32  # changes; past this, sorting them by insertion is slow
_GLANCE = 256  # cells enough to rule out most other tables


class FlagTable(NamedTuple):
    of_zeros: float  # the score of a row without flags
    term: Floats  # of each column's 1
    gain: Floats  # of changing it
    zero_order: Ints  # as in `knapsack.shortlist`
    zero_gain: Floats


def costs_within(cost: float, reach: float, limit: int) -> Floats | None:
    """The costs of 0, 1, 2, … changes, or None if too many are within `reach` and the `limit`."""
    costs = np.append(0.0, np.full(min(limit, _DEEPEST + 1), cost).cumsum())
    costs = costs[costs <= reach]
    return costs if len(costs) <= _DEEPEST + 1 else None


def seem_flags(rows: Rows) -> bool:
    return bool((rows.data[:_GLANCE] == 1).all())


def frontiers(
    rows: Rows, table: FlagTable, costs: Floats, reach: Floats, n_jobs: int | None
) -> Points | None:
    """None if a stored cell is not 1."""
    counts = np.empty(len(reach), np.int64)
    cost, score = np.empty((2, len(reach), len(costs)))
    # Most rows are best served by setting the same few flags. Only these columns can alter that.
    depth = len(costs) - 1
    usual = table.zero_order[:depth]
    telling = table.gain > (table.zero_gain[usual[-1]] if 0 < depth == len(usual) else 0.0)
    telling[usual] = True

    def search(first: int, stop: int) -> bool:
        own, (indptr, columns, values) = slice(first, stop), chunk(rows, first, stop)
        found = counts[own], cost[own], score[own]
        return _fill(indptr, columns, values, table, telling, costs, reach[own], *found)

    if not all(map_row_chunks(search, rows.indptr, n_jobs)):
        return None
    if (counts == len(costs)).all():
        return Points(counts, cost.ravel(), score.ravel())
    filled = np.arange(len(costs)) < counts[:, None]
    return Points(counts, cost[filled], score[filled])


@kernel
def _fill(
    indptr: Ints,
    columns: Ints,
    values: Floats,
    table: FlagTable,
    telling: Bools,
    costs: Floats,
    reach: Floats,
    counts: Ints,
    spent: Floats,
    scores: Floats,
) -> bool:
    """Writes the first `counts[i]` of row i's `spent` and `scores`, if all the values are 1."""
    others = 0
    for cell in range(len(values)):
        others += values[cell] != 1
    if others:
        return False
    of_zeros, term, gain, zero_order, zero_gain = table
    stored_in, depth = np.zeros(len(term), np.int32), len(costs) - 1
    usual, own = np.zeros(depth + 1), np.zeros(depth + 1)  # the largest gains, and then 0
    for place in range(min(depth, len(zero_order))):
        usual[place] = zero_gain[zero_order[place]]
    for i in range(len(counts)):
        first, stop = np.uint64(indptr[i]), np.uint64(indptr[i + 1])
        score, unusual = of_zeros, False
        for cell in range(first, stop):
            j = np.uint32(columns[cell])
            score, unusual = score + term[j], unusual | telling[j]

        if unusual and depth:
            for cell in range(first, stop):
                stored_in[np.uint32(columns[cell])] = i + 1
            k = 0
            for place in range(depth):
                while k < len(zero_order) and stored_in[zero_order[k]] == i + 1:
                    k += 1
                own[place], k = zero_gain[zero_order[k]] if k < len(zero_order) else 0.0, k + 1
            for cell in range(first, stop):
                new, place = gain[np.uint32(columns[cell])], depth - 1
                if new > own[place]:
                    while place and new > own[place - 1]:
                        own[place], place = own[place - 1], place - 1
                    own[place] = new

        drop = 0.0
        for made in range(depth + 1):
            spent[i, made], scores[i, made] = costs[made], score - drop
            largest = own[made] if unusual else usual[made]
            if largest == 0 or costs[made + 1] > reach[i]:
                counts[i] = made + 1
                break
            drop += largest
    return True
