import warnings

import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp
from scipy.optimize import linprog

from deletions import exponential_optimum, hinge_losses, instance, redundant
from feint import DeletionRobustClassifier, FeintWarning
from feint.deletion import dual, online
from feint.deletion.fitted import ClassifierSettings
from feint.deletion.losses import shortfalls
from feint.deletion.training import TrainingSet

KINDS = ["equal", "binary", "whole", "real"]


def fit(X, y, options, weight=None, **more):
    return DeletionRobustClassifier(**options | more).fit(X, y, weight)


def optimum(X, y, options, weight=None):
    certificate = fit(X, y, options, weight, solver="highs", tol=1e-6).certificate_
    assert certificate.reason == "converged"
    return certificate.upper


@pytest.mark.slow
@pytest.mark.parametrize("noise", [0.0, 0.15])
@pytest.mark.parametrize("values", ["equal", "binary"])
def test_compact_equals_exponential_for_values_of_0_and_1(values, noise):
    used = 0
    for seed in range(15):
        X, y, options = instance(seed, values, noise)
        model = fit(X, y, options, solver="highs")
        expected = exponential_optimum(X, y, options)
        assert model.certificate_.lower == pytest.approx(expected, abs=1e-7)
        losses = hinge_losses(model.coef_[0], model.intercept_[0], X, y, options)
        assert losses.mean() / options["gamma"] == pytest.approx(expected, abs=1e-7)
        used += model.coef_.any() and options["deletions"] > 0
    assert used >= 5


@pytest.mark.slow
@pytest.mark.parametrize("noise", [0.0, 0.15])
@pytest.mark.parametrize("values", ["whole", "real"])
def test_compact_is_within_the_bound_for_other_values(values, noise):
    excesses = []
    for seed in range(15):
        X, y, options = instance(seed, values, noise)
        options["C"] = 0.3 + 0.3 * (seed % 3)  # a large C would make the bound say nothing
        excesses.append(optimum(X, y, options) - exponential_optimum(X, y, options))
        bound = options["C"] * (np.abs(X).max() + noise) / options["gamma"]
        assert -1e-7 <= excesses[-1] <= bound
    assert max(excesses) > 1e-4


def test_a_fraction_of_a_feature_is_dropped_from_the_budget():
    X, y, options = instance(4, "equal")
    assert optimum(X, y, options | {"deletions": 1.7}) == optimum(X, y, options | {"deletions": 1})


@pytest.mark.slow
@pytest.mark.parametrize("values", KINDS)
def test_every_certificate_brackets_the_optimum(values):
    for seed in range(25):
        X, y, options = instance(seed, values, rows=30, width=7)
        weight = np.random.default_rng(seed).uniform(0.2, 3, len(y)) if seed % 4 < 2 else None
        best = optimum(X, y, options, weight)
        closed = fit(sp.csr_array(X), y, options, weight, tol=1e-5).certificate_
        assert closed.reason == "converged"
        assert closed.upper - closed.lower <= 1e-5 * max(closed.upper, 1e-3)
        with warnings.catch_warnings(action="ignore", category=FeintWarning):
            early = fit(X, y, options, weight, tol=1e-14, max_passes=1 + seed % 3).certificate_
        streamed = fit(X, y, options, weight, solver="online").certificate_
        for certificate in closed, early, streamed:
            assert certificate.lower - 1e-7 <= best <= certificate.upper + 1e-7


@pytest.mark.slow
@pytest.mark.parametrize("values", KINDS)
def test_online_solver_approaches_the_optimum_with_noise(values):
    for seed in range(6):
        X, y, options = instance(seed, values, 0.1, rows=30)
        best = optimum(X, y, options | {"C": 2})
        found = fit(X, y, options, C=2, solver="online", max_passes=1500).certificate_
        assert best - 0.05 <= found.lower <= best + 1e-7
        assert best - 1e-7 <= found.upper <= best + 0.05


@pytest.mark.slow
@pytest.mark.parametrize("noise", [0.0, 0.2])
@pytest.mark.parametrize("values", KINDS)
def test_quickselect_solves_the_fractional_knapsack(values, noise):
    for seed in range(4):
        X, y, options = instance(2 * seed, values, noise, rows=5, width=30)
        settings = ClassifierSettings(**options)
        program = TrainingSet.of(settings, X, y).program(settings)
        w, v = np.random.default_rng(seed).integers(-2, 4, 30).astype(float), program.values
        for x, label, found in zip(X, y, shortfalls(program, w, np.nan), strict=True):
            gain = label * x * w + noise * np.abs(w) - v * program.rate
            knapsack = -linprog(-gain, [v], [program.deletions], bounds=(0, 1)).fun
            assert found == pytest.approx(program.margin - label * x @ w + knapsack, abs=1e-8)


def test_a_solver_that_stops_early_warns_and_says_so():
    with pytest.warns(FeintWarning, match="optimum lies between"):
        model = DeletionRobustClassifier(deletions=2, max_passes=2).fit(*redundant())
    assert (model.certificate_.reason, model.n_iter_) == ("round_limit", 2)


def test_auto_chooses_the_dual_unless_there_is_noise():
    X, y = redundant(100)
    assert DeletionRobustClassifier().fit(X, y).solver_ == "dual"
    assert DeletionRobustClassifier(noise=0.5).fit(X, y).solver_ == "highs"
    with pytest.warns(FeintWarning, match="'online' solver stopped"):
        assert DeletionRobustClassifier(noise=0.5).fit(*redundant(4000)).solver_ == "online"


def test_weights_count_as_repeated_rows():
    X, y, options = instance(2, "real", rows=20)
    repeats = np.random.default_rng(0).integers(0, 4, len(y))
    expected = optimum(X.repeat(repeats, axis=0), y.repeat(repeats), options)
    assert fit(X, y, options, repeats, tol=1e-7).certificate_.upper == pytest.approx(expected)


def test_only_the_ratio_of_C_to_gamma_matters():
    X, y = redundant(200)
    plain, doubled = (fit(X, y, {"deletions": 2, "C": 0.5 * k, "gamma": k}) for k in (1, 2))
    np.testing.assert_allclose(doubled.decision_function(X), 2 * plain.decision_function(X))
    assert np.abs(doubled.coef_).max() <= 1


@pytest.mark.parametrize("solver", ["dual", "highs", "online"])
def test_a_free_feature_has_no_weight_where_both_classes_delete(solver):
    X, y = redundant(100, 5)
    model = fit(X, y, {"deletions": 1, "feature_values": [0, 1, 1, 1, 1]}, solver=solver)
    assert model.coef_[0, 0] == 0
    assert model.coef_.any()


def slides_pass(X, y, options, order):
    """The slides' algorithm for values of 1, in plain NumPy: the hypotheses that it held."""
    (count, width), C, gamma = X.shape, options["C"], options["gamma"]
    budget, step = int(options["deletions"]), C * np.sqrt((width + 1) / (2 * count))
    w, b, held = np.zeros(width), 0.0, []
    for i in order:
        held.append(np.append(w, b))
        if hinge_losses(w, b, X[[i]], y[[i]], options)[0] > 0:
            gain = y[i] * w * X[i] - gamma / (width - budget)
            taken = [j for j in np.argsort(-gain, kind="stable")[:budget] if gain[j] > 0]
            kept = ~np.isin(np.arange(width), taken)
            w, b = np.clip(w + step * y[i] * X[i] * kept, -C, C), np.clip(b + step * y[i], -C, C)
    return np.array(held)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [2, 4, 8, 10, 14, 16])
def test_single_pass_is_the_slides_and_keeps_its_cumulative_loss_bound(seed):
    X, y, options = instance(seed, "equal", rows=250, width=4)
    options |= {"deletions": 1, "C": 1 + seed % 3}
    model = fit(X, y, options, solver="online", step="constant", max_passes=1, random_state=seed)
    order = np.random.RandomState(seed).permutation(len(y))
    held = slides_pass(X, y, options, order)
    np.testing.assert_allclose(np.append(model.coef_, model.intercept_), held.mean(0), atol=1e-10)

    C, gamma, (count, width) = options["C"], options["gamma"], X.shape
    losses = [
        hinge_losses(h[:-1], h[-1], X[[i]], y[[i]], options)
        for h, i in zip(held, order, strict=True)
    ]
    suffered = np.mean(losses) / gamma
    assert model._stream.totals[1] / count == pytest.approx(suffered)
    best = exponential_optimum(X, y, options, intercept_limit=C)
    assert suffered <= best + C / gamma * np.sqrt(2 * (width + 1) / count)


def test_cumulative_loss_bound_holds_in_the_worst_order():
    X, y, options = instance(2, "equal", rows=300, width=4)
    options |= {"deletions": 1, "C": 1, "gamma": 1}
    settings, stream = ClassifierSettings(**options), online.new_stream(4)
    program = TrainingSet.of(settings, X, y).program(settings)
    step = online.constant_step(program, len(y))
    online.online_pass(program, np.argsort(y), stream, step, False, online.DualTotals.zero(4))
    best = exponential_optimum(X, y, options, intercept_limit=1)
    assert stream.totals[1] / len(y) <= best + np.sqrt(2 * 5 / len(y))


@pytest.mark.slow
def test_spambase_objective(data):
    table = pl.read_csv(data / "spambase.csv", infer_schema_length=None)
    model = DeletionRobustClassifier(deletions=2, C=1, scale=True, tol=1e-7)
    certificate = model.fit(table.drop("spam"), table["spam"]).certificate_
    # HiGHS gives 0.4411979 on the compact LP.
    assert round(certificate.lower, 6) == round(certificate.upper, 6) == 0.441198


@pytest.mark.parametrize("solver", ["dual", "online"])
def test_features_of_no_value_all_go_though_there_are_no_deletions(solver):
    X, y = redundant(60, 6)
    options = {"deletions": 0, "feature_values": [0, 0, 0, 1, 1, 1], "attacked": "positive"}
    settings = ClassifierSettings(**options, pos_label=y.max())
    program = TrainingSet.of(settings, X, y).program(settings)
    weights = np.array([1.0, 1, 1, 0, 0, 0])
    exact, quick = (shortfalls(program, weights, intercept) for intercept in (np.nan, 0.0))
    np.testing.assert_allclose(np.maximum(quick, 0), np.maximum(exact, 0))
    proof = fit(X, y, options, pos_label=y.max(), solver=solver).certificate_
    assert proof.upper >= optimum(X, y, options | {"pos_label": y.max()}) - 1e-7


@pytest.mark.parametrize("values", KINDS)
def test_the_certificate_covers_rows_that_were_left_out_of_the_sweeps(values, monkeypatch):
    monkeypatch.setattr(dual, "_FIRST_ROWS", 1)
    X, y, options = instance(2, values, rows=200, width=7)
    model = fit(X, y, options, tol=1e-5)
    proof, settings = model.certificate_, ClassifierSettings(**options)
    assert proof.reason == "converged"
    assert proof.lower - 1e-7 <= optimum(X, y, options) <= proof.upper + 1e-7
    program = TrainingSet.of(settings, X, y).program(settings)
    weights, intercept = model.coef_[0] / settings.gamma, model.intercept_[0] / settings.gamma
    losses = np.maximum(shortfalls(program, weights, np.nan) - program.y * intercept, 0)
    assert losses.mean() == pytest.approx(proof.upper, abs=1e-12)
