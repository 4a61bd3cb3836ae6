"""ApproxEvasion (Algorithms 3 to 7), with the search over k of the paper's second footnote.

A list holds sets of changes with their gain Δ in `1 − q`. Columns that share a parity join it
together, since their gains do not add up, and then it is trimmed. Only sets of equal cost and size
stand in for each other: the paper trims by gain alone, which can drop a cheaper set.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from feint.attacks.parity.problem import ROUNDING, Found, ParityProblem, ParityRows
from feint.core.errors import InputError
from feint.core.kernels import kernel
from feint.core.types import Bools, Floats, Ints

LARGEST_GROUP = 20
_MOST_SETS = 1 << 22
_INSTEAD = "Use attacker='branch_and_bound', which is exact, or attacker='greedy'."


class _ChangeSets(NamedTuple):
    """Each is its parent with one more change. Set 0 is empty."""

    parent: Ints
    column: Ints
    option: Ints
    size: Ints
    cost: Floats
    gain: Floats


def approximate(rows: ParityRows, epsilon: float) -> Found:
    """Evasions that gain, and so pay, at least `1 / (1 + epsilon)` of the best."""
    return approximate_with_lengths(rows, epsilon)[0]


def approximate_with_lengths(rows: ParityRows, epsilon: float) -> tuple[Found, Ints]:
    """Also each row's longest list of one cost and size, which equations 8 to 10 bound."""
    problem, group = rows.problem, groups(rows.problem)
    largest = np.bincount(group).max(initial=0)
    if largest > LARGEST_GROUP:
        raise InputError(
            f"The parities join {largest} columns in one group. ApproxEvasion's time doubles with "
            f"each, so it takes at most {LARGEST_GROUP}. {_INSTEAD}"
        )
    found, longest = rows.unmoved(), np.zeros(len(rows.cells), np.int64)
    whole, real = np.empty((4, _MOST_SETS), np.int32), np.empty((2, _MOST_SETS))
    sets = _ChangeSets(whole[0], whole[1], whole[2], whole[3], real[0], real[1])
    order, least_cost = np.argsort(group, kind="stable"), np.cumsum(np.sort(problem.cost))
    closes = np.diff(group[order], append=-1) != 0
    if not _evade(problem, rows.on, order, closes, least_cost, epsilon, sets, found, longest):
        raise InputError(
            f"ApproxEvasion needs more than {_MOST_SETS:,} sets of changes for one row. Raise "
            f"epsilon, or give the columns fewer distinct costs. {_INSTEAD}"
        )
    return rows.settled(found), longest


def groups(problem: ParityProblem) -> Ints:
    """Algorithm 4: a number for each column, shared by those that parities join."""
    joined = sp.csr_array(problem.touches @ problem.touches.T)
    return connected_components(joined, directed=False)[1]


@kernel
def _evade(
    problem: ParityProblem,
    start: Bools,
    order: Ints,
    closes: Bools,
    least_cost: Floats,
    epsilon: float,
    sets: _ChangeSets,
    found: Found,
    longest: Ints,
) -> bool:
    """Algorithm 3 for each row and each k. False if the sets ran out."""
    listed, step = np.empty(len(sets.gain), np.int32), 1 + epsilon / (2 * max(len(order), 1))
    sets.size[0], sets.cost[0], sets.gain[0] = 0, 0.0, 0.0
    for i in range(len(start)):
        own, on, passing = found.sent[i].copy(), start[i].copy(), found.payoff[i]
        ceiling = passing
        for k in range(1, problem.most_changes + 1):
            if _decay(problem, least_cost[k - 1]) * (1 - problem.floor) <= found.payoff[i]:
                break
            listed[0], length, made = 0, 1, 1
            for at, c in enumerate(order):
                level = own[problem.place[c]]
                for parent in listed[:length]:  # Algorithm 5
                    cost = sets.cost[parent] + problem.price[level]
                    if sets.size[parent] == k or _decay(problem, cost) <= found.payoff[i]:
                        continue
                    for o in range(problem.options[level, 0], problem.options[level, 1]):
                        if made == len(listed):
                            return False
                        sets.parent[made], sets.column[made], sets.option[made] = parent, c, o
                        sets.size[made], sets.cost[made] = sets.size[parent] + 1, cost
                        sets.gain[made] = _retrieve(problem, on, sets, made)
                        listed[length], length, made = made, length + 1, made + 1
                if closes[at]:
                    length, run = _trim(sets, listed[:length], step)
                    longest[i] = max(longest[i], run)
            for s in listed[:length]:
                decay, gain = _decay(problem, sets.cost[s]), sets.gain[s]
                ceiling = max(ceiling, decay * (passing + (1 + epsilon) * gain))
                if decay * (passing + gain) > found.payoff[i] + ROUNDING:
                    found.cost[i], found.probability[i] = sets.cost[s], 1 - passing - gain
                    found.payoff[i] = decay * (passing + gain)
                    for place in range(len(own)):
                        found.sent[i, place] = own[place]
                    link = s
                    while link:
                        place = problem.place[sets.column[link]]
                        found.sent[i, place] = problem.target[sets.option[link]]
                        link = sets.parent[link]
        found.ceiling[i] = max(min(found.ceiling[i], ceiling), found.payoff[i])
    return True


@kernel
def _decay(problem: ParityProblem, cost: float) -> float:
    return np.exp(-problem.delta * cost) if problem.exponential else 1 / (1 + problem.delta * cost)


@kernel
def _retrieve(problem: ParityProblem, on: Bools, sets: _ChangeSets, last: int) -> float:
    """Algorithm 7: a set's gain. The second pass leaves `on` as it was."""
    gain = 0.0
    for counted in (1.0, 0.0):
        link = last
        while link:
            for t in range(problem.ends[sets.option[link]], problem.ends[sets.option[link] + 1]):
                j = problem.toggles[t]
                gain += counted * (problem.weight[j] if on[j] else -problem.weight[j])
                on[j] = not on[j]
            link = sets.parent[link]
    return gain


@kernel
def _trim(sets: _ChangeSets, listed: Ints, step: float) -> tuple[int, int]:
    """Algorithm 6, in place. The new length, and the longest run of one cost and size before."""
    entries = [(sets.cost[s], sets.size[s], sets.gain[s], s) for s in listed]
    entries.sort()
    length, run, longest, last = 0, 0, 0, 0.0
    for at, (cost, size, gain, s) in enumerate(entries):
        if at == 0 or cost != entries[at - 1][0] or size != entries[at - 1][1]:
            run, last = 0, 0.0
        run += 1
        longest = max(longest, run)
        if s == 0 or gain > max(last * step, ROUNDING):  # a set that gains nothing is never needed
            listed[length], length, last = s, length + 1, gain
    return length, longest
