"""The feature-deletion SVM, after Globerson and Roweis (2006).

    minimize  ‖w‖²/2 + C Σᵢ max(0, 1 − yᵢ f(xᵢ) + Dᵢ)

Dᵢ sums the N largest positive `yᵢ wⱼ xᵢⱼ`, and the intercept cannot be deleted. The dual has the
variables of the compact LP's, with `w = C Σ z (u − p)`, so the same sweeps solve it.
"""

import numpy as np

from feint.core.types import Certificate
from feint.deletion.losses import shortfalls
from feint.deletion.program import (
    DeletionProgram,
    DeletionSolution,
    best_intercept,
    mean_loss,
    relative_gap,
)
from feint.deletion.sweeps import FREE, STEP, new_iterate, sweep
from feint.game.deletion import Cases, DeletionThreat, Hyperplane

_SWEEPS = 10  # between certificates


def deletion_svm(
    cases: Cases, threat: DeletionThreat, penalty: float, tol: float = 1e-3, passes: int = 1000
) -> DeletionSolution:
    """`penalty` is C. The certificate bounds the objective over `C · rows`."""
    program = DeletionProgram.of(cases, threat, np.inf)._replace(noise=0.0, rate=0.0, margin=1.0)
    count, random = len(program.y), np.random.default_rng(0)
    iterate = new_iterate(program, np.full(len(program.values) + 1, penalty))
    features, intercept = iterate.features[:-1], iterate.features[-1]
    clock = 0
    while True:
        for _ in range(_SWEEPS):
            # Only the intercept has no penalty. It is pulled toward its last value instead.
            intercept[FREE] += intercept[STEP] * iterate.pull[:, -1].sum()
            sweep(program, iterate, random.permutation(count), clock)
            clock += 1
        weights = np.clip(features[:, FREE], -program.limits, program.limits)
        shortfall = shortfalls(program, weights, np.nan)
        plane = Hyperplane(weights, best_intercept(program, shortfall))
        upper = mean_loss(program, shortfall, plane.intercept)
        upper += float(weights @ weights) / (2 * penalty * count)

        mass = np.abs(iterate.pull[:, -1]) + 1e-300
        share = mass.min() / mass  # a free intercept asks for equal masses
        pull = (share @ iterate.pull[:, :-1])[program.limits > 0]
        lower = float(share @ iterate.credit - penalty * (pull @ pull) / 2) / count
        closed = relative_gap(lower, upper) <= tol
        if closed or clock >= passes:
            proof = Certificate(lower, upper, True, "converged" if closed else "round_limit")
            return DeletionSolution(plane, proof, clock)
