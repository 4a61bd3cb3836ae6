"""What a fit leaves behind, and what a model file holds of it."""

from dataclasses import asdict, dataclass
from typing import Any

from feint.attacks.stakes import Stakes
from feint.columns import targets
from feint.columns.schema import Schema
from feint.columns.sketch import Sketch
from feint.core.certificate import Certificate
from feint.core.container import State, require
from feint.core.errors import InputError
from feint.core.types import Rows
from feint.inspection import arguments
from feint.inspection.game import Game
from feint.inspection.parity.rule import ParityRule
from feint.inspection.rule import Rule, StepRule, Trial
from feint.inspection.settings import Settings, as_threat
from feint.scores.profile import Profile
from feint.threat.moves import Moves
from feint.threat.threat import Threat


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

    def game(self, rows: Rows, stakes: Stakes, moves: Moves, traffic: Rows | None = None) -> Game:
        """For a refit to other rows, with the same settings."""
        settings = self.settings
        return Game(
            self.rule.schema,
            rows,
            stakes,
            moves,
            settings.budget,
            settings.floor,
            traffic,
            settings.random_state,
            override=settings.override,
            confidence=settings.budget_confidence,
        )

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
        stakes = arguments.as_stakes(self.settings, malicious, values)
        return Trial(
            rows, stakes, self.moves(threat), arguments.as_traffic(traffic, schema), n_jobs
        )

    def state(self) -> State:
        return {
            "kind": "inspection_policy",
            "settings": self.settings.state(),
            "schema": self.rule.schema.state(),
            "rule": self.rule.state(),
            "certificate": asdict(self.certificate),
            "budget_price": self.budget_price,
            "sufficient_budget": self.sufficient_budget,
            "classes": self.classes,
            "positive": self.positive,
            "own_score": self.own_score,
            "profile": None if self.profile is None else asdict(self.profile),
            "seen": None if self.seen is None else self.seen.state(),
            "override_cost": self.override_cost,
        }

    @classmethod
    def restore(cls, state: State, estimator: Any = None) -> "Fitted":
        require(state["kind"] == "inspection_policy", "kind")
        classes, positive, proof = state["classes"], state["positive"], state["certificate"]
        require(isinstance(classes, list) and len(set(classes)) == len(classes) == 2, "classes")
        require(type(positive) is int and positive in (0, 1), "positive")
        settings, schema = Settings.restore(state["settings"]), Schema.restore(state["schema"])
        fitted = cls(
            settings,
            ParityRule.restore(state["rule"], schema)
            if settings.parity
            else StepRule.restore(state["rule"], schema, estimator),
            Certificate(
                float(proof["lower"]),
                float(proof["upper"]),
                bool(proof["exact"]),
                str(proof["reason"]),
            ),
            float(state["budget_price"]),
            float(state["sufficient_budget"]),
            classes,
            positive,
            # In version 1, only a user's model has a slope.
            bool(
                state["own_score"]
                if "own_score" in state
                else "slope" not in state["rule"]["score"]
            ),
            None if state.get("profile") is None else Profile.restore(state["profile"]),
            None if state.get("seen") is None else Sketch.restore(state["seen"]),
            float(state.get("override_cost", 0.0)),
        )
        for threat in fitted.settings.threats:
            fitted.moves(threat)  # it must name columns that exist
        return fitted
