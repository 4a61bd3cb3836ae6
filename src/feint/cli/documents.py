"""Results as JSON."""

from dataclasses import asdict
from typing import Any

from feint.evaluation.records import plain
from feint.inspection.fitted import Fitted
from feint.report.phrases import mutable_columns
from feint.threat.moves import Moves
from feint.workflows.comparison import Comparison
from feint.workflows.labels import LabelValue


def report(
    fitted: Fitted, moves: Moves, labels: list[LabelValue], result: Comparison, notes: list[str]
) -> dict[str, Any]:
    schema = fitted.rule.schema
    return {
        "budget": fitted.settings.budget,
        "base_rate": fitted.settings.base_rate,
        "floor": fitted.settings.floor,
        "threat": asdict(moves.threat),
        "mutable_columns": mutable_columns(moves, schema),
        "labels": [asdict(entry) for entry in labels],
        "rows": result.rows,
        "attacks": result.attacks,
        "results": {
            name: {"before": plain(outcome.before), "after": plain(outcome.after)}
            for name, outcome in result.outcomes.items()
        },
        "certificate": asdict(fitted.certificate),
        "budget_price": fitted.budget_price,
        "sufficient_budget": fitted.sufficient_budget,
        "warnings": notes,
    }
