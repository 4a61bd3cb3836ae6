from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

import feint
from feint.attacks.measure import measure
from feint.inspection.parity import fourier
from feint.inspection.parity.basis import ParityBasis
from feint.inspection.parity.construction import SampledRows, choose_parities, solve_program_3
from feint.inspection.parity.solver import fit_parity
from feint.scores.parities import Parities
from games import change_costs, decay, flags, mixed_table, random_threat
from parity_games import game_of, levels_of


def searches(degree, both_signs):
    return (
        partial(fourier.exhaustive, degree=degree or 6, both_signs=both_signs),
        partial(fourier.milp, degree=degree, both_signs=both_signs, time_limit=60),
    )


def coefficient(bits, target, own):
    return target @ (-1.0) ** bits[:, list(own)].sum(axis=1)


@pytest.mark.slow
@pytest.mark.parametrize("both_signs", [True, False])
@pytest.mark.parametrize("degree", [1, 2, 3, None])
def test_program_5_and_the_exhaustive_search_find_the_largest_coefficients(degree, both_signs):
    rng = np.random.default_rng(degree or 0)
    bits, target = rng.random((13, 6)) < 0.4, rng.normal(size=13)
    sets = [own for k in range(1, (degree or 6) + 1) for own in combinations(range(6), k)]
    every = [coefficient(bits, target, own) for own in sets]
    largest = sorted((c for c in every if both_signs or c > 0), key=abs, reverse=True)[:3]
    assert largest
    for search in searches(degree, both_signs):
        terms = search(bits, target, 3)
        assert [term.coefficient for term in terms] == pytest.approx(largest)
        assert [coefficient(bits, target, term.bits) for term in terms] == pytest.approx(largest)
        assert search(bits, target, 1, terms[:-1])[0].coefficient == pytest.approx(largest[-1])


@pytest.mark.parametrize("search", searches(3, True))
def test_a_search_stops_when_no_coefficient_is_left(search):
    bits = np.unpackbits(np.arange(8, dtype=np.uint8)[:, None], axis=1)[:, -3:].astype(bool)
    assert search(bits, np.where(bits[:, 0] ^ bits[:, 2], 1.0, -1.0), 5) == [((0, 2), -8)]


def test_the_residual_finds_words_that_the_strongest_one_hides():
    rng = np.random.default_rng(0)
    y = np.arange(900) % 3 == 0
    odds = np.where(y[:, None], [0.9] + [0.8] * 3 + [0.01] * 30, [0.1] + [0.2] * 3 + [0.01] * 30)
    game = game_of(rng.random(odds.shape) < odds, y)
    plain, pursued = (ParityBasis(size=10, residual=residual) for residual in (False, True))
    assert not {1, 2, 3} & set(choose_parities(game, plain).columns)
    assert {0, 1, 2, 3} <= set(choose_parities(game, pursued).columns)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_program_3_matches_the_program_written_out(seed):
    rng = np.random.default_rng(seed)
    X, y = mixed_table(rng, rows=120)
    threat = random_threat(rng, X)
    game = game_of(X, y, threat, false_alarm_cost=0.2)
    levels, weights, count = levels_of(game), game.weights, len(y)
    reader = Parities.singles(levels, np.flatnonzero(levels.reachable))
    cells = reader.cells(game.rows)
    q = solve_program_3(
        SampledRows(cells, weights.traffic, weights.value, weights.alarms), reader, game.moves, 0.3
    )

    by_level = pd.DataFrame(levels.typical[reader.own_levels[cells]], columns=X.columns)
    kept, adaptive = decay(threat, change_costs(threat, by_level, by_level)), threat.adaptive_share
    cost = np.append(weights.alarms - (1 - adaptive) * weights.value, adaptive * weights.value)
    (i, k), one = np.nonzero(kept * y[:, None]), np.eye(count)
    evasions = -np.hstack([kept[i, k, None] * one[k], one[i]])
    limits = np.vstack([evasions, np.append(weights.traffic, np.zeros(count))])
    best = linprog(cost, limits, np.append(-kept[i, k], 0.3), bounds=(0, 1)).fun
    assert cost @ np.append(q, (kept * (1 - q)).max(axis=1)) == pytest.approx(best, abs=1e-5)
    assert weights.traffic @ q <= 0.3 + 1e-8


def test_numbers_categories_and_gaps_enter_through_their_levels():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.integers(1, 5, 1500), "kind": rng.choice(["x", "y", None], 1500)})
    for kind in X["kind"] == "y", X["kind"].isna():
        y = (X["size"] > 2) ^ kind
        game = game_of(X, y, feint.Threat(adaptive_share=0), budget=1, false_alarm_cost=1)
        rule = fit_parity(game, ParityBasis(size=1)).rule
        assert rule.score(game.rows) == pytest.approx(y.to_numpy(float))


def test_the_literal_basis_cannot_inspect_what_a_word_gives_away_and_the_repaired_one_can():
    rng = np.random.default_rng(0)
    y = np.arange(400) % 3 == 0
    X = rng.random((400, 6)) < np.where(y, 0.5, 0.03)[:, None]
    game = game_of(X, y, false_alarm_cost=1)
    literal = ParityBasis.literal(size=4, sample_size=16, search_time_limit=60)
    assert not choose_parities(game, literal).odd.any()
    assert measure(fit_parity(game, literal).rule, game).after().inspected == 0
    assert measure(fit_parity(game, ParityBasis()).rule, game).after().utility > 1 - y.mean() + 0.05


def test_a_wide_table_keeps_its_telling_columns():
    X, y = flags(rows=200, width=3)
    noise = np.random.default_rng(0).random((200, 2500)) < 0.02
    parities = choose_parities(game_of(np.column_stack([noise, X, y]), y), ParityBasis(size=1))
    assert 2503 in parities.columns
