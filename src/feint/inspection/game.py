"""Everything that a fit is given, and how one score stands in it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from feint.attacks.choice import frontiers_of
from feint.attacks.frontiers import Frontiers
from feint.attacks.measure import Evaluation, assess
from feint.core.types import Floats, Rows
from feint.data.schema import Schema
from feint.game.budget import Budget
from feint.game.moves import Moves
from feint.game.weights import LossWeights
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
    weights: LossWeights
    moves: Moves
    budget: Budget
    traffic: Rows | None = None
    seed: int = 0
    n_jobs: int | None = None

    def with_budget(self, **changes: Any) -> "Game":
        return replace(self, budget=replace(self.budget, **changes))

    @property
    def budget_is_thin(self) -> bool:
        """Whether a score's fit to the rows that carry the budget could break it on new ones."""
        benign = np.count_nonzero(~self.weights.attacking)
        thin = (
            benign * self.budget.share < _FEW_BENIGN_INSPECTED or self.budget.confidence is not None
        )
        return self.traffic is None and bool(thin)

    @property
    def budget_rows(self) -> float:
        """How many rows carry the budget, by Kish's effective count."""
        if self.traffic is not None:
            return self.traffic.shape[0]
        return float(1 / (self.weights.traffic @ self.weights.traffic))

    def spendable(self, share: float) -> float:
        """How much of a budget of this `share` the game's own rows may take."""
        if self.budget.confidence is None:
            return share
        return replace(self.budget, share=share).spendable(self.budget_rows)

    @property
    def counts(self) -> Floats:
        """Weights as numbers of rows. Small ones, such as shares, are scaled up to mean 1."""
        weight = self.weights.weight
        return weight / min(1.0, float(weight.mean()))

    def standing(self, score: Score) -> Standing:
        scores = score(self.rows, self.n_jobs)
        frontiers = frontiers_of(score, self.rows[self.weights.attacking], self.moves, self.n_jobs)
        return Standing(scores, frontiers, (self.budgeted(score, scores),))

    def figures(self, standing: Standing, curve: Curve) -> Evaluation:
        adaptive = self.moves.threat.adaptive_share
        evasions = standing.frontiers.evasions(curve) if adaptive else None
        return assess(curve(standing.scores), evasions, self.weights, adaptive)

    def loss(self, standing: Standing, curve: Curve) -> float:
        """The curve's loss under attack, in units of all attacks' value."""
        alarms = float(self.weights.alarms @ curve(standing.scores))
        return 1 - self.figures(standing, curve).stopped + alarms

    def budgets(self, own: Budgeted, crossed: Standing) -> tuple[Budgeted, ...]:
        """A thin budget must hold on cross-fitted scores as well as on the score's own."""
        return (own, *crossed.budgeted) if self.budget_is_thin else (own,)

    def budgeted(
        self, score: Callable[[Rows, int | None], Floats], scores: Floats | None = None
    ) -> Budgeted:
        if self.traffic is None:
            return score(self.rows, self.n_jobs) if scores is None else scores, self.weights.traffic
        count = self.traffic.shape[0]
        return score(self.traffic, self.n_jobs), np.full(count, 1 / count)
