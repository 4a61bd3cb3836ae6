"""Kernels that find each row's worst fractional attack: for its loss, and for an online step."""

from functools import partial
from typing import NamedTuple

import numpy as np

from feint.core.kernels import kernel, map_row_chunks, vectorized
from feint.core.types import Floats, Ints
from feint.deletion.program import DeletionProgram, DualTotals


class Stream(NamedTuple):
    """The online algorithm's state. The intercept is the last weight."""

    weights: Floats
    lag: Floats  # Σ (change × steps so far): the average hypothesis is weights − lag / steps
    squares: Floats  # of the gradients, for AdaGrad
    totals: Floats  # the steps taken, and the loss suffered


class _Row(NamedTuple):
    feature: Ints
    z: Floats
    ratio: Floats  # of gain to value
    pool: Floats  # the ratios that may still be the threshold,
    pool_value: Floats  # and their values


def shortfalls(program: DeletionProgram, weights: Floats, intercept: float) -> Floats:
    """`c₀ − z·w + K` for each row. Unless `intercept` is NaN, only losses need be exact."""
    work = partial(_shortfalls, program, weights, intercept)
    return np.concatenate(map_row_chunks(work, program.indptr.view(np.int64), None))


@kernel
def _shortfalls(
    program: DeletionProgram, weights: Floats, intercept: float, first: int, stop: int
) -> Floats:
    row, found = _scratch(len(weights)), np.empty(stop - first)
    for i in range(first, stop):
        found[i - first] = program.y[i] * intercept
        if np.isnan(intercept) or not _is_safe(program, i, weights, intercept):
            found[i - first] = _worst_case(program, i, weights, row)[0]
    return found


@kernel
def online_pass(
    program: DeletionProgram,
    order: Ints,
    stream: Stream,
    step: float,
    adaptive: bool,
    tally: DualTotals,
) -> None:
    """Step along each row's subgradient. Those steps also add up to a point of the dual."""
    weights, values, width = stream.weights, program.values, len(program.values)
    row = _scratch(width)
    intercept_limit = np.inf if adaptive else program.limits.max()

    def move(j: int, slope: float, limit: float) -> None:
        change = step * slope
        if adaptive:
            stream.squares[j] += slope * slope
            change /= np.sqrt(stream.squares[j]) + 1e-300
        moved = min(max(weights[j] + change, -limit), limit)
        stream.lag[j] += (moved - weights[j]) * stream.totals[0]
        weights[j] = moved

    for i in order:
        y, mass = program.y[i], program.weight[i]
        stream.totals[0] += 1
        if _is_safe(program, i, weights, weights[width]):
            continue
        shortfall, size, threshold, spare = _worst_case(program, i, weights, row)
        loss = shortfall - y * weights[width]
        if loss <= 0:
            continue
        stream.totals[1] += mass * loss
        side, credit = int(y > 0), program.margin
        for k in range(size):
            j, z, taken = row.feature[k], row.z[k], 0.0
            slope = z
            if row.ratio[k] >= threshold:
                taken = 1.0
                if row.ratio[k] == threshold:  # ties share what is left of the deletions, in order
                    taken = min(spare / values[j], 1.0)
                    spare -= taken * values[j]
                credit -= taken * values[j] * program.rate
                tally.struck[side, j] += mass * taken
                slope = z * (1 - taken) - taken * program.noise * np.sign(weights[j])
            tally.pull[side, j] += mass * z * (1 - taken)
            move(j, mass * slope, program.limits[j])
        tally.mass[side] += mass
        tally.credit[side] += mass * credit
        move(width, mass * y, intercept_limit)


@kernel
def _scratch(width: int) -> _Row:
    room = width + 1
    return _Row(
        np.empty(room, np.uint32), np.empty(room), np.empty(room), np.empty(room), np.empty(room)
    )


@vectorized
def _is_safe(program: DeletionProgram, i: int, weights: Floats, intercept: float) -> bool:
    """A quick proof that row i has no loss: it would have none if all cells were like its best."""
    cells, y = slice(program.indptr[i], program.indptr[i + 1]), program.y[i]
    indices, data, margin, highest = program.indices[cells], program.data[cells], y * intercept, 0.0
    for k in range(len(data)):
        support = y * data[k] * weights[indices[k]]
        margin += support
        highest = max(highest, support / (program.values[indices[k]] + 1e-300))
    if not program.attacking[i]:
        return margin >= program.margin
    # Even with no deletions to spend, support from a cell of no value makes the proof fail.
    return program.noise == 0 and margin - highest * (program.deletions + 1e-100) >= program.margin


@vectorized
def _worst_case(
    program: DeletionProgram, i: int, weights: Floats, row: _Row
) -> tuple[float, int, float, float]:
    """Row i's shortfall and number of cells, and the attack's threshold and the deletions for ties.

    The attack takes every cell whose ratio is above the threshold.
    """
    feature, z, ratio, pool, pool_value = row
    first, stop, y = program.indptr[i], program.indptr[i + 1], program.y[i]
    indices, data = program.indices[first:stop], program.data[first:stop]
    size = stored = len(data)
    if program.noise > 0 and program.attacking[i]:  # noise can use the zero cells too
        size = len(program.values)
        feature[:size], z[:size] = np.arange(size), 0.0
        for k in range(stored):
            z[indices[k]] = y * data[k]
    else:
        for k in range(stored):
            feature[k], z[k] = indices[k], y * data[k]

    shortfall, candidates = program.margin, 0
    if not program.attacking[i]:
        for k in range(size):
            shortfall, ratio[k] = shortfall - z[k] * weights[feature[k]], 0.0
        return shortfall, size, np.inf, 0.0
    for k in range(size):
        weight, value = weights[feature[k]], program.values[feature[k]]
        gain = z[k] * weight + program.noise * abs(weight)
        shortfall -= z[k] * weight
        if value > 0:
            own = gain / value - program.rate
            pool[candidates], pool_value[candidates], ratio[k] = own, value, own
            candidates += own > 0
        else:
            shortfall, ratio[k] = shortfall + max(gain, 0.0), np.inf if gain > 0 else -np.inf
    gain, threshold, spare = _select(pool, pool_value, candidates, program.deletions)
    return shortfall + gain, size, threshold, spare


@vectorized
def _select(
    ratio: Floats, value: Floats, count: int, deletions: float
) -> tuple[float, float, float]:
    """A fractional knapsack by weighted quickselect: its gain, threshold and budget for ties.

    The loops do not branch on the data, which no processor could predict.
    """
    gain = 0.0
    while count:
        first, middle, last = ratio[0], ratio[count // 2], ratio[count - 1]
        pivot = max(min(first, middle), min(max(first, middle), last))
        above = level = gain_above = 0.0
        for k in range(count):
            share = value[k] * (1.0 if ratio[k] > pivot else 0.0)
            above, gain_above = above + share, gain_above + share * ratio[k]
            level += value[k] * (1.0 if ratio[k] == pivot else 0.0)
        if above <= deletions <= above + level:
            return gain + gain_above + pivot * (deletions - above), pivot, deletions - above
        sign, kept = 1.0, 0
        if above < deletions:
            gain = gain + gain_above + pivot * level
            deletions = deletions - above - level
            sign = -1.0
        for k in range(count):
            own = ratio[k]
            ratio[kept], value[kept] = own, value[k]
            kept += sign * own > sign * pivot
        count = kept
    return gain, 0.0, 0.0
