"""From a table to a hardened model, judged on held-out rows."""

from dataclasses import replace

from feint.core.progress import task
from feint.core.types import Bools, Floats, Rows
from feint.data import inputs
from feint.data.inference import infer
from feint.data.schema import Schema
from feint.data.table_options import TableOptions
from feint.data.targets import as_weights
from feint.deletion.baseline import PENALTIES, linear_svm
from feint.deletion.settings import ClassifierSettings
from feint.deletion.training import TrainingSet
from feint.deletion.tuning import LIMITS, TUNING_TOL, tune
from feint.evaluation.comparison import HardenResult, compare_classifiers
from feint.io.tables import Table, blaming
from feint.model_file.common import CommandLine
from feint.model_file.file import ModelFile
from feint.workflows import table_warnings
from feint.workflows.holdout import hold_out
from feint.workflows.labels import read_labels, require_classes
from feint.workflows.sample import Sample, completed, feature_columns, row_values


def harden_table(
    table: Table, table_options: TableOptions, settings: ClassifierSettings
) -> tuple[ModelFile, HardenResult]:
    """`settings.C` is tuned, on a part of the rows that are not held out."""
    table = table.spelling(table_options.columns)
    table_options = completed(table_options, table)
    settings = replace(settings, columns=dict.fromkeys(table_options.text, "text") or None)
    with task("Hardening", 4) as advance, blaming(table.name):
        labels, label_values = read_labels(table.column(table_options.label), table_options)
        require_classes(table_options.label, label_values, ("malicious", "benign"))
        features = feature_columns(table, table_options)
        sample = Sample(features, labels, row_values(table, table_options, labels))
        schema, rows = infer(inputs.read(features), settings.columns)
        table_warnings.warn_of_columns(schema, rows, labels)
        whole = _task(settings, sample)
        settings = replace(settings, deletions=whole.linear.threat.deletions)

        held, held_out_by = hold_out(table, table_options, rows, labels, settings.random_state)
        rest, seed = replace(table, frame=table.frame.filter(~held)), settings.random_state
        validating = hold_out(rest, table_options, rows[~held], labels[~held], seed)[0]
        advance()
        limit, penalty = _tuned(settings, sample.take(~held), validating)
        settings = replace(settings, C=limit)
        advance()

        part = _task(settings, sample.take(~held))
        svm, linear = linear_svm(part.cases, penalty), part.train(settings).linear
        result = compare_classifiers(linear, svm, *_known(linear.schema, sample.take(held)))
        advance()
        command_line = CommandLine(table_options, svm=linear_svm(whole.cases, penalty))
        fitted = whole.train(settings)
    summary = HardenResult(fitted, label_values, result, held_out_by, penalty)
    return ModelFile(fitted, command_line), summary


def _tuned(settings: ClassifierSettings, sample: Sample, validating: Bools) -> tuple[float, float]:
    """The model's C and the SVM's."""
    part, rough = _task(settings, sample.take(~validating)), replace(settings, tol=TUNING_TOL)
    linear = part.linear
    judge = linear.threat, linear.cases(*_known(linear.schema, sample.take(validating)))
    return (
        tune(lambda limit: part.solve(replace(rough, C=limit)).plane, LIMITS, *judge),
        tune(lambda penalty: linear_svm(part.cases, penalty), PENALTIES, *judge),
    )


def _task(settings: ClassifierSettings, sample: Sample) -> TrainingSet:
    known = sample.labelled
    return TrainingSet.of(settings, known.features, known.labels == 1, known.values.sample_weight)


def _known(schema: Schema, sample: Sample) -> tuple[Rows, Bools, Floats]:
    known = sample.labelled
    weight = as_weights(known.values.sample_weight, len(known.labels))
    return schema.rows(known.features), known.labels == 1, weight
