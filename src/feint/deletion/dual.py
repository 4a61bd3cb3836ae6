"""Dual coordinate ascent inside a proximal-point loop, stopped by a certified gap.

Each round pulls the weights toward their last values, which makes the dual smooth, and sweeps
the rows once. That has no proof of convergence, so only the certificate says when to stop.
"""

import math

import numpy as np

from feint.attacks.deletion.attacker import Hyperplane
from feint.core.certificate import Certificate
from feint.core.errors import InputError
from feint.core.kernels import kernel
from feint.core.types import Floats
from feint.deletion.losses import shortfalls
from feint.deletion.program import (
    DeletionProgram,
    DeletionSolution,
    Tally,
    best_intercept,
    mean_loss,
    relative_gap,
)
from feint.deletion.sweep import FREE, LIMIT, PULL, STEP, VALUE, Iterate, sweep

PASSES = 100_000
_ROUNDS = 20  # between certificates
_FIRST_STEP, _LEAST_STEP = 3.0, 1.0
_PROGRESS, _LONGEST = 0.4, 0.36  # restart when the gap shrinks so, or the average spans so much


def solve_dual(
    program: DeletionProgram, tol: float, passes: int, random: np.random.RandomState
) -> DeletionSolution:
    ascent = Ascent(program, random)
    lower, upper, best = 0.0, math.inf, None
    restart_gap = math.inf
    while best is None or (relative_gap(lower, upper) > tol and ascent.clock < passes):
        for _ in range(min(_ROUNDS, passes - ascent.clock)):
            ascent.round()
        bounds, objectives = [], []
        for weights, tally in ascent.candidates():
            shortfall = shortfalls(program, weights)
            plane = Hyperplane(weights, best_intercept(program, shortfall))
            bounds.append(tally.bound(program))
            objectives.append(mean_loss(program, shortfall, plane.intercept))
            if not math.isfinite(objectives[-1] + bounds[-1]):
                raise InputError("The table's numbers overflow in the solver. Pass scale=True.")
            if objectives[-1] < upper:
                upper, best = objectives[-1], plane
        assert best is not None
        lower, gap = max(lower, *bounds), min(objectives) - max(bounds)
        if gap < _PROGRESS * restart_gap or ascent.rounds >= _LONGEST * ascent.clock:
            ascent.restart()
            restart_gap = gap
    reason = "converged" if relative_gap(lower, upper) <= tol else "round_limit"
    return DeletionSolution(best, Certificate(min(lower, upper), upper, True, reason), ascent.clock)


def new_iterate(program: DeletionProgram, steps: Floats) -> Iterate:
    """The dual at 0. `steps` has the intercept's last."""
    features, count = np.zeros((len(steps), 8)), len(program.y)
    features[:, STEP], features[:, LIMIT] = steps, np.append(program.limits, np.inf)
    features[:-1, VALUE] = program.values
    visits = np.zeros((2, count), np.int64)
    return Iterate(
        features, np.zeros(2), np.zeros(len(program.data)), *np.zeros((2, count)), *visits
    )


class Ascent:
    """The iterate, and its average since the last restart."""

    rounds: int

    def __init__(self, program: DeletionProgram, random: np.random.RandomState) -> None:
        self.program, self.random = program, np.random.default_rng(random.randint(2**31))
        self.shape, self.step = _step_shape(program), _FIRST_STEP
        self.iterate = new_iterate(program, self.step * self.shape)
        self.weights = np.zeros(len(self.shape))
        self.clock = 0
        self._mark()

    def round(self) -> None:
        features = self.iterate.features
        pull = features[:, PULL : PULL + 2].T
        features[:, FREE] = self.weights + features[:, STEP] * (pull[0] + pull[1])
        due = np.flatnonzero(self.iterate.due <= self.clock)
        sweep(self.program, self.iterate, self.random.permutation(due), self.clock)
        self.weights = np.clip(features[:, FREE], -features[:, LIMIT], features[:, LIMIT])
        for total, part in zip(self.sums, (self.weights, pull, self.iterate.credit), strict=True):
            total += part
        self.rounds, self.clock = self.rounds + 1, self.clock + 1

    def candidates(self) -> list[tuple[Floats, Tally]]:
        """The weights and the dual point: the last, and the average."""
        last = self.weights, self.iterate.features[:, PULL : PULL + 2].T, self.iterate.credit
        limits, found = self.program.limits, []
        for weights, pull, credit in last, [total / self.rounds for total in self.sums]:
            tally = Tally(np.abs(pull[:, -1]), credit, pull[:, :-1], np.zeros((2, len(limits))))
            found.append((np.clip(weights[:-1], -limits, limits), tally))
        return found

    def restart(self) -> None:
        """Begin a new average, with a step that balances how far the primal and the dual moved."""
        weights, kept, mass = self.marked
        primal = float(np.sum((self.weights - weights) ** 2 / self.shape))
        dual = _travel(self.program, self.shape, self.iterate.kept, kept)
        dual += self.shape[-1] * float(np.sum((self.iterate.mass - mass) ** 2))
        if primal > 0 and dual > 0:
            self.step = max(_LEAST_STEP, math.sqrt(self.step * math.sqrt(primal / dual)))
            self.iterate.features[:, STEP] = self.step * self.shape
        self._mark()

    def _mark(self) -> None:
        self.marked = self.weights, self.iterate.kept.copy(), self.iterate.mass.copy()
        self.sums = np.zeros(len(self.shape)), np.zeros((2, len(self.shape))), np.zeros(2)
        self.rounds = 0


def _step_shape(program: DeletionProgram) -> Floats:
    """Each weight's step, up to a factor: shorter where its column is large, or full."""
    count, width = len(program.y), len(program.values)
    filled = np.append(np.bincount(program.indices, minlength=width), count)
    squares = np.append(np.bincount(program.indices, program.data**2, width), count)
    shape = np.divide(np.sqrt(filled), squares, out=np.ones(width + 1), where=squares > 0)
    return shape * count / (shape @ squares)


@kernel
def _travel(program: DeletionProgram, shape: Floats, kept: Floats, before: Floats) -> float:
    total = 0.0
    for cell, j in enumerate(program.indices):
        total += shape[j] * (program.data[cell] * (kept[cell] - before[cell])) ** 2
    return total
