"""Small seeded mixtures of parities, and the games that they are fitted in."""

import numpy as np

import feint
from feint.attacks.parity.problem import ParityRows
from feint.data.levels import quantile_levels
from feint.inspection.preparation import prepare
from feint.inspection.settings import PolicySettings, RowValues
from feint.scores.parities import Parities, ParityRule


def game_of(X, y, threat=None, budget=0.3, values=(None, None, None), estimator=None, **options):
    traffic = options.pop("traffic", None)
    settings = PolicySettings(budget=budget, threat=threat or feint.Threat(), **options)
    return prepare(settings, estimator, X, y, RowValues(*values), traffic).game


def levels_of(game):
    return quantile_levels(game.schema, game.rows, game.counts)


def random_rule(rng, game, size=10, degree=3):
    levels = levels_of(game)
    bits = np.flatnonzero(levels.reachable)
    sets = [rng.choice(bits, rng.integers(1, degree + 1), replace=False) for _ in range(size)]
    weights = rng.integers(0, 4, size + 1) if rng.random() < 0.5 else rng.random(size + 1) ** 3
    alpha = weights / weights.sum() * rng.choice([1.0, 0.8])
    return ParityRule(Parities.of(levels, sets, rng.random(size) < 0.5), alpha)


def flag_rule(game, sets, odd, alpha):
    """`sets` name columns of flags."""
    levels = levels_of(game)
    bits = [levels.start[list(columns)] + 1 for columns in sets]
    return ParityRule(Parities.of(levels, bits, odd), np.asarray(alpha, float))


def parity_rows_of(rule, game, rows=None):
    cells = rule.parities.cells(game.rows if rows is None else rows)
    return ParityRows.of(rule.parities, rule.alpha, game.moves, cells)


def inspector(rule):
    return lambda X: rule.score(rule.schema.rows(X))
