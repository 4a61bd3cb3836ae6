"""Everything that a fit is given, and how one score stands in it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from feint.attacks.choice import frontiers_of
from feint.attacks.frontiers import Frontiers
from feint.attacks.measure import Evaluation, assess
from feint.core.types import Floats, Rows
from feint.data.schema import Schema
from feint.game import budget as confidence
from feint.game.moves import Moves
from feint.game.weights import Stakes
from feint.scores.curve import Curve
from feint.scores.protocol import Score

_FEW_BENIGN_INSPECTED = 200

# The scores of rows on which the budget must hold, and each one's share of traffic.
Budgeted: TypeAlias = tuple[Floats, Floats]


@dataclass(frozen=True)
class Standing:
    """All that a curve's fit needs to know of a score."""

    scores: Floats
    frontiers: Frontiers  # of the attacking rows
    budgeted: tuple[Budgeted, ...]
    flattered: bool = False  # whether these rows trained the score


@dataclass(frozen=True, eq=False)
class Game:
    schema: Schema
    rows: Rows
    stakes: Stakes
    moves: Moves
    budget: float
    floor: float = 0.0
    traffic: Rows | None = None
    seed: int = 0
    n_jobs: int | None = None
    override: float | None = None  # the score from which every row is inspected
    confidence: float | None = None  # that the budget holds on new traffic

    @property
    def budget_is_thin(self) -> bool:
        """Whether a score's fit to the rows that carry the budget could break it on new ones."""
        benign = np.count_nonzero(~self.stakes.attacking)
        thin = benign * self.budget < _FEW_BENIGN_INSPECTED or self.confidence is not None
        return self.traffic is None and bool(thin)

    @property
    def budget_rows(self) -> float:
        """How many rows carry the budget, by Kish's effective count."""
        if self.traffic is not None:
            return self.traffic.shape[0]
        return float(1 / (self.stakes.traffic @ self.stakes.traffic))

    def spendable(self, budget: float) -> float:
        if self.confidence is None:
            return budget
        return confidence.spendable(budget, self.floor, self.budget_rows, self.confidence)

    @property
    def counts(self) -> Floats:
        """Weights as numbers of rows. Small ones, such as shares, are scaled up to mean 1."""
        weight = self.stakes.weight
        return weight / min(1.0, float(weight.mean()))

    def standing(self, score: Score) -> Standing:
        scores = score(self.rows, self.n_jobs)
        frontiers = frontiers_of(score, self.rows[self.stakes.attacking], self.moves, self.n_jobs)
        return Standing(scores, frontiers, (self.budgeted(score, scores),))

    def figures(self, standing: Standing, curve: Curve) -> Evaluation:
        adaptive = self.moves.threat.adaptive_share
        evasions = standing.frontiers.evasions(curve) if adaptive else None
        return assess(curve(standing.scores), evasions, self.stakes, adaptive)

    def loss(self, standing: Standing, curve: Curve) -> float:
        """The curve's loss under attack, in units of all attacks' value."""
        alarms = float(self.stakes.alarms @ curve(standing.scores))
        return 1 - self.figures(standing, curve).stopped + alarms

    def budgets(self, own: Budgeted, crossed: Standing) -> tuple[Budgeted, ...]:
        """A thin budget must hold on cross-fitted scores as well as on the score's own."""
        return (own, *crossed.budgeted) if self.budget_is_thin else (own,)

    def budgeted(
        self, score: Callable[[Rows, int | None], Floats], scores: Floats | None = None
    ) -> Budgeted:
        if self.traffic is None:
            return score(self.rows, self.n_jobs) if scores is None else scores, self.stakes.traffic
        count = self.traffic.shape[0]
        return score(self.traffic, self.n_jobs), np.full(count, 1 / count)
