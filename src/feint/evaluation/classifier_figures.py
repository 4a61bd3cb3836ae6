"""The figures of a hardened model's audit. Their keys are public, so each is spelt out here."""

from typing import Generic, Literal, NotRequired, TypedDict

from feint.evaluation.figures import (
    AuditFigures,
    CertificateFigures,
    ChangeFigures,
    Gain,
    Intervals,
    Part,
    SampleEvasion,
    Segment,
    Shares,
)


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
    certificate: CertificateFigures
    deletions: float
    noise: float
    attacked: str
    C: float
    results: dict[str, Errors[float | None]]
    fitted_deletions: float
    threats: list[ClassifierUnderThreat]
