"""The figures that audits and `--json` give. Their keys are public, so each is spelt out here."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Generic, Literal, NotRequired, TypeAlias, TypedDict, TypeVar

from feint.core.types import Certificate
from feint.data.table_options import LabelValue
from feint.evaluation.setting_figures import ActionSetting, Money, ThreatFigures

if TYPE_CHECKING:
    from feint.attacks.measure import Evaluation

Part = TypeVar("Part")
Shares: TypeAlias = dict[str, float | None]  # by a table's column; None where no row counts
Intervals: TypeAlias = dict[str, list[float] | None]


class CertificateFigures(TypedDict):
    lower: float
    upper: float
    exact: bool
    reason: str


class LabelFigures(TypedDict):
    value: str
    meaning: str
    rows: int


class ActionFigures(TypedDict):
    inspected: float
    inspected_after: float
    caught: float
    precision: float | None
    false_alarms: float
    false_alarm_cost: float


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
    by_action: NotRequired[dict[str, ActionFigures]]  # in the opening table, if actions are named


class Moments(TypedDict, Generic[Part]):
    """Before attackers adapt, and after."""

    before: Part
    after: Part


Results: TypeAlias = dict[str, Moments[EvaluationFigures]]  # for each method


class Comparison(TypedDict):
    """A policy beside its baselines, against one threat."""

    threat: ThreatFigures
    results: Results
    losses: dict[str, Moments[float]]  # what is not stopped, plus the cost of false alarms
    models: dict[str, str]  # whose score each baseline uses
    money: Money | None


class RetryPoint(TypedDict):
    tries: int
    by_id: float
    by_unit: float


class OneChange(TypedDict):
    """A change pays if it makes `−log(1 − q)` fall by more than its cost has `allowed`."""

    column: str | int
    cost: float
    allowed: float
    fall: float | None  # None if it escapes from q = 1
    exact: bool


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
    one_change: list[OneChange]


class PolicyUnderThreat(Comparison, ThreatDetails):
    retries: list[RetryPoint]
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
    actions: dict[str, list[float]] | None  # each named action's probability on each step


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
    overlap: float | None  # the share of the rows that the fit saw
    against_overlap: float | None
    baselines_saved: bool
    by: str | None
    warnings: NotRequired[list[str]]
    labels: NotRequired[list[LabelFigures]]  # the command adds these four
    model: NotRequired[str]
    data: NotRequired[str]
    against: NotRequired[str | None]


class OwnModelFigures(TypedDict):
    cut: float | None  # None where a budget placed it
    cut_is_probability: bool


class PolicyFigures(AuditFigures):
    threat: NotRequired[ThreatFigures]  # these six repeat the first threat's
    mutable_columns: NotRequired[list[str | int]]
    results: NotRequired[Results]
    losses: NotRequired[dict[str, Moments[float]]]
    models: NotRequired[dict[str, str]]
    money: NotRequired[Money | None]
    kind: Literal["policy"]
    budget: float
    base_rate: float | None
    floor: float
    override: float | None
    override_cost: float
    budget_confidence: float | None
    counts_attacks: bool
    own_model: OwnModelFigures | None  # if that is what was audited, and no policy
    certificate: CertificateFigures | None  # only a policy has these three
    budget_price: float | None
    sufficient_budget: float | None
    margin: float
    actions: list[ActionSetting] | None
    threats: list[PolicyUnderThreat]
    scores: NotRequired[ScoreFigures]
    weights: NotRequired[list[ColumnWeights] | None]


def known(value: float) -> float | None:
    """JSON has no NaN."""
    return None if math.isnan(value) else value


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


def action_figures(evaluation: "Evaluation") -> dict[str, ActionFigures]:
    return {
        name: {
            "inspected": own.inspected,
            "inspected_after": own.inspected_after,
            "caught": own.caught,
            "precision": known(own.precision),
            "false_alarms": own.false_alarms,
            "false_alarm_cost": own.false_alarm_cost,
        }
        for name, own in evaluation.by_action.items()
    }
