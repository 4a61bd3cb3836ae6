import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import feint
from games import flags

X, y = flags()
MODEL = FrozenEstimator(LogisticRegression().fit(X, y))


@pytest.mark.slow
@parametrize_with_checks(
    [
        feint.InspectionPolicy(pos_label=1),
        feint.InspectionPolicy(LogisticRegression(), pos_label=1),
    ],
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.slow
def test_grid_search_maximizes_utility_under_attack():
    search = GridSearchCV(feint.InspectionPolicy(), {"budget": [0.05, 0.3]}, cv=StratifiedKFold(2))
    assert search.fit(X, y).best_params_ == {"budget": 0.3}


def test_it_has_no_predict_and_pickles():
    policy = feint.InspectionPolicy().fit(X, y)
    assert not hasattr(policy, "predict")
    copy = pickle.loads(pickle.dumps(policy))
    np.testing.assert_array_equal(copy.inspection_probability(X), policy.inspection_probability(X))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("labels", "pos_label"),
    [(y == 1, None), (2 * y - 1, None), (1 - y, 0), (np.where(y, "bad", "good"), "bad")],
)
@pytest.mark.parametrize("estimator", [None, LogisticRegression(tol=1e-10)], ids=repr)
def test_any_two_labels_give_the_same_policy(labels, pos_label, estimator):
    expected = feint.InspectionPolicy(estimator).fit(X, y)
    policy = feint.InspectionPolicy(estimator, pos_label=pos_label).fit(X, labels)
    np.testing.assert_allclose(
        policy.decision_function(X), expected.decision_function(X), atol=1e-5
    )
    assert policy.score(X, labels) == pytest.approx(expected.score(X, y), abs=1e-6)


def test_a_frozen_model_is_matched_by_name_and_never_refitted():
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    model = LogisticRegression().fit(frame[:100], y[:100])
    expected = model.decision_function(frame)
    shuffled = frame.iloc[:, ::-1].assign(note="text")
    policy = feint.InspectionPolicy(FrozenEstimator(model)).fit(shuffled, y)
    np.testing.assert_allclose(policy.decision_function(shuffled), expected)
    np.testing.assert_array_equal(model.decision_function(frame), expected)


def test_an_unfrozen_model_is_cross_fitted():
    rng = np.random.default_rng(0)
    noise, labels = rng.integers(0, 2, (200, 300)), np.arange(200) % 5 == 0
    model, threat = LogisticRegression(), feint.Threat(adaptive_share=0)
    crossed = feint.InspectionPolicy(model, budget=0.2, threat=threat).fit(noise, labels)
    assert not hasattr(model, "coef_")
    in_sample = feint.InspectionPolicy(
        FrozenEstimator(crossed.estimator_), budget=0.2, threat=threat
    ).fit(noise, labels)
    assert in_sample.certificate_.upper < 0.01
    assert crossed.certificate_.upper > 0.6
    assert crossed.inspection_probability(noise).mean() <= 0.2 + 1e-12


def with_cell(value):
    changed = X.copy()
    changed[7, 2] = value
    return changed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": 0}, r"budget must be a number in \(0, 1\]"),
        ({"budget": 1.5}, "budget"),
        ({"budget": np.nan}, "budget"),
        ({"budget": "5%"}, "budget"),
        ({"floor": 0.2}, "floor .* is above the budget"),
        ({"base_rate": 1}, "base rate"),
        ({"attack_value": 0}, "attack value"),
        ({"false_alarm_cost": -1}, "false alarm cost"),
        ({"basis": "other"}, "basis"),
        ({"threat": {"delta": 1}}, "feint.Threat"),
        ({"pos_label": "spam"}, "labels are 0, 1"),
        ({"columns": {0: "word"}}, "kind is"),
        ({"random_state": -1}, "seed"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"estimator": LinearRegression()}, "classifier"),
        ({"estimator": FrozenEstimator(LogisticRegression())}, "not fitted"),
    ],
)
def test_bad_parameters_are_named(options, message):
    with pytest.raises(feint.InputError, match=message):
        feint.InspectionPolicy(**options).fit(X, y)


@pytest.mark.parametrize(
    ("estimator", "arguments", "message"),
    [
        (None, {"X": with_cell(np.inf)}, "row 7, column 2: the value is infinite"),
        (None, {"X": with_cell(np.inf), "sample_weight": np.arange(400) > 3}, "row 7, column 2"),
        (MODEL, {"X": with_cell(np.nan)}, "row 7, column 2: the value is missing"),
        (MODEL, {"X": X[:, :5]}, "5 columns, but the estimator takes 8"),
        (None, {"X": X[:0], "y": y[:0]}, "no rows"),
        (None, {"y": np.ones(400)}, "only one class"),
        (None, {"y": np.arange(400) % 3}, "Only binary"),
        (None, {"y": np.where(y, "spam", "ham")}, "pos_label"),
        (None, {"y": y[1:]}, "400 rows"),
        (None, {"y": pd.Series([1, None] * 200, dtype="Int64")}, "row 1, .* label is missing"),
        (None, {"y": None}, "requires y"),
        (MODEL, {"y": np.zeros(400)}, "No row is malicious"),
        (FrozenEstimator(LinearSVC().fit(X, y)), {"y": None}, "no predict_proba"),
        (GaussianNB(), {"X": sp.csr_array(X)}, "no sparse input"),
        (None, {"sample_weight": -np.ones(400)}, "at least 0"),
        (None, {"attack_value": 1.0 - y}, "nothing is at stake"),
        (None, {"traffic": X[:, :3]}, "In traffic"),
    ],
)
def test_bad_data_is_named(estimator, arguments, message):
    with pytest.raises(feint.InputError, match=message):
        feint.InspectionPolicy(estimator).fit(**{"X": X, "y": y} | arguments)


def test_an_unfitted_policy_says_so():
    with pytest.raises(NotFittedError):
        feint.InspectionPolicy().decide(X)
