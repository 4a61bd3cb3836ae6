"""A saved model under attack, on a labelled table."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np

from feint.columns.targets import as_weights
from feint.core.errors import InputError, warn
from feint.core.types import Bools, Rows
from feint.evaluation.contest import Contest
from feint.evaluation.hardened_audit import Labelled, audit_hardened
from feint.evaluation.policy_audit import Other, audit_policy
from feint.evaluation.records import Figures
from feint.evaluation.segments import Segments
from feint.files.options import FileOptions
from feint.files.tables import blaming
from feint.inspection import arguments
from feint.inspection.rule import Trial
from feint.report import phrases, summary
from feint.report.audit import described
from feint.threat.threat import Threat
from feint.workflows.audit_reading import Reader
from feint.workflows.cluster import Cluster
from feint.workflows.comparison import digest
from feint.workflows.hardened import SavedHardened
from feint.workflows.labels import LabelValue, read_labels, require_classes
from feint.workflows.options import Reading
from feint.workflows.sample import Sample, row_values
from feint.workflows.saved import Saved
from feint.workflows.spread import SpreadRule
from feint.workflows.threats import ThreatOptions, suited

Model: TypeAlias = Saved | SavedHardened


@dataclass(frozen=True)
class Request:
    reading: Reading  # what it leaves empty is read as it was in the fit
    threats: ThreatOptions
    deletions: float | None = None
    by: str | None = None
    against: Model | None = None
    detailed: bool = True  # or else only the tables


@dataclass(frozen=True)
class AuditResult:
    label: str
    label_values: list[LabelValue]
    figures: Figures
    contest: Contest | None  # of a hardened model


@dataclass(frozen=True)
class _Read:
    sample: Sample  # with its unlabelled rows
    rows: list[Rows]  # as the model reads them, and as the other one does
    segments: Segments | None  # of the labelled rows

    @property
    def known(self) -> Bools:
        return ~np.isnan(self.sample.labels)


def audit_file(
    saved: Model, path: Path, options: FileOptions, request: Request, cluster: Cluster | None
) -> AuditResult:
    _require_fitting_options(saved, request)
    reading = _merged(saved, request.reading)
    models = [saved, request.against] if request.against else [saved]
    reader = Reader([model.rule for model in models], options, reading, request.by)
    encoded = reader.read(path, cluster)
    table = encoded.table
    if not request.reading.weight and reading.weight not in (None, *table.frame.columns):
        warn(f"The fit's weight column {reading.weight!r} is absent, so all rows count equally.")
        reading = replace(reading, weight=None)
    threats = []
    if isinstance(saved, Saved):
        chosen = request.threats.threats(saved.fitted.settings.threats)
        threats = [suited(own, saved.rule.schema, reading, request.threats.file) for own in chosen]

    with blaming(table.name):
        labels, label_values = read_labels(table.column(reading.label), reading)
        require_classes(reading.label, label_values, ("malicious",))
        segments, contest = None, None
        if request.by is not None:
            segments = Segments(request.by, table.column(request.by).filter(~np.isnan(labels)))
        sample = Sample(table.frame, labels, row_values(table, reading, labels))
        read = _Read(sample, encoded.rows, segments)
        for unseen in encoded.unseen:
            unseen.warn()
        if isinstance(saved, Saved):
            figures = _of_policy(saved, threats, read, request, cluster)
    if isinstance(saved, SavedHardened):
        figures, contest = _of_hardened(saved, read, request)

    for key, model, rows in zip(("overlap", "against_overlap"), models, read.rows, strict=False):
        if (
            isinstance(model, Saved)
            and model.data_digest
            and model.data_digest == digest(rows, labels)
        ):
            figures[key] = 1.0
    for message in summary.overlaps(figures):
        warn(message)
    figures["labels"] = [asdict(entry) for entry in label_values]
    return AuditResult(reading.label, label_values, figures, contest)


def _of_policy(
    saved: Saved, threats: list[Threat], read: _Read, request: Request, cluster: Cluster | None
) -> Figures:
    fitted, known, sample, other = saved.fitted, read.known, read.sample.labelled, None
    stakes = arguments.as_stakes(fitted.settings, sample.labels, sample.values)
    labelled, traffic = _split(read.rows[0], known)
    trials = [Trial(labelled, stakes, fitted.moves(threat), traffic) for threat in threats]
    if isinstance(request.against, Saved):
        other = Other(request.against.fitted, *_split(read.rows[1], known))
    figures = audit_policy(
        fitted,
        [saved.tuned_against(threat) for threat in threats],
        trials,
        np.flatnonzero(known) + 1,
        read.segments,
        other,
        request.detailed,
        partial(SpreadRule, cluster=cluster),
    )
    return described(figures, fitted, trials)


def _of_hardened(saved: SavedHardened, read: _Read, request: Request) -> tuple[Figures, Contest]:
    known, sample, other = read.known, read.sample.labelled, None
    weight = as_weights(sample.values.sample_weight, len(sample.labels))
    rows = Labelled(read.rows[0][known], sample.labels == 1, weight, np.flatnonzero(known) + 1)
    if isinstance(request.against, SavedHardened):
        other = request.against.fitted, read.rows[1][known]
    figures, contest = audit_hardened(
        saved.fitted, saved.svm, rows, request.deletions, read.segments, other, request.detailed
    )
    figures["threats"][0]["description"] = phrases.deleter(contest.threat)
    return figures, contest


def _require_fitting_options(saved: Model, request: Request) -> None:
    if request.against and type(request.against) is not type(saved):
        raise InputError(
            "One model is a policy and the other is hardened, so they meet different attackers. "
            "Give --against a model of the same kind."
        )
    if isinstance(saved, Saved) and request.deletions is not None:
        raise InputError("--deletions is for a hardened model. A policy takes --delta or --threat.")
    if isinstance(saved, SavedHardened) and request.threats != ThreatOptions():
        raise InputError("--delta and --threat are for a policy. This model takes --deletions.")


def _split(rows: Rows, known: Bools) -> tuple[Rows, Rows | None]:
    """The labelled rows, and the traffic if there are others."""
    return (rows, None) if known.all() else (rows[known], rows)


def _merged(saved: Model, given: Reading) -> Reading:
    kept = saved.reading or Reading(label="", positive=_positive_class(saved))
    label = given.label or kept.label
    if not label:
        raise InputError("The model file names no label column. Give it with --label.")
    classes = given if given.positive or given.negative else kept
    return replace(
        kept,
        label=label,
        positive=classes.positive,
        negative=classes.negative,
        unlabelled=given.unlabelled or kept.unlabelled,
        weight=given.weight or kept.weight,
    )


def _positive_class(saved: Model) -> tuple[str, ...]:
    positive = saved.fitted.positive if isinstance(saved, Saved) else saved.rule.positive
    fitted = saved.fitted
    return () if fitted.settings.pos_label is None else (str(fitted.classes[positive]),)
