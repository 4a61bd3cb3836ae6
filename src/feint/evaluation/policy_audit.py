"""A policy's whole audit, against each of its threats."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from feint.core.errors import InputError
from feint.core.types import Ints, Rows
from feint.data.schema import Schema
from feint.evaluation import anatomy
from feint.evaluation.figures import certificate_figures
from feint.evaluation.records import Figures, Spread
from feint.evaluation.segments import Segments
from feint.evaluation.study import Study
from feint.game.moves import Moves
from feint.game.threat import Threat
from feint.inspection.fitted import Fitted
from feint.inspection.rule import Rule, StepRule, Trial
from feint.scores.additive import AdditiveScore


@dataclass(frozen=True)
class Other:
    """A policy to compare with, and the audit's rows as it reads them."""

    fitted: Fitted
    rows: Rows
    traffic: Rows | None

    def meeting(self, trial: Trial) -> tuple[Rule, Trial]:
        schema = self.fitted.rule.schema
        moves = Moves.resolve(_over(schema, trial.moves.threat), schema)
        return self.fitted.rule, replace(trial, rows=self.rows, moves=moves, traffic=self.traffic)


def audit_policy(
    fitted: Fitted,
    baselines: Sequence[Mapping[str, Rule]],
    trials: Sequence[Trial],
    row_numbers: Ints,
    segments: Segments | None,
    other: Other | None,
    detailed: bool = True,
    spread: Spread | None = None,
) -> Figures:
    """The trials differ only in their threat. Without `detailed`, only the tables are made."""
    settings, rule, rows, weights = fitted.settings, fitted.rule, trials[0].rows, trials[0].weights
    figures: Figures = {
        "kind": "policy",
        "budget": settings.budget,
        "base_rate": settings.base_rate,
        "floor": settings.floor,
        "override": settings.override,
        "override_cost": fitted.override_cost,
        "budget_confidence": settings.budget_confidence,
        "rows": (rows if trials[0].traffic is None else trials[0].traffic).shape[0],
        "attacks": int(weights.malicious.sum()),
        "counts_attacks": bool(np.ptp(weights.attack_value[weights.attacking]) == 0),
        "certificate": certificate_figures(fitted.certificate),
        "budget_price": fitted.budget_price,
        "sufficient_budget": fitted.sufficient_budget,
        "overlap": fitted.seen and fitted.seen.shared(rows),
        "against_overlap": other and other.fitted.seen and other.fitted.seen.shared(other.rows),
        "baselines_saved": bool(baselines[0]),
        "by": segments and segments.column,
        "threats": [],
    }
    for trial, rivals in zip(trials, baselines, strict=True):
        against = other.meeting(trial) if other else None
        study = Study(fitted, rivals, trial, row_numbers, segments, against, spread)
        figures["threats"].append(study.headline() | (study.details() if detailed else {}))
    if detailed:
        score = rule.score if isinstance(rule, StepRule) else None
        figures["scores"] = anatomy.score_histogram(rule, rule.score(rows), weights)
        figures["weights"] = None
        if isinstance(score, AdditiveScore):
            figures["weights"] = anatomy.leading_columns(score, rows)
    return figures


def _over(schema: Schema, threat: Threat) -> Threat:
    """The threat, without the columns that another model does not have."""

    def known(key: str | int) -> bool:
        try:
            Moves.resolve(Threat(immutable=[key]), schema)
        except InputError:
            return False
        return True

    return replace(
        threat,
        costs={key: cost for key, cost in threat.costs.items() if known(key)},
        immutable=list(filter(known, threat.immutable)),
        mutable=None if threat.mutable is None else list(filter(known, threat.mutable)),
        increase_only=list(filter(known, threat.increase_only)),
        decrease_only=list(filter(known, threat.decrease_only)),
    )
