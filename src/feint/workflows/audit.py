"""A saved model under attack, on a labelled table."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from feint.core.errors import InputError, warn
from feint.core.types import Bools, Floats, Rows
from feint.data.table_options import LabelValue, TableOptions
from feint.data.targets import as_weights
from feint.deletion.fitted import FittedClassifier
from feint.evaluation.classifier_audit import LabelledRows, audit_classifier
from feint.evaluation.classifier_figures import ClassifierFigures
from feint.evaluation.comparison import DeletionComparison
from feint.evaluation.figures import PolicyFigures, label_figures
from feint.evaluation.policy_audit import audit_policy
from feint.evaluation.tables import Segments
from feint.evaluation.threat_audit import OtherPolicy
from feint.game.threat import Threat
from feint.inspection.fitted import FittedPolicy
from feint.io.options import FileOptions
from feint.io.tables import blaming
from feint.model_file.common import CommandLine
from feint.model_file.file import ModelFile
from feint.report import classifier_wording, policy_wording
from feint.report.threat_wording import described
from feint.report.wording import labels_in_words, overlaps
from feint.workflows.audit_reader import AuditReader
from feint.workflows.cluster import Cluster
from feint.workflows.distributed_attack import attack_in_blocks
from feint.workflows.labels import labels_of
from feint.workflows.sample import Sample, row_values, table_digest
from feint.workflows.threats import ThreatOptions, suited


@dataclass(frozen=True)
class Request:
    options: TableOptions  # what it leaves empty is read as it was in the fit
    threats: ThreatOptions
    deletions: float | None = None
    by: str | None = None
    against: ModelFile | None = None
    detailed: bool = True  # or else only the tables


@dataclass(frozen=True)
class AuditResult:
    figures: PolicyFigures | ClassifierFigures
    paragraphs: list[str]  # its tables, for the terminal


@dataclass(frozen=True)
class _AuditedRows:
    sample: Sample  # with its unlabelled rows
    rows: list[Rows]  # as the model reads them, and as the other one does
    segments: Segments | None  # of the labelled rows

    @property
    def known(self) -> Bools:
        return ~np.isnan(self.sample.labels)


def audit_file(
    saved: ModelFile,
    path: Path,
    file_options: FileOptions,
    request: Request,
    cluster: Cluster | None,
) -> AuditResult:
    _require_fitting_options(saved, request)
    options = _merged(saved, request.options)
    models = [saved, request.against] if request.against else [saved]
    reader = AuditReader([file.model.rule for file in models], file_options, options, request.by)
    encoded = reader.read(path, cluster)
    table = encoded.table
    if not request.options.weight and options.weight not in (None, *table.frame.columns):
        warn(f"The fit's weight column {options.weight!r} is absent, so all rows count equally.")
        options = replace(options, weight=None)
    threats = []
    if isinstance(model := saved.model, FittedPolicy):
        chosen = request.threats.threats(model.settings.threats)
        threats = [suited(own, model.rule.schema, options, request.threats.file) for own in chosen]

    figures: PolicyFigures | ClassifierFigures
    with blaming(table.name):
        labels, label_values = labels_of(table, options, "malicious")
        segments = None
        if request.by is not None:
            segments = Segments(request.by, table.column(request.by).filter(~np.isnan(labels)))
        sample = Sample(table.frame, labels, row_values(table, options, labels))
        read = _AuditedRows(sample, encoded.rows, segments)
        for unseen in encoded.unseen:
            unseen.warn()
        if isinstance(model, FittedPolicy):
            figures = _of_policy(model, saved.command_line, threats, read, request, cluster)
    if isinstance(model, FittedClassifier):
        figures, comparison = _of_classifier(model, saved.command_line, read, request)

    if _is_own_table(saved, read.rows[0], labels):
        figures["overlap"] = 1.0
    if request.against and _is_own_table(request.against, read.rows[1], labels):
        figures["against_overlap"] = 1.0
    if figures["kind"] == "policy":
        opening, tables = policy_wording.audit_paragraphs(figures)
    else:
        opening, tables = [], classifier_wording.audit_paragraphs(figures, comparison)
    return audit_result(figures, options.label, label_values, opening, tables)


def audit_result(
    figures: PolicyFigures | ClassifierFigures,
    label: str,
    values: list[LabelValue],
    opening: list[str],
    tables: list[str],
) -> AuditResult:
    for message in overlaps(figures):
        warn(message)
    figures["labels"] = label_figures(values)
    return AuditResult(figures, [*opening, labels_in_words(label, values), *tables])


def _is_own_table(file: ModelFile, rows: Rows, labels: Floats) -> bool:
    digest = file.command_line and file.command_line.data_digest
    return bool(digest) and digest == table_digest(rows, labels)


def _of_policy(
    fitted: FittedPolicy,
    kept: CommandLine | None,
    threats: list[Threat],
    read: _AuditedRows,
    request: Request,
    cluster: Cluster | None,
) -> PolicyFigures:
    games, other = read.sample.games(fitted, read.rows[0], threats), None
    if request.against and isinstance(request.against.model, FittedPolicy):
        other = OtherPolicy(request.against.model, *read.sample.split(read.rows[1]))
    # A threat that the fit did not meet gets the baselines that were tuned against its first.
    own = fitted.settings.threats
    baselines = [kept.baselines[own.index(t) if t in own else 0] if kept else {} for t in threats]
    numbers, attack = np.flatnonzero(read.known) + 1, partial(attack_in_blocks, cluster)
    figures = audit_policy(
        fitted, baselines, games, numbers, read.segments, other, request.detailed, attack
    )
    return described(figures, games)


def _of_classifier(
    fitted: FittedClassifier, kept: CommandLine | None, read: _AuditedRows, request: Request
) -> tuple[ClassifierFigures, DeletionComparison]:
    known, sample, other = read.known, read.sample.labelled, None
    weight = as_weights(sample.values.sample_weight, len(sample.labels))
    rows = LabelledRows(read.rows[0][known], sample.labels == 1, weight, np.flatnonzero(known) + 1)
    if request.against and isinstance(request.against.model, FittedClassifier):
        other = request.against.model, read.rows[1][known]
    svm = kept.svm if kept else None
    figures, comparison = audit_classifier(
        fitted, svm, rows, request.deletions, read.segments, other, request.detailed
    )
    figures["threats"][0]["description"] = classifier_wording.deletions_in_words(comparison.threat)
    return figures, comparison


def _require_fitting_options(saved: ModelFile, request: Request) -> None:
    if request.against and type(request.against.model) is not type(saved.model):
        raise InputError(
            "One model is a policy and the other is hardened, so they meet different attackers. "
            "Give --against a model of the same kind."
        )
    if isinstance(saved.model, FittedPolicy) and request.deletions is not None:
        raise InputError("--deletions is for a hardened model. A policy takes --delta or --threat.")
    if isinstance(saved.model, FittedClassifier) and request.threats != ThreatOptions():
        raise InputError("--delta and --threat are for a policy. This model takes --deletions.")


def _merged(saved: ModelFile, given: TableOptions) -> TableOptions:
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


def _implied(model: FittedPolicy | FittedClassifier) -> TableOptions:
    """For a model fitted in Python, which knows at most its malicious class."""
    positive = model.positive if isinstance(model, FittedPolicy) else model.rule.positive
    named = model.settings.pos_label is not None
    return TableOptions(label="", positive=(str(model.classes[positive]),) if named else ())
