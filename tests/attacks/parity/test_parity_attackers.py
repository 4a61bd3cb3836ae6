from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest

import feint
from feint.attacks.choice import evasions_of
from feint.attacks.parity.approximate import approximate, approximate_with_lengths, groups
from feint.attacks.parity.branch import branch_and_bound, greedy, tighten
from feint.core.errors import InputError
from feint.game.moves import Moves
from games import (
    change_costs,
    decay,
    enumerate_attacks,
    every_row,
    mixed_table,
    random_threat,
    slow_after,
)
from parity_games import flag_rule, game_of, inspector, parity_rows_of, random_rule


def flag_table(rng, width, rows=30):
    X = pd.DataFrame(rng.integers(0, 2, (rows, width)), columns=[f"w{j}" for j in range(width)])
    return X, np.arange(rows) % 2


def random_case(seed):
    """Mixed columns on even seeds, and more flags, for deeper searches, on odd ones."""
    rng = np.random.default_rng(seed)
    X, y = flag_table(rng, 9) if seed % 2 else mixed_table(rng)
    threat = random_threat(rng, X)
    game = game_of(X, y, threat)
    rule = random_rule(rng, game, size=16 if seed % 2 else 8)
    return X, game, rule, enumerate_attacks(inspector(rule), threat, X, every_row(X))


@pytest.mark.parametrize("seed", slow_after(3, range(80)))
def test_attackers_against_enumeration(seed):
    X, game, rule, truth = random_case(seed)
    parity_rows, threat = parity_rows_of(rule, game), game.moves.threat
    best = branch_and_bound(parity_rows)
    assert best.exact
    assert best.payoff == pytest.approx(truth.payoff, abs=1e-9)

    rough = approximate(parity_rows, 0.3)
    assert (rough.payoff * 1.3 >= truth.payoff - 1e-9).all()
    hurried = branch_and_bound(parity_rows, time_limit=0)
    for found in (
        best,
        rough,
        hurried,
        greedy(parity_rows),
        tighten(parity_rows, greedy(parity_rows)),
    ):
        q = rule.alpha[0] + rule.parities.values(found.sent) @ rule.alpha[1:]
        cost = np.where(found.sent != parity_rows.cells, game.moves.cost[rule.parities.columns], 0)
        assert found.payoff == pytest.approx(decay(threat, cost.sum(axis=1)) * (1 - q), abs=1e-9)
        assert (found.payoff <= truth.payoff + 1e-9).all()
        assert (found.ceiling >= truth.payoff - 1e-9).all()

    evasions = evasions_of(rule, game.rows, game.moves)
    sent = evasions.edits().of_table(X, game.schema)
    assert evasions.exact
    assert np.diag(change_costs(threat, X, sent)) == pytest.approx(truth.cost)
    assert evasions.decay == pytest.approx(decay(threat, truth.cost))
    assert evasions.probability == pytest.approx(inspector(rule)(sent))
    assert evasions.probability == pytest.approx(truth.caught, abs=1e-5)
    assert evasions.least_probability == pytest.approx(truth.least_caught, abs=1e-9)


def test_a_tie_goes_to_the_cheapest_evasion_and_reports_the_stealthiest():
    game = game_of(np.eye(2), [0, 1])
    rule = flag_rule(game, [[0]], [True], [0, 1 - np.exp(-1)])
    evasions = evasions_of(rule, game.rows[:1], game.moves)
    assert evasions.decay == [1]
    assert evasions.probability == pytest.approx([1 - np.exp(-1)])
    assert evasions.least_probability == pytest.approx([0])


def test_greedy_misses_a_pair_of_changes_and_does_not_claim_to_be_exact():
    game = game_of(np.array([[1, 1], [0, 0]]), [1, 0], feint.Threat(delta=0.05))
    rule = flag_rule(game, [[0], [1], [0, 1]], [True] * 3, [0, 0.3, 0.3, 0.4])
    parity_rows = parity_rows_of(rule, game, game.rows[:1])
    assert greedy(parity_rows).payoff == pytest.approx([0.4])
    assert not greedy(parity_rows).exact
    assert branch_and_bound(parity_rows).payoff == pytest.approx([np.exp(-0.1)])


def dense_case(width=60):
    rng = np.random.default_rng(0)
    game = game_of(*flag_table(rng, width, rows=4), feint.Threat(delta=0.001))
    sets = [np.flatnonzero(rng.random(width) < 0.5) for _ in range(200)]
    return game, flag_rule(game, sets, rng.random(200) < 0.5, np.full(201, 1 / 201))


def test_the_time_limit_leaves_the_best_evasion_so_far_and_a_bound():
    game, rule = dense_case()
    parity_rows = parity_rows_of(rule, game)
    found = branch_and_bound(parity_rows, time_limit=0.05)
    assert not found.exact
    assert (found.payoff >= greedy(parity_rows).payoff).all()
    assert ((found.payoff < found.ceiling) & (found.ceiling < 1)).all()
    hurried = Moves.resolve(feint.Threat(delta=0.001, time_limit=0.05), game.schema)
    assert not evasions_of(rule, game.rows, hurried).exact


def test_approx_evasion_refuses_a_large_group_and_names_the_alternative():
    game, rule = dense_case(width=21)
    with pytest.raises(InputError, match=r"join 21 columns.*at most 20.*branch_and_bound"):
        approximate(parity_rows_of(rule, game), 0.1)


@pytest.mark.slow
@pytest.mark.parametrize("epsilon", [0.05, 0.5, 1.0])
@pytest.mark.parametrize("changes", [3, 12])
def test_theorem_3_3_and_the_lengths_of_equations_8_to_10(epsilon, changes):
    rng, width, unit = np.random.default_rng(changes), 24, 1e-5
    # So small a δ leaves problem 7: the greatest gain within k changes.
    threat = feint.Threat(delta=1e-9, max_changes=changes)
    game = game_of(*flag_table(rng, width, rows=4), threat)
    sets = [own for j in range(0, width, 2) for own in ([j], [j + 1], [j, j + 1])]
    alpha = unit * rng.integers(1, 2700, len(sets) + 1)
    parity_rows = parity_rows_of(flag_rule(game, sets, rng.random(len(sets)) < 0.5, alpha), game)
    found, longest = approximate_with_lengths(parity_rows, epsilon)

    q = parity_rows.probability
    best = q - branch_and_bound(parity_rows).probability
    assert (best > 0).all()
    assert (q - found.probability >= best / (1 + epsilon)).all()
    assert (q - found.probability <= best + 1e-9).all()
    assert np.bincount(groups(parity_rows.problem)).max() == 2
    equation_8 = 2**2 * (np.log(q / unit) / np.log1p(epsilon / (2 * width)) + 2)
    equation_10 = 2**2 * (3 * width * np.log(q / unit) / epsilon + 2)
    assert ((longest > 1) & (longest <= equation_8) & (equation_8 < equation_10)).all()


def has_matching(triples, d):
    return any(
        all(len(set(part)) == d for part in zip(*chosen, strict=True))
        for chosen in combinations(triples, d)
    )


@pytest.mark.parametrize("matching", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_theorem_b_1_evasion_decides_three_dimensional_matching(seed, matching):
    rng, d = np.random.default_rng(seed), 4
    every = np.array(list(product(range(d), repeat=3)))
    while True:
        triples = rng.permutation(every)[:12]
        covers = all(len(set(part)) == d for part in triples.T)
        if covers and has_matching(triples.tolist(), d) == matching:
            break
    # A column for each triple, and a parity for each element, over the triples that hold it.
    sets = [np.flatnonzero(part == element) for part in triples.T for element in range(d)]
    X = np.array([np.zeros(len(triples)), np.ones(len(triples))])
    game = game_of(X, [1, 0], feint.Threat(delta=1e-3, max_changes=d))
    rule = flag_rule(game, sets, [False] * 3 * d, [0] + [1 / (3 * d)] * 3 * d)
    found = branch_and_bound(parity_rows_of(rule, game, game.rows[:1]))
    assert found.exact
    assert (found.probability[0] < 1e-9) == matching
    if matching:
        assert has_matching(triples[found.sent[0] != rule.parities.cells(game.rows)[0]], d)
