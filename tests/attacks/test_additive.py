from itertools import product

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, ComplementNB, GaussianNB, MultinomialNB
from sklearn.svm import LinearSVC

import feint
from feint.api.policy import fitted_policy
from feint.attacks.additive import AdditiveAttacker
from feint.attacks.frontiers import Frontiers
from feint.scores.rule import Curve
from games import (
    TIE,
    change_costs,
    decay,
    enumerate_attacks,
    every_row,
    flags,
    mixed_table,
    random_threat,
    slow_after,
)


def assert_best(policy, threat, X, space):
    expected = enumerate_attacks(policy.inspection_probability, threat, X, space)
    found = feint.best_response(policy, X, threat=threat)
    assert found.exact
    np.testing.assert_allclose(found.payoff, expected.payoff, atol=TIE)
    np.testing.assert_allclose(found.cost, expected.cost, atol=1e-9)
    np.testing.assert_allclose(np.diag(change_costs(threat, X, found.X)), found.cost, atol=1e-9)
    escaped = 1 - policy.inspection_probability(found.X)
    np.testing.assert_allclose(decay(threat, found.cost) * escaped, found.payoff, atol=1e-12)
    return found


def tied_regression(rows, width, seed):
    """Flags, as an array and a frame, and a model and its policy with ties among the gains."""
    X, y = flags(rows, width, seed)
    frame = pd.DataFrame(X).rename(columns=str)
    model = LogisticRegression().fit(X, y)
    model.coef_ = model.coef_.round(seed % 3)
    return (
        X,
        frame,
        model,
        fitted_policy(feint.InspectionPolicy(FrozenEstimator(model)).fit(frame, y)),
    )


@pytest.mark.parametrize("seed", slow_after(3, range(40)))
def test_attacker_equals_enumeration_on_mixed_columns(seed):
    rng = np.random.default_rng(seed)
    X, y = mixed_table(rng)
    fitted_to = feint.Threat(delta=2.0)  # a weaker attacker, so that the real one has work to do
    policy = feint.InspectionPolicy(budget=0.3, threat=fitted_to).fit(X, y)
    space = every_row(X, {"size": [X["size"].mean()]})
    moved = [assert_best(policy, random_threat(rng, X), X, space).cost.any() for _ in range(6)]
    assert any(moved)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        LinearSVC(),
        RidgeClassifier(),
        BernoulliNB(),
        BernoulliNB(binarize=0.5),
        MultinomialNB(),
        ComplementNB(),
        CategoricalNB(),
        GaussianNB(),
    ],
    ids=repr,
)
def test_attacker_equals_enumeration_on_a_users_model(model, seed):
    rng = np.random.default_rng(seed)
    bits, y = flags(80, 2, seed)
    X = pd.DataFrame(bits, columns=["word_a", "word_b"]).assign(
        size=rng.binomial(4, 0.3 + 0.3 * y).astype(float), count=rng.binomial(3, 0.6 - 0.3 * y)
    )
    model.fit(X, y)
    extra = {name: np.arange(X[name].min(), X[name].max()) for name in ("size", "count")}
    if isinstance(model, GaussianNB):  # the least term can lie inside the range
        vertex = np.diff(model.theta_ / model.var_, axis=0) / np.diff(1 / model.var_, axis=0)
        for name, best in zip(extra, vertex[0, 2:], strict=True):
            extra[name] = [*extra[name], np.clip(best, X[name].min(), X[name].max())]
    for label in 0, 1:
        policy = feint.InspectionPolicy(FrozenEstimator(model), budget=0.3, pos_label=label)
        policy.fit(X, y)
        for _ in range(3):
            assert_best(policy, random_threat(rng, X), X, every_row(X, extra))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(30))
def test_frontiers_equal_enumeration_at_every_cost(seed):
    rng = np.random.default_rng(seed)
    X, frame, model, fitted = tied_regression(40, 11, seed)
    threat = random_threat(rng, frame)
    reach = rng.uniform(0, 7, len(X))
    attacker = AdditiveAttacker(fitted.rule.score, fitted.moves(threat))
    found = attacker.frontiers(sp.csr_array(X), reach)
    bound = attacker.lowest(sp.csr_array(X))

    space = np.array(list(product([0.0, 1.0], repeat=11)))
    scores = model.decision_function(space)
    costs = change_costs(threat, frame, pd.DataFrame(space, columns=frame.columns))
    for i, own in enumerate(np.split(np.arange(len(found.cost)), found.counts.cumsum()[:-1])):
        assert bound[i] <= scores[np.isfinite(costs[i])].min()
        for limit in np.append(rng.uniform(0, reach[i], 5), [0, reach[i]]):
            lowest = found.score[own][found.cost[own] <= limit].min()
            assert lowest == pytest.approx(scores[costs[i] <= limit].min(), abs=1e-9)


@pytest.mark.parametrize("shape", ["exponential", "polynomial"])
def test_search_is_never_cut_off_at_a_fixed_depth(shape):
    X = np.repeat([np.zeros(300), np.ones(300)], 10, axis=0)
    X[:10, :100] = 1
    y = np.repeat([0, 1], 10)
    model = LogisticRegression().fit(X, y)
    model.coef_, model.intercept_ = np.ones((1, 300)), np.array([-200.0])
    static = feint.Threat(adaptive_share=0)
    policy = feint.InspectionPolicy(FrozenEstimator(model), budget=0.5, threat=static).fit(X, y)
    threat = feint.Threat(delta=0.01, decay=shape)
    found = feint.best_response(policy, X[-1:], threat=threat)
    assert found.cost == [200]
    assert found.payoff == pytest.approx(decay(threat, 200))


def test_finely_graded_costs_are_rounded_and_the_result_says_so():
    X = np.repeat([np.zeros(14), np.ones(14)], 50, axis=0)
    y, costs = X[:, 0], np.random.default_rng(0).uniform(0.5, 1.5, 14)
    X[:10, :10] = 1
    model = LogisticRegression().fit(X, y)
    model.coef_ = costs[None]  # gains that follow costs leave every subset undominated
    threat = feint.Threat(delta=0.05, costs=dict(enumerate(costs)))
    policy = feint.InspectionPolicy(FrozenEstimator(model), budget=0.5, threat=threat)
    with pytest.warns(feint.FeintWarning, match="rounded down"):
        proof = policy.fit(X, y).certificate_
    with pytest.warns(feint.FeintWarning, match="rounded down"):
        found, figures = feint.best_response(policy, X[-1:]), feint.evaluate(policy, X, y)
    assert [proof.exact, found.exact, figures.exact] == [False] * 3

    space = np.array(list(product([0.0, 1.0], repeat=14)))
    best = (decay(threat, (1 - space) @ costs) * (1 - policy.inspection_probability(space))).max()
    assert best - 0.01 < found.payoff[0] <= best
    assert proof.lower <= best <= proof.upper < proof.lower + 0.05


@pytest.mark.slow
def test_decimal_costs_stay_exact_on_many_columns():
    X, y = flags(300, 60)
    threat = feint.Threat(delta=0.2, costs={j: 0.5 + j % 17 / 10 for j in range(60)})
    assert feint.InspectionPolicy(budget=0.4, threat=threat).fit(X, y).certificate_.exact


def test_one_way_number_beyond_the_fits_range_does_not_move_back():
    X, y = np.arange(20.0)[:, None], (np.arange(20) < 8).astype(int)
    threat = feint.Threat(delta=0.01, increase_only=[0])
    policy = feint.InspectionPolicy(LogisticRegression(), budget=0.6).fit(X, y)
    found = feint.best_response(policy, [[-5.0], [3.0], [40.0]], threat=threat)
    assert found.X.ravel().tolist() == [19, 19, 40]


def test_threads_change_nothing():
    X, y = flags(12_000, 60)
    X = sp.csr_array(X)
    one, two = (feint.InspectionPolicy(BernoulliNB(), n_jobs=n).fit(X, y) for n in (1, 2))
    threat = feint.Threat(delta=0.1)
    first, second = (feint.best_response(policy, X, threat=threat) for policy in (one, two))
    assert first.cost.any()
    assert (first.X != second.X).nnz == 0
    assert one.certificate_ == two.certificate_


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40))
def test_one_pass_with_equal_costs_equals_enumeration_and_the_frontiers(seed):
    rng = np.random.default_rng(seed)
    X, frame, model, fitted = tied_regression(60, 9, seed)
    threat = feint.Threat(
        delta=rng.choice([1e-8, 0.05, 0.3, 1.0]),
        decay=rng.choice(["exponential", "polynomial"]),
        costs=dict.fromkeys(frame.columns, rng.choice([0.5, 1.0])),
        max_changes=[None, 1, 3][rng.integers(3)],
        immutable=["0"],
        increase_only=["1"],
        decrease_only=["2"],
    )
    score, moves, rows = fitted.rule.score, fitted.moves(threat), sp.csr_array(X)
    # Heights one change apart make ties, and the lowest step is out of every row's reach.
    heights = 1 - decay(threat, moves.cost[1] * np.arange(5))
    curve = Curve(np.append(-1e3, np.sort(rng.normal(0, 2, 3))), heights)
    attacker = AdditiveAttacker(score, moves)
    assert attacker.equal_costs
    found = attacker.evasions(rows, curve)

    def chance(table):
        return curve(model.decision_function(np.asarray(table)))

    expected = enumerate_attacks(chance, threat, frame, every_row(frame, {}))
    np.testing.assert_allclose(found.decay * (1 - found.probability), expected.payoff, atol=TIE)
    np.testing.assert_array_equal(chance(found.edits().of_rows(rows).toarray()), found.probability)
    general = Frontiers(rows, moves, [attacker]).evasions(curve)
    for figure in "decay", "probability", "least_probability":
        np.testing.assert_allclose(getattr(found, figure), getattr(general, figure), atol=1e-12)
