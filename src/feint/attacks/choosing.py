"""Each row's best points of its frontier, against one curve."""

from typing import NamedTuple

import numpy as np

from feint.attacks.evasions import TIE
from feint.core.kernels import in_place
from feint.core.types import Bools, Floats, Ints
from feint.scores.rule import Curve


class Searched(NamedTuple):
    """Frontier i runs from `first[i]` to `stop[i]` among the points. It is empty until searched."""

    first: Ints
    stop: Ints
    decay: Floats  # of each point
    score: Floats
    lowest: Floats  # that a deeper search of each frontier could find
    decay_at_reach: Floats


def choose(searched: Searched, curve: Curve) -> tuple[Ints, Bools]:
    """Each row's three choices, and whether a point beyond its reach could change them."""
    count, payoffs = len(searched.first), np.empty(len(searched.score))
    points, unsettled = np.empty((3, count), np.int64), np.empty(count, bool)
    _choose(searched, curve.thresholds, curve.heights, payoffs, points, unsettled)
    return points, unsettled


@in_place
def _choose(
    searched: Searched,
    thresholds: Floats,
    heights: Floats,
    payoffs: Floats,
    points: Ints,
    unsettled: Bools,
) -> None:
    first, stop, decay, score, lowest, decay_at_reach = searched
    for i in range(len(first)):
        step, best, last = len(thresholds), first[i], first[i]
        for point in range(first[i], stop[i]):
            while step and score[point] < thresholds[step - 1]:
                step -= 1
            payoffs[point], last = decay[point] * (1 - heights[step]), point
            if payoffs[point] > payoffs[best]:
                best = point
            if step == 0 or decay[point] * (1 - heights[0]) < payoffs[best] - TIE:
                break
        tied = payoffs[best] - TIE
        cheapest = first[i]
        while payoffs[cheapest] < tied:
            cheapest += 1
        while payoffs[last] < tied:
            last -= 1
        points[0, i], points[1, i], points[2, i] = best, cheapest, last

        reached = step
        while step and lowest[i] < thresholds[step - 1]:
            step -= 1
        unsettled[i] = step < reached and decay_at_reach[i] * (1 - heights[step]) >= tied
