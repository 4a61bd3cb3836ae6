"""Coordinate ascent on the dual, once a quadratic pull on the weights has made it smooth.

A sweep takes an exact step in one row's variables at a time.
A row has a mass u, and keeps s = u − p of it in each cell. Its step is the projection

    minimize    Σ ωⱼ (sⱼ − tⱼ)² + ω₀ (u − t₀)²
    subject to  0 ≤ sⱼ ≤ u ≤ weight,   v·s ≥ R u,

where R is the value of the row's non-zeros less N. With a multiplier μ on the last constraint,
`sⱼ = clip(tⱼ + μ vⱼ / ωⱼ, 0, u)`, and only u and μ are left to find.
"""

from typing import NamedTuple

import numpy as np

from feint.core.kernels import in_place, vectorized
from feint.core.types import Floats, Ints
from feint.deletion.program import DeletionProgram

# The columns of `Iterate.features`, which sit together so that a cell costs one cache line.
FREE, STEP, LIMIT, VALUE = range(4)
_MOST_IDLE = 8
_LANES = 4  # of a vector instruction

_Row = tuple[Floats, Floats, Floats, Floats]  # each cell's t, v / ω, ω and v


class Iterate(NamedTuple):
    features: Floats  # a row for each, and last the intercept's; FREE is the weight unclipped
    pull: Floats  # Σ z s of each class, for each of those
    credit: Floats  # Σ (c₀ u − c·p) of each class
    kept: Floats  # s, for each cell
    mass: Floats  # u, for each row
    price: Floats  # μ, for each row
    idle: Ints  # how many visits running have left the row as it was
    due: Ints  # the sweep of the row's next visit
    scratch: _Row


def new_iterate(program: DeletionProgram, steps: Floats) -> Iterate:
    """The dual at 0. `steps` has the intercept's last."""
    features, count = np.zeros((len(steps), 4)), len(program.y)
    features[:, STEP], features[:, LIMIT] = steps, np.append(program.limits, np.inf)
    features[:-1, VALUE] = program.values
    pull, credit, kept = np.zeros((2, len(steps))), np.zeros(2), np.zeros(len(program.data))
    (mass, price), (idle, due) = np.zeros((2, count)), np.zeros((2, count), np.int64)
    target, reach, curvature, value = np.empty((4, len(steps) + _LANES))
    scratch = target, reach, curvature, value
    return Iterate(features, pull, credit, kept, mass, price, idle, due, scratch)


@in_place
def sweep(program: DeletionProgram, iterate: Iterate, order: Ints, clock: int) -> None:
    """Visit the rows in `order` that are due. One that keeps still is due ever less often."""
    for i in order:
        if iterate.due[i] <= clock:
            moved = _visit(program, iterate, i)
            iterate.idle[i] = 0 if moved else min(iterate.idle[i] + 1, _MOST_IDLE)
            iterate.due[i] = clock + 1 + iterate.idle[i] // 2


@vectorized
def _visit(program: DeletionProgram, iterate: Iterate, i: int) -> bool:
    """Take row i's step, and return whether it moved."""
    features, row = iterate.features, iterate.scratch
    target, reach, curvature, value = row
    cells = slice(program.indptr[i], program.indptr[i + 1])
    indices, data, kept = program.indices[cells], program.data[cells], iterate.kept[cells]
    y, mass, price, size = program.y[i], iterate.mass[i], iterate.price[i], len(data)
    intercept, own_curvature = features[-1, FREE], features[-1, STEP]
    for k in range(size):  # alone, so that the other loops can use vector instructions
        j = indices[k]
        target[k] = min(max(features[j, FREE], -features[j, LIMIT]), features[j, LIMIT])
        curvature[k], value[k] = features[j, STEP], features[j, VALUE]

    # The loss if each cell pays `price` for its value is at least the true one.
    attacking, toll, worth = program.attacking[i], program.rate + price, 0.0
    loss = program.margin - y * intercept + (program.deletions * price if attacking else 0.0)
    for k in range(size):
        support = y * data[k] * target[k]
        loss -= min(support, toll * value[k]) if attacking else support
        curvature[k] = curvature[k] * data[k] * data[k] + 1e-100
        softness = 1 / curvature[k]
        target[k] = kept[k] + (program.rate * value[k] - support) * softness
        reach[k], worth = value[k] * softness, worth + value[k]
    if mass == 0 and loss <= 0:
        return False

    most = program.weight[i]
    if attacking:
        anchor = own_curvature * mass + program.margin - program.rate * worth - y * intercept
        required = worth - program.deletions
        padded = (size + _LANES - 1) // _LANES * _LANES
        for k in range(size, size + _LANES - 1):  # cells that count for nothing fill the vectors
            target[k] = reach[k] = curvature[k] = value[k] = 0.0
        new, price = _project(row, padded, own_curvature, anchor, required, most, mass, price)
        _keep(row, padded, new, price, program.deletions)
    else:
        new = min(max(mass + loss / (own_curvature + curvature[:size].sum()), 0.0), most)
        target[:size] = new

    side, rise = int(y > 0), new - mass
    struck = travel = 0.0
    for k in range(size):
        change, kept[k] = target[k] - kept[k], target[k]
        struck += value[k] * (rise - change)
        travel, target[k] = travel + abs(change), y * data[k] * change
    if travel > 0:
        for k in range(size):
            j = indices[k]
            features[j, FREE] += features[j, STEP] * target[k]
            iterate.pull[side, j] += target[k]
    features[-1, FREE] += own_curvature * y * rise
    iterate.pull[side, -1] += y * rise
    iterate.credit[side] += program.margin * rise - program.rate * struck
    iterate.mass[i], iterate.price[i] = new, price
    return travel + abs(rise) > 1e-11


@vectorized
def _project(
    row: _Row,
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
def _next_kink(row: _Row, size: int, mass: float, price: float, surplus: float) -> float:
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
    row: _Row,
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
