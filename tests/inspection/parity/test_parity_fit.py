import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import BernoulliNB

import feint
from feint.attacks.choice import evasions_of
from feint.attacks.measure import measure
from feint.core.errors import InputError
from feint.inspection.parity.basis import ParityBasis
from feint.inspection.parity.construction import choose_parities
from feint.inspection.parity.solver import ParitySolver, fit_parity
from feint.model_file import container
from feint.model_file.scores import read_parity_rule, rule_state
from games import every_row, flags, full_lp, mixed_table, random_threat
from parity_games import game_of, random_rule


def functions(parities):
    def basis(X):
        values = parities.values(parities.cells(parities.levels.schema.rows(X)))
        return np.column_stack([np.ones(len(X)), values])

    return basis


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(24))
def test_theorem_3_1_aas_reaches_the_optimum_of_program_4(seed):
    rng = np.random.default_rng(seed)
    X, y = mixed_table(rng, rows=45)
    threat, budget, floor = random_threat(rng, X), rng.choice([0.1, 0.4, 0.9]), 0.02 * (seed % 2)
    weight, V, G = rng.uniform(0.5, 2, (3, len(y))) * [[1], [1], [rng.choice([0, 0.3])]]
    traffic = X[::2] if seed % 3 == 0 else None
    game = game_of(X, y, threat, budget, (weight, V, G), floor=floor, traffic=traffic)
    basis = ParityBasis(size=12)
    parities = choose_parities(game, basis)
    solved = ParitySolver(game, parities, basis).solve()

    options = {"budget": budget, "weight": weight, "V": V, "G": G, "floor": floor}
    best = full_lp(functions(parities), threat, X, y, every_row(X), traffic=traffic, **options)
    proof = solved.certificate
    assert (proof.exact, proof.reason) == (True, "converged")
    assert [proof.lower, proof.upper] == pytest.approx([best, best], abs=1e-6)
    result = measure(solved.rule, game).after()
    assert 1 - result.utility == pytest.approx(best, abs=1e-5)
    assert result.inspected <= budget + 1e-12


def test_a_classifiers_probabilities_stand_in_for_labels():
    X, y = flags(rows=60, width=5)
    model, threat = BernoulliNB().fit(X, y), feint.Threat(delta=0.5)
    game = game_of(X, None, threat, estimator=FrozenEstimator(model), false_alarm_cost=0.5)
    parities = choose_parities(game, ParityBasis())
    proof = ParitySolver(game, parities, ParityBasis()).solve().certificate

    # Each row is an attack with weight p(x), and benign with the rest.
    p, twice = model.predict_proba(X)[:, 1], pd.DataFrame(np.vstack([X, X]))
    options = {"budget": 0.3, "weight": np.append(p, 1 - p), "V": 1, "G": 0.5}
    labels = np.repeat([1, 0], len(X))
    best = full_lp(functions(parities), threat, twice, labels, every_row(twice), **options)
    assert proof.upper == pytest.approx(best, abs=1e-6)
    assert best < 0.9 * p.sum() / (p.sum() + 0.5 * (1 - p).sum())  # that of inspecting nothing


@pytest.mark.slow
@pytest.mark.parametrize("attacker", ["greedy", "approximate", "branch_and_bound"])
def test_the_bounds_hold_when_the_closing_attacker_falls_short(attacker):
    game = game_of(*flags(width=10), feint.Threat(delta=0.1), budget=0.4)
    parities = choose_parities(game, ParityBasis())
    best = ParitySolver(game, parities, ParityBasis()).solve().certificate.upper
    hurried = game_of(*flags(width=10), feint.Threat(delta=0.1, time_limit=0), budget=0.4)
    solved = ParitySolver(hurried, parities, ParityBasis(attacker=attacker)).solve()
    proof = solved.certificate
    loss = 1 - measure(solved.rule, game).after().utility
    assert not proof.exact
    assert proof.reason == ("time_limit" if attacker == "branch_and_bound" else "stalled")
    assert proof.lower <= best <= loss + 1e-6 <= proof.upper + 2e-6


def test_a_table_with_nothing_to_tell_is_inspected_at_random():
    game = game_of(np.ones((10, 2)), np.arange(10) % 2)
    rule = fit_parity(game, ParityBasis()).rule
    assert rule.score(game.rows) == pytest.approx(np.full(10, 0.3))
    assert measure(rule, game).after().caught == pytest.approx(0.3)
    assert not len(evasions_of(rule, game.rows, game.moves).edits().row)


@pytest.fixture
def mixed():
    rng = np.random.default_rng(1)
    game = game_of(*mixed_table(rng))
    return game, random_rule(rng, game)


def test_a_rule_survives_its_file_and_pickle(mixed, tmp_path):
    game, rule = mixed
    q = rule.score(game.rows)
    container.write(tmp_path / "rule", rule_state(rule))
    with container.reading(tmp_path / "rule") as state:
        assert np.array_equal(read_parity_rule(state, game.schema).score(game.rows), q)
    assert np.array_equal(pickle.loads(pickle.dumps(rule)).score(game.rows), q)


@pytest.mark.parametrize(
    ("part", "damage"),
    [
        ("alpha", lambda alpha: alpha[1:]),
        ("alpha", lambda alpha: 2 * alpha),
        ("alpha", lambda alpha: alpha * np.nan),
        ("alpha", lambda alpha: -alpha),
        ("bits", lambda bits: bits + 1000),
        ("bits", lambda bits: bits - 1000),
        ("start", lambda start: start[::-1]),
        ("start", lambda start: 2 * start),
        ("odd", lambda odd: odd.astype(int)),
    ],
)
def test_a_damaged_rule_is_refused(mixed, part, damage):
    game, rule = mixed
    state = rule_state(rule)
    owner = state if part == "alpha" else state["parities"]
    owner[part] = damage(owner[part])
    with pytest.raises(ValueError, match=f"'{part}' is malformed"):
        read_parity_rule(state, game.schema)


@pytest.mark.parametrize(
    "option",
    [
        {"size": 0},
        {"size": 2.5},
        {"degree": None},
        {"degree": 7},
        {"sample": "random"},
        {"sample_size": True},
        {"signs": "negative"},
        {"centre": "no"},
        {"search": None},
        {"search_time_limit": 0},
        {"attacker": "best"},
        {"epsilon": 2},
    ],
)
def test_a_bad_option_is_named(option):
    with pytest.raises(InputError, match=next(iter(option))):
        ParityBasis(**option)


def test_the_literal_basis_survives_its_file(tmp_path):
    basis = ParityBasis.literal(size=np.int64(5), sample_size=20)
    feint.InspectionPolicy(basis=basis).fit(*flags(60, 3)).save(tmp_path / "policy.feint")
    assert feint.load(tmp_path / "policy.feint").basis == basis != ParityBasis(size=5)
