"""Results as JSON."""

from typing import Any

from feint.data.table_options import LabelValue
from feint.evaluation.figures import (
    certificate_figures,
    evaluation_figures,
    label_figures,
    threat_figures,
)
from feint.game.moves import Moves
from feint.inspection.fitted import Fitted
from feint.report.phrases import mutable_columns
from feint.workflows.comparison import Comparison


def report(
    fitted: Fitted, moves: Moves, labels: list[LabelValue], result: Comparison, notes: list[str]
) -> dict[str, Any]:
    schema = fitted.rule.schema
    return {
        "budget": fitted.settings.budget,
        "base_rate": fitted.settings.base_rate,
        "floor": fitted.settings.floor,
        "threat": threat_figures(moves.threat),
        "mutable_columns": mutable_columns(moves, schema),
        "labels": label_figures(labels),
        "rows": result.rows,
        "attacks": result.attacks,
        "results": {
            name: {
                "before": evaluation_figures(outcome.before),
                "after": evaluation_figures(outcome.after),
            }
            for name, outcome in result.outcomes.items()
        },
        "certificate": certificate_figures(fitted.certificate),
        "budget_price": fitted.budget_price,
        "sufficient_budget": fitted.sufficient_budget,
        "warnings": notes,
    }
