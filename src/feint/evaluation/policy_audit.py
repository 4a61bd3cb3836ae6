"""The whole audit of a policy, or of a user's own threshold, against each threat."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext

import numpy as np

from feint.attacks.choice import evasions_of
from feint.attacks.measure import Attack
from feint.core.kernels import one_blas_thread
from feint.core.types import Ints
from feint.evaluation.figures import PolicyFigures, certificate_figures
from feint.evaluation.score_summary import leading_columns, score_histogram
from feint.evaluation.setting_figures import action_settings
from feint.evaluation.tables import Segments
from feint.evaluation.threat_audit import OtherPolicy, ThreatAudit
from feint.game.game import Game
from feint.inspection.fitted import FittedPolicy
from feint.inspection.own_threshold import OwnThreshold
from feint.scores.rule import Rule, additive_form, needs_model


def audit_policy(
    audited: FittedPolicy | OwnThreshold,
    baselines: Sequence[Mapping[str, Rule]],
    games: Sequence[Game],
    row_numbers: Ints,
    segments: Segments | None,
    other: OtherPolicy | None,
    detailed: bool = True,
    attack: Attack = evasions_of,
) -> PolicyFigures:
    """The games differ only in their threat. Without `detailed`, only the tables are made."""
    rule, rows, weights, budget = audited.rule, games[0].rows, games[0].weights, games[0].budget
    fitted = audited if isinstance(audited, FittedPolicy) else None
    figures: PolicyFigures = {
        "kind": "policy",
        "own_model": {"cut": audited.cut, "cut_is_probability": audited.cut_is_probability}
        if isinstance(audited, OwnThreshold)
        else None,
        "budget": budget.share,
        "base_rate": weights.base_rate,
        "floor": budget.floor,
        "override": budget.override,
        "override_cost": fitted.override_cost if fitted else 0.0,
        "budget_confidence": budget.confidence,
        "margin": budget.margin,
        "actions": action_settings(budget.actions, fitted.action_prices if fitted else ()),
        "rows": (rows if games[0].traffic is None else games[0].traffic).shape[0],
        "attacks": int(weights.malicious.sum()),
        "counts_attacks": bool(np.ptp(weights.attack_value[weights.attacking]) == 0),
        "certificate": certificate_figures(fitted.certificate) if fitted else None,
        "budget_price": fitted.budget_price if fitted else None,
        "sufficient_budget": fitted.sufficient_budget if fitted else None,
        "overlap": fitted.overlap(rows) if fitted else None,
        "against_overlap": other.fitted.overlap(other.rows) if other else None,
        "baselines_saved": bool(baselines[0]),
        "by": segments.column if segments else None,
        "threats": [],
    }
    for game, rivals in zip(games, baselines, strict=True):
        audit = ThreatAudit(rule, fitted, rivals, game)
        found = audit.tables(segments, other, attack)
        if detailed:
            # Only a user's model may have products long enough to gain from threads.
            with nullcontext() if needs_model(rule.score) else one_blas_thread():
                found = {**found, **audit.details(row_numbers)}
        figures["threats"].append(found)
    if detailed:
        additive = additive_form(rule.score)
        figures["scores"] = score_histogram(rule, rule.score(rows), weights)
        figures["weights"] = leading_columns(additive, rows) if additive else None
    return figures
