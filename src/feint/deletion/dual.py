"""Dual coordinate ascent inside a proximal-point loop, stopped by a certified gap.

Each round pulls the weights toward a centre near their last values, which makes the dual smooth,
and sweeps the rows once. That has no proof of convergence, so only the certificate says when to
stop. Rounds sweep only the rows near their margin, and each certificate chooses those anew.
"""

import math

import numpy as np

from feint.core.errors import InputError
from feint.core.kernels import in_place, kernel
from feint.core.types import Bools, Certificate, Floats
from feint.deletion.losses import shortfalls
from feint.deletion.program import (
    DeletionProgram,
    DeletionSolution,
    DualTotals,
    best_intercept,
    mean_loss,
    relative_gap,
)
from feint.deletion.sweeps import FREE, LIMIT, STEP, sweep
from feint.deletion.working_set import WorkingSet
from feint.game.deletion import Hyperplane

PASSES = 100_000
_ROUNDS = 20  # between certificates, once there have been so many
_FIRST_ROWS = 4000  # enough to show which others are near their margin
_NEAR = 0.3  # a row that clears its margin by less is swept
_RUNS = 256  # a sweep shuffles so many runs of rows, and reads each in order
_FIRST_STEP, _LEAST_STEP = 3.0, 1.0
_BOLDNESS = 1.3  # the step, over the one at which the primal and the dual would move equally far
_RELAXATION = 1.3  # the centre moves so many times the way to the weights; 1.5 can oscillate
_FULLNESS = 0.35  # a column's step is its number of cells to this power, over their squares
_PROGRESS, _LONGEST = 0.4, 0.36  # restart when the gap shrinks so, or the average spans so much


def solve_dual(
    program: DeletionProgram, tol: float, passes: int, random: np.random.RandomState
) -> DeletionSolution:
    ascent = Ascent(program, random)
    lower, upper, best = 0.0, math.inf, None
    near, restart_gap = ascent.random.permutation(len(program.y)) < _FIRST_ROWS, math.inf
    while best is None or (relative_gap(lower, upper) > tol and ascent.clock < passes):
        ascent.advance(near, min(max(ascent.clock, 1), _ROUNDS, passes - ascent.clock))
        plane, objective, near = _judge(program, ascent.mean_plane())
        bound = ascent.bound()
        if not math.isfinite(objective + bound):
            raise InputError("The table's numbers overflow in the solver. Pass scale=True.")
        if objective < upper:
            upper, best = objective, plane
        lower, gap = max(lower, bound), objective - bound
        if gap < _PROGRESS * restart_gap or ascent.rounds >= _LONGEST * ascent.clock:
            ascent.restart()
            restart_gap = gap
    reason = "converged" if relative_gap(lower, upper) <= tol else "round_limit"
    return DeletionSolution(best, Certificate(min(lower, upper), upper, True, reason), ascent.clock)


def _judge(program: DeletionProgram, plane: Hyperplane) -> tuple[Hyperplane, float, Bools]:
    """The plane with a better intercept, its objective, and the rows near their margin."""
    # This overstates only rows that clear their margin by `_NEAR`, so they still have no loss.
    stricter = program._replace(margin=program.margin + _NEAR)
    shortfall = shortfalls(stricter, plane.weights, plane.intercept) - _NEAR
    reach = plane.intercept - _NEAR, plane.intercept + _NEAR
    intercept = float(np.clip(best_intercept(program, shortfall), *reach))
    near = shortfall - program.y * plane.intercept > -0.999 * _NEAR
    return Hyperplane(plane.weights, intercept), mean_loss(program, shortfall, intercept), near


class Ascent:
    """The iterate, and its sum over the `rounds` since the last restart."""

    def __init__(self, program: DeletionProgram, random: np.random.RandomState) -> None:
        self.random, self.clock = np.random.default_rng(random.randint(2**31)), 0
        self._whole, self._shape, self._step = program, _step_shape(program), _FIRST_STEP
        self._set = WorkingSet.empty(program, self._step * self._shape)
        self._centre = np.zeros(len(self._shape))
        self._mark()

    def _mark(self) -> None:
        self._marked = self._centre.copy(), self._set
        self.rounds, self._credit = 0, np.zeros(2)
        self._weights, self._pull = np.zeros(len(self._shape)), np.zeros((2, len(self._shape)))

    def advance(self, near: Bools, rounds: int) -> None:
        """So many rounds, over the rows that are `near` their margin or have mass."""
        swept = near.copy()
        swept[self._set.rows_with_mass] = True
        rows = self.random.permutation(np.flatnonzero(swept))
        _, program, iterate = self._set = self._set.moved_to(rows, self._whole)
        features, pull = iterate.features, iterate.pull
        features[:, STEP] = self._step * self._shape
        features[:, FREE] = self._centre + features[:, STEP] * pull.sum(axis=0)
        runs = np.arange(-(-len(rows) // _RUNS) * _RUNS).reshape(_RUNS, -1)
        for clock in range(self.clock, self.clock + rounds):
            order = runs[self.random.permutation(_RUNS)]
            sweep(program, iterate, order[order < len(rows)], clock)
            _recentre(features, pull, self._centre, self._weights, self._pull)
            self._credit += iterate.credit
        self.rounds, self.clock = self.rounds + rounds, self.clock + rounds

    def mean_plane(self) -> Hyperplane:
        mean, limits = self._weights / self.rounds, self._whole.limits
        return Hyperplane(np.clip(mean[:-1], -limits, limits), float(mean[-1]))

    def bound(self) -> float:
        """The better of the last dual point's, and the average's."""
        last, struck = self._set.iterate, np.zeros((2, len(self._whole.limits)))
        points = (last.pull, last.credit, 1), (self._pull, self._credit, self.rounds)
        return max(
            DualTotals(np.abs(pull[:, -1]), credit, pull[:, :-1], struck).bound(self._whole, count)
            for pull, credit, count in points
        )

    def restart(self) -> None:
        """Begin a new average, with a step that balances how far the primal and the dual moved."""
        (rows, program, iterate), (centre, marked) = self._set, self._marked
        before = marked.iterate_over(rows, program.indptr)
        primal = float(np.sum((self._centre - centre) ** 2 / self._shape))
        dual = _travel(program, self._shape, iterate.kept, before.kept)
        dual += self._shape[-1] * float(np.sum((iterate.mass - before.mass) ** 2))
        if primal > 0 and dual > 0:
            wanted = _BOLDNESS * math.sqrt(primal / dual)
            self._step = max(_LEAST_STEP, math.sqrt(self._step * wanted))
        self._mark()


def _step_shape(program: DeletionProgram) -> Floats:
    """Each weight's step, up to a factor: shorter where its column is large, or full."""
    count = len(program.y)
    filled, squares = (np.append(own, count) for own in _column_sums(program))
    shape = np.divide(filled**_FULLNESS, squares, out=np.ones(len(filled)), where=squares > 0)
    return shape * count / (shape @ squares)


@kernel
def _column_sums(program: DeletionProgram) -> tuple[Floats, Floats]:
    """Each column's number of cells, and the sum of their squares."""
    filled, squares = np.zeros(len(program.values)), np.zeros(len(program.values))
    for cell, j in enumerate(program.indices):
        filled[j] += 1
        squares[j] += program.data[cell] ** 2
    return filled, squares


@in_place
def _recentre(
    features: Floats, pull: Floats, centre: Floats, weight_sums: Floats, pull_sums: Floats
) -> None:
    """End a round: add it to the sums, and move the centre past the weights that it found."""
    for j in range(len(centre)):
        weight = min(max(features[j, FREE], -features[j, LIMIT]), features[j, LIMIT])
        weight_sums[j] += weight
        pull_sums[0, j] += pull[0, j]
        pull_sums[1, j] += pull[1, j]
        centre[j] += _RELAXATION * (weight - centre[j])
        features[j, FREE] = centre[j] + features[j, STEP] * (pull[0, j] + pull[1, j])


@in_place
def _travel(program: DeletionProgram, shape: Floats, kept: Floats, before: Floats) -> float:
    total = 0.0
    for cell, j in enumerate(program.indices):
        total += shape[j] * (program.data[cell] * (kept[cell] - before[cell])) ** 2
    return total
