"""The exact attack on a linear model, and each row's certificate. Rows hold no NaN here.

Attacking feature j lowers a row's margin by its gain, `side · wⱼ · xⱼ + B · |wⱼ|`, whatever else
is attacked. So the best attack is a 0/1 knapsack, which a sort solves where values are equal.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from feint.core.kernels import kernel, map_row_chunks
from feint.core.types import Bools, Floats, Ints, Rows
from feint.data.edits import Edits
from feint.game.deletion import ROUNDING, ZERO_SCORE, Cases, DeletionThreat, Hyperplane

_MOST_NODES = 1 << 20  # of one row's search. Past it, the result says what is left unproved.
_NEGLIGIBLE = 1e-14


@dataclass(frozen=True)
class DeletionAttack:
    edits: Edits  # of features
    scores: Floats  # of the rows as attacked
    exact: bool


class AttackedModel(NamedTuple):
    """A linear model under a threat."""

    weights: Floats
    values: Floats
    equal: bool  # whether all values above 0 are the same
    noise: float
    by_size: Ints  # features that noise can use: the free ones, then by falling |w|


def attack(
    plane: Hyperplane, threat: DeletionThreat, cases: Cases, outcome_only: bool = False
) -> DeletionAttack:
    """Push each attacking row as far toward the other class as the threat allows.

    With `outcome_only`, an attack need only be as good as the best at changing the prediction.
    """
    rows, sides = cases.rows, np.where(cases.upper, 1.0, -1.0) * cases.attacking
    enough = sides * (plane(rows) - ZERO_SCORE) if outcome_only else np.full(len(sides), np.inf)
    target, deletions = _target(plane, threat), threat.spendable * (1 + ROUNDING)

    def work(first: int, stop: int) -> tuple[Ints, Ints, Floats]:
        cells = rows.indptr[first : stop + 1], rows.indices, rows.data
        return attack_rows(*cells, sides[first:stop], enough[first:stop], target, deletions)

    parts = zip(*map_row_chunks(work, rows.indptr, None), strict=True)
    counts, feature, doubt = map(np.concatenate, parts)
    row = np.repeat(np.arange(len(sides)), counts)
    landing = -threat.noise * sides[row] * np.sign(plane.weights[feature]) + 0.0
    edits = Edits(row, feature, landing)
    return DeletionAttack(edits, scores_after(plane, rows, edits), not doubt.any())


def attacked_error(plane: Hyperplane, threat: DeletionThreat, cases: Cases) -> float:
    return cases.error(attack(plane, threat, cases, outcome_only=True).scores)


def scores_after(plane: Hyperplane, rows: Rows, edits: Edits) -> Floats:
    """Scores from the rows as edited, so that they owe nothing to the search's own sums."""
    if not len(edits.row):
        return plane(rows)
    # Taking the old cells away first leaves exact zeros for the new ones to fill.
    cells = edits.row, edits.column
    old, new = (type(rows)((part, cells), rows.shape) for part in (rows[cells], edits.value))
    return plane(rows - old + new)


def certify(plane: Hyperplane, threat: DeletionThreat, rows: Rows) -> tuple[Floats, bool]:
    """The least value that changes each row's prediction, or infinity where none does.

    Also whether all are exact. One that is not is too low, so it still holds as a guarantee.
    """
    scores, target = plane(rows), _target(plane, threat)
    sides = np.where(scores > 0, 1.0, -1.0)
    needed = sides * (scores - ZERO_SCORE)

    def work(first: int, stop: int) -> tuple[Floats, Floats]:
        cells = rows.indptr[first : stop + 1], rows.indices, rows.data
        return certify_rows(*cells, sides[first:stop], needed[first:stop], target)

    least, doubt = map(np.concatenate, zip(*map_row_chunks(work, rows.indptr, None), strict=True))
    return least, not doubt.any()


def _target(plane: Hyperplane, threat: DeletionThreat) -> AttackedModel:
    usable = np.flatnonzero(plane.weights * threat.noise)
    by_size = usable[np.lexsort((-np.abs(plane.weights[usable]), threat.values[usable] > 0))]
    return AttackedModel(
        plane.weights, threat.values, threat.unit > 0, float(threat.noise), by_size
    )


@kernel
def attack_rows(
    indptr: Ints,
    indices: Ints,
    data: Floats,
    sides: Floats,
    enough: Floats,
    target: AttackedModel,
    deletions: float,
) -> tuple[Ints, Ints, Floats]:
    """How many features each row attacks, which, and how much more gain could be possible.

    A row whose side is 0 is left alone. Where `enough` is finite, the search only settles
    whether that gain can be reached.
    """
    count = len(sides)
    counts, doubt, chosen = np.zeros(count, np.int64), np.zeros(count), [0 for _ in range(0)]
    scratch, nodes = _scratch(len(target.weights)), _nodes(target.equal)
    for i in range(count):
        if sides[i] == 0:
            continue
        cells = slice(indptr[i], indptr[i + 1])
        feature, gain = _gains(
            indices[cells], data[cells], sides[i], target, deletions, np.inf, scratch
        )
        cost = target.values[feature]
        taken, paid = cost == 0, (cost > 0) & (cost <= deletions)
        goal = enough[i] - gain[taken].sum()
        best, doubt[i] = _knapsack(gain[paid], cost[paid], deletions, goal, target.equal, nodes)
        taken[paid] = best
        counts[i] = taken.sum()
        chosen.extend(feature[taken])
    return counts, np.array(chosen), doubt


@kernel
def certify_rows(
    indptr: Ints, indices: Ints, data: Floats, sides: Floats, needed: Floats, target: AttackedModel
) -> tuple[Floats, Floats]:
    """The least value that gains what each row needs, and how far below the truth it may be."""
    least, doubt = np.empty(len(sides)), np.zeros(len(sides))
    scratch, nodes = _scratch(len(target.weights)), _nodes(target.equal)
    for i in range(len(sides)):
        cells = slice(indptr[i], indptr[i + 1])
        feature, gain = _gains(
            indices[cells], data[cells], sides[i], target, np.inf, needed[i], scratch
        )
        spare, cost = gain.sum() - needed[i], target.values[feature]
        if spare < 0:
            least[i] = np.inf
            continue
        # The cheapest attack leaves out the most value whose gain it can spare: a knapsack too.
        gain, cost = gain[cost > 0], cost[cost > 0]
        left_out, doubt[i] = _knapsack(cost, gain, spare, np.inf, target.equal, nodes)
        least[i] = max(cost[~left_out].sum() - doubt[i], 0.0)
    return least, doubt


@kernel
def _scratch(width: int) -> tuple[Ints, Floats, Bools]:
    return np.empty(width, np.int64), np.empty(width), np.zeros(width, np.bool_)


@kernel
def _nodes(equal: bool) -> Floats:
    """For each node of a search: its weight, its profit, its parent and the item it toggles."""
    return np.empty((1 if equal else _MOST_NODES, 4))


@kernel
def _gains(
    indices: Ints,
    data: Floats,
    side: float,
    target: AttackedModel,
    deletions: float,
    needed: float,
    scratch: tuple[Ints, Floats, Bools],
) -> tuple[Ints, Floats]:
    """The features that are worth attacking, with their gains."""
    feature, gain, stored = scratch
    weights, count = target.weights, 0
    for cell, j in enumerate(indices):
        feature[count] = j
        gain[count] = side * weights[j] * data[cell] + target.noise * abs(weights[j])
        count += gain[count] > 0
    if target.noise > 0:
        stored[indices] = True
        for j in target.by_size:
            if target.equal and (deletions < 0 or needed < 0):
                break  # any later zero cell gains less at the same cost
            if not stored[j]:
                feature[count], gain[count] = j, target.noise * abs(weights[j])
                deletions, needed = deletions - target.values[j], needed - gain[count]
                count += 1
        stored[indices] = False
    return feature[:count], gain[:count]


@kernel
def _knapsack(
    profit: Floats, weight: Floats, capacity: float, goal: float, greedy: bool, nodes: Floats
) -> tuple[Bools, float]:
    """The best items, and the profit beyond theirs that was not ruled out.

    `greedy` says that all profits or all weights are equal.
    """
    order = np.argsort(-profit / weight)
    taken, room, fitting = np.zeros(len(order), np.bool_), capacity, 0
    while fitting < len(order) and weight[order[fitting]] <= room:
        room -= weight[order[fitting]]
        taken[order[fitting]] = True
        fitting += 1
    if greedy or fitting == len(order):
        return taken, 0.0
    node, doubt = _improve(profit[order], weight[order], fitting, capacity, goal, nodes)
    while node > 0:
        item = order[int(nodes[node, 3])]
        taken[item], node = not taken[item], int(nodes[node, 2])
    return taken, doubt


@kernel
def _improve(
    profit: Floats, weight: Floats, fitting: int, capacity: float, goal: float, nodes: Floats
) -> tuple[int, float]:
    """The best node, by a dynamic program that works outward from the greedy choice's last item.

    Items come by falling ratio. Each round lets one more be added, or removed. A choice survives
    if none is both lighter and richer, and if its fractional bound beats the best so far.
    """
    nodes[0, 0], nodes[0, 1] = weight[:fitting].sum(), profit[:fitting].sum()
    alive, used, best = np.zeros(1, np.int64), 1, 0
    removable, addable, ceiling = fitting - 1, fitting, np.inf
    margin = _NEGLIGIBLE * profit.sum()
    while len(alive) and (removable >= 0 or addable < len(profit)) and nodes[best, 1] < goal:
        if used + len(alive) > len(nodes):
            return best, max(ceiling - nodes[best, 1], 0.0)
        adding = addable < len(profit) and (removable < 0 or (addable - removable) % 2 == 1)
        item, sign = (addable, 1.0) if adding else (removable, -1.0)
        addable, removable = addable + adding, removable - (not adding)
        to_fill = profit[addable] / weight[addable] if addable < len(profit) else 0.0
        to_free = profit[removable] / weight[removable] if removable >= 0 else np.inf

        merged, size, richest, ceiling = np.empty(2 * len(alive), np.int64), 0, -np.inf, 0.0
        old = new = 0
        while old < len(alive) or new < len(alive):
            heavy = nodes[alive[new], 0] + sign * weight[item] if new < len(alive) else np.inf
            toggled = old == len(alive) or heavy < nodes[alive[old], 0]
            if toggled:
                node, rich = used, nodes[alive[new], 1] + sign * profit[item]
                new += 1
            else:
                node = alive[old]
                heavy, rich, old = nodes[node, 0], nodes[node, 1], old + 1
            if rich <= richest:
                continue
            richest, room = rich, capacity - heavy
            bound = rich + room * (to_fill if room >= 0 else to_free)
            improves = room >= 0 and rich > nodes[best, 1]
            promising = bound > nodes[best, 1] + margin and (bound >= goal or goal == np.inf)
            if toggled and (improves or promising):
                nodes[node, 0], nodes[node, 1] = heavy, rich
                nodes[node, 2], nodes[node, 3] = alive[new - 1], item
                used += 1
            if improves:
                best = node
            if promising:
                merged[size], size, ceiling = node, size + 1, max(ceiling, bound)
        alive = merged[:size]
    return best, 0.0
