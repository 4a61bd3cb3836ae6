"""Figure 1: the three attackers' payoff and time."""

import time
from functools import partial

import numpy as np
import polars as pl

from feint import Threat
from feint.attacks.parity.approximate import LARGEST_GROUP, approximate, groups
from feint.attacks.parity.branch import branch_and_bound, greedy
from feint.attacks.parity.problem import ParityRows
from feint.inspection.parity.basis import ParityBasis
from feint.inspection.parity.construction import choose_parities

ATTACKERS = {
    "Branch and bound": partial(branch_and_bound, n_jobs=1),
    "Greedy": greedy,
    "ApproxEvasion": partial(approximate, epsilon=0.01),
}
DELTAS = (0.2, 1.0, 3.0)
SIZES = (2, 4, 8, 12, 16, 24, 50, 100)
ROWS = 2000


def compare(table):
    """On unseen spam, against equal weights on the first parities of the repaired basis.

    A fitted policy would hide the differences, since it leaves hardly a change that pays.
    """
    parities = choose_parities(table.game(0.5, 1, Threat()), ParityBasis(size=table.size))
    rows = []
    for delta in DELTAS:
        future = table.future(1, Threat(delta=delta))
        cells = parities.cells(future.rows[future.weights.attacking])
        cells = cells[:: max(1, len(cells) // ROWS)]
        for size in (size for size in SIZES if size <= len(parities)):
            alpha = np.append(0, np.arange(len(parities)) < size) / size
            parity_rows = ParityRows.of(parities, alpha, future.moves, cells)
            group, best = (
                int(np.bincount(groups(parity_rows.problem)).max()),
                branch_and_bound(parity_rows),
            )
            for name, attack in ATTACKERS.items():
                if name == "ApproxEvasion" and group > LARGEST_GROUP:
                    continue
                attack(ParityRows.of(parities, alpha, future.moves, cells[:1]))  # compiles
                start = time.process_time()
                found = attack(parity_rows)
                rows.append(
                    {
                        "delta": delta,
                        "parities": size,
                        "largest_group": group,
                        "attacker": name,
                        "microseconds": 1e6 * (time.process_time() - start) / len(cells),
                        "payoff": found.payoff.mean(),
                        "unmoved_payoff": 1 - parity_rows.probability.mean(),
                        "share_optimal": np.mean(found.payoff >= best.payoff - 1e-9),
                        "exact": found.exact,
                    }
                )
    return pl.DataFrame(rows)
