"""What a policy's fit leaves behind."""

from dataclasses import dataclass
from typing import Any

from feint.core.certificate import Certificate
from feint.core.errors import InputError
from feint.core.types import Rows
from feint.data import targets
from feint.data.sketch import Sketch
from feint.game.moves import Moves
from feint.game.threat import Threat
from feint.game.weights import LossWeights
from feint.inspection import arguments
from feint.inspection.game import Game
from feint.inspection.rule import Rule, Trial
from feint.inspection.settings import Settings, as_threat
from feint.scores.profile import Profile


@dataclass(frozen=True)
class Fitted:
    settings: Settings
    rule: Rule
    certificate: Certificate
    budget_price: float
    sufficient_budget: float
    classes: list[Any]
    positive: int  # the index of the malicious class
    own_score: bool = False  # whether the score is feint's bounded one
    profile: Profile | None = None  # format version 1 has none
    seen: Sketch | None = None  # likewise
    override_cost: float = 0.0

    def game(
        self, rows: Rows, weights: LossWeights, moves: Moves, traffic: Rows | None = None
    ) -> Game:
        """On other rows, with the same settings."""
        budget, seed = self.settings.as_budget(), self.settings.random_state
        return Game(self.rule.schema, rows, weights, moves, budget, traffic, seed)

    def moves(self, threat: Threat | None = None) -> Moves:
        if threat is None and len(self.settings.threats) > 1:
            raise InputError("The policy was fitted to several threats. Choose one with threat=.")
        chosen = self.settings.threats[0] if threat is None else as_threat(threat)
        return Moves.resolve(chosen, self.rule.schema)

    def trial(
        self,
        X: Any,
        y: Any,
        values: arguments.RowValues,
        traffic: Any = None,
        threat: Threat | None = None,
        n_jobs: int | None = None,
    ) -> Trial:
        schema = self.rule.schema
        rows = schema.rows(X)
        labels = targets.as_labels(y, rows.shape[0])
        malicious = targets.malicious_rows(labels, self.classes, self.positive)
        weights = arguments.loss_weights(self.settings, malicious, values)
        return Trial(
            rows, weights, self.moves(threat), arguments.as_traffic(traffic, schema), n_jobs
        )
