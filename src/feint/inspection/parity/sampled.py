"""Program 3 on a sample: a free q for each row, and attackers who may send only sampled rows."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from feint.core.highs import LinearProgram
from feint.core.kernels import kernel
from feint.core.types import Floats, Ints
from feint.game.moves import Moves
from feint.scores.parities import Cells, Parities

_VIOLATION = 1e-7
_REVIEW_PRICE = 1e-5  # of equally good targets, take the one that inspects least


class SampledRows(NamedTuple):
    """Distinct rows, with their part of the like-named arrays of `LossWeights`."""

    cells: Cells
    traffic: Floats
    value: Floats
    alarms: Floats


def solve_program_3(sample: SampledRows, reader: Parities, moves: Moves, budget: float) -> Floats:
    """The best q of each row. `reader` made the cells."""
    count, adaptive = len(sample.cells), moves.threat.adaptive_share
    attackers = np.flatnonzero(adaptive * sample.value > 0)
    # The variables are each row's q, then each attacker's payoff.
    alone = sample.alarms - (1 - adaptive) * sample.value + _REVIEW_PRICE * sample.traffic
    cost = count * np.append(alone, adaptive * sample.value[attackers])
    program = LinearProgram(cost, np.zeros(len(cost)), np.ones(len(cost)))
    spend = np.append(sample.traffic, np.zeros(len(attackers)))
    program.add_rows(-count * spend[None], np.array([-count * budget]))

    typical, columns = reader.levels.typical[reader.own_levels], reader.columns
    price, direction = moves.cost[columns], moves.direction[columns]
    costs = _costs(sample.cells, attackers, typical, price, direction, moves.most_changes)
    decay = moves.decay(costs)
    violated, sent = np.arange(len(attackers)), attackers
    while True:
        # Constraint 3c: payoff + decay · q(sent) ≥ decay.
        kept, each = decay[violated, sent], np.arange(len(violated))
        places = np.tile(each, 2), np.append(sent, count + violated)
        rows = sp.csr_array((np.append(kept, np.ones(len(kept))), places), (len(kept), len(cost)))
        program.add_rows(rows, kept)
        q, payoff = np.split(program.solve().x, [count])
        payoffs = decay * (1 - q)
        violated = np.flatnonzero(payoffs.max(axis=1) > payoff + _VIOLATION)
        if not len(violated):
            return q
        sent = payoffs[violated].argmax(axis=1)


@kernel
def _costs(
    cells: Cells, attackers: Ints, typical: Floats, price: Floats, direction: Ints, limit: int
) -> Floats:
    """From each attacker's row to every row; infinite where the threat forbids it."""
    costs = np.empty((len(attackers), len(cells)))
    one_way = np.flatnonzero(direction)
    for at, i in enumerate(attackers):
        own = cells[i]
        for k in range(len(cells)):
            other, cost, changes = cells[k], 0.0, 0
            for c in range(len(own)):
                cost += price[c] if own[c] != other[c] else 0.0
                changes += own[c] != other[c]
            for j in one_way:
                step = typical[other[j]] - typical[own[j]]  # NaN to or from a missing cell
                if own[j] != other[j] and not direction[j] * step > 0:
                    cost = np.inf
            costs[at, k] = cost if changes <= limit else np.inf
    return costs
