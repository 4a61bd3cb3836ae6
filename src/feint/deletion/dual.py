"""Dual coordinate ascent inside a proximal-point loop, stopped by a certified gap.

Each round pulls the weights toward their last values, which makes the dual smooth, and sweeps
the rows once. That has no proof of convergence, so only the certificate says when to stop.

A sweep takes an exact step in one row's variables at a time.
A row has a mass u, and keeps s = u − p of it in each cell. Its step is the projection

    minimize    Σ ωⱼ (sⱼ − tⱼ)² + ω₀ (u − t₀)²
    subject to  0 ≤ sⱼ ≤ u ≤ weight,   v·s ≥ R u,

where R is the value of the row's non-zeros less N. With a multiplier μ on the last constraint,
`sⱼ = clip(tⱼ + μ vⱼ / ωⱼ, 0, u)`, and only u and μ are left to find.
"""

import math
from typing import NamedTuple

import numpy as np

from feint.core.errors import InputError
from feint.core.kernels import kernel, vectorized
from feint.core.types import Certificate, Floats, Ints
from feint.deletion.losses import shortfalls
from feint.deletion.program import (
    DeletionProgram,
    DeletionSolution,
    DualTotals,
    best_intercept,
    mean_loss,
    relative_gap,
)
from feint.game.deletion import Hyperplane

PASSES = 100_000
_ROUNDS = 20  # between certificates
_FIRST_STEP, _LEAST_STEP = 3.0, 1.0
_PROGRESS, _LONGEST = 0.4, 0.36  # restart when the gap shrinks so, or the average spans so much
# The columns of `Iterate.features`, which sit together so that a cell costs one cache line.
FREE, STEP, LIMIT, VALUE, PULL = range(5)  # PULL and the next are the two classes' Σ z s
_MOST_REST = 64


class Iterate(NamedTuple):
    features: Floats  # a row for each, and last the intercept's; FREE is the weight unclipped
    credit: Floats  # Σ (c₀ u − c·p) of each class
    kept: Floats  # s, for each cell
    mass: Floats  # u, for each row
    price: Floats  # μ, for each row
    idle: Ints  # how many visits running have left the row as it was
    due: Ints  # the sweep of the row's next visit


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
            shortfall = shortfalls(program, weights, np.nan)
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

    def candidates(self) -> list[tuple[Floats, DualTotals]]:
        """The weights and the dual point: the last, and the average."""
        last = self.weights, self.iterate.features[:, PULL : PULL + 2].T, self.iterate.credit
        limits, found = self.program.limits, []
        for weights, pull, credit in last, [total / self.rounds for total in self.sums]:
            tally = DualTotals(
                np.abs(pull[:, -1]), credit, pull[:, :-1], np.zeros((2, len(limits)))
            )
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


@kernel
def sweep(program: DeletionProgram, iterate: Iterate, order: Ints, clock: int) -> None:
    """Visit the rows in `order`. One that keeps still is left out of ever more sweeps."""
    features, intercept = iterate.features, iterate.features[-1]
    room = len(features)
    target, reach, curvature, value = np.empty(room), np.empty(room), np.empty(room), np.empty(room)
    for i in order:
        cells = slice(program.indptr[i], program.indptr[i + 1])
        indices, data, kept = program.indices[cells], program.data[cells], iterate.kept[cells]
        y, mass, price, size = program.y[i], iterate.mass[i], iterate.price[i], len(data)

        # The loss if each cell pays `price` for its value is at least the true one.
        attacking, toll = program.attacking[i], program.rate + price
        loss = (
            program.margin - y * intercept[FREE] + (program.deletions * price if attacking else 0)
        )
        for k in range(size):
            j = indices[k]
            limit, value[k] = features[j, LIMIT], features[j, VALUE]
            support = y * data[k] * min(max(features[j, FREE], -limit), limit)
            loss -= min(support, toll * value[k]) if attacking else support
            target[k], curvature[k] = support, features[j, STEP] * data[k] * data[k] + 1e-100

        moved = False
        if mass > 0 or loss > 0:
            most, worth, row = program.weight[i], 0.0, (target, reach, curvature, value)
            if attacking:
                for k in range(size):
                    softness = 1 / curvature[k]
                    target[k] = kept[k] + (program.rate * value[k] - target[k]) * softness
                    reach[k], worth = value[k] * softness, worth + value[k]
                push = program.margin - program.rate * worth - y * intercept[FREE]
                anchor = intercept[STEP] * mass + push
                new, price = _project(
                    row, size, intercept[STEP], anchor, worth - program.deletions, most, mass, price
                )
                _keep(row, size, new, price, program.deletions)
            else:
                new = min(max(mass + loss / (intercept[STEP] + curvature[:size].sum()), 0.0), most)
                target[:size] = new
            side, struck = PULL + int(y > 0), 0.0
            for k in range(size):
                change = target[k] - kept[k]
                struck += value[k] * (new - mass - change)
                if change != 0:
                    j, pull, kept[k] = indices[k], y * data[k] * change, target[k]
                    features[j, FREE] += features[j, STEP] * pull
                    features[j, side] += pull
                    moved |= abs(change) > 1e-12
            intercept[FREE] += intercept[STEP] * y * (new - mass)
            intercept[side] += y * (new - mass)
            iterate.credit[side - PULL] += program.margin * (new - mass) - program.rate * struck
            iterate.mass[i], iterate.price[i], moved = new, price, moved or new != mass
        iterate.idle[i] = 0 if moved else min(iterate.idle[i] + 1, _MOST_REST)
        iterate.due[i] = clock + 1 + iterate.idle[i] // 2


@vectorized
def _project(
    row: tuple[Floats, Floats, Floats, Floats],
    size: int,
    own_curvature: float,
    anchor: float,
    required: float,
    most: float,
    mass: float,
    price: float,
) -> tuple[float, float]:
    """u and μ, by Newton's method on the surplus `v·s − R u`, which rises with μ.

    `anchor` is ω₀ t₀, and `mass` and `price` are where the search starts.
    """
    target, reach, curvature, value = row
    low, high, price = -1.0, np.inf, price if required > 0 else 0.0
    for _ in range(60):
        # For this μ, u is a mean of t₀ and of the cells that press on it from above.
        pressing = -1.0
        for _ in range(size + 2):
            weight, pull, count = own_curvature, anchor - price * required, 0.0
            full = partial = slope = 0.0
            for k in range(size):
                wish = target[k] + price * reach[k]
                above, alive = 1.0 if wish > mass else 0.0, 1.0 if wish > 0 else 0.0
                between, force = value[k] * (alive - above), curvature[k] * above
                weight, pull = weight + force, pull + force * wish
                full, count = full + value[k] * above, count + above
                partial, slope = partial + between * wish, slope + between * reach[k]
            before, mass = mass, min(max(pull / weight, 0.0), most)
            if count == pressing or abs(mass - before) <= 1e-14:
                break
            pressing = count
        surplus = partial + (full - required) * mass
        if mass == 0 or abs(surplus) <= 1e-11 * abs(required) * mass or price == 0 <= surplus:
            break
        low, high = (price, high) if surplus < 0 else (low, price)
        if mass < most:
            slope += (full - required) ** 2 / weight
        price = (
            price - surplus / slope if slope > 0 else _next_kink(row, size, mass, price, surplus)
        )
        price = max(price, 0.0)
        if not low < price < high:
            if high == np.inf:
                return mass, low
            price = (max(low, 0.0) + high) / 2
    return mass, price


@vectorized
def _next_kink(
    row: tuple[Floats, Floats, Floats, Floats], size: int, mass: float, price: float, surplus: float
) -> float:
    """On a flat stretch: the μ at which the first cell to move has made up the surplus."""
    target, reach, _, value = row
    nearest = np.inf if surplus < 0 else 0.0
    for k in range(size):
        wish = target[k] + price * reach[k]
        if reach[k] > 0 and surplus < 0 and wish <= 0:
            nearest = min(nearest, (min(-surplus / value[k], mass) - target[k]) / reach[k])
        elif reach[k] > 0 and surplus > 0 and wish > mass:
            nearest = max(nearest, (max(mass - surplus / value[k], 0.0) - target[k]) / reach[k])
    return nearest


@vectorized
def _keep(
    row: tuple[Floats, Floats, Floats, Floats],
    size: int,
    mass: float,
    price: float,
    deletions: float,
) -> None:
    """Turn the targets into s. The certificate needs them feasible however the search ended."""
    target, reach, _, value = row
    spent = 0.0
    for k in range(size):
        target[k] = min(max(target[k] + price * reach[k], 0.0), mass)
        spent += value[k] * (mass - target[k])
    if spent > deletions * mass * (1 + 1e-13):
        shrink = deletions * mass / spent
        for k in range(size):
            if value[k] > 0:
                target[k] = mass - (mass - target[k]) * shrink
