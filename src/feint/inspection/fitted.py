"""What a fit leaves behind, and what a model file holds of it."""

from dataclasses import asdict, dataclass
from typing import Any

from feint.columns.schema import Schema
from feint.core.certificate import Certificate
from feint.core.container import State, require
from feint.inspection import arguments
from feint.inspection.rule import Rule, Trial
from feint.inspection.settings import Settings, as_threat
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

    def moves(self, threat: Threat | None = None) -> Moves:
        chosen = self.settings.threat if threat is None else as_threat(threat)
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
        labels = arguments.as_labels(y, rows.shape[0])
        malicious = arguments.malicious_rows(labels, self.classes, self.positive)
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
        }

    @classmethod
    def restore(cls, state: State) -> "Fitted":
        require(state["kind"] == "inspection_policy", "kind")
        classes, positive, proof = state["classes"], state["positive"], state["certificate"]
        require(isinstance(classes, list) and len(set(classes)) == len(classes) == 2, "classes")
        require(type(positive) is int and positive in (0, 1), "positive")
        fitted = cls(
            Settings.restore(state["settings"]),
            Rule.restore(state["rule"], Schema.restore(state["schema"])),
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
        )
        fitted.moves()  # the threat must name columns that exist
        return fitted
