import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.optimize import LinearConstraint, milp
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import feint
from deletions import attacks_of, instance, margins, redundant, subsets
from games import slow_after


def linear(w, b):
    model = LogisticRegression()
    model.coef_, model.intercept_ = np.array([w], float), np.array([b], float)
    model.classes_ = np.array([-1, 1])
    return model


@pytest.mark.parametrize("noise", [0.0, 0.5])
@pytest.mark.parametrize("values", slow_after(1, ["real", "equal", "binary", "whole"]))
def test_attack_and_certificate_equal_enumeration(values, noise):
    for seed in range(20):
        X, y, options = instance(seed, values, noise, width=8)
        random, v = np.random.default_rng(seed), options["feature_values"]
        w, b = random.normal(0.5, 1, 8), random.normal()
        if seed % 3 == 0:  # whole numbers, so that many scores are exactly 0
            X, w, b = np.sign(X), np.round(w), np.round(b)
        model = linear(w, b)
        threat = {
            name: options[name] for name in ("deletions", "feature_values", "noise", "attacked")
        }
        found = feint.best_response(model, sp.csr_array(X) if seed % 4 < 2 else X, y, **threat)
        sent, every = sp.csr_array(found.X).toarray(), subsets(v, np.inf)
        assert found.exact
        assert ((sent != X) @ v <= found.cost + 1e-9).all()
        assert (found.cost <= options["deletions"] + 1e-9).all()
        assert (np.abs(sent[sent != X]) == noise).all()
        for i, side in enumerate(model.predict(X)):
            worst = margins(w, b, X[i], y[i], attacks_of(options, y[i]), noise).min()
            assert y[i] * (sent[i] @ w + b) == pytest.approx(worst, abs=1e-10)
            after = margins(w, b, X[i], side, every, noise)
            flips = after <= 0 if side > 0 else after < 0
            assert found.certificate[i] == pytest.approx((every @ v)[flips].min(initial=np.inf))
        wrong = model.predict(sent) != y
        np.testing.assert_array_equal(found.payoff, wrong)
        figures = feint.evaluate(model, X, y, **threat)
        assert figures.exact
        assert figures.attacked_error == pytest.approx(wrong.mean())
        assert figures.class_attacked_error[1] == pytest.approx(wrong[y == 1].mean())
        assert figures.error == pytest.approx(1 - model.score(X, y))


@pytest.mark.slow
def test_a_wide_knapsack_equals_an_integer_program():
    random = np.random.default_rng(0)
    v = random.uniform(0.1, 2, 150)
    w, X = v + random.uniform(0, 0.3, 150), (random.random((4, 150)) < 0.8) * 1.0
    found = feint.best_response(linear(w, 0), X, deletions=20, feature_values=v)
    assert found.exact
    for x, sent in zip(X, found.X, strict=True):
        limit, options = LinearConstraint(v, ub=20), {"mip_rel_gap": 0}
        best = milp(-w * x, constraints=limit, integrality=1, bounds=(0, 1), options=options)
        assert (x - sent) @ w == pytest.approx(-best.fun, abs=1e-6)


def test_a_search_that_gives_up_says_so_and_its_certificate_still_holds():
    v = np.random.default_rng(0).uniform(1, 1.001, 200)  # gains equal to values: a subset sum
    model, X = linear(v, 50.5 - v.sum()), np.ones((1, 200))
    found = feint.best_response(model, X, deletions=50.5, feature_values=v)
    assert not found.exact
    assert found.cost[0] <= 50.5
    assert 50.5 - 1e-9 <= found.certificate[0] <= np.sort(v)[:51].sum()


def test_a_score_of_zero_is_the_first_class_everywhere():
    model = feint.DeletionRobustClassifier(deletions=1).fit(*redundant(50, 3))
    model._fitted.linear.plane.weights[:] = 0.1, 0.2, -0.3  # their sum rounds to 5.6e-17
    object.__setattr__(model._fitted.linear.plane, "intercept", 0.0)
    X = np.array([[1.0, 1, 1], [1, 0, 0], [0, 0, 1]])
    assert model.decision_function(X)[0] == 0
    assert model.predict(X).tolist() == [0, 1, 0]
    assert model.certify(X).tolist() == [1, 1, np.inf]
    assert feint.best_response(model, X).payoff.tolist() == [1, 1, 0]
    assert feint.evaluate(model, X, [0, 1, 0], deletions=0).attacked_error == 0


def test_values_that_add_up_to_the_budget_fit_in_it():
    for values in [0.1] * 4, [0.1, 0.1, 0.1, 5]:
        found = feint.best_response(
            linear([1] * 4, 0), [[1] * 4], deletions=0.3, feature_values=values
        )
        assert found.X.sum() == 1


def test_random_noise_is_milder_than_the_worst():
    X, y = redundant(2000, 16)
    model = feint.DeletionRobustClassifier(deletions=4, C=0.3).fit(X, y)
    deleted, noisy = feint.evaluate(model, X, y), feint.evaluate(model, X, y, noise=2)
    assert deleted.random_error == deleted.attacked_error
    assert deleted.attacked_error < noisy.random_error < noisy.attacked_error
    assert noisy == feint.evaluate(model, X, y, noise=2)


def test_a_linear_pipeline_is_attacked_in_its_own_columns():
    X, y = redundant(200, 6)
    frame = pd.DataFrame(X * np.arange(1, 7) + 1, columns=list("abcdef"))
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(frame, y)
    found = feint.best_response(FrozenEstimator(model), frame[list("fedcba")], y, deletions=1)
    singles = [model.decision_function(frame.assign(**{name: 0.0})) for name in frame]
    worst = np.min((2 * y - 1) * np.array([*singles, model.decision_function(frame)]), axis=0)
    np.testing.assert_allclose((2 * y - 1) * model.decision_function(found.X[frame.columns]), worst)


def test_what_cannot_be_attacked_is_refused():
    X, y = redundant(80, 4)
    plain, policy = LogisticRegression().fit(X, y), feint.InspectionPolicy().fit(X, y)
    for model, options, message in [
        (GradientBoostingClassifier(n_estimators=5).fit(X, y), {"deletions": 1}, "not linear"),
        (LogisticRegression().fit(X, np.arange(80) % 3), {"deletions": 1}, "Only binary"),
        (plain, {}, "deletions=3"),
        (plain, {"deletions": 4}, r"in \[0, 4\)"),
        (plain, {"threat": feint.Threat()}, "threat applies to an InspectionPolicy"),
        (policy, {"deletions": 1}, "deletions applies to a classifier"),
    ]:
        with pytest.raises(feint.InputError, match=message):
            feint.evaluate(model, X, y, **options)
