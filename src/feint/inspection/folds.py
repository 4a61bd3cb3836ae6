"""Dividing rows into folds, and scoring each row by a model that never saw it."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import scipy.sparse as sp

from feint.attacks.choice import frontiers_by_fold
from feint.attacks.measure import AttackedScores
from feint.core.types import Floats, Ints, Rows
from feint.game.game import Budgeted, Game
from feint.scores.rule import Score

_MANY_ROWS = 50_000  # past this, three folds serve as well as more
_SIDES: tuple[Literal["left"], Literal["right"]] = "left", "right"


def identities(rows: Rows, weight: Floats) -> Ints:
    """A number for each row, shared by identical rows, whatever the order of rows and columns."""
    values = rows.data + 0.0  # which merges −0 with 0
    values[np.isnan(values)] = np.pi
    sums = weight @ sp.csr_array((values, rows.indices, rows.indptr), rows.shape)
    rank = np.argsort(np.argsort(np.arcsinh(sums).round(9), kind="stable"))
    random = np.random.default_rng(0).integers(2**64, size=rows.shape[1], dtype=np.uint64)
    bits, multipliers = values.view(np.uint64), random[rank] | np.uint64(1)
    bits ^= bits >> np.uint64(32)
    hashes = sp.csr_array((bits, rows.indices, rows.indptr), rows.shape) @ multipliers
    return np.unique(hashes, return_inverse=True)[1]


def deal(groups: Ints, strata: Floats, weight: Floats, folds: int, seed: int) -> Ints:
    """A fold for each row. Groups stay whole, and each stratum is spread evenly by weight."""
    mass = np.bincount(groups, weight)
    stratum = np.round(np.bincount(groups, weight * strata) / mass)
    order = np.random.default_rng(seed).permutation(len(mass))
    fold = np.empty(len(mass), int)
    for value in np.unique(stratum):
        own = order[stratum[order] == value]
        middle = (np.cumsum(mass[own]) - mass[own] / 2) / mass[own].sum()
        fold[own] = np.minimum(middle * folds, folds - 1)
    return fold[groups]


def usable_folds(game: Game, count: int = 5) -> Ints | None:
    """Each row's fold, or None where some fold's model would see a single class."""
    labels, weight = game.weights.malicious, game.weights.weight
    count = 3 if len(labels) > _MANY_ROWS else count
    dealt = deal(identities(game.rows, weight), labels, weight, count, game.seed)
    used, folds = np.unique(dealt, return_inverse=True)
    mixed = (len(np.unique(labels[folds != fold])) == 2 for fold in range(len(used)))
    return folds if all(mixed) else None


def cross_fitted_scores(game: Game, folds: Ints, models: Sequence[Score]) -> AttackedScores:
    """Each fold as scored by the model that did not see it."""
    scores = np.empty(len(folds))
    for fold, model in enumerate(models):
        scores[folds == fold] = model(game.rows[folds == fold], game.n_jobs)
    owners = folds[game.weights.attack_places]
    frontiers = frontiers_by_fold(models, owners, game.attack_rows, game.moves, game.n_jobs)
    return AttackedScores(scores, frontiers, (game.budgeted(models[0], scores),))


def budgets_of(
    game: Game, final: Score, models: Sequence[Score], crossed: Floats
) -> tuple[Budgeted, ...]:
    """Where a budget must hold: on the `final` score's own rows, and on what new rows would score.

    The `crossed` scores show the latter, but on the scales of the folds' `models`. So each is
    replaced by the final score that has the same rank among all rows.
    """
    own, shares = game.budgeted(final), game.weights.traffic
    if game.traffic is not None:
        return (own,)
    if game.budget.confidence is not None:  # its proof is for the scores as they are
        return own, (crossed, shares)
    pooled = np.concatenate([model(game.rows, game.n_jobs) for model in models])
    order = np.argsort(pooled)
    below = np.append(0, np.cumsum(np.tile(shares, len(models))[order]))
    ranks = sum(below[np.searchsorted(pooled[order], crossed, side)] for side in _SIDES)
    ranks = np.minimum(ranks / (2 * below[-1]), 1)
    ranked = np.quantile(own[0], ranks, method="inverted_cdf", weights=shares), shares
    # A score that has learnt few rows by heart ranks new ones higher among them than its folds do.
    return (own, ranked, (crossed, shares)) if game.budget_is_thin else (own, ranked)
