"""Best responses to one curve over an additive score, where every change costs the same."""

import numpy as np

from feint.attacks.evasions import TIE
from feint.core.kernels import kernel
from feint.core.types import Floats, Ints


@kernel
def descend(
    indptr: Ints,
    columns: Ints,
    values: Floats,
    gains: Floats,
    scores: Floats,
    zero_order: Ints,
    zero_gain: Floats,
    decay: Floats,
    thresholds: Floats,
    heights: Floats,
) -> tuple[Ints, Floats, Floats, Ints, Floats]:
    """Each row's number of changes and its probabilities as in `Evasions`; then the changed cells.

    Where every change costs the same, the best k are those with the largest gains. So each row
    takes them in turn, and stops as soon as no step of the curve below could pay. Unlike a
    frontier, that needs only one pass.

    It uses up `gains`, which are as in `knapsack.shortlist`. `decay[k]` is that of k changes.
    """
    rows, of_zeros = len(scores), zero_gain.sum()
    counts, sent, least = np.empty(rows, np.int64), np.empty(rows), np.empty(rows)
    changed, were = [0 for _ in range(0)], [0.0 for _ in range(0)]
    stored_in = np.full(len(zero_gain), -1, np.int32)
    height, column, was = np.empty(len(decay)), np.empty(len(decay), np.int64), np.empty(len(decay))
    for i in range(rows):
        first, stop, most = np.uint64(indptr[i]), np.uint64(indptr[i + 1]), of_zeros
        for cell in range(first, stop):
            j = np.uint32(columns[cell])
            stored_in[j] = i
            most += gains[cell] - zero_gain[j]
        lowest = scores[i] - most - 1e-9 * (1 + abs(scores[i]) + most + of_zeros)
        step = bottom = np.searchsorted(thresholds, scores[i], "right")
        while bottom and lowest < thresholds[bottom - 1]:
            bottom -= 1

        height[0] = heights[step]
        made, zeros, drop, best = 0, 0, 0.0, 1 - heights[step]
        while (
            step > bottom
            and made + 1 < len(decay)
            and decay[made + 1] * (1 - heights[bottom]) >= best - TIE
        ):
            while zeros < len(zero_order) and stored_in[zero_order[zeros]] == i:
                zeros += 1
            gain, at = zero_gain[zero_order[zeros]] if zeros < len(zero_order) else 0.0, stop
            for cell in range(first, stop):
                if gains[cell] > gain:
                    gain, at = gains[cell], np.uint64(cell)
            if gain == 0:
                break
            if at < stop:
                column[made], was[made], gains[at] = columns[at], values[at], 0.0
            else:
                column[made], was[made], zeros = zero_order[zeros], 0.0, zeros + 1
            made, drop = made + 1, drop + gain
            while step and scores[i] - drop < thresholds[step - 1]:
                step -= 1
            height[made], best = heights[step], max(best, decay[made] * (1 - heights[step]))

        fewest = 0
        while decay[fewest] * (1 - height[fewest]) < best - TIE:
            fewest += 1
        while decay[made] * (1 - height[made]) < best - TIE:
            made -= 1
        counts[i], sent[i], least[i] = fewest, height[fewest], height[made]
        for k in range(fewest):
            changed.append(column[k])
            were.append(was[k])
    return counts, sent, least, np.array(changed), np.array(were)
