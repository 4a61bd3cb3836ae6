import json
import zipfile

import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp
from sklearn.metrics import mutual_info_score
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import feint
from deletions import redundant
from feint import DeletionRobustClassifier, InputError

_WEIGHTS = "The optimum is not unique, and rows are visited in a random order."
EXCUSED = {
    "check_sample_weight_equivalence_on_dense_data": _WEIGHTS,
    "check_sample_weight_equivalence_on_sparse_data": _WEIGHTS,
}


@pytest.mark.slow
@parametrize_with_checks(
    [DeletionRobustClassifier(solver=solver) for solver in ("auto", "highs", "online")],
    expected_failed_checks=lambda _: EXCUSED,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def mixed():
    random = np.random.default_rng(0)
    y = random.random(400) < 0.4

    def agrees():
        return y ^ (random.random(400) < 0.12)

    return pl.DataFrame(
        {
            "amount": np.where(agrees(), random.lognormal(5, 1, 400), 0),
            "channel": np.where(agrees(), "web", random.choice(["shop", "phone"], 400)),
            "zone": np.where(agrees(), 0, 7),
            "body": np.where(agrees(), "free cash", "at noon"),
        }
    ), np.where(y, "fraud", "ok")


COLUMNS = {"body": "text", "zone": "category"}


@pytest.mark.slow
@pytest.mark.parametrize("solver", ["dual", "highs", "online"])
def test_it_withstands_what_breaks_an_svm(solver):
    (X, y), test = redundant(300), redundant(seed=1)
    model = DeletionRobustClassifier(deletions=1, solver=solver).fit(X, y)
    svm = feint.evaluate(LinearSVC(C=10).fit(X, y), *test, deletions=1)
    assert feint.evaluate(model, *test).attacked_error < min(0.08, svm.attacked_error)


def test_dense_and_sparse_agree_and_stay_untouched():
    X, y = redundant(100)
    X[X[:, 1] > 0, 2] = np.nan
    sparse = sp.csr_array(X)
    models = [DeletionRobustClassifier(scale=True).fit(form, y) for form in (X, sparse)]
    np.testing.assert_array_equal(models[0].coef_, models[1].coef_)
    np.testing.assert_array_equal(sparse.toarray(), X)


def test_a_missing_cell_counts_as_deleted(mixed):
    X, y = redundant(100)
    model = DeletionRobustClassifier().fit(X, y)
    gaps = np.where(np.random.default_rng(0).random(X.shape) < 0.3, np.nan, X)
    expected = np.nan_to_num(gaps) @ model.coef_[0] + model.intercept_
    np.testing.assert_allclose(model.decision_function(gaps), expected, atol=1e-10)

    model = DeletionRobustClassifier(scale=True, columns=COLUMNS).fit(*mixed)
    empty = pl.DataFrame(
        {"amount": [None, 0], "channel": ["", "new"], "zone": [None, 3], "body": None}
    )
    np.testing.assert_allclose(model.decision_function(empty), model.intercept_[0], atol=1e-10)


@pytest.mark.slow
@pytest.mark.parametrize("attacked", ["both", "positive"])
def test_a_table_comes_back_as_attacked(mixed, attacked):
    X, y = mixed
    options = {"attacked": attacked, "pos_label": "fraud", "feature_values": {"body:free": 2}}
    model = DeletionRobustClassifier(deletions=2, scale=True, columns=COLUMNS, **options).fit(X, y)
    names = model.coef_names_
    assert {"amount", "channel=web", "zone=0", "body:free"} <= set(names)
    assert model.feature_values_[names.index("body:free")] == 2

    found, figures = feint.best_response(model, X, y), feint.evaluate(model, X, y)
    wrong = model.predict(found.X) != y
    assert found.X.schema == X.schema
    assert figures.error < figures.attacked_error == pytest.approx(wrong.mean())
    assert any(found.edits)
    attacking = (y == "fraud") | (attacked == "both")
    assert not found.cost[~attacking].any()
    breakable = attacking & (model.certify(X) <= 2)
    np.testing.assert_array_equal(wrong, breakable | (model.predict(X) != y))


def test_scaling_divides_by_the_median_non_zero_and_clips():
    X, y = np.array([[0.0, 2, 4, -100, 0, 1]] * 2).T, [0, 1, 1, 0, 0, 1]
    model = DeletionRobustClassifier(deletions=0, scale=True).fit(X, y)
    expected = np.clip(X / 3, -1, 1) @ model.coef_[0] + model.intercept_
    np.testing.assert_allclose(model.decision_function(X), expected, atol=1e-10)
    sent = feint.best_response(model, X, deletions=1, noise=0.5).X
    assert set(np.abs(sent[sent != X])) == {1.5}


@pytest.mark.parametrize(("width", "expected"), [(1, 0.05), (2, 1), (60, 3)])
def test_default_deletions(width, expected):
    assert DeletionRobustClassifier().fit(*redundant(40, width)).deletions_ == expected


def test_mutual_information_values(mixed):
    X, y = mixed[0].select("channel", flag=pl.col("zone") > 0, size=pl.col("zone") * 2), mixed[1]
    model = DeletionRobustClassifier(feature_values="mutual_info").fit(X, y)
    expected = np.array([mutual_info_score(column, y) for column in X])
    np.testing.assert_allclose(model.feature_values_[2:], expected / expected.mean())


def test_a_stream_learns_as_a_single_pass_does(tmp_path):
    (X, y), test = redundant(3000), redundant(seed=1)
    model = DeletionRobustClassifier(deletions=2).partial_fit(X[:1], y[:1], classes=[0, 1])
    for rows in np.array_split(np.arange(1, 3000), 10):
        model.partial_fit(X[rows], y[rows])
    batch = feint.evaluate(DeletionRobustClassifier(deletions=2).fit(X, y), *test).attacked_error
    assert feint.evaluate(model, *test).attacked_error < batch + 0.02

    model.save(tmp_path / "model.feint")
    resumed = feint.load(tmp_path / "model.feint").partial_fit(X[:50], y[:50])
    assert 0 < np.abs(resumed.coef_ - model.coef_).max() < 0.01
    with pytest.raises(InputError, match="classes differs"):
        model.partial_fit(X, y, classes=[1, 2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"deletions": -1}, r"deletions must be a number in \[0, 3\)"),
        ({"deletions": 3}, "must leave some"),
        ({"feature_values": [1, -1, 1]}, "not negative, but column 1 has -1"),
        ({"feature_values": [1, 1]}, r"shape \(2,\), but X has 3"),
        ({"feature_values": [0, 0, 0]}, "Every feature value is 0"),
        ({"feature_values": "gain"}, "'mutual_info'"),
        ({"noise": -1}, "noise must be"),
        ({"noise": 2, "scale": True}, "at most 1"),
        ({"noise": 1, "solver": "dual"}, "cannot train against noise"),
        ({"noise": 1, "columns": {0: "category"}}, "Noise applies to numbers"),
        ({"attacked": "spam"}, "'both' or 'positive'"),
        ({"solver": "high"}, "Did you mean 'highs'"),
        ({"C": 0}, "C must be"),
        ({"max_passes": 0}, "max_passes must be"),
        ({"pos_label": 2}, "pos_label is 2"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        DeletionRobustClassifier(**options).fit(*redundant(20, 3))


def test_bad_labels():
    X, y = redundant(20, 3)
    with pytest.raises(InputError, match="Only binary"):
        DeletionRobustClassifier().fit(X, np.arange(20) % 3)
    with pytest.raises(InputError, match="pos_label"):
        DeletionRobustClassifier(attacked="positive").fit(X, np.where(y, "a", "b"))


@pytest.mark.parametrize("values", [None, "mutual_info", [1, 2, 1, 1], {"amount": 2, 1: 3}])
def test_a_saved_model_comes_back_whole(mixed, tmp_path, values):
    X, y = mixed
    options = {"deletions": 1, "scale": True, "pos_label": "fraud", "columns": COLUMNS}
    model = DeletionRobustClassifier(feature_values=values, **options).fit(X, y)
    model.save(tmp_path / "model.feint")
    loaded = feint.load(tmp_path / "model.feint")
    np.testing.assert_equal(loaded.get_params(), model.get_params())
    np.testing.assert_array_equal(loaded.decision_function(X), model.decision_function(X))
    assert loaded.certificate_ == model.certificate_
    assert feint.evaluate(loaded, X, y) == feint.evaluate(model, X, y)


@pytest.mark.parametrize(
    "damage", [{"positive": 2}, {"deletions": 99}, {"weights": [1.0]}, {"values": None}]
)
def test_a_damaged_file_is_refused(tmp_path, damage):
    DeletionRobustClassifier().fit(*redundant(20, 3)).save(tmp_path / "good")
    with zipfile.ZipFile(tmp_path / "good") as good, zipfile.ZipFile(tmp_path / "bad", "w") as bad:
        manifest = json.loads(good.read("manifest.json"))
        manifest["model"] |= damage
        for name in good.namelist():
            bad.writestr(name, json.dumps(manifest) if name == "manifest.json" else good.read(name))
    with pytest.raises(InputError, match="is damaged"):
        feint.load(tmp_path / "bad")
