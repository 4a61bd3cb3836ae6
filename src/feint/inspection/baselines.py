"""The usual ways to turn a score into inspections, beside which a policy is judged."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Protocol

import numpy as np

from feint.attacks.measure import AttackedScores
from feint.core.progress import track
from feint.core.types import Ints
from feint.data.levels import quantile_levels
from feint.game.game import Game
from feint.inspection.boosting.cross_fitting import MOST_COLUMNS, Boosting
from feint.inspection.boosting.rivals import Rival, best_rival
from feint.inspection.candidates.box import box_for, build_box
from feint.inspection.candidates.gate import gate_columns
from feint.inspection.candidates.logistic import LevelRegression
from feint.inspection.folds import budgets_of, cross_fitted_scores, usable_folds
from feint.inspection.steps import Gaps, RowScores, Scored, choose_thresholds, mass_reaching
from feint.inspection.thresholds import evenly, threshold_ladder
from feint.scores.gated import GatedScore
from feint.scores.rule import Curve, Score, StepRule

_PENALTIES = (0.05, 0.5, 5.0, 50.0)  # scikit-learn's C = 10, 1, 0.1 and 0.01


class Baseline(Protocol):
    def __call__(self, game: Game, attacked: AttackedScores, /) -> Curve: ...


def at_random(game: Game, attacked: AttackedScores | None = None) -> Curve:
    return Curve(np.empty(0), np.array([game.budget.share]))


def top_scores(game: Game, attacked: Scored, break_even: float | None = None) -> Curve:
    """Proposition 2.2: from the top, while a row is worth it. Tied rows share what is left."""
    gaps = Gaps(attacked)
    break_even = game.weights.break_even_log_odds if break_even is None else break_even
    spend = np.stack([mass_reaching(gaps.thresholds, *rows) for rows in attacked.budgeted])
    too_dear = np.flatnonzero((spend > game.budget.share).any(axis=0))
    rises = np.zeros(spend.shape[1])
    if not len(too_dear):
        rises[0] = 1.0
    else:
        last = too_dear[-1]
        above = np.append(spend, np.zeros((len(spend), 1)), axis=1)[:, last + 1]
        over = spend[:, last] > game.budget.share
        rises[last] = ((game.budget.share - above[over]) / (spend[over, last] - above[over])).min()
        rises[last + 1 : last + 2] = 1 - rises[last]
    curve = Curve.from_rises(gaps.thresholds, rises)
    if np.isinf(break_even):
        return curve
    thresholds = np.append(break_even, curve.thresholds[curve.thresholds > break_even])
    return Curve(thresholds, np.append(0.0, curve(thresholds)))


def constant_rate(game: Game, attacked: AttackedScores) -> Curve:
    """`q = a · [score ≥ t]`, with the `(a, t)` that does best under attack within the budget."""
    weights, adaptive = game.weights, game.moves.threat.adaptive_share
    cuts = choose_thresholds(
        attacked, weights, game.budget.share, weights.break_even_log_odds, False
    )
    spend = np.max([mass_reaching(cuts, *rows) for rows in attacked.budgeted], axis=0)
    static = mass_reaching(cuts, attacked.scores, (1 - adaptive) * weights.value - weights.alarms)
    value = adaptive * weights.value[weights.attacking]

    def curve(step: int, rate: float) -> Curve:
        return Curve.from_rises(cuts, rate * (np.arange(len(spend)) == step))

    options = []
    for step, cost in enumerate(spend):
        most = game.budget.share / max(cost, game.budget.share)
        widest = curve(step, most)
        best = attacked.frontiers.respond(widest).best
        # At rate a, a row loses min(a, what it loses at the highest rate). So the gain is
        # concave in a, and peaks at one of those losses.
        losses = np.append([0.0, most], 1 - best.decay * (1 - widest(best.score)))
        order = np.argsort(losses)
        rates, mass = losses[order], np.append([0.0, 0.0], value)[order]
        gains = static[step] * rates + np.cumsum(mass * rates) + rates * (adaptive - mass.cumsum())
        options.append((gains.max(), step, min(rates[gains.argmax()], most)))
    return curve(*max(options)[1:])


BASELINES: dict[str, Baseline] = {
    "top_scores": top_scores,
    "constant_rate": constant_rate,
    "at_random": at_random,
}


def fit_baselines(
    game: Game, own: tuple[Score, AttackedScores] | None = None, boosting: Boosting | None = None
) -> dict[str, StepRule]:
    """The usual curves over the user's `own` score or a tuned regression.

    `boosting` adds the boosted baselines, and spares the fits that it already holds.
    With actions, the ladder of thresholds stands in for the top scores and the constant rate.
    """
    if own is not None and isinstance(gated := own[0], GatedScore):
        own = gated.inner, AttackedScores.of(gated.inner, game)  # the gate is feint's doing
    score_for: Callable[[Baseline], tuple[Score, AttackedScores]]
    tuned = cache(lambda: _tuned_regression(game))
    score_for = (lambda baseline: tuned()(baseline)) if own is None else lambda _: own

    def rule(baseline: Baseline) -> StepRule:
        score, attacked = score_for(baseline)
        return StepRule(score, baseline(game, attacked))

    every_column = own is None or not game.budget.actions
    rules = boosted_baselines(game, boosting, every_column) if boosting else {}
    if not game.budget.actions:
        rules = {"top_scores": rule(top_scores), "constant_rate": rule(constant_rate), **rules}
    elif "thresholds" not in rules:
        rules = {"thresholds": rule(threshold_ladder), **rules}
    # Random inspection makes no use of its score, so none is tuned for it.
    flat = evenly(game) if game.budget.actions else at_random(game)
    return {**rules, "at_random": StepRule(next(iter(rules.values())).score, flat)}


def boosted_baselines(
    game: Game, boosting: Boosting | None = None, every_column: bool = True
) -> dict[str, StepRule]:
    """Over boosted trees of every column, and of the locked ones alone, which nobody can evade.

    Each is left out where its columns are too many for trees, as the words of a text are.
    """
    names = "boosted_top_scores", "locked_top_scores"
    if game.budget.actions:
        names = "thresholds", "locked_thresholds"
    boosting, rules, locked = boosting or Boosting(game), {}, gate_columns(game)
    if boosting.folds is None:
        return {}
    if every_column and game.schema.width <= MOST_COLUMNS:
        rules[names[0]] = _over(best_rival(game, boosting, None), game, boosting.folds)
    if 0 < locked.sum() <= MOST_COLUMNS and not game.moves.locked.all():
        rules[names[1]] = _over(best_rival(game, boosting, locked), game, boosting.folds)
    return rules


def _over(rival: Rival, game: Game, folds: Ints) -> StepRule:
    budgeted = budgets_of(game, rival.final, rival.models, rival.scores)
    if not game.budget.actions:
        scored = RowScores(rival.scores, budgeted)
        return StepRule(rival.final, top_scores(game, scored, rival.break_even))
    attacked = replace(cross_fitted_scores(game, folds, rival.models), budgeted=budgeted)
    return StepRule(rival.final, threshold_ladder(game, attacked))


def _tuned_regression(game: Game) -> Callable[..., tuple[Score, AttackedScores]]:
    """A logistic regression, with the penalty at which a baseline does best under attack."""
    levels = quantile_levels(game.schema, game.rows, game.counts)
    regression = LevelRegression(levels, game.rows, game.weights.malicious, game.counts)
    width, folds = game.schema.width, usable_folds(game)
    box, moves = build_box(levels, np.full(width, np.inf), np.zeros(width, int)), game.moves
    if moves.words.any() and not moves.threat.padding_cost:
        box = box_for(levels, moves, np.inf)  # or padding would take any text to the lowest score
    learn = partial(regression.fit, box)
    final_score = cache(lambda penalty: learn(None, penalty).score)

    def validated(penalty: float) -> AttackedScores:
        if folds is None:
            return AttackedScores.of(final_score(penalty), game)
        models = [learn(folds != fold, penalty).score for fold in range(folds.max() + 1)]
        return cross_fitted_scores(game, folds, models)

    tried = {penalty: validated(penalty) for penalty in track(_PENALTIES, "Tuning the baselines")}

    @cache
    def tuned(baseline: Baseline) -> tuple[Score, AttackedScores]:
        penalty = min(tried, key=lambda p: tried[p].measure(baseline(game, tried[p]), game).loss())
        score, attacked = final_score(penalty), tried[penalty]
        return score, replace(
            attacked, budgeted=game.budgets(game.budgeted(score), attacked.budgeted)
        )

    return tuned
