"""Online-to-batch: subgradient steps on one row at a time, and their averaged hypothesis."""

import math

import numpy as np

from feint.core.types import Certificate
from feint.deletion.losses import Stream, online_pass, shortfalls
from feint.deletion.program import (
    DeletionProgram,
    DeletionSolution,
    DualTotals,
    mean_loss,
    relative_gap,
)
from feint.game.deletion import Hyperplane

PASSES = 5
_ADAGRAD_STEP = 0.2  # of √C: a wide box leaves most weights well inside it


def new_stream(width: int) -> Stream:
    return Stream(np.zeros(width + 1), np.zeros(width + 1), np.zeros(width + 1), np.zeros(2))


def resumed_stream(program: DeletionProgram, plane: Hyperplane, steps: float) -> Stream:
    """A stream that stands at `plane` after so many rows like the program's."""
    stream, width = new_stream(len(plane.weights)), len(plane.weights)
    squares = np.bincount(program.indices, program.data**2, width) / len(program.y)
    stream.weights[:] = np.append(plane.weights, plane.intercept)
    stream.squares[:], stream.totals[0] = steps * np.append(squares, 1.0), steps
    return stream


def solve_online(
    program: DeletionProgram,
    stream: Stream,
    passes: int,
    adaptive: bool,
    tol: float,
    random: np.random.RandomState,
) -> DeletionSolution:
    """Continue `stream` over the program's rows, each pass in a fresh random order."""
    count = len(program.y)
    if adaptive:
        limit = float(program.limits.max())
        step = min(_ADAGRAD_STEP * math.sqrt(limit), limit)
    else:
        step = constant_step(program, stream.totals[0] + passes * count)
    tally = DualTotals.zero(len(program.values))
    for _ in range(passes):
        online_pass(program, random.permutation(count), stream, step, adaptive, tally)
    average = stream.weights - stream.lag / stream.totals[0]
    plane = Hyperplane(np.clip(average[:-1], -program.limits, program.limits), float(average[-1]))
    upper = mean_loss(program, shortfalls(program, plane.weights, plane.intercept), plane.intercept)
    lower = min(tally.bound(program, passes), upper)
    reason = "converged" if relative_gap(lower, upper) <= tol else "round_limit"
    return DeletionSolution(plane, Certificate(lower, upper, True, reason), passes)


def constant_step(program: DeletionProgram, steps: float) -> float:
    """`C · √((n + 1) / (G² T))`, where G² bounds the mean square of a subgradient.

    For ‖x‖ ≤ 1 that is the step of the cumulative loss bound, with G² = 2.
    """
    values = program.values
    struck = np.searchsorted(np.cumsum(np.sort(values)), program.deletions, "right")
    square = float(program.data @ program.data / len(program.y) + program.noise**2 * struck)
    return float(program.limits.max()) * math.sqrt((len(values) + 1) / (max(2, 1 + square) * steps))
