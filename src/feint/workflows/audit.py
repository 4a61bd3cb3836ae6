"""A saved model under attack, on a labelled table."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from feint.core.errors import InputError, warn
from feint.core.types import Bools, Floats, Rows
from feint.data.table_options import TableOptions
from feint.data.targets import as_weights
from feint.deletion.fitted import FittedClassifier
from feint.evaluation.classifier_audit import LabelledRows, audit_classifier
from feint.evaluation.figures import ClassifierFigures, PolicyFigures, label_figures
from feint.evaluation.policy_audit import OtherPolicy, audit_policy
from feint.evaluation.segments import Segments
from feint.game.threat import Threat
from feint.inspection.fitted import FittedPolicy
from feint.io.options import FileOptions
from feint.io.tables import blaming
from feint.model_file.common import CommandLine
from feint.model_file.file import ModelFile
from feint.report import classifier_wording, policy_wording
from feint.report.wording import labels_in_words, overlaps
from feint.workflows.audit_reading import Reader
from feint.workflows.cluster import Cluster
from feint.workflows.distributed_attack import attack_in_blocks
from feint.workflows.labels import read_labels, require_classes
from feint.workflows.sample import Sample, row_values, table_digest
from feint.workflows.threats import ThreatOptions, suited


@dataclass(frozen=True)
class Request:
    table_options: TableOptions  # what it leaves empty is read as it was in the fit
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
    table_options = _merged(saved, request.table_options)
    models = [saved, request.against] if request.against else [saved]
    reader = Reader([file.model.rule for file in models], options, table_options, request.by)
    encoded = reader.read(path, cluster)
    table = encoded.table
    if not request.table_options.weight and table_options.weight not in (
        None,
        *table.frame.columns,
    ):
        warn(
            f"The fit's weight column {table_options.weight!r} is absent, so all rows count "
            "equally."
        )
        table_options = replace(table_options, weight=None)
    threats = []
    if isinstance(model := saved.model, FittedPolicy):
        chosen = request.threats.threats(model.settings.threats)
        threats = [
            suited(own, model.rule.schema, table_options, request.threats.file) for own in chosen
        ]

    with blaming(table.name):
        labels, label_values = read_labels(table.column(table_options.label), table_options)
        require_classes(table_options.label, label_values, ("malicious",))
        segments = None
        if request.by is not None:
            segments = Segments(request.by, table.column(request.by).filter(~np.isnan(labels)))
        sample = Sample(table.frame, labels, row_values(table, table_options, labels))
        read = _Read(sample, encoded.rows, segments)
        for unseen in encoded.unseen:
            unseen.warn()
        if isinstance(model, FittedPolicy):
            result = _of_policy(model, saved.command_line, threats, read, request, cluster)
    if isinstance(model, FittedClassifier):
        result = _of_classifier(model, saved.command_line, read, request)

    figures = result.figures
    if _is_own_table(saved, read.rows[0], labels):
        figures["overlap"] = 1.0
    if request.against and _is_own_table(request.against, read.rows[1], labels):
        figures["against_overlap"] = 1.0
    for message in overlaps(figures):
        warn(message)
    figures["labels"] = label_figures(label_values)
    return AuditResult(
        figures, [labels_in_words(table_options.label, label_values), *result.paragraphs]
    )


def _is_own_table(file: ModelFile, rows: Rows, labels: Floats) -> bool:
    digest = file.command_line and file.command_line.data_digest
    return bool(digest) and digest == table_digest(rows, labels)


def _of_policy(
    fitted: FittedPolicy,
    kept: CommandLine | None,
    threats: list[Threat],
    read: _Read,
    request: Request,
    cluster: Cluster | None,
) -> AuditResult:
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
    figures = policy_wording.described(figures, games)
    return AuditResult(figures, policy_wording.audit_paragraphs(figures))


def _of_classifier(
    fitted: FittedClassifier, kept: CommandLine | None, read: _Read, request: Request
) -> AuditResult:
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
    return AuditResult(figures, classifier_wording.audit_paragraphs(figures, comparison))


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
