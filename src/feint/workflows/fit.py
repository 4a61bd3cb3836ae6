"""From a table to a policy, judged on held-out rows."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from feint.core.progress import task
from feint.data import inputs
from feint.data.inference import infer
from feint.data.table_options import TableOptions
from feint.evaluation.comparison import FitResult, measure_each, results_of
from feint.inspection.baselines import fit_baselines
from feint.inspection.settings import PolicySettings
from feint.inspection.training import Training, train
from feint.io.tables import Table, blaming
from feint.model_file.common import CommandLine
from feint.model_file.file import ModelFile
from feint.scores.rule import StepRule
from feint.workflows import table_warnings, user_model
from feint.workflows.holdout import hold_out
from feint.workflows.labels import labels_of
from feint.workflows.sample import Sample, completed, feature_columns, row_values, table_digest
from feint.workflows.threats import suited


def fit_table(
    table: Table,
    options: TableOptions,
    settings: PolicySettings,
    threat_file: Path | None = None,
    target_stopped: float | None = None,
    estimator: Any = None,
) -> tuple[ModelFile, FitResult]:
    """With the user's `estimator`, the baselines too are curves over its score."""
    options = completed(options, table)
    table = table.spelling(options.columns)
    frozen, classes = user_model.frozen(estimator), [False, True]

    def fit(sample: Sample) -> tuple[Training, tuple[dict[str, StepRule], ...]]:
        known = sample.labelled
        X, y = known.features, np.array(classes)[known.labels.astype(int)]
        done = train(settings, estimator, X, y, known.values, sample.traffic, None, target_stopped)
        if estimator is None:
            return done, tuple(map(fit_baselines, done.games))
        rule = done.fitted.rule
        assert isinstance(rule, StepRule)
        own = ((rule.score, attacked) for attacked in done.attacked)
        return done, tuple(map(fit_baselines, done.games, own))

    with task("Fitting", 4) as advance:
        with blaming(table.name):
            labels, label_values = labels_of(table, options, "malicious", "benign")
            if frozen is None:
                features, told = feature_columns(table, options), None
            else:
                features, options, told = user_model.columns_for(frozen, table, options)
                classes = user_model.classes_in_order(frozen, label_values)
                settings = replace(settings, pos_label=classes[1])
            settings = replace(settings, columns=dict.fromkeys(options.text, "text") or None)
            sample = Sample(features, labels, row_values(table, options, labels))
            schema, rows = infer(inputs.read(features), settings.columns, told)
            held, held_out_by = hold_out(table, options, rows, labels, settings.random_state)
        threats = [suited(t, schema, options, threat_file or table.name) for t in settings.threats]
        settings = replace(settings, threat=threats)
        table_warnings.warn_of_columns(schema, rows, labels)
        advance()

        with blaming(table.name):
            (trial, tuned), test = fit(sample.take(~held)), sample.take(held)
            advance()
            rule, held_out = trial.fitted.rule, []
            games = test.games(trial.fitted, rule.schema.rows(test.features), threats)
            for game, baselines in zip(games, tuned, strict=True):
                methods = {name: (own, game) for name, own in {"policy": rule, **baselines}.items()}
                held_out.append(results_of(measure_each(methods)))
            advance()
            final, tuned = fit(sample)

    game, weights = final.games[0], final.games[0].weights
    if settings.base_rate is None and game.traffic is None:
        table_warnings.warn_of_base_rate(weights.sample_rate, game.budget.share)
    if frozen is not None:
        table_warnings.warn_of_reversal(final.attacked[0].scores, weights.malicious)
    assert final.fitted.histogram is not None
    command_line = CommandLine(options, tuned, table_digest(game.schema.rows(features), labels))
    return ModelFile(final.fitted, command_line), FitResult(
        fitted=final.fitted,
        label_values=label_values,
        held_out=held_out,
        held_out_rows=len(test.labels),
        held_out_attacks=int((test.labels == 1).sum()),
        held_out_budget=trial.fitted.settings.budget,
        held_out_by=held_out_by,
        spent=final.fitted.histogram.inspected,
        counts_attacks=bool(np.all(weights.attack_value[weights.attacking] == 1)),
        pays_for_alarms=bool(weights.alarms.any()),
        frozen=frozen is not None,
    )
