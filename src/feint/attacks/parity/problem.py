"""The attacker's problem as plain arrays: which change toggles which parities, at what cost."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from feint.attacks.parity.groups import GroupStates, require_parity_moves, with_groups
from feint.core.types import Bools, Floats, Ints
from feint.game.decay import Decay
from feint.game.moves import Moves
from feint.scores.parities import Cells, Parities, weighted_sums

ROUNDING = 1e-12


class ParityProblem(NamedTuple):
    """Only parities of positive weight, and the columns that can toggle one, in branching order.

    A cell at level l has the options from `options[l, 0]` to `options[l, 1]`. Option o leads to
    `target[o]`, and toggles the parities `toggles[ends[o] : ends[o + 1]]`.
    """

    weight: Floats  # α of each parity
    touches: Bools  # whether each column can toggle each parity
    last: Ints  # the last column that can toggle each parity, or −1
    last_but_one: Ints
    place: Ints  # of each column in the cells
    cost: Floats  # of each column's cheapest change
    price: Floats  # of a change from each level
    options: Ints
    target: Ints
    ends: Ints
    toggles: Ints
    floor: float  # α₀, which no evasion escapes
    delta: float
    exponential: bool
    equal_costs: bool
    most_changes: int


class Found(NamedTuple):
    """An evasion for each row."""

    sent: Cells
    cost: Floats
    probability: Floats
    payoff: Floats
    ceiling: Floats  # no evasion pays more

    @property
    def exact(self) -> bool:
        return bool((self.ceiling <= self.payoff + ROUNDING).all())


@dataclass(frozen=True, eq=False)
class ParityRows:
    """Rows that face the policy `q = alpha[0] + Σ alpha[j + 1] · φⱼ`."""

    problem: ParityProblem
    cells: Cells  # and after the parities' own, a column for each of the `groups`
    on: Bools  # φ of the problem's parities
    probability: Floats
    groups: list[GroupStates]
    unsearched: float  # no evasion that the problem leaves out pays more

    @classmethod
    def of(
        cls,
        parities: Parities,
        alpha: Floats,
        moves: Moves,
        cells: Cells,
        values: Bools | None = None,
    ) -> "ParityRows":
        """`values` spares the work of `parities.values(cells)`."""
        require_parity_moves(moves)
        on = (parities.values(cells) if values is None else values).compress(alpha[1:] > 0, axis=1)
        cells, groups, whole = with_groups(parities, moves, cells)
        problem = _problem(parities, alpha, moves, groups)
        probability = np.minimum(alpha[0] + weighted_sums(on, problem.weight), 1.0)
        cheapest = [move.cost for move in moves.joint if not whole and moves.most_changes]
        unsearched = moves.decay(np.array(cheapest)).max(initial=0) * (1 - alpha[0])
        return cls(problem, cells, on, probability, groups, float(unsearched))

    def settled(self, found: Found) -> Found:
        """With each group's state written to its columns, and what was not searched allowed for."""
        for column, group in enumerate(self.groups, self.cells.shape[1] - len(self.groups)):
            found.sent[:, group.places] = group.cells[found.sent[:, column] - group.first]
        np.maximum(found.ceiling, self.unsearched, out=found.ceiling)
        return found

    def unmoved(self) -> Found:
        """The rows as they stand, under the paper's bound: no change pays more than its decay."""
        problem, payoff = self.problem, 1 - self.probability
        decay = Decay(problem.delta, problem.exponential)(problem.cost.min(initial=np.inf))
        ceiling = np.maximum(payoff, decay * (1 - problem.floor) * (problem.most_changes > 0))
        cost = np.zeros(len(payoff))
        return Found(self.cells.copy(), cost, self.probability.copy(), payoff, ceiling)


def _problem(
    parities: Parities, alpha: Floats, moves: Moves, groups: list[GroupStates]
) -> ParityProblem:
    levels, own, weighted = parities.levels, parities.own_levels, alpha[1:] > 0
    odd_at = _odd_at(parities).compress(weighted, axis=1)
    starts = np.searchsorted(levels.column[own], np.append(parities.columns, levels.schema.width))
    odd_at = np.vstack([odd_at, *(np.logical_xor.reduce(odd_at[g.cells], axis=1) for g in groups)])
    options, price = np.zeros((len(odd_at), 2), np.int32), np.zeros(len(odd_at))
    columns = levels.column[own]
    absent = own == levels.of_zero[columns]
    price[: len(own)] = np.where(absent, moves.cost_from_zero[columns], moves.cost[columns])
    moved: list[tuple[int, int]] = []  # from a level, to a level
    touches = np.zeros((len(parities.columns) + len(groups), odd_at.shape[1]), bool)
    typical, reachable = levels.typical[own].tolist(), levels.reachable[own].tolist()
    for place, (first, stop) in enumerate(pairwise(starts.tolist())):
        column = parities.columns[place]
        if not moves.alone[column] or not odd_at[first:stop].any():
            continue
        direction = int(moves.direction[column])
        pattern = {level: odd_at[level].tobytes() for level in range(first, stop)}
        shared: dict[object, tuple[int, int]] = {}
        for level in pattern:
            key = level if direction else pattern[level]  # levels that look alike move alike
            if key not in shared:
                ahead = range(
                    level + direction, stop if direction > 0 else first - 1, direction or 1
                )
                nearest: dict[bytes, int] = {}
                for other in ahead if direction else pattern:
                    # NaN to or from a missing cell, which has no direction.
                    allowed = not direction or direction * (typical[other] - typical[level]) > 0
                    if allowed and reachable[other] and pattern[other] != pattern[level]:
                        nearest.setdefault(pattern[other], other)
                shared[key] = len(moved), len(moved) + len(nearest)
                moved += [(level, other) for other in nearest.values()]
            options[level] = shared[key]
        touches[place] = odd_at[first:stop].any(axis=0) & ~odd_at[first:stop].all(axis=0)
    for place, group in enumerate(groups, len(parities.columns)):
        states = group.first + np.arange(len(group.outcome))
        targets = states[group.outcome >= 0]
        targets = targets[np.unique(odd_at[targets], return_index=True, axis=0)[1]]
        for state in states.tolist():
            others = targets[(odd_at[targets] != odd_at[state]).any(axis=1)].tolist()
            options[state] = len(moved), len(moved) + len(others)
            moved += [(state, other) for other in others]
        touches[place] = odd_at[states].any(axis=0) & ~odd_at[states].all(axis=0)
        price[states] = group.move.cost

    weight = alpha[1:][weighted]
    order = _branching_order(touches, weight)
    depth = np.where(touches[order], np.arange(len(order))[:, None], -1)
    last_two = np.sort(np.vstack([np.full((2, len(weight)), -1), depth]), axis=0)[-2:]
    source, target = np.array(moved, np.int32).reshape(-1, 2).T
    option, toggles = np.nonzero(odd_at[source] != odd_at[target])
    cost = np.append(moves.cheapest[parities.columns], [group.move.cost for group in groups])[order]
    return ParityProblem(
        weight=weight,
        touches=touches[order],
        last=last_two[1].astype(np.int32),
        last_but_one=last_two[0].astype(np.int32),
        place=order.astype(np.int32),
        cost=cost,
        price=price,
        options=options,
        target=target.copy(),
        ends=np.searchsorted(option, np.arange(len(moved) + 1)).astype(np.int32),
        toggles=toggles.astype(np.int32),
        floor=float(alpha[0]),
        delta=moves.decay.delta,
        exponential=moves.decay.exponential,
        equal_costs=len(np.unique(price[source])) <= 1,
        most_changes=min(moves.most_changes, len(order)),
    )


def _odd_at(parities: Parities) -> Bools:
    """For each own level and each parity: whether the level sets an odd number of its bits."""
    owner = np.arange(len(parities)).repeat(np.diff(parities.start))
    edges = np.zeros((len(parities.own_levels) + 1, len(parities)), bool)
    np.logical_xor.at(edges, (parities.spans[:, 1], owner), True)
    np.logical_xor.at(edges, (parities.spans[:, 2] + 1, owner), True)
    return np.logical_xor.accumulate(edges[:-1], axis=0)


def _branching_order(touches: Bools, weight: Floats) -> Ints:
    """First the columns that share most weight with later ones. The rest then act alone."""
    left, order = touches.sum(axis=1) > 0, []
    undecided = touches.sum(axis=0)
    while (undecided > 1).any():
        order.append(int(np.where(left, touches @ (weight * (undecided > 1)), -1).argmax()))
        left[order[-1]] = False
        undecided -= touches[order[-1]]
    rest = np.flatnonzero(left)
    return np.append(order, rest[np.argsort(-(touches[rest] @ weight), kind="stable")]).astype(int)
