"""From a table to a policy, judged on held-out rows."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from feint.baselines.tuning import fit_baselines
from feint.columns import inputs
from feint.columns.inference import infer
from feint.core.progress import task
from feint.files.tables import Table, blaming
from feint.inspection.settings import Settings
from feint.inspection.training import Training, train
from feint.workflows import pitfalls
from feint.workflows.comparison import Comparison, compare, digest
from feint.workflows.holdout import hold_out
from feint.workflows.labels import LabelValue, read_labels, require_classes
from feint.workflows.options import Reading
from feint.workflows.sample import Sample, completed, feature_columns, row_values
from feint.workflows.saved import Baselines, Saved
from feint.workflows.threats import suited


@dataclass(frozen=True)
class FitResult:
    saved: Saved  # fitted to every row
    label_values: list[LabelValue]
    held_out: list[Comparison]  # of a fit to the other rows, under each threat
    held_out_budget: float
    held_out_by: str
    spent: float  # by the saved policy, on the rows that carry its budget
    counts_attacks: bool  # whether every attack is worth 1
    pays_for_alarms: bool


def fit_table(
    table: Table,
    reading: Reading,
    settings: Settings,
    threat_file: Path | None = None,
    target_stopped: float | None = None,
) -> FitResult:
    reading = completed(reading, table)
    table = table.spelling(reading.columns)
    settings = replace(settings, columns=dict.fromkeys(reading.text, "text") or None)

    def fit(sample: Sample) -> tuple[Training, tuple[Baselines, ...]]:
        known = sample.labelled
        X, y = known.features, known.labels == 1
        done = train(settings, None, X, y, known.values, sample.traffic, None, target_stopped)
        games = (replace(done.game, moves=done.fitted.moves(t)) for t in settings.threats)
        return done, tuple(map(fit_baselines, games))

    with task("Fitting", 4) as advance:
        with blaming(table.name):
            labels, label_values = read_labels(table.column(reading.label), reading)
            require_classes(reading.label, label_values, ("malicious", "benign"))
            features = feature_columns(table, reading)
            sample = Sample(features, labels, row_values(table, reading, labels))
            schema, rows = infer(inputs.read(features), settings.columns)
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
        pitfalls.warn_of_base_rate(game.stakes.sample_rate, game.budget)
    assert final.fitted.profile is not None
    return FitResult(
        Saved(final.fitted, reading, tuned, digest(game.schema.rows(features), labels)),
        label_values,
        comparisons,
        trial.game.budget,
        held_out_by,
        final.fitted.profile.inspected,
        bool(np.all(game.stakes.attack_value[game.stakes.attacking] == 1)),
        bool(game.stakes.alarms.any()),
    )
