"""From a table to a hardened model, judged on held-out rows."""

from dataclasses import replace

from feint.core.progress import task
from feint.core.types import Bools
from feint.data import inputs
from feint.data.inference import infer
from feint.data.table_options import TableOptions
from feint.data.targets import as_weights
from feint.deletion.baseline import LIMITS, PENALTIES, TUNING_TOL, linear_svm, tune
from feint.deletion.fitted import ClassifierSettings, LinearRule
from feint.deletion.training import TrainingSet
from feint.evaluation.comparison import HardenResult, compare_classifiers
from feint.game.deletion import Cases
from feint.io.tables import Table, blaming
from feint.model_file.common import CommandLine
from feint.model_file.file import ModelFile
from feint.workflows import table_warnings
from feint.workflows.holdout import hold_out
from feint.workflows.labels import labels_of
from feint.workflows.sample import Sample, completed, feature_columns, row_values


def harden_table(
    table: Table, options: TableOptions, settings: ClassifierSettings
) -> tuple[ModelFile, HardenResult]:
    """`settings.C` is tuned, on a part of the rows that are not held out."""
    table = table.spelling(options.columns)
    options = completed(options, table)
    settings = replace(settings, columns=dict.fromkeys(options.text, "text") or None)
    with task("Hardening", 4) as advance, blaming(table.name):
        labels, label_values = labels_of(table, options, "malicious", "benign")
        features = feature_columns(table, options)
        sample = Sample(features, labels, row_values(table, options, labels))
        schema, rows = infer(inputs.read(features), settings.columns)
        table_warnings.warn_of_columns(schema, rows, labels)
        whole = _training_set(settings, sample)
        settings = replace(settings, deletions=whole.linear.threat.deletions)

        held, held_out_by = hold_out(table, options, rows, labels, settings.random_state)
        rest, seed = replace(table, frame=table.frame.filter(~held)), settings.random_state
        validating = hold_out(rest, options, rows[~held], labels[~held], seed)[0]
        advance()
        limit, penalty = _tuned(settings, sample.take(~held), validating)
        settings = replace(settings, C=limit)
        advance()

        part = _training_set(settings, sample.take(~held))
        svm, linear = linear_svm(part.cases, penalty), part.train(settings).linear
        result = compare_classifiers(linear, svm, _cases(linear, sample.take(held)))
        advance()
        command_line = CommandLine(options, svm=linear_svm(whole.cases, penalty))
        fitted = whole.train(settings)
    summary = HardenResult(fitted, label_values, result, held_out_by, penalty)
    return ModelFile(fitted, command_line), summary


def _tuned(settings: ClassifierSettings, sample: Sample, validating: Bools) -> tuple[float, float]:
    """The model's C and the SVM's."""
    part = _training_set(settings, sample.take(~validating))
    rough = replace(settings, tol=TUNING_TOL)
    judge = part.linear.threat, _cases(part.linear, sample.take(validating))
    return (
        tune(lambda limit: part.solve(replace(rough, C=limit)).plane, LIMITS, *judge),
        tune(lambda penalty: linear_svm(part.cases, penalty), PENALTIES, *judge),
    )


def _training_set(settings: ClassifierSettings, sample: Sample) -> TrainingSet:
    known = sample.labelled
    return TrainingSet.of(settings, known.features, known.labels == 1, known.values.sample_weight)


def _cases(linear: LinearRule, sample: Sample) -> Cases:
    known = sample.labelled
    weight = as_weights(known.values.sample_weight, len(known.labels))
    return linear.cases(linear.schema.rows(known.features), known.labels == 1, weight)
