"""The figures that audits and `--json` give. Their keys are public, so each is spelt out here."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Generic, Literal, NotRequired, TypeAlias, TypedDict, TypeVar

from feint.core.types import Certificate
from feint.data.table_options import LabelValue
from feint.game.threat import Threat

if TYPE_CHECKING:
    from feint.attacks.measure import Evaluation

Part = TypeVar("Part")
Shares: TypeAlias = dict[str, float | None]  # by a table's column; None where no row counts
Intervals: TypeAlias = dict[str, list[float] | None]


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


class Moments(TypedDict, Generic[Part]):
    """Before attackers adapt, and after."""

    before: Part
    after: Part


Results: TypeAlias = dict[str, Moments[EvaluationFigures]]  # for each method


class Gain(TypedDict):
    gain: float
    interval: list[float]


class Gains(TypedDict):
    caught: Gain
    forfeited: Gain
    stopped: Gain
    exact: NotRequired[bool]


class Segment(TypedDict):
    value: str | None
    values: int  # how many of the column's values it pools
    rows: int
    share_of_value: float
    attacks: int


class ShareTable(TypedDict):
    results: dict[str, Moments[Shares]]
    intervals: dict[str, Moments[Intervals]]


class SegmentShares(Segment, ShareTable):
    pass


class SweepPoint(TypedDict):
    budget: NotRequired[float]
    delta: NotRequired[float]
    policy: EvaluationFigures
    intervals: Intervals
    top_scores: EvaluationFigures


class Truth(TypedDict):
    delta: float
    decay: str


class Guess(TypedDict):
    delta: float
    results: list[EvaluationFigures]  # against each truth


class WrongGuess(TypedDict):
    truths: list[Truth]
    saved: list[EvaluationFigures]
    retrained: bool
    fitted: list[Guess] | None


class LimitPoint(TypedDict):
    changes: int
    policy: EvaluationFigures
    free: EvaluationFigures
    top_scores: NotRequired[EvaluationFigures]


class ColumnShare(TypedDict):
    column: str | int
    share: float


class ChangeFigures(TypedDict):
    share_changed: float
    mean_changes: float | None
    columns: list[ColumnShare]
    delta: NotRequired[float]
    exact: NotRequired[bool]


class Lock(TypedDict):
    column: str | int
    as_saved: Gains
    refitted: Gains | None
    retrained: Gains | None


EditFigures = TypedDict(
    "EditFigures",
    {"column": str | int, "from": str | float | None, "to": str | float | None, "text": str},
)


class SampleEvasion(TypedDict):
    row: int
    probability_before: NotRequired[float]  # these three are a policy's
    probability_after: NotRequired[float]
    value_kept: NotRequired[float]
    cost: NotRequired[float]  # and this is a classifier's
    edits: list[EditFigures]


class ThreatDetails(TypedDict, total=False):
    """Only a detailed audit has them. A sweep is None where nothing could be refitted."""

    swept_rows: int
    swept_attacks: int
    by_budget: list[SweepPoint] | None
    by_delta: list[SweepPoint] | None
    wrong_guess: WrongGuess
    by_changes: list[LimitPoint]
    changes: ChangeFigures
    locks: list[Lock]
    evasions: list[SampleEvasion]


class PolicyUnderThreat(ThreatDetails):
    threat: ThreatFigures
    results: Results
    intervals: dict[str, Moments[Intervals]]
    against: Gains | None
    segments: list[SegmentShares] | None
    description: NotRequired[str]  # `report` adds these two
    mutable_columns: NotRequired[list[str | int]]


class ScoreFigures(TypedDict):
    edges: list[float]
    benign: list[float]
    malicious: list[float]
    thresholds: list[float] | None
    heights: list[float] | None


class LevelWeight(TypedDict):
    level: str
    weight: float


class ColumnWeights(TypedDict):
    column: str | int
    kind: str
    spread: float
    levels: list[LevelWeight]


class AuditFigures(TypedDict):
    """What the audits of both kinds of model have."""

    rows: int
    attacks: int
    certificate: CertificateFigures
    overlap: float | None  # the share of the rows that the fit saw
    against_overlap: float | None
    baselines_saved: bool
    by: str | None
    warnings: NotRequired[list[str]]
    labels: NotRequired[list[LabelFigures]]  # the command adds these four
    model: NotRequired[str]
    data: NotRequired[str]
    against: NotRequired[str | None]


class PolicyFigures(AuditFigures):
    threat: NotRequired[ThreatFigures]  # these three repeat the first threat's
    mutable_columns: NotRequired[list[str | int]]
    results: NotRequired[Results]
    kind: Literal["policy"]
    budget: float
    base_rate: float | None
    floor: float
    override: float | None
    override_cost: float
    budget_confidence: float | None
    counts_attacks: bool
    budget_price: float
    sufficient_budget: float
    threats: list[PolicyUnderThreat]
    scores: NotRequired[ScoreFigures]
    weights: NotRequired[list[ColumnWeights] | None]


class Errors(TypedDict, Generic[Part]):
    """A classifier's errors, or their intervals."""

    exact: NotRequired[bool]
    error: Part
    class_error: dict[str, Part]
    attacked_error: Part
    class_attacked_error: dict[str, Part]
    random_error: NotRequired[Part]


class ErrorTable(TypedDict):
    results: dict[str, Errors[float | None]]
    intervals: dict[str, Errors[list[float] | None]]


class SegmentErrors(Segment, ErrorTable):
    pass


class DeletionPoint(TypedDict):
    deletions: float
    results: dict[str, Shares]
    intervals: dict[str, Intervals]


class CertificateShares(TypedDict):
    up_to: list[float]
    malicious: list[float]
    benign: list[float]


class ClassifierUnderThreat(ErrorTable):
    attacks: int
    against: dict[Literal["error"], Gain] | None
    segments: list[SegmentErrors] | None
    by_deletions: list[DeletionPoint]
    certificates: CertificateShares
    changes: ChangeFigures
    evasions: list[SampleEvasion]
    description: NotRequired[str]  # `report` adds it


class ClassifierFigures(AuditFigures):
    kind: Literal["hardened"]
    deletions: float
    noise: float
    attacked: str
    C: float
    results: dict[str, Errors[float | None]]
    fitted_deletions: float
    threats: list[ClassifierUnderThreat]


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


def evaluation_figures(evaluation: "Evaluation") -> EvaluationFigures:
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
