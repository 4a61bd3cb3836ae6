"""The rivals in Li and Vorobeychik's paper, and bounded weights, each tuned under attack."""

from collections.abc import Callable
from functools import cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from experiments.inspection.noisy_output import noisy_output
from experiments.inspection.robust_linear import Examples, bounded_svm, calibrated, prediction_game
from feint.attacks.measure import AttackedScores
from feint.core.types import Bools
from feint.data.levels import quantile_levels
from feint.data.rows import chunk
from feint.game.game import Game
from feint.inspection.baselines import top_scores
from feint.inspection.folds import usable_folds
from feint.inspection.parity.construction import naive_bayes
from feint.scores.additive import AdditiveScore
from feint.scores.rule import Curve, StepRule


class _Grid(NamedTuple):
    scores: list[tuple[float, ...]]
    curves: list[Callable[[Game, AttackedScores], Curve]]


_GRIDS = {
    "naive_bayes": _Grid([(0.1,), (1.0,), (10.0,)], [top_scores]),
    "prediction_game": _Grid(list(product((0.03, 0.3, 3, 30, 300), (0.1, 10, 1000))), [top_scores]),
    "noisy_output": _Grid(
        list(product([np.inf], (1, 30, 1000))),
        [partial(noisy_output, sigma=sigma) for sigma in (0.03, 0.1, 0.3, 1, 2, 4, 10)],
    ),
    "bounded_weights": _Grid(list(product((0.03, 0.1, 0.2, 0.4, 1), (0.01, 1))), [top_scores]),
}
NAMES = tuple(_GRIDS)


class Rivals:
    """Keeps the scores that it fits to a game's rows, for games with other budgets and values."""

    def __init__(self, game: Game) -> None:
        self._game, self._levels = game, quantile_levels(game.schema, game.rows, game.counts)
        folds, every = usable_folds(game), np.ones(game.rows.shape[0], bool)
        self._fitting: Bools = every if folds is None else folds > 0
        self._held: Bools = every if folds is None else folds == 0
        # A feature for each level that is seen, but for that of zero: so a flag is its own feature.
        indptr, columns, values = chunk(game.rows, 0, len(every))
        level = self._levels.of(columns, values)
        self._own = np.setdiff1d(level, self._levels.of_zero)
        shape = len(every), self._levels.count
        self._features = sp.csr_array((np.ones(len(level)), level, indptr), shape)[:, self._own]
        self._score = cache(self._fit)

    def rule(self, name: str, game: Game) -> StepRule:
        """With the settings that do best under attack on a fold that their score did not see."""
        held = game.take(self._held)
        tried = []
        for settings in _GRIDS[name].scores:
            attacked = AttackedScores.of(self._score(name, settings, final=False), held)
            tried += [
                (attacked.measure(c(held, attacked), held).loss(), settings, c)
                for c in _GRIDS[name].curves
            ]
        _, settings, fit_curve = min(tried, key=lambda entry: entry[0])
        score = self._score(name, settings, final=True)
        return StepRule(score, fit_curve(game, AttackedScores.of(score, game)))

    def _fit(self, name: str, settings: tuple[float, ...], final: bool) -> AdditiveScore:
        game, used = self._game, self._fitting | final
        p, counts = game.weights.malicious[used], game.counts[used]
        if name == "naive_bayes":
            return naive_bayes(
                self._levels, game.rows[used], counts * p, counts * (1 - p), *settings
            )
        examples = Examples(self._features[used], counts * p, counts * (1 - p))
        if name == "bounded_weights":
            model = calibrated(bounded_svm(examples, *settings), examples)
        else:
            model = prediction_game(examples, *settings)
        weights = np.zeros(self._levels.count)
        weights[self._own] = model.weights
        return AdditiveScore(self._levels, weights, model.intercept)
