"""The deletion game: what the attacker may do, to which rows, against which linear model."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from feint.core.errors import InputError, number_in
from feint.core.types import Bools, Floats, Rows

ROUNDING = 1e-12  # three values of 0.1 fit in deletions of 0.3


# Weights at ±C make exact ties common. Counting a score this small as 0 keeps a tie a tie, in
# whatever order its terms were added.
ZERO_SCORE = 1e-11


@dataclass(frozen=True, eq=False)
class Hyperplane:
    """A row is in the upper class if its score is above 0. A score of 0 is not."""

    weights: Floats
    intercept: float

    def __call__(self, rows: Rows) -> Floats:
        scores = rows @ self.weights + self.intercept
        return np.where(np.abs(scores) <= ZERO_SCORE, 0.0, scores)


@dataclass(frozen=True)
class Cases:
    """Labelled rows."""

    rows: Rows
    upper: Bools  # whether a row's class is the one with scores above 0
    attacking: Bools
    weight: Floats

    def take(self, rows: Bools) -> "Cases":
        return Cases(self.rows[rows], self.upper[rows], self.attacking[rows], self.weight[rows])

    def error(self, scores: Floats) -> float:
        return float(np.average((scores > 0) != self.upper, weights=self.weight))


@dataclass(frozen=True, eq=False)
class DeletionThreat:
    """The attacker takes features worth `deletions` in all, and puts each within ±`noise`."""

    values: Floats  # v, for each feature
    total: float  # V, in which a category counts once however many features it has
    deletions: float  # N
    noise: float = 0.0  # B
    attacked: str = "both"

    def __post_init__(self) -> None:
        number_in("noise", self.noise, 0, math.inf, "[)")
        if self.attacked not in ("both", "positive"):
            raise InputError(f"attacked is 'both' or 'positive', not {self.attacked!r}.")
        if not self.total > 0:
            raise InputError("Every feature value is 0, so the attacker could delete everything.")
        try:
            number_in("deletions", self.deletions, 0, self.total, "[)")
        except InputError as error:
            raise InputError(
                f"{error} The features' values add up to {self.total:g}, and the attacker must "
                "leave some."
            ) from None

    @cached_property
    def unit(self) -> float:
        """The value of every feature that is not free, or 0 where values differ."""
        most = float(self.values.max())
        return most if ((self.values == most) | (self.values == 0)).all() else 0.0

    @property
    def spendable(self) -> float:
        """With equal values, the part of N that buys whole features."""
        if not self.unit:
            return float(self.deletions)
        whole = math.floor(self.deletions / self.unit * (1 + ROUNDING))
        return min(whole, round(self.total / self.unit) - 1) * self.unit

    def attacks(self, malicious: Bools) -> Bools:
        return malicious if self.attacked == "positive" else np.ones(len(malicious), np.bool_)
