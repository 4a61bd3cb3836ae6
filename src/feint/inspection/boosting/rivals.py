"""The boosted score that a good team would build, tuned for the days when nobody adapts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from feint.core.types import Bools, Floats
from feint.data.levels import quantile_levels
from feint.game.game import Game
from feint.inspection.boosting.cross_fitting import BoostedFit, Boosting
from feint.inspection.boosting.trees import Tuning
from feint.inspection.candidates.caps.stairs import Stairs
from feint.inspection.candidates.gate import valued
from feint.scores.additive import AdditiveScore
from feint.scores.boosted import BoostedScore
from feint.scores.tree_sums import as_trees, weighted_sum

_TUNINGS = (
    Tuning(),
    Tuning(leaves=6, penalty=10.0, column_share=0.6),
)  # the second, for noisy labels


class Rival(NamedTuple):
    models: Sequence[BoostedScore]  # one for each fold
    final: BoostedScore
    scores: Floats  # cross-fitted
    break_even: float | None = None  # where the score is no log-odds


def best_fit(game: Game, boosting: Boosting, columns: Bools | None, weight: Floats) -> BoostedFit:
    """With the tuning of least cross-fitted log loss."""

    def log_loss(fit: BoostedFit) -> float:
        return float(weight @ (np.logaddexp(0, fit.scores) - game.weights.malicious * fit.scores))

    return min((boosting.fit(columns, weight=weight, tuning=own) for own in _TUNINGS), key=log_loss)


def best_rival(game: Game, boosting: Boosting, columns: Bools | None) -> Rival:
    """Of these columns, or with None of all. It ranks by an attack's value too."""
    amount = game.moves.amount if columns is None else None
    fit = best_fit(game, boosting, columns, valued(game) if amount is None else game.counts)
    if amount is None:
        return Rival(fit.models, fit.final, fit.scores)
    ranked = (_by_expected_loss(game, own, amount) for own in (fit, _as_log_p(fit)))
    return max(ranked, key=lambda pair: pair[0])[1]


def _as_log_p(fit: BoostedFit) -> BoostedFit:
    """Log-odds are `log p` only while p is small. So these trees learn a quarter of p."""
    table = fit.table()
    return replace(fit, table=lambda: table._replace(labels=table.labels / 4))


def _by_expected_loss(game: Game, fit: BoostedFit, amount: int) -> tuple[float, Rival]:
    """What the top scores gain with the logarithm of the amount added, and those scores."""
    weights = game.weights
    stairs = Stairs(game.schema, amount, weights.attack_value, game.counts)
    levels = stairs.flattened(quantile_levels(game.schema, game.rows, game.counts))
    trees = as_trees(stairs.added_to(AdditiveScore(levels, np.zeros(levels.count), 0.0)))
    *models, final = (
        BoostedScore.of(weighted_sum([own, trees], [1, 1])) for own in (*fit.models, fit.final)
    )
    scores = fit.scores + trees(game.rows, game.n_jobs)
    order = np.argsort(-scores, kind="stable")
    gains = np.cumsum((weights.value - weights.alarms)[order])
    within = np.searchsorted(np.cumsum(weights.traffic[order]), game.budget.share) + 1
    break_even = float(scores[order[gains.argmax()]]) if weights.alarms.any() else -np.inf
    return float(gains[:within].max()), Rival(models, final, scores, break_even)
