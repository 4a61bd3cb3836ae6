"""The figures that audits and `--json` give. Their keys are public, so each is spelt out here."""

import math
from collections.abc import Iterable
from typing import TypedDict

from feint.attacks.measure import Evaluation
from feint.core.certificate import Certificate
from feint.data.table_options import LabelValue
from feint.game.threat import Threat


class ThreatFigures(TypedDict):
    delta: float
    decay: str
    adaptive_share: float
    costs: dict[str | int, float]
    immutable: list[str | int]
    mutable: list[str | int] | None
    increase_only: list[str | int]
    decrease_only: list[str | int]
    max_changes: int | None
    time_limit: float | None


class CertificateFigures(TypedDict):
    lower: float
    upper: float
    exact: bool
    reason: str


class LabelFigures(TypedDict):
    value: str
    meaning: str
    rows: int


class EvaluationFigures(TypedDict):
    caught: float
    forfeited: float
    stopped: float
    utility: float
    caught_worst: float
    precision: float | None
    inspected: float
    inspected_after: float
    exact: bool


def known(value: float) -> float | None:
    """JSON has no NaN."""
    return None if math.isnan(value) else value


def threat_figures(threat: Threat) -> ThreatFigures:
    return {
        "delta": threat.delta,
        "decay": threat.decay,
        "adaptive_share": threat.adaptive_share,
        "costs": dict(threat.costs),
        "immutable": list(threat.immutable),
        "mutable": None if threat.mutable is None else list(threat.mutable),
        "increase_only": list(threat.increase_only),
        "decrease_only": list(threat.decrease_only),
        "max_changes": threat.max_changes,
        "time_limit": threat.time_limit,
    }


def certificate_figures(proof: Certificate) -> CertificateFigures:
    return {
        "lower": proof.lower,
        "upper": proof.upper,
        "exact": proof.exact,
        "reason": proof.reason,
    }


def label_figures(labels: Iterable[LabelValue]) -> list[LabelFigures]:
    return [{"value": one.value, "meaning": one.meaning, "rows": one.rows} for one in labels]


def evaluation_figures(evaluation: Evaluation) -> EvaluationFigures:
    return {
        "caught": evaluation.caught,
        "forfeited": evaluation.forfeited,
        "stopped": evaluation.stopped,
        "utility": evaluation.utility,
        "caught_worst": evaluation.caught_worst,
        "precision": known(evaluation.precision),
        "inspected": evaluation.inspected,
        "inspected_after": evaluation.inspected_after,
        "exact": evaluation.exact,
    }
