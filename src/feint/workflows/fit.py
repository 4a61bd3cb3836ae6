"""From a table to a policy, judged on held-out rows."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from feint.core.progress import task
from feint.data.table_options import TableOptions
from feint.evaluation.comparison import FitResult, affordable, baseline_models, comparison_of, measure_each
from feint.inspection.baselines import fit_baselines
from feint.inspection.boosting.cross_fitting import Boosting
from feint.inspection.settings import PolicySettings
from feint.inspection.training import Training, train
from feint.io.tables import Table, blaming
from feint.model_file.common import CommandLine
from feint.model_file.file import ModelFile
from feint.scores.rule import StepRule
from feint.workflows import table_warnings, user_model
from feint.workflows.holdout import hold_out
from feint.workflows.labelled import labelled_table
from feint.workflows.sample import Sample, table_digest


def fit_table(
    table: Table,
    options: TableOptions,
    settings: PolicySettings,
    threat_file: Path | None = None,
    target_stopped: float | None = None,
    estimator: Any = None,
) -> tuple[ModelFile, FitResult]:
    """With the user's `estimator`, the baselines too are curves over its score."""
    read = labelled_table(table, options, settings, threat_file, estimator)
    options, settings, sample = read.options, read.settings, read.sample
    frozen, labels = user_model.frozen(estimator), sample.labels

    def fit(sample: Sample, gate: bool | None) -> tuple[Training, tuple[dict[str, StepRule], ...]]:
        arguments = *read.arguments(sample), sample.traffic, None, target_stopped
        done = train(replace(settings, gate=gate), estimator, *arguments)
        rule, boosting = done.fitted.rule, Boosting(done.games[0])
        if estimator is None:
            return done, tuple(fit_baselines(game, None, boosting) for game in done.games)
        assert isinstance(rule, StepRule)
        pairs = zip(done.games, done.attacked, strict=True)
        return done, tuple(fit_baselines(game, (rule.score, own), boosting) for game, own in pairs)

    with task("Fitting", 4) as advance:
        with blaming(table.name):
            held, held_out_by = hold_out(
                read.table, options, read.rows, labels, settings.random_state
            )
        table_warnings.warn_of_columns(read.schema, read.rows, labels)
        advance()

        with blaming(table.name):
            (trial, tuned), test = fit(sample.take(~held), settings.gate), sample.take(held)
            advance()
            rule, held_out = trial.fitted.rule, []
            games = test.games(trial.fitted, rule.schema.rows(test.features), settings.threats)
            for game, baselines in zip(games, tuned, strict=True):
                rules = {"policy": rule, **baselines}
                methods = {name: (own, affordable(game, own, rule)) for name, own in rules.items()}
                models = baseline_models(baselines, rule, estimator is None)
                held_out.append(comparison_of(game, measure_each(methods), models))
            advance()
            final, tuned = fit(sample, settings.gate or None)  # None measures what one would gain

    game, weights = final.games[0], final.games[0].weights
    if settings.base_rate is None and game.traffic is None:
        table_warnings.warn_of_base_rate(weights.sample_rate, game.budget.share)
    if frozen is not None:
        table_warnings.warn_of_reversal(final.attacked[0].scores, weights.malicious)
    assert final.fitted.histogram is not None
    scores, unseen = rule.score(games[0].rows), games[0].weights
    histogram = final.fitted.histogram
    if histogram.held_out is None:  # cross-fitted figures rest on more rows, where there are any
        histogram = histogram.with_held_out(
            scores, unseen.traffic, unseen.attacks, rule.curve(scores)
        )
    fitted = replace(final.fitted, histogram=histogram, settings=replace(final.fitted.settings, gate=settings.gate))
    digest = table_digest(game.schema.rows(sample.features), labels)
    return ModelFile(fitted, CommandLine(options, tuned, digest)), FitResult(
        fitted=fitted,
        label_values=read.label_values,
        held_out=held_out,
        held_out_rows=len(test.labels),
        held_out_attacks=int((test.labels == 1).sum()),
        held_out_budget=trial.fitted.settings.budget,
        held_out_by=held_out_by,
        spent=histogram.inspected,
        counts_attacks=bool(np.all(weights.attack_value[weights.attacking] == 1)),
        pays_for_alarms=bool(weights.alarms.any()),
        frozen=frozen is not None,
    )
