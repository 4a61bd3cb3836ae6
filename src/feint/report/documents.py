"""What `feint fit` and `feint harden` print as JSON. Each key is spelt out here."""

from typing import Any

import numpy as np

from feint.evaluation import figures
from feint.evaluation.classifier_figures import Errors
from feint.evaluation.comparison import FitResult, HardenResult
from feint.evaluation.deletions import DeletionEvaluation, error_against
from feint.evaluation.setting_figures import action_settings
from feint.report.threat_wording import mutable_columns


def fit_document(result: FitResult, target: float | None, notes: list[str]) -> dict[str, Any]:
    fitted, settings = result.fitted, result.fitted.settings
    threats, choice, static = result.held_out, fitted.choice, fitted.static
    return {
        "budget": settings.budget,
        "base_rate": settings.base_rate,
        "floor": settings.floor,
        "threat": threats[0]["threat"],
        "mutable_columns": mutable_columns(fitted.moves(settings.threats[0]), fitted.rule.schema),
        "labels": figures.label_figures(result.label_values),
        "rows": result.held_out_rows,
        "attacks": result.held_out_attacks,
        "results": threats[0]["results"],
        "certificate": figures.certificate_figures(fitted.certificate),
        "budget_price": fitted.budget_price,
        "sufficient_budget": fitted.sufficient_budget,
        "warnings": notes,
        "held_out": result.held_out_by,
        "spent": result.spent,
        "held_out_budget": result.held_out_budget,
        "target_stopped": target,
        "budget_confidence": settings.budget_confidence,
        "override": settings.override,
        "override_cost": fitted.override_cost,
        "threats": threats,
        "losses": threats[0]["losses"],
        "models": threats[0]["models"],
        "money": threats[0]["money"],
        "actions": action_settings(settings.actions, fitted.action_prices),
        "margin": settings.margin_used,
        "max_static_loss": settings.max_static_loss,
        "static": static
        and {"top_scores": static.top_scores, "caught": static.caught, "cost": static.cost},
        "score": choice
        and {
            "chosen": choice.chosen,
            "losses": dict(choice.losses),
            "skipped": choice.skipped,
            "gate_gain": choice.gate_gain,
        },
    }


def harden_document(result: HardenResult, notes: list[str]) -> dict[str, Any]:
    held, threat = result.held_out, result.held_out.threat
    # Up to three times N, in whole features where values are equal.
    steps = np.linspace(0, 3 * max(threat.deletions, threat.unit), 13)
    steps = np.unique(threat.unit * np.round(steps / threat.unit) if threat.unit else steps)
    steps = steps[steps < threat.total]
    errors = {
        name: error_against(steps, own, held.weight).tolist() for name, own in held.needed.items()
    }
    return {
        "deletions": threat.deletions,
        "noise": threat.noise,
        "attacked": threat.attacked,
        "C": result.fitted.settings.C,
        "labels": figures.label_figures(result.label_values),
        "rows": len(held.malicious),
        "attacks": int(held.malicious.sum()),
        "results": {name: _errors(outcome) for name, outcome in held.outcomes.items()},
        "error_against_deletions": {"deletions": steps.tolist(), **errors},
        "certificate": figures.certificate_figures(result.fitted.certificate),
        "warnings": notes,
        "held_out": result.held_out_by,
        "svm_C": result.svm_penalty,
    }


def _errors(outcome: DeletionEvaluation) -> Errors[float | None]:
    before, after = outcome.class_error, outcome.class_attacked_error
    return {
        "error": figures.known(outcome.error),
        "attacked_error": figures.known(outcome.attacked_error),
        "random_error": figures.known(outcome.random_error),
        "class_error": {name: figures.known(share) for name, share in before.items()},
        "class_attacked_error": {name: figures.known(share) for name, share in after.items()},
        "exact": outcome.exact,
    }
