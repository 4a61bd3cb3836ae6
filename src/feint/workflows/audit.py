"""A saved model under attack, on a labelled table."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from feint.core.errors import InputError, warn
from feint.core.types import Bools, Rows
from feint.data.table_options import LabelValue, Reading
from feint.data.targets import as_weights
from feint.deletion.fitted import Hardened
from feint.evaluation.contest import Contest
from feint.evaluation.figures import label_figures
from feint.evaluation.hardened_audit import Labelled, audit_hardened
from feint.evaluation.policy_audit import Other, audit_policy
from feint.evaluation.records import Figures
from feint.evaluation.segments import Segments
from feint.game.threat import Threat
from feint.inspection import arguments
from feint.inspection.fitted import Fitted
from feint.inspection.rule import Trial
from feint.io.options import FileOptions
from feint.io.tables import blaming
from feint.model_file.common import CommandLine
from feint.model_file.file import ModelFile
from feint.report import phrases, summary
from feint.report.summary import described
from feint.workflows.audit_reading import Reader
from feint.workflows.cluster import Cluster
from feint.workflows.comparison import digest
from feint.workflows.labels import read_labels, require_classes
from feint.workflows.sample import Sample, row_values
from feint.workflows.spread import SpreadRule
from feint.workflows.threats import ThreatOptions, suited


@dataclass(frozen=True)
class Request:
    reading: Reading  # what it leaves empty is read as it was in the fit
    threats: ThreatOptions
    deletions: float | None = None
    by: str | None = None
    against: ModelFile | None = None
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
    saved: ModelFile, path: Path, options: FileOptions, request: Request, cluster: Cluster | None
) -> AuditResult:
    _require_fitting_options(saved, request)
    reading = _merged(saved, request.reading)
    models = [saved, request.against] if request.against else [saved]
    reader = Reader([file.model.rule for file in models], options, reading, request.by)
    encoded = reader.read(path, cluster)
    table = encoded.table
    if not request.reading.weight and reading.weight not in (None, *table.frame.columns):
        warn(f"The fit's weight column {reading.weight!r} is absent, so all rows count equally.")
        reading = replace(reading, weight=None)
    threats = []
    if isinstance(model := saved.model, Fitted):
        chosen = request.threats.threats(model.settings.threats)
        threats = [suited(own, model.rule.schema, reading, request.threats.file) for own in chosen]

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
        if isinstance(model, Fitted):
            figures = _of_policy(model, saved.command_line, threats, read, request, cluster)
    if isinstance(model, Hardened):
        figures, contest = _of_hardened(model, saved.command_line, read, request)
    for key, file, rows in zip(("overlap", "against_overlap"), models, read.rows, strict=False):
        if (own := file.command_line and file.command_line.data_digest) and own == digest(
            rows, labels
        ):
            figures[key] = 1.0
    for message in summary.overlaps(figures):
        warn(message)
    figures["labels"] = label_figures(label_values)
    return AuditResult(reading.label, label_values, figures, contest)


def _of_policy(
    fitted: Fitted,
    kept: CommandLine | None,
    threats: list[Threat],
    read: _Read,
    request: Request,
    cluster: Cluster | None,
) -> Figures:
    known, sample, other = read.known, read.sample.labelled, None
    weights = arguments.loss_weights(fitted.settings, sample.labels, sample.values)
    labelled, traffic = _split(read.rows[0], known)
    trials = [Trial(labelled, weights, fitted.moves(threat), traffic) for threat in threats]
    if request.against and isinstance(request.against.model, Fitted):
        other = Other(request.against.model, *_split(read.rows[1], known))
    # A threat that the fit did not meet gets the baselines that were tuned against its first.
    tuned = kept.baselines if kept else ({},) * len(fitted.settings.threats)
    own = fitted.settings.threats
    figures = audit_policy(
        fitted,
        [tuned[own.index(threat) if threat in own else 0] for threat in threats],
        trials,
        np.flatnonzero(known) + 1,
        read.segments,
        other,
        request.detailed,
        partial(SpreadRule, cluster=cluster),
    )
    return described(figures, fitted, trials)


def _of_hardened(
    fitted: Hardened, kept: CommandLine | None, read: _Read, request: Request
) -> tuple[Figures, Contest]:
    known, sample, other = read.known, read.sample.labelled, None
    weight = as_weights(sample.values.sample_weight, len(sample.labels))
    rows = Labelled(read.rows[0][known], sample.labels == 1, weight, np.flatnonzero(known) + 1)
    if request.against and isinstance(request.against.model, Hardened):
        other = request.against.model, read.rows[1][known]
    figures, contest = audit_hardened(
        fitted,
        kept.svm if kept else None,
        rows,
        request.deletions,
        read.segments,
        other,
        request.detailed,
    )
    figures["threats"][0]["description"] = phrases.deleter(contest.threat)
    return figures, contest


def _require_fitting_options(saved: ModelFile, request: Request) -> None:
    if request.against and type(request.against.model) is not type(saved.model):
        raise InputError(
            "One model is a policy and the other is hardened, so they meet different attackers. "
            "Give --against a model of the same kind."
        )
    if isinstance(saved.model, Fitted) and request.deletions is not None:
        raise InputError("--deletions is for a hardened model. A policy takes --delta or --threat.")
    if isinstance(saved.model, Hardened) and request.threats != ThreatOptions():
        raise InputError("--delta and --threat are for a policy. This model takes --deletions.")


def _split(rows: Rows, known: Bools) -> tuple[Rows, Rows | None]:
    """The labelled rows, and the traffic if there are others."""
    return (rows, None) if known.all() else (rows[known], rows)


def _merged(saved: ModelFile, given: Reading) -> Reading:
    kept = saved.command_line.table_options if saved.command_line else _implied(saved.model)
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


def _implied(model: Fitted | Hardened) -> Reading:
    """For a model fitted in Python, which knows at most its malicious class."""
    positive = model.positive if isinstance(model, Fitted) else model.rule.positive
    named = model.settings.pos_label is not None
    return Reading(label="", positive=(str(model.classes[positive]),) if named else ())
