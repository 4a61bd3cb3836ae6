"""From a table to a policy, judged on held-out rows."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from feint.core.ahead import compiling_ahead
from feint.core.progress import task
from feint.data.table_options import TableOptions
from feint.evaluation.comparison import (
    FitResult,
    affordable,
    baseline_models,
    comparison_of,
    measure_each,
)
from feint.evaluation.figures import Comparison
from feint.game.game import Game
from feint.inspection.baselines import fit_baselines
from feint.inspection.candidates.choice import budget_is_ample
from feint.inspection.fitted import FittedPolicy
from feint.inspection.settings import PolicySettings
from feint.inspection.training import Training, train
from feint.io.tables import Table, blaming
from feint.model_file.common import CommandLine
from feint.model_file.file import ModelFile
from feint.scores.histogram import ScoreHistogram
from feint.scores.rule import StepRule
from feint.workflows import table_warnings, user_model
from feint.workflows.holdout import hold_out
from feint.workflows.labelled import LabelledTable, labelled_table
from feint.workflows.sample import Sample, table_digest

_TREE_SEARCHES = "feint.attacks.trees.warm_up"  # the baselines need them, after all the rest


@dataclass(frozen=True)
class Trial:
    """A fit to most of a table's rows, and how it fared on the others."""

    fitted: FittedPolicy
    held_out: Sample
    held_out_by: str
    game: Game  # of the held-out rows, against the first threat
    comparisons: list[Comparison]  # against each threat


@compiling_ahead(_TREE_SEARCHES)
def fit_table(
    table: Table,
    options: TableOptions,
    settings: PolicySettings,
    threat_file: Path | None = None,
    target_stopped: float | None = None,
    estimator: Any = None,
    saving: bool = True,
) -> tuple[ModelFile, FitResult]:
    """The final policy gets baselines of its own only for `saving`, since only audits use them."""
    read = labelled_table(table, options, settings, threat_file, estimator)
    settings, sample, frozen = read.settings, read.sample, user_model.frozen(estimator)
    with task("Fitting", 2) as advance, blaming(table.name):
        trial = try_out(read, estimator, target_stopped)
        table_warnings.warn_of_columns(read.schema, read.rows, sample.labels)
        advance()
        asking = replace(settings, gate=settings.gate or None)  # what a gate would gain
        final = _train(replace(read, settings=asking), sample, estimator, target_stopped)
        baselines = _baselines(final, estimator) if saving else ()

    game, weights = final.games[0], final.games[0].weights
    if settings.base_rate is None and game.traffic is None:
        table_warnings.warn_of_base_rate(weights.sample_rate, game.budget.share)
    if frozen is not None:
        table_warnings.warn_of_reversal(final.attacked[0].scores, weights.malicious)
    assert final.fitted.histogram is not None
    histogram = _with_held_out(final.fitted.histogram, trial)
    as_given = replace(final.fitted.settings, gate=settings.gate)
    fitted = replace(final.fitted, histogram=histogram, settings=as_given)
    digest = table_digest(game.schema.rows(sample.features), sample.labels)
    return ModelFile(fitted, CommandLine(read.options, baselines, digest)), FitResult(
        fitted=fitted,
        label_values=read.label_values,
        held_out=trial.comparisons,
        held_out_rows=len(trial.held_out.labels),
        held_out_attacks=int((trial.held_out.labels == 1).sum()),
        held_out_budget=trial.fitted.settings.budget,
        held_out_by=trial.held_out_by,
        spent=histogram.inspected,
        counts_attacks=bool(np.all(weights.attack_value[weights.attacking] == 1)),
        pays_for_alarms=bool(weights.alarms.any()),
        ample_budget=budget_is_ample(game),
        frozen=frozen is not None,
    )


@compiling_ahead(_TREE_SEARCHES)
def held_out_trial(table: Table, options: TableOptions, settings: PolicySettings) -> Trial:
    """The part of `fit_table` that judges a policy. Nothing is fitted to all rows."""
    return try_out(labelled_table(table, options, settings, None, None))


def try_out(read: LabelledTable, estimator: Any = None, target: float | None = None) -> Trial:
    sample, seed = read.sample, read.settings.random_state
    held, how = hold_out(read.table, read.options, read.rows, sample.labels, seed)
    done = _train(read, sample.take(~held), estimator, target)
    rule, test, comparisons = done.fitted.rule, sample.take(held), []
    games = test.games(done.fitted, rule.schema.rows(test.features), read.settings.threats)
    for game, baselines in zip(games, _baselines(done, estimator), strict=True):
        rules = {"policy": rule, **baselines}
        methods = {name: (own, affordable(game, own, rule)) for name, own in rules.items()}
        models = baseline_models(baselines, rule, estimator is None)
        comparisons.append(comparison_of(game, measure_each(methods), models))
    return Trial(done.fitted, test, how, games[0], comparisons)


def _train(read: LabelledTable, sample: Sample, estimator: Any, target: float | None) -> Training:
    return train(read.settings, estimator, *read.arguments(sample), sample.traffic, None, target)


def _baselines(done: Training, estimator: Any) -> tuple[dict[str, StepRule], ...]:
    """Against each threat. With the user's `estimator`, the usual ones are over its score."""
    rule, boosting = done.fitted.rule, done.boosting
    if estimator is None:
        return tuple(fit_baselines(game, None, boosting) for game in done.games)
    assert isinstance(rule, StepRule)
    pairs = zip(done.games, done.attacked, strict=True)
    return tuple(fit_baselines(game, (rule.score, own), boosting) for game, own in pairs)


def _with_held_out(histogram: ScoreHistogram, trial: Trial) -> ScoreHistogram:
    """What gets through on unseen rows. Cross-fitted figures, if there are any, rest on more."""
    if histogram.held_out is not None:
        return histogram
    rule, weights = trial.fitted.rule, trial.game.weights
    scores = rule.score(trial.game.rows)
    return histogram.with_held_out(scores, weights.traffic, weights.attacks, rule.curve(scores))
