"""A saved model under attack, on a labelled table."""

from dataclasses import asdict, dataclass, replace
from functools import partial

import numpy as np

from feint.core.errors import InputError, warn
from feint.core.types import Bools, Rows
from feint.evaluation.policy_audit import Other, audit_policy
from feint.evaluation.records import Figures
from feint.evaluation.segments import Segments
from feint.files.tables import Table, blaming
from feint.inspection import arguments
from feint.inspection.rule import Trial
from feint.report import summary
from feint.report.audit import described
from feint.workflows.cluster import Cluster
from feint.workflows.comparison import digest
from feint.workflows.labels import LabelValue, read_labels, require_classes
from feint.workflows.options import Reading
from feint.workflows.sample import Sample, model_columns, row_values, warn_of_unseen
from feint.workflows.saved import Saved
from feint.workflows.spread import spread
from feint.workflows.threats import ThreatOptions, suited


@dataclass(frozen=True)
class Request:
    reading: Reading  # what it leaves empty is read as it was in the fit
    threats: ThreatOptions
    by: str | None = None
    against: Saved | None = None
    detailed: bool = True  # or else only the tables


@dataclass(frozen=True)
class AuditResult:
    label: str
    label_values: list[LabelValue]
    figures: Figures


def audit_table(
    saved: Saved, table: Table, request: Request, cluster: Cluster | None = None
) -> AuditResult:
    reading, other = _merged(saved, request.reading), request.against
    models = [saved] if other is None else [saved, other]
    inputs = [name for model in models for name in model.rule.schema.inputs or ()]
    table = table.spelling([*reading.columns, *inputs])
    if not request.reading.weight and reading.weight not in (None, *table.frame.columns):
        warn(f"The fit's weight column {reading.weight!r} is absent, so all rows count equally.")
        reading = replace(reading, weight=None)
    fitted, options = saved.fitted, request.threats
    threats = [
        suited(threat, fitted.rule.schema, reading, options.file)
        for threat in options.threats(fitted.settings.threats)
    ]
    with blaming(table.name):
        labels, label_values = read_labels(table.column(reading.label), reading)
        require_classes(reading.label, label_values, ("malicious",))
        known, segments = ~np.isnan(labels), None
        if request.by is not None:
            cells = table.spelling([request.by]).column(request.by)
            segments = Segments(request.by, cells.filter(known))
        sample = Sample(table.frame, labels, row_values(table, reading, labels)).labelled
        stakes = arguments.as_stakes(fitted.settings, sample.labels, sample.values)
        rows = [_rows(model, table, reading, request.by) for model in models]
        labelled, traffic = _split(rows[0], known)
        trials = [Trial(labelled, stakes, fitted.moves(threat), traffic) for threat in threats]
        against = Other(other.fitted, *_split(rows[-1], known)) if other else None
        rivals = [saved.tuned_against(threat) for threat in threats]
        numbers = np.flatnonzero(known) + 1
        figures = audit_policy(
            fitted,
            rivals,
            trials,
            numbers,
            segments,
            against,
            request.detailed,
            partial(spread, cluster=cluster),
        )
    figures = described(figures, fitted, trials)
    for key, model, own in zip(("overlap", "against_overlap"), models, rows, strict=False):
        if not figures[key] and model.data_digest == digest(own, labels):
            figures[key] = 1.0
    for message in summary.overlaps(figures):
        warn(message)
    figures["labels"] = [asdict(entry) for entry in label_values]
    return AuditResult(reading.label, label_values, figures)


def _rows(model: Saved, table: Table, reading: Reading, by: str | None) -> Rows:
    schema, others = model.rule.schema, [reading.label, reading.weight]
    if schema.inputs is None and len(set(table.frame.columns) - {*others}) > schema.input_width:
        others.append(by)
    features = model_columns(table, schema, others)
    rows = schema.rows(features)
    model.rule.score(rows)  # so that a bad cell's row is counted among all rows
    warn_of_unseen(features, rows, schema)
    return rows


def _split(rows: Rows, known: Bools) -> tuple[Rows, Rows | None]:
    """The labelled rows, and the traffic if there are others."""
    return (rows, None) if known.all() else (rows[known], rows)


def _merged(saved: Saved, given: Reading) -> Reading:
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


def _positive_class(saved: Saved) -> tuple[str, ...]:
    fitted = saved.fitted
    return () if fitted.settings.pos_label is None else (str(fitted.classes[fitted.positive]),)
