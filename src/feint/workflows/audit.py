"""A saved policy under attack, on a labelled table."""

from dataclasses import dataclass, replace

from feint.core.errors import InputError, warn
from feint.files.tables import Table, blaming
from feint.threat.moves import Moves
from feint.workflows.comparison import Comparison, compare, digest
from feint.workflows.labels import LabelValue, read_labels, require_classes
from feint.workflows.options import Reading
from feint.workflows.sample import Sample, model_columns, row_values, warn_of_unseen
from feint.workflows.saved import Saved
from feint.workflows.threats import ThreatOptions, suited


@dataclass(frozen=True)
class AuditResult:
    reading: Reading
    moves: Moves
    label_values: list[LabelValue]
    comparison: Comparison


def audit_table(saved: Saved, table: Table, given: Reading, options: ThreatOptions) -> AuditResult:
    """What `given` leaves empty is read as it was in the fit."""
    fitted, schema = saved.fitted, saved.fitted.rule.schema
    reading = _merged(saved, given)
    table = table.spelling([*reading.columns, *(schema.names or ())])
    if not given.weight and reading.weight not in (None, *table.frame.columns):
        warn(f"The fit's weight column {reading.weight!r} is absent, so all rows count equally.")
        reading = replace(reading, weight=None)
    threat = options.threats(fitted.settings.threats)[0]
    moves = fitted.moves(suited(threat, schema, reading, options.file))
    with blaming(table.name):
        labels, label_values = read_labels(table.column(reading.label), reading)
        require_classes(reading.label, label_values, ("malicious",))
        features = model_columns(table, schema, [reading.label, reading.weight])
        sample = Sample(features, labels, row_values(table, reading, labels))
        rows = schema.rows(features)
        fitted.rule.score(rows)  # so that a bad cell's row is counted among all rows
        comparison = compare(fitted, saved.baselines, sample, rows, moves)
    warn_of_unseen(features, rows, schema)
    if digest(rows, labels) == saved.data_digest:
        warn("The policy was fitted to these very rows, so the figures flatter it. Audit new rows.")
    return AuditResult(reading, moves, label_values, comparison)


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
