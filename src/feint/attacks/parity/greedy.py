"""The greedy attacker: one change at a time, each the one that lowers q most for its cost."""

import numpy as np

from feint.attacks.parity.board import ROUNDING, Board, Found, Position
from feint.core.kernels import kernel
from feint.core.types import Bools


def greedy(position: Position) -> Found:
    """The best evasion on each row's path. It is exact only where the paper's bound proves it."""
    found = position.unmoved()
    _descend(position.board, position.on, found)
    np.maximum(found.ceiling, found.payoff, out=found.ceiling)
    return found


@kernel
def _descend(board: Board, start: Bools, found: Found) -> None:
    weight, options, ends, toggles = board.weight, board.options, board.ends, board.toggles
    place, price, sent = board.place, board.cost, found.sent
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
        for step in range(board.most_changes):
            column, option, gain, rate = -1, -1, 0.0, 0.0
            for c in range(len(place)):
                if changed[c]:
                    continue
                level = sent[i, place[c]]
                for o in range(options[level, 0], options[level, 1]):
                    fall = 0.0
                    for t in range(ends[o], ends[o + 1]):
                        fall += saving[toggles[t]]
                    if fall > ROUNDING and fall > rate * (price[c] + ROUNDING):
                        column, option, gain, rate = c, o, fall, fall / (price[c] + ROUNDING)
            if column < 0:
                break
            for t in range(ends[option], ends[option + 1]):
                saving[toggles[t]] *= -1
            changed[column], path[step, 0], path[step, 1] = True, column, option
            q, cost = q - gain, cost + price[column]
            scaled = board.delta * cost
            decay = np.exp(-scaled) if board.exponential else 1 / (1 + scaled)
            if decay * (1 - q) > found.payoff[i] + ROUNDING:
                found.cost[i], found.probability[i], found.payoff[i] = cost, q, decay * (1 - q)
                kept = step + 1
            if decay * (1 - board.floor) <= found.payoff[i]:
                break
        for step in range(kept):
            sent[i, place[path[step, 0]]] = board.target[path[step, 1]]
