"""The linear program that every solver works on, and the bounds that certify it.

With gamma = 1, P = V − N, z = y·x, c = v / P and c₀ = V / P, it minimizes the mean of

    ξᵢ = max(0, c₀ − yᵢ b − zᵢ·w + Kᵢ),    |wⱼ| ≤ C,
    Kᵢ = max { Σ dⱼ (zᵢⱼ wⱼ + B |wⱼ| − cⱼ) : 0 ≤ d ≤ 1, v·d ≤ N }.

Its dual gives row i a mass uᵢ, up to the row's weight, of which pᵢⱼ is attacked in feature j.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from feint.core.types import Bools, Certificate, Floats, Ints
from feint.game.deletion import Cases, DeletionThreat, Hyperplane

_LEAST_OBJECTIVE = 1e-3  # wide data is often separable, and a gap relative to 0 never closes


class DeletionProgram(NamedTuple):
    """Plain arrays and floats, so that kernels can take it whole."""

    indptr: Ints
    indices: Ints
    data: Floats
    y: Floats
    weight: Floats  # of each row, with a mean of 1
    attacking: Bools
    values: Floats  # v
    limits: Floats  # C, or 0 for a feature that cannot help
    deletions: float  # N
    noise: float  # B
    rate: float  # 1 / P
    margin: float  # c₀

    @classmethod
    def of(cls, cases: Cases, threat: DeletionThreat, limit: float) -> "DeletionProgram":
        # Whole features only: with equal values the knapsack then has no fractional optimum.
        rows, deletions = cases.rows, threat.spendable
        rate = 1 / (threat.total - deletions)
        useless = (threat.values == 0) & (threat.attacked == "both")
        return cls(
            rows.indptr.astype(np.uint64),  # unsigned, to spare kernels the test for negatives
            rows.indices.astype(np.int32, copy=False).view(np.uint32),
            rows.data,
            np.where(cases.upper, 1.0, -1.0),
            cases.weight / cases.weight.mean(),
            cases.attacking,
            threat.values,
            np.where(useless, 0.0, limit),
            deletions,
            float(threat.noise),
            rate,
            threat.total * rate,
        )


class DualTotals(NamedTuple):
    """All that the dual's value needs of a point (u, p), summed over each class's rows."""

    mass: Floats  # Σ u
    credit: Floats  # Σ (c₀ u − c·p)
    pull: Floats  # Σ z (u − p), for each feature
    struck: Floats  # Σ p, for each feature; it counts only with noise

    @classmethod
    def zero(cls, width: int) -> "DualTotals":
        return cls(np.zeros(2), np.zeros(2), np.zeros((2, width)), np.zeros((2, width)))

    def bound(self, program: DeletionProgram, repeats: float = 1.0) -> float:
        """A lower bound on the optimum, from the sum of so many points that suit each row."""
        if not self.mass.min() > 0:
            return 0.0
        # The free intercept asks for equal masses, so the heavier class is scaled down.
        share = self.mass.min() / self.mass
        excess = np.abs(share @ self.pull) - program.noise * (share @ self.struck)
        value = share @ self.credit - program.limits @ np.maximum(excess, 0.0)
        return max(float(value) / (repeats * len(program.y)), 0.0)


@dataclass(frozen=True)
class DeletionSolution:
    plane: Hyperplane
    certificate: Certificate
    passes: int


def relative_gap(lower: float, upper: float) -> float:
    return (upper - lower) / max(upper, _LEAST_OBJECTIVE)


def mean_loss(program: DeletionProgram, shortfall: Floats, intercept: float) -> float:
    """The objective, from each row's `c₀ − z·w + K`."""
    loss = np.maximum(shortfall - program.y * intercept, 0.0)
    return float(program.weight @ loss) / len(loss)


def best_intercept(program: DeletionProgram, shortfall: Floats) -> float:
    """Each row's kink raises the objective's slope in b by the row's weight."""
    kinks = program.y * shortfall
    order = np.argsort(kinks)
    slope = np.cumsum(program.weight[order]) - program.weight[program.y > 0].sum()
    # Where the slope is 0 between two kinks, their middle is as far as can be from both classes.
    ends = np.minimum(np.searchsorted(slope, [-1e-9, 1e-9]), len(order) - 1)
    return float(kinks[order[ends]].mean())
