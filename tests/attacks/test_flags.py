from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp

import feint
from feint.api.policy import fitted_policy
from feint.attacks import flags as flag_frontiers
from feint.attacks.additive import AdditiveAttacker
from games import flags

WIDTH = 45


@pytest.fixture(scope="module")
def fitted():
    return fitted_policy(feint.InspectionPolicy(budget=0.3).fit(*flags(80, WIDTH)))


def tied_score(fitted, rng):
    score = fitted.rule.score
    weights = np.zeros(score.levels.count)
    weights[score.levels.of_one] = rng.normal(rng.choice([-2, 0, 2]), 1, WIDTH).round(1)
    return replace(score, weights=weights), weights[score.levels.of_one]


@pytest.mark.parametrize("seed", range(24))
def test_frontiers_of_flags_take_the_largest_gains_in_turn(fitted, seed):
    rng = np.random.default_rng(seed)
    score, weight = tied_score(fitted, rng)
    X = rng.random((60, WIDTH)) < rng.choice([0, 0.05, 0.5, 1], (60, 1))
    limit, rising = rng.choice([2, 100]), [0, 1, 2] * (seed % 2)
    threat = feint.Threat(max_changes=int(limit), increase_only=rising, immutable=[3])
    reach = rng.uniform(0, rng.choice([0.5, 4, 30, 50]), 60) if seed % 3 else np.full(60, 3.0)
    rows = sp.csr_array(X, dtype=float)
    found = AdditiveAttacker(score, fitted.moves(threat)).frontiers(rows, reach)

    gains = np.where(X, weight, -weight)
    gains[:, 3], gains[:, rising] = 0, np.where(X[:, rising], 0, gains[:, rising])
    ends = np.cumsum(found.counts)[:-1]
    points = np.split(found.cost, ends), np.split(found.score, ends)
    for own, start, most, cost, lowest in zip(gains, score(rows), reach, *points, strict=True):
        best = np.sort(own[own > 0])[::-1][: min(int(most), limit)]
        np.testing.assert_array_equal(cost, np.arange(len(best) + 1))
        np.testing.assert_array_equal(lowest, start - np.append(0, best.cumsum()))


def test_a_late_cell_that_is_not_1_is_read_as_it_is(fitted, monkeypatch):
    score, _ = tied_score(fitted, np.random.default_rng(0))
    rows = sp.csr_array(np.ones((20, WIDTH)))
    rows.data[-WIDTH:] = np.nan
    assert flag_frontiers.seem_flags(rows)
    attacker, reach = AdditiveAttacker(score, fitted.moves()), np.full(20, 3.0)
    found = attacker.frontiers(rows, reach)
    monkeypatch.setattr(flag_frontiers, "seem_flags", lambda rows: False)
    np.testing.assert_equal(found, attacker.frontiers(rows, reach))


def test_a_row_with_all_the_leading_flags_goes_on_to_the_others():
    width = 300
    fitted = fitted_policy(feint.InspectionPolicy(budget=0.3).fit(*flags(80, width)))
    score = fitted.rule.score
    weights = np.zeros(score.levels.count)
    weights[score.levels.of_one] = np.arange(-width, 0)
    rows = sp.csr_array(np.arange(width) < np.array([[0], [250], [255], [290]]), dtype=float)
    attacker = AdditiveAttacker(replace(score, weights=weights), fitted.moves())
    for row, largest in enumerate([300, 50, 45, 10]):
        found = attacker.frontiers(rows[[row]], np.array([2.0]))
        np.testing.assert_allclose(-np.diff(found.score), [largest, largest - 1])
