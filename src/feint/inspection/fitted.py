"""What a policy's fit leaves behind."""

from dataclasses import dataclass
from typing import Any

from feint.core.errors import InputError
from feint.core.types import Certificate, Rows
from feint.data.row_hashes import RowHashes
from feint.game.game import Game, LossWeights
from feint.game.moves import Moves
from feint.game.threat import Threat
from feint.inspection.settings import PolicySettings, as_threat
from feint.scores.histogram import ScoreHistogram
from feint.scores.rule import Rule


@dataclass(frozen=True)
class FittedPolicy:
    settings: PolicySettings
    rule: Rule
    certificate: Certificate
    budget_price: float
    sufficient_budget: float
    classes: list[Any]
    positive: int  # the index of the malicious class
    own_score: bool = False  # whether the score is feint's bounded one
    histogram: ScoreHistogram | None = None  # format version 1 has none
    seen: RowHashes | None = None  # likewise
    override_cost: float = 0.0

    def game(
        self, rows: Rows, weights: LossWeights, threat: Threat | None, traffic: Rows | None
    ) -> Game:
        """On other rows, with the same settings."""
        budget, seed = self.settings.as_budget(), self.settings.random_state
        return Game(self.rule.schema, rows, weights, self.moves(threat), budget, traffic, seed)

    def moves(self, threat: Threat | None = None) -> Moves:
        if threat is None and len(self.settings.threats) > 1:
            raise InputError("The policy was fitted to several threats. Choose one with threat=.")
        chosen = self.settings.threats[0] if threat is None else as_threat(threat)
        return Moves.resolve(chosen, self.rule.schema)

    def overlap(self, rows: Rows) -> float | None:
        """About what share of these rows the fit saw, if that can be told."""
        return None if self.seen is None else self.seen.shared(rows)
