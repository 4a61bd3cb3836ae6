"""The default score's candidates, and the choice among them."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import linprog
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

import feint
from boosted_games import LOCKED, game_of, orders
from feint.api.policy import fitted_policy
from feint.evaluation.one_change import largest_changes
from feint.inspection.boosting.cross_fitting import Boosting
from feint.inspection.candidates.gate import Gate, gate_columns
from feint.inspection.candidates.terms import terms_contender
from feint.inspection.curve_solver import CurveSolver
from feint.scores.reasons import reasons
from games import change_costs, decay, enumerate_attacks, every_row, flags

pytestmark = pytest.mark.slow
THREAT = feint.Threat(immutable=LOCKED)
X, Y = orders()
SPACE = every_row(X)


@pytest.fixture(scope="module")
def policy():
    return feint.InspectionPolicy(budget=0.2, threat=THREAT).fit(X, Y)


def stopped(policy, threat, X=X, y=Y, space=SPACE):
    return (
        1 - enumerate_attacks(policy.inspection_probability, threat, X[y == 1], space).payoff.mean()
    )


def best_possible(threat, X, y, budget):
    """By the LP with a probability for every row."""
    space = every_row(X)
    place = {row: k for k, row in enumerate(space.itertuples(index=False))}
    at, size = [place[row] for row in X.itertuples(index=False)], len(space)
    traffic, value = np.bincount(at, None, size) / len(y), np.bincount(at, y, size) / y.sum()
    cost = change_costs(threat, space, space)
    old, new = np.nonzero(np.isfinite(cost))
    kept, each = decay(threat, cost[old, new]), sparse.eye_array(size, format="csr")
    evasions = sparse.hstack([-sparse.diags_array(kept) @ each[new], -each[old]])
    spend = np.append(traffic, np.zeros(size))[None]
    limits = np.append(-kept, budget)
    objective = np.append(np.zeros(size), value)
    return 1 - linprog(objective, sparse.vstack([evasions, spend]), limits, bounds=(0, 1)).fun


def test_the_gated_step_is_chosen_and_nearly_equals_the_best_of_all_policies(policy):
    choice = fitted_policy(policy).choice
    assert choice.chosen == "gated step" == min(choice.losses, key=choice.losses.get)
    assert choice.losses["additive"] > choice.losses["gated step"] + 0.05
    assert stopped(policy, THREAT) > 0.85 * best_possible(THREAT, X, Y, 0.2)
    assert policy.inspection_probability(X).mean() <= 0.2 + 1e-9
    assert policy.certificate_.exact


@pytest.mark.parametrize("threat", [THREAT, replace(THREAT, delta=0.3), feint.Threat(delta=0.5)])
def test_its_evaluation_equals_enumeration(policy, threat):
    result = feint.evaluate(policy, X, Y, threat=threat)
    assert result.exact
    assert result.stopped == pytest.approx(stopped(policy, threat))
    assert (result.forfeited == 0) == (threat is THREAT)


def test_it_decides_from_a_file_without_scikit_learn_and_gives_reasons(policy, tmp_path):
    policy.save(tmp_path / "model.feint")
    loaded = feint.load(tmp_path / "model.feint")
    assert (loaded.decision_function(SPACE) == policy.decision_function(SPACE)).all()
    assert fitted_policy(loaded).choice == fitted_policy(policy).choice
    script = (
        "import sys, polars; from feint.model_file.file import read_model;"
        "rule = read_model(sys.argv[1]).model.rule;"
        "rule.score(rule.schema.rows(polars.read_csv(sys.argv[2])));"
        "assert not {'sklearn', 'treelite'} & set(sys.modules)"
    )
    X[:3].to_csv(tmp_path / "rows.csv", index=False)
    files = tmp_path / "model.feint", tmp_path / "rows.csv"
    subprocess.run([sys.executable, "-c", script, *files], check=True)
    rule, condemned = fitted_policy(loaded).rule, X.query("history == 0 and region == 'east'")
    assert "history" in reasons(rule.score, rule.schema, rule.schema.rows(condemned), 2)[0]


def test_blanking_a_cell_never_lowers_the_probability(policy):
    for name in X:
        blanked = policy.inspection_probability(SPACE.assign(**{name: None}))
        assert (blanked >= policy.inspection_probability(SPACE)).all()


@pytest.mark.parametrize("threat", [THREAT, feint.Threat(costs={"rush": 2.0})])
def test_the_largest_change_of_each_column_equals_enumeration(policy, threat):
    rule, q = fitted_policy(policy).rule, policy.inspection_probability
    found = {own.name: own for own in largest_changes(rule, game_of(SPACE, SPACE["rush"], threat))}
    for name in set(X) - set(threat.immutable):
        least = np.min([q(SPACE.assign(**{name: value})) for value in set(X[name])], axis=0)
        with np.errstate(divide="ignore", invalid="ignore"):
            fall = np.nanmax(np.log1p(-least) - np.log1p(-q(SPACE)))
        cost = threat.costs.get(name, 1.0)
        expected = (name, cost, cost, pytest.approx(fall), True) if fall else None
        assert found.get(name) == expected
    assert (max(own.fall - own.allowed for own in found.values()) < 0) == (threat is THREAT)


def test_no_change_of_the_terms_moves_the_score_by_more_than_it_costs():
    game = game_of(X, Y, replace(THREAT, delta=0.4), 0.2)
    gate = Gate(game, Boosting(game).fit(gate_columns(game)))
    candidate = terms_contender(game, gate, None).finish()
    scores = candidate.score(game.schema.rows(SPACE))
    for name in "rush", "gift", "items":
        for value in set(X[name]):
            changed = candidate.score(game.schema.rows(SPACE.assign(**{name: value})))
            assert (scores - changed).max() <= 0.4 + 1e-9
    curve = CurveSolver(game, candidate.attacked(game)).rough_curve()
    assert curve(candidate.score(game.rows))[Y == 1].mean() > 0.35


@pytest.mark.parametrize(
    "change",
    [
        {"per_unit": {"items": 0.1}},
        {"costs": {"items": 0.05}},
        {"moves": [feint.Move("new order", cost=1.0, columns=["rush", "gift"])]},
        {"adaptive_share": 0.5},
        {"decay": "polynomial", "max_changes": 1},
    ],
)
def test_other_threats_get_a_boosted_policy_that_is_exact_and_near_the_best(change):
    threat = replace(THREAT, **change)
    policy = feint.InspectionPolicy(budget=0.2, threat=threat).fit(X, Y)
    choice, result = fitted_policy(policy).choice, feint.evaluate(policy, *orders(seed=1))
    assert choice.chosen.endswith("step")
    assert policy.certificate_.exact
    assert result.exact
    assert result.stopped > 1 - choice.losses["additive"]


def campaigns(rng, y):
    sign = np.where(rng.random((len(y), 1)) < 0.5, 0.9, 0.1)
    return rng.random((len(y), 7)) < np.where(y[:, None], sign, 0.5)


def exclusive_or(rng, y):
    X = rng.random((len(y), 7)) < 0.5
    X[:, 1] = X[:, 0] ^ y ^ (rng.random(len(y)) < 0.03)
    return X


@pytest.mark.parametrize(
    ("make", "delta", "share"), [(campaigns, 0.3, 0.6), (exclusive_or, 1, 0.9)]
)
def test_games_of_seven_flags_that_no_additive_score_can_win(make, delta, share):
    rng = np.random.default_rng(0)
    y = rng.random(6000) < 0.1
    X, threat = pd.DataFrame(make(rng, y) * 1, columns=list("abcdefg")), feint.Threat(delta=delta)
    policy = feint.InspectionPolicy(budget=0.1, threat=threat).fit(X, y)
    assert stopped(policy, threat, X, y, every_row(X)) > share * best_possible(
        threat, X, y * 1, 0.1
    )


def test_trees_are_skipped_where_they_cannot_pay():
    few = feint.InspectionPolicy(budget=0.2, threat=THREAT).fit(X[:300], Y[:300])
    assert "fewer than" in fitted_policy(few).choice.skipped
    cheap = feint.InspectionPolicy(budget=0.3, threat=feint.Threat(delta=0.2))
    assert "too cheap" in fitted_policy(cheap.fit(*flags(1000, 20))).choice.skipped
    words = np.random.default_rng(0).random((len(Y), 400)) < 0.02
    assert "too many" in fitted_policy(feint.InspectionPolicy().fit(words, Y)).choice.skipped


@pytest.mark.parametrize(
    "make",
    [
        lambda X: LogisticRegression(),
        lambda X: FrozenEstimator(LogisticRegression().fit(X, Y)),
        lambda X: FrozenEstimator(KNeighborsClassifier(200).fit(X, Y)),
    ],
)
def test_a_gate_around_a_users_model_is_an_option_that_saves_what_it_says(make, tmp_path):
    numbers = X.assign(region=X["region"].map({"north": 0, "east": 1, "south": 2}))
    model, space = make(numbers), every_row(numbers)
    plain, gated = (
        feint.InspectionPolicy(model, budget=0.1, threat=THREAT, gate=gate).fit(numbers, Y)
        for gate in (None, True)
    )
    assert [fitted_policy(own).choice.chosen for own in (plain, gated)] == ["own", "gated own"]
    before, after = (stopped(own, THREAT, numbers, Y, space) for own in (plain, gated))
    assert after > before + 0.03
    assert fitted_policy(plain).choice.gate_gain == pytest.approx(after - before, abs=0.03)
    gated.save(tmp_path / "gated.feint")
    loaded = feint.load(tmp_path / "gated.feint", estimator=gated.estimator_)
    assert (loaded.decision_function(space) == gated.decision_function(space)).all()
    unlocked = feint.Threat(delta=0.5)
    found = feint.evaluate(loaded, numbers, Y, threat=unlocked).stopped
    assert found == pytest.approx(stopped(gated, unlocked, numbers, Y, space), abs=1e-6)


def test_a_gate_needs_labels_and_a_locked_column():
    numbers, threat = X.drop(columns="region"), feint.Threat(immutable=["history"])
    model = FrozenEstimator(LogisticRegression().fit(numbers, Y))
    with pytest.raises(feint.InputError, match="learnt from labels"):
        feint.InspectionPolicy(model, threat=threat, gate=True).fit(numbers)
    with pytest.raises(feint.InputError, match="locks none"):
        feint.InspectionPolicy(LogisticRegression(), gate=True).fit(X[["rush", "gift"]], Y)


@pytest.mark.parametrize("seed", range(4))
def test_a_tie_goes_to_the_additive_score(seed):
    """Either score spends the whole budget on attacks, so only rounding tells them apart."""
    rng = np.random.default_rng(seed)
    y = rng.random(1000) < 0.8
    X = rng.random((1000, 30)) < np.where(y, 0.8, 0.2)[:, None]
    choice = fitted_policy(feint.InspectionPolicy(budget=0.3).fit(X, y)).choice
    assert choice.losses["boosted step"] == pytest.approx(choice.losses["additive"], rel=1e-3)
    assert choice.chosen == "additive"
