"""The boosted score that a good team would build, tuned for the days when nobody adapts."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from feint.core.types import Bools, Floats
from feint.data.levels import Levels
from feint.game.game import Game
from feint.inspection.boosting.cross_fitting import BoostedFit, Boosting
from feint.inspection.boosting.trees import Tuning
from feint.inspection.candidates.gate import valued
from feint.scores.additive import AdditiveScore
from feint.scores.boosted import BoostedScore
from feint.scores.tree_sums import as_trees, weighted_sum

_TUNINGS = (
    Tuning(),
    Tuning(leaves=6, penalty=10.0, column_share=0.6),
)  # the second, for noisy labels
# Log-odds are log p only while p is small, so they may have to count for less beside log amount.
_POWERS = (1.0, 0.7, 0.5)
_AMOUNT_STEPS = 128


class Rival(NamedTuple):
    models: Sequence[BoostedScore]  # one for each fold
    final: BoostedScore
    scores: Floats  # cross-fitted
    break_even: float | None = None  # where the score is no log-odds


def best_rival(game: Game, boosting: Boosting, columns: Bools | None) -> Rival:
    """Of these columns, or with None of all. Where attacks differ in value, it ranks by that too."""
    amount = game.moves.amount if columns is None else None
    weight = valued(game) if amount is None else game.counts
    labels = game.weights.malicious

    def log_loss(fit: BoostedFit) -> float:
        return float(weight @ (np.logaddexp(0, fit.scores) - labels * fit.scores))

    fit = min((boosting.fit(columns, weight=weight, tuning=own) for own in _TUNINGS), key=log_loss)
    if amount is None:
        return Rival(fit.models, fit.final, fit.scores)
    return max(_by_expected_loss(game, fit, amount), key=lambda rival: rival[0])[1]


def _by_expected_loss(game: Game, fit: BoostedFit, amount: int) -> Iterator[tuple[float, Rival]]:
    """Rankings by the probability times the amount, and what each one's top scores gain."""
    weights, staircase = game.weights, _log_staircase(game, amount)
    trees, log_amount = as_trees(staircase), staircase(game.rows, game.n_jobs)
    for power in _POWERS:
        scores = power * fit.scores + log_amount
        order = np.argsort(-scores, kind="stable")
        gains = np.cumsum((weights.value - weights.alarms)[order])
        within = np.searchsorted(np.cumsum(weights.traffic[order]), game.budget.share) + 1
        break_even = float(scores[order[gains.argmax()]]) if weights.alarms.any() else -np.inf
        *models, final = (
            BoostedScore.of(weighted_sum([own, trees], [power, 1]))
            for own in (*fit.models, fit.final)
        )
        yield float(gains[:within].max()), Rival(models, final, scores, break_even)


def _log_staircase(game: Game, amount: int) -> AdditiveScore:
    paid = game.weights.attack_value[game.weights.attack_value > 0]
    values = np.unique(np.geomspace(paid.min() / 2, paid.max(), _AMOUNT_STEPS))

    def split(column: int) -> tuple[Floats, Floats]:
        return (values[:-1], values) if column == amount else (np.empty(0), np.full(1, np.nan))

    levels = Levels.divide(game.schema, split)
    weights = np.zeros(levels.count)
    weights[levels.column == amount] = np.log(np.append(values, values[-1]))
    return AdditiveScore(levels, weights, 0.0)
