"""Each row's best points of its frontier, against one curve."""

from typing import NamedTuple

import numpy as np

from feint.attacks.evasions import TIE
from feint.core.bisection import steps_reached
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
    steps = steps_reached(curve.thresholds, searched.score.take(searched.first))
    _choose(searched, curve.thresholds, curve.heights, steps, payoffs, points, unsettled)
    return points, unsettled


@in_place
def _choose(
    searched: Searched,
    thresholds: Floats,
    heights: Floats,
    steps: Ints,
    payoffs: Floats,
    points: Ints,
    unsettled: Bools,
) -> None:
    first, stop, decay, score, lowest, decay_at_reach = searched
    one, passes = np.uint64(1), 1 - heights[0]  # unsigned: no test for a negative index
    for i in range(len(first)):
        start, step = np.uint64(first[i]), np.uint64(steps[i])
        best, last, most = start, start, -1.0
        for place in range(stop[i] - first[i]):
            point = start + np.uint64(place)
            while step and score[point] < thresholds[step - one]:
                step -= one
            payoff = decay[point] * (1 - heights[step])
            payoffs[np.uint64(place)], last = payoff, point
            if payoff > most:
                best, most = point, payoff
            if step == 0 or decay[point] * passes < most - TIE:
                break
        cheapest, tied = start, most - TIE
        while payoffs[cheapest - start] < tied:
            cheapest += one
        while payoffs[last - start] < tied:
            last -= one
        points[0, i], points[1, i], points[2, i] = best, cheapest, last

        unsettled[i] = False
        if decay_at_reach[i] * passes >= tied:
            reached = step
            while step and lowest[i] < thresholds[step - one]:
                step -= one
            unsettled[i] = step < reached and decay_at_reach[i] * (1 - heights[step]) >= tied
