"""The boosted scores of one game's rows, each fitted once however many candidates ask for it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np

from feint.core.progress import track
from feint.core.types import Bools, Floats, Ints
from feint.data.decimals import decimals_of
from feint.data.schema import Kind
from feint.game.game import Game
from feint.inspection.boosting.bins import Bins
from feint.inspection.boosting.trees import BinnedTable, Tuning, boost
from feint.inspection.folds import usable_folds
from feint.scores.boosted import BoostedScore
from feint.scores.tree_sums import weighted_sum

MOST_COLUMNS = 300
_HIGH = 1 - np.geomspace(0.005, 0.5, 16)  # the quantiles at which budgets cut
_DEFAULT = Tuning()


@dataclass(frozen=True, eq=False)
class BoostedFit:
    """The log-odds of an attack among the game's rows. Nothing is fitted until it is asked for."""

    game: Game
    folds: Ints | None
    table: Callable[[], BinnedTable]
    tuning: Tuning

    @cached_property
    def models(self) -> list[BoostedScore]:
        """One for each fold, which it did not see."""
        assert self.folds is not None
        folds = track(range(self.folds.max() + 1), "Cross-fitting boosted trees")
        return [self._boost(self.folds != fold, fold) for fold in folds]

    @cached_property
    def final(self) -> BoostedScore:
        """The mean of the folds' models, which costs no more fits and is steadier than one.

        A mean spreads less than its parts. So it is stretched until its high scores are as common
        as theirs, and a cut that was chosen on cross-fitted scores then spends the same on it.
        """
        game = self.game
        if self.folds is None:
            return self._boost(np.ones(game.rows.shape[0], bool), 0)
        each = self.each
        wanted = _high_quantiles(each.ravel(), np.tile(game.counts, len(each)))
        found = _high_quantiles(each.mean(axis=0), game.counts)
        stretch = np.clip(wanted.std() / found.std(), 1, 2) if found.std() > 1e-9 else 1.0
        mean = weighted_sum(self.models, [stretch / len(each)] * len(each))
        shift = float(wanted.mean() - stretch * found.mean())
        return BoostedScore.of(replace(mean, intercept=mean.intercept + shift))

    def learn(self, rows: Bools | None) -> BoostedScore:
        """As a `Learner`: on the rows outside one fold, or with None on all."""
        if rows is None:
            return self.final
        assert self.folds is not None
        (fold,) = np.unique(self.folds[~rows])
        return self.models[int(fold)]

    @cached_property
    def scores(self) -> Floats:
        """Each row's cross-fitted score, or without folds its final one."""
        game = self.game
        if self.folds is None:
            return self.final(game.rows, game.n_jobs)
        return self.each[self.folds, np.arange(len(self.folds))]

    @cached_property
    def each(self) -> Floats:
        """Each fold's model's scores of all rows."""
        return np.stack([model(self.game.rows, self.game.n_jobs) for model in self.models])

    def _boost(self, rows: Bools, fold: int) -> BoostedScore:
        return boost(self.table(), rows, self.tuning, self.game.seed + fold)


class Boosting:
    """It reads the game's rows, weights and seed, so it serves every threat and budget."""

    def __init__(self, game: Game, fold_count: int = 4) -> None:
        self._game, self._fold_count = game, fold_count
        self._bins: dict[int, Bins] = {}
        self._fits: dict[tuple[bytes, bytes, bytes | None, Tuning], BoostedFit] = {}

    @cached_property
    def folds(self) -> Ints | None:
        return usable_folds(self._game, self._fold_count)

    def fit(
        self,
        columns: Bools | None = None,
        monotone: Ints | None = None,
        weight: Floats | None = None,
        tuning: Tuning = _DEFAULT,
    ) -> BoostedFit:
        """`columns` and `monotone` have an entry for each column, and `weight` for each row."""
        game = self._game
        chosen = self._telling(np.ones(game.schema.width, bool) if columns is None else columns)
        signs = np.zeros(len(chosen), int) if monotone is None else monotone[chosen].astype(int)
        signs[game.schema.kinds[chosen] == Kind.CATEGORY] = 0
        if weight is not None and np.allclose(weight, game.counts):
            weight = None
        key = chosen.tobytes(), signs.tobytes(), weight if weight is None else weight.tobytes()
        if (*key, tuning) not in self._fits:
            counts = game.counts if weight is None else weight
            table = cache(partial(_table, game, self._bins, chosen, signs, counts))
            self._fits[*key, tuning] = BoostedFit(game, self.folds, table, tuning)
        return self._fits[*key, tuning]

    def _telling(self, columns: Bools) -> Ints:
        """Of too many columns, those whose presence goes most with the label."""
        game = self._game
        chosen = np.flatnonzero(columns & (game.schema.kinds != Kind.TEXT))
        if len(chosen) <= MOST_COLUMNS:
            return chosen
        rows, weight = game.rows, game.counts
        excess = weight * (game.weights.malicious - game.weights.sample_rate)
        mass, surplus = (
            np.bincount(rows.indices, own.repeat(np.diff(rows.indptr)), rows.shape[1])[chosen]
            for own in (weight, excess)
        )
        strength = surplus**2 / (1 + mass * (1 - mass / weight.sum()))
        strength[(game.schema.kinds[chosen] != Kind.FLAG) & (mass > weight.sum() / 2)] = np.inf
        return np.sort(chosen[np.argsort(-strength, kind="stable")[:MOST_COLUMNS]])


def _high_quantiles(scores: Floats, weight: Floats) -> Floats:
    return np.quantile(scores, _HIGH, method="inverted_cdf", weights=weight)


def _table(
    game: Game, known: dict[int, Bins], columns: Ints, monotone: Ints, weight: Floats
) -> BinnedTable:
    new = [j for j in columns.tolist() if j not in known]
    cells = game.rows[:, new].tocsc()
    for c, j in enumerate(new):
        known[j] = Bins.of(game.schema, j, cells[:, [c]].toarray().ravel(), game.counts)
    bins, decimals = (
        [known[j] for j in columns.tolist()],
        decimals_of(game.schema, game.rows, columns),
    )
    return BinnedTable(
        game.schema, columns, bins, decimals, monotone, game.weights.malicious, weight
    )
