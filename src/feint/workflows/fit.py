"""From a table to a policy, judged on held-out rows."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from feint.core.progress import task
from feint.data import inputs
from feint.data.inference import infer
from feint.data.table_options import LabelValue, Reading
from feint.inspection.baseline_tuning import fit_baselines
from feint.inspection.baselines import TUNED, at_random
from feint.inspection.fitted import Fitted
from feint.inspection.game import Game, Standing
from feint.inspection.rule import Rule, StepRule
from feint.inspection.settings import Settings
from feint.inspection.training import Training, train
from feint.io.tables import Table, blaming
from feint.model_file.common import CommandLine
from feint.model_file.file import ModelFile
from feint.workflows import pitfalls, user_model
from feint.workflows.comparison import Comparison, compare, digest
from feint.workflows.holdout import hold_out
from feint.workflows.labels import read_labels, require_classes
from feint.workflows.sample import Sample, completed, feature_columns, row_values
from feint.workflows.threats import suited


@dataclass(frozen=True)
class FitResult:
    fitted: Fitted  # to every row
    label_values: list[LabelValue]
    held_out: list[Comparison]  # of a fit to the other rows, under each threat
    held_out_budget: float
    held_out_by: str
    spent: float  # by the saved policy, on the rows that carry its budget
    counts_attacks: bool  # whether every attack is worth 1
    pays_for_alarms: bool
    frozen: bool = False  # whether the score is the user's, trained on rows that feint cannot know


def fit_table(
    table: Table,
    reading: Reading,
    settings: Settings,
    threat_file: Path | None = None,
    target_stopped: float | None = None,
    estimator: Any = None,
) -> tuple[ModelFile, FitResult]:
    """With the user's `estimator`, the baselines too are curves over its score."""
    reading = completed(reading, table)
    table = table.spelling(reading.columns)
    frozen, classes = user_model.frozen(estimator), [False, True]

    def fit(sample: Sample) -> tuple[Training, tuple[dict[str, StepRule], ...]]:
        known = sample.labelled
        X, y = known.features, np.array(classes)[known.labels.astype(int)]
        done = train(settings, estimator, X, y, known.values, sample.traffic, None, target_stopped)
        games = (replace(done.game, moves=done.fitted.moves(t)) for t in settings.threats)
        if estimator is None:
            return done, tuple(map(fit_baselines, games))
        return done, tuple(
            map(partial(_usual_curves, done.fitted.rule), games, done.learnt.standings)
        )

    with task("Fitting", 4) as advance:
        with blaming(table.name):
            labels, label_values = read_labels(table.column(reading.label), reading)
            require_classes(reading.label, label_values, ("malicious", "benign"))
            if frozen is None:
                features, told = feature_columns(table, reading), None
            else:
                features, reading, told = user_model.columns_for(frozen, table, reading)
                classes = user_model.classes_in_order(frozen, label_values)
                settings = replace(settings, pos_label=classes[1])
            settings = replace(settings, columns=dict.fromkeys(reading.text, "text") or None)
            sample = Sample(features, labels, row_values(table, reading, labels))
            schema, rows = infer(inputs.read(features), settings.columns, told)
            held, held_out_by = hold_out(table, reading, rows, labels, settings.random_state)
        threats = [suited(t, schema, reading, threat_file or table.name) for t in settings.threats]
        settings = replace(settings, threat=threats)
        pitfalls.warn_of_columns(schema, rows, labels)
        advance()

        with blaming(table.name):
            (trial, tuned), test = fit(sample.take(~held)), sample.take(held)
            advance()
            rows = trial.game.schema.rows(test.features)
            comparisons = [
                compare(trial.fitted, baselines, test, rows, trial.fitted.moves(threat))
                for threat, baselines in zip(threats, tuned, strict=True)
            ]
            advance()
            final, tuned = fit(sample)

    game = final.game
    if settings.base_rate is None and game.traffic is None:
        pitfalls.warn_of_base_rate(game.weights.sample_rate, game.budget.share)
    if frozen is not None:
        pitfalls.warn_of_reversal(final.learnt.standings[0].scores, game.weights.malicious)
    assert final.fitted.profile is not None
    command_line = CommandLine(reading, tuned, digest(game.schema.rows(features), labels))
    return ModelFile(final.fitted, command_line), FitResult(
        final.fitted,
        label_values,
        comparisons,
        trial.game.budget.share,
        held_out_by,
        final.fitted.profile.inspected,
        bool(np.all(game.weights.attack_value[game.weights.attacking] == 1)),
        bool(game.weights.alarms.any()),
        frozen is not None,
    )


def _usual_curves(policy: Rule, game: Game, standing: Standing) -> dict[str, StepRule]:
    assert isinstance(policy, StepRule)
    curves = {name: fit_curve(game, standing) for name, fit_curve in TUNED.items()}
    curves["at_random"] = at_random(game.budget.share)
    return {name: replace(policy, curve=curve) for name, curve in curves.items()}
