"""Short frontiers of an additive score in one pass, for rows of flags whose changes cost the same.

Every stored cell of such rows is 1, so its term and its gain depend only on its column. The best k
changes are those with the largest gains.
"""

from typing import NamedTuple

import numpy as np

from feint.attacks.evasions import Points
from feint.core.kernels import kernel, map_row_chunks
from feint.core.types import Floats, Ints, Rows
from feint.data.rows import chunk

_DEEPEST = 32  # changes; past this, sorting them by insertion is slow
_LEADING = 256  # of the flags worth setting, so many are sorted
_USUAL = 2  # the mark of those that most rows set; 1 is that of a flag better cleared
_GLANCE = 256  # cells enough to rule out most other tables


class FlagTable(NamedTuple):
    of_zeros: float  # the score of a row without flags
    term: Floats  # of each column's 1
    gain: Floats  # of changing it
    zero_gain: Floats  # of changing its 0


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
    """None if a stored cell is not 1, or a row has nearly all the leading flags already."""
    counts = np.empty(len(reach), np.int64)
    cost, score = np.empty((2, len(reach), len(costs)))
    # Most rows are best served by setting the same few flags. Only marked columns alter that.
    depth = len(costs) - 1
    leading = _leading(table.zero_gain)
    usual = leading[:depth]
    least = table.zero_gain[usual[-1]] if 0 < depth == len(usual) else 0.0
    mark = (table.gain > least).view(np.uint8)
    mark[usual] = _USUAL

    def search(first: int, stop: int) -> bool:
        own, (indptr, columns, values) = slice(first, stop), chunk(rows, first, stop)
        found = counts[own], cost[own], score[own]
        return _fill(indptr, columns, values, table, leading, mark, costs, reach[own], *found)

    if not all(map_row_chunks(search, rows.indptr, n_jobs)):
        return None
    if (counts == len(costs)).all():
        return Points(counts, cost.ravel(), score.ravel())
    filled = np.arange(len(costs)) < counts[:, None]
    return Points(counts, cost[filled], score[filled])


def _leading(gain: Floats) -> Ints:
    """The columns with the largest gains, by falling gain."""
    columns = np.flatnonzero(gain > 0)
    if len(columns) > _LEADING:
        columns = columns[np.argpartition(-gain[columns], _LEADING)[:_LEADING]]
    return columns[np.argsort(-gain[columns])]


@kernel
def _fill(
    indptr: Ints,
    columns: Ints,
    values: Floats,
    table: FlagTable,
    leading: Ints,
    mark: Ints,
    costs: Floats,
    reach: Floats,
    counts: Ints,
    spent: Floats,
    scores: Floats,
) -> bool:
    """Writes the first `counts[i]` of row i's `spent` and `scores`, unless it fails."""
    others = 0
    for cell in range(len(values)):
        others += values[cell] != 1
    if others:
        return False
    of_zeros, term, gain, zero_gain = table
    stored_in, depth = np.zeros(len(term), np.int32), len(costs) - 1
    usual, best = np.zeros(depth + 1), np.zeros(depth + 1)  # the largest gains, and then 0
    for place in range(min(depth, len(leading))):
        usual[place] = zero_gain[leading[place]]
    for i in range(len(counts)):
        first, stop = np.uint64(indptr[i]), np.uint64(indptr[i + 1])
        score, marks = of_zeros, 0
        for cell in range(first, stop):
            j = np.uint32(columns[cell])
            score, marks = score + term[j], marks | mark[j]

        for place in range(depth):
            best[place] = usual[place]
        if marks & _USUAL:  # the row has such a flag already, so others move up
            for cell in range(first, stop):
                stored_in[np.uint32(columns[cell])] = i + 1
            k = 0
            for place in range(depth):
                while k < len(leading) and stored_in[leading[k]] == i + 1:
                    k += 1
                if k >= _LEADING:
                    return False
                best[place] = zero_gain[leading[k]] if k < len(leading) else 0.0
                k += 1
        if marks and depth:
            least = best[depth - 1]
            for cell in range(first, stop):
                own = gain[np.uint32(columns[cell])]
                if own > least:
                    slot = depth - 1
                    while slot and own > best[slot - 1]:
                        best[slot] = best[slot - 1]
                        slot -= 1
                    best[slot] = own
                    least = best[depth - 1]

        drop = 0.0
        for made in range(depth + 1):
            spent[i, made], scores[i, made] = costs[made], score - drop
            if best[made] == 0 or costs[made + 1] > reach[i]:
                counts[i] = made + 1
                break
            drop += best[made]
    return True
