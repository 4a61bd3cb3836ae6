"""The greedy attacker, and the exact one: branch and bound over the columns, from its evasion.

The paper bounds a branch by `decay(cost)`, as if its next change could bring q to 0. Here each
undecided column is credited with the weight of the parities that it could turn off, less that of
those that it would turn on and no other undecided column could turn off again. No set of changes
gains more than its credits' sum, so the best of them, taken in order, bound the payoff. Once no
two undecided columns share a parity, and if costs are equal, that bound is the payoff itself.
"""

import math
import time
from copy import deepcopy

import numpy as np

from feint.attacks.evasions import TIE, Evasions
from feint.attacks.parity.problem import ROUNDING, Found, ParityProblem, ParityRows
from feint.core.kernels import kernel, map_row_chunks
from feint.core.types import Bools, Floats, Ints, Rows
from feint.data.edits import Edits
from feint.game.moves import Moves
from feint.scores.parities import Cells, ParityRule, distinct

_FIRST_NODES, _GROWTH = 256, 8
_USUAL_SECONDS = 60.0


def seconds_for(moves: Moves) -> float:
    limit = moves.threat.time_limit
    return _USUAL_SECONDS if limit is None else limit


def parity_evasions(rule: ParityRule, rows: Rows, moves: Moves, n_jobs: int | None) -> Evasions:
    parities, limit = rule.parities, seconds_for(moves)
    deadline = time.monotonic() + limit
    cells, which = distinct(parities.cells(rows))
    facing = ParityRows.of(parities, rule.alpha, moves, cells)
    best = branch_and_bound(facing, limit, n_jobs)
    sent, least, complete = break_ties(facing, best, deadline - time.monotonic(), n_jobs)

    def edits() -> Edits:
        changed, width = (sent.sent != facing.cells)[which], len(parities.columns)
        row, place = np.nonzero(changed[:, :width] & moves.alone[parities.columns])
        value = parities.levels.typical[parities.own_levels[sent.sent[which[row], place]]]
        parts = [(np.arange(len(which)), Edits(row, parities.columns[place], value))]
        for column, group in enumerate(facing.groups, width):
            row = np.flatnonzero(changed[:, column])
            outcome = group.outcome[sent.sent[which[row], column] - group.first]
            parts.append((row, group.move.edits(rows, row, outcome)))
        return Edits.joined(parts)

    probability, least = np.clip([sent.probability, least], 0, 1)[:, which]
    exact = best.exact and complete
    return Evasions(moves.decay(sent.cost)[which], probability, least, exact, edits)


def branch_and_bound(
    rows: ParityRows, time_limit: float = math.inf, n_jobs: int | None = None
) -> Found:
    """The best evasions. After `time_limit` seconds: the best so far, each with a bound."""
    deadline = time.monotonic() + time_limit
    found = greedy(rows)
    _search(rows, found, np.empty(0), found.ceiling > found.payoff, deadline, n_jobs)
    return rows.settled(found)


def tighten(rows: ParityRows, found: Found) -> Found:
    """Lower another attacker's ceilings to the bound at the root, without a search."""
    chosen = np.flatnonzero(found.ceiling > found.payoff)
    _explore(rows.problem, rows.cells, rows.on, rows.probability, found, np.empty(0), chosen, 0)
    return rows.settled(found)


def break_ties(
    rows: ParityRows, best: Found, time_limit: float = math.inf, n_jobs: int | None = None
) -> tuple[Found, Floats, bool]:
    """Of evasions that tie with `best`: the cheapest, the least q, and whether all were seen."""
    deadline = time.monotonic() + time_limit
    cheapest, least = deepcopy(best), best.probability.copy()
    complete = _search(rows, cheapest, least, np.ones(len(least), bool), deadline, n_jobs)
    return rows.settled(cheapest), least, complete


def _search(
    rows: ParityRows,
    found: Found,
    least: Floats,
    wanted: Bools,
    deadline: float,
    n_jobs: int | None,
) -> bool:
    """Every row gets a few nodes, then the open ones get more, so no hard row starves the rest."""
    chosen, nodes = np.flatnonzero(wanted), _FIRST_NODES
    arrays = (rows.problem, rows.cells, rows.on, rows.probability, found, least)

    def work(first: int, stop: int) -> Bools:
        if time.monotonic() < deadline:
            return _explore(*arrays, chosen[first:stop], nodes)
        return _explore(*arrays, chosen[first:stop], 0)

    while len(chosen):
        chosen = chosen[
            ~np.concatenate(map_row_chunks(work, nodes * np.arange(len(chosen) + 1), n_jobs))
        ]
        now = time.monotonic()
        if now >= deadline:
            break
        # A kernel cannot watch the clock, so it gets no more nodes than surely fit in the time.
        pace = 1e8 / (100 + len(rows.problem.toggles))
        nodes = int(min(nodes * _GROWTH, max(nodes, (deadline - now) * pace)))
    return not len(chosen)


@kernel
def _explore(
    problem: ParityProblem,
    cells: Cells,
    start: Bools,
    probability: Floats,
    found: Found,
    least: Floats,
    chosen: Ints,
    most_nodes: int,
) -> Bools:
    """Improve `found` or, given `least`, settle its ties. Says which rows were searched in full."""
    width, ties, complete = len(problem.place), len(least) > 0, np.ones(len(chosen), np.bool_)
    # A frame for each change made: the column that it is deciding, and the option being tried.
    column, option = np.empty(width + 1, np.int64), np.empty(width + 1, np.int64)
    q, cost, credits = np.empty(width + 1), np.zeros(width + 1), np.empty((2, width))
    for at, i in enumerate(chosen):
        own, on, frame, nodes, open_bound = cells[i], start[i].copy(), 0, 0, np.inf
        column[0], option[0], q[0] = 0, -1, probability[i]
        wanted = found.payoff[i] - TIE if ties else found.payoff[i] + ROUNDING
        arrived = True
        while frame >= 0:
            if arrived:
                payoff, arrived = _decay(problem, cost[frame]) * (1 - q[frame]), False
                better = payoff >= wanted
                if better and ties:
                    least[i], saved = min(least[i], q[frame]), found.cost[i] - cost[frame]
                    stealthier = saved > -ROUNDING and q[frame] < found.probability[i] - ROUNDING
                    better = saved > ROUNDING or stealthier
                elif better:
                    found.payoff[i], wanted = payoff, payoff + ROUNDING
                if better:
                    found.cost[i], found.probability[i] = cost[frame], q[frame]
                    for place in range(len(own)):
                        found.sent[i, place] = own[place]
                    for made in range(frame):
                        found.sent[i, problem.place[column[made]]] = problem.target[option[made]]
            if option[frame] < 0:
                left = problem.most_changes - frame
                bound = _bound(
                    problem, own, on, column[frame], q[frame], cost[frame], left, credits
                )
                if frame == 0:
                    open_bound = bound
                if bound < wanted:
                    frame -= 1
                    if frame >= 0:
                        _toggle(problem, on, option[frame])
                        option[frame] += 1
                    continue
                nodes += 1
                if nodes > most_nodes:
                    complete[at] = False
                    break
                option[frame] = problem.options[own[problem.place[column[frame]]], 0]
            if option[frame] == problem.options[own[problem.place[column[frame]]], 1]:
                column[frame], option[frame] = column[frame] + 1, -1
                continue
            q[frame + 1] = q[frame] - _toggle(problem, on, option[frame])
            cost[frame + 1] = cost[frame] + problem.price[own[problem.place[column[frame]]]]
            column[frame + 1], option[frame + 1] = column[frame] + 1, -1
            frame, arrived = frame + 1, True
        if not ties:
            proven = 0.0 if complete[at] else min(open_bound, found.ceiling[i])
            found.ceiling[i] = max(proven, found.payoff[i])
    return complete


@kernel
def _decay(problem: ParityProblem, cost: float) -> float:
    return np.exp(-problem.delta * cost) if problem.exponential else 1 / (1 + problem.delta * cost)


@kernel
def _toggle(problem: ParityProblem, on: Bools, option: int) -> float:
    fall = 0.0
    for t in range(problem.ends[option], problem.ends[option + 1]):
        j = problem.toggles[t]
        fall += problem.weight[j] if on[j] else -problem.weight[j]
        on[j] = not on[j]
    return fall


@kernel
def _bound(
    problem: ParityProblem,
    own: Cells,
    on: Bools,
    first: int,
    q: float,
    cost: float,
    left: int,
    credits: Floats,
) -> float:
    """On the payoff of any `left` more changes from column `first` on that lower q; −1 if none."""
    if not left:
        return -1.0
    count, cheapest, largest = 0, np.inf, 0.0
    for c in range(first, len(problem.place)):
        level, credit = own[problem.place[c]], 0.0
        for o in range(problem.options[level, 0], problem.options[level, 1]):
            gain = 0.0
            for t in range(problem.ends[o], problem.ends[o + 1]):
                j = problem.toggles[t]
                for_good = problem.last_but_one[j] < first
                gain += problem.weight[j] * (on[j] - (not on[j]) * for_good)
            credit = max(credit, gain)
        if credit > 0:
            credits[0, count], credits[1, count] = credit, problem.price[level]
            count = count + 1
            cheapest = min(cheapest, problem.price[level])
            largest = max(largest, credit)
    room = 0.0
    for j in range(len(on)):
        room += problem.weight[j] * (on[j] & (problem.last[j] >= first))
    room = min(room, left * largest)

    bound, passing, spent = -1.0, 1 - q, 0.0
    while count and room > 0:
        best = 0
        for k in range(1, count):
            ahead = credits[0, k] * credits[1, best] - credits[0, best] * credits[1, k]
            if ahead > 0 or (ahead == 0 and credits[0, k] > credits[0, best]):
                best = k
        gain, price = min(credits[0, best], room), credits[1, best]
        if not problem.equal_costs and price > 0:
            # The fractional knapsack: the payoff may peak within a change, but none is this cheap.
            slope = credits[0, best] / price
            price = gain / slope
            peak = 1 / problem.delta - passing / slope if problem.exponential else 0.0
            part = min(max(peak, cheapest - spent, 0.0), price)
            inner = _decay(problem, cost + max(spent + part, cheapest)) * (passing + slope * part)
            bound = max(bound, inner)
        passing, spent, room, count = passing + gain, spent + price, room - gain, count - 1
        credits[0, best], credits[1, best] = credits[0, count], credits[1, count]
        reached = _decay(problem, cost + max(spent, cheapest)) * passing
        if reached < bound:  # the payoff has one peak
            break
        bound = reached
        if problem.equal_costs:
            left -= 1
            if not left:
                break
    return bound


def greedy(rows: ParityRows) -> Found:
    """One change at a time, each the one that lowers q most for its cost.

    It is exact only where the paper's bound proves it.
    """
    found = rows.unmoved()
    _descend(rows.problem, rows.on, found)
    np.maximum(found.ceiling, found.payoff, out=found.ceiling)
    return rows.settled(found)


@kernel
def _descend(problem: ParityProblem, start: Bools, found: Found) -> None:
    weight, options, ends, toggles = problem.weight, problem.options, problem.ends, problem.toggles
    place, price, sent = problem.place, problem.price, found.sent
    saving = np.empty(len(weight))  # what toggling each parity takes off q
    changed = np.empty(len(place), np.bool_)
    path = np.empty((len(place), 2), np.int64)
    for i in range(len(start)):
        if found.ceiling[i] <= found.payoff[i]:
            continue
        for j in range(len(weight)):
            saving[j] = weight[j] if start[i, j] else -weight[j]
        changed[:] = False
        q, cost, kept = found.probability[i], 0.0, 0
        for step in range(problem.most_changes):
            column, option, gain, rate = -1, -1, 0.0, 0.0
            for c in range(len(place)):
                if changed[c]:
                    continue
                level = sent[i, place[c]]
                for o in range(options[level, 0], options[level, 1]):
                    fall = 0.0
                    for t in range(ends[o], ends[o + 1]):
                        fall += saving[toggles[t]]
                    if fall > ROUNDING and fall > rate * (price[level] + ROUNDING):
                        column, option, gain, rate = c, o, fall, fall / (price[level] + ROUNDING)
            if column < 0:
                break
            for t in range(ends[option], ends[option + 1]):
                saving[toggles[t]] *= -1
            changed[column], path[step, 0], path[step, 1] = True, column, option
            q, cost = q - gain, cost + price[sent[i, place[column]]]
            decay = _decay(problem, cost)
            if decay * (1 - q) > found.payoff[i] + ROUNDING:
                found.cost[i], found.probability[i], found.payoff[i] = cost, q, decay * (1 - q)
                kept = step + 1
            if decay * (1 - problem.floor) <= found.payoff[i]:
                break
        for step in range(kept):
            sent[i, place[path[step, 0]]] = problem.target[path[step, 1]]
