"""The problem that a policy is fitted to or measured in: rows, attacker and budget."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from feint.core.types import Bools, Floats, Rows
from feint.data.schema import Schema
from feint.game.budget import Budget
from feint.game.moves import Moves
from feint.game.weights import LossWeights

_FEW_BENIGN_INSPECTED = 200

# The scores of rows on which the budget must hold, and each one's share of traffic.
Budgeted: TypeAlias = tuple[Floats, Floats]


@dataclass(frozen=True, eq=False)
class Game:
    schema: Schema
    rows: Rows
    weights: LossWeights
    moves: Moves
    budget: Budget
    traffic: Rows | None = None  # rows without labels, on which alone the budget then counts
    seed: int = 0
    n_jobs: int | None = None

    def with_budget(self, **changes: Any) -> "Game":
        return replace(self, budget=replace(self.budget, **changes))

    def facing(self, moves: Moves) -> "Game":
        return replace(self, moves=moves)

    def take(self, rows: Bools) -> "Game":
        return replace(self, rows=self.rows[rows], weights=self.weights.take(rows))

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

    def budgets(self, own: Budgeted, crossed: tuple[Budgeted, ...]) -> tuple[Budgeted, ...]:
        """A thin budget must hold on cross-fitted scores as well as on the score's own."""
        return (own, *crossed) if self.budget_is_thin else (own,)

    def budgeted(
        self, score: Callable[[Rows, int | None], Floats], scores: Floats | None = None
    ) -> Budgeted:
        if self.traffic is None:
            return score(self.rows, self.n_jobs) if scores is None else scores, self.weights.traffic
        count = self.traffic.shape[0]
        return score(self.traffic, self.n_jobs), np.full(count, 1 / count)
