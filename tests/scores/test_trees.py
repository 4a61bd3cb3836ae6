"""Imported trees against each library's own predictions."""

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import ensemble
from sklearn.linear_model import LogisticRegression

from feint.core.errors import CellError, InputError
from feint.core.kernels import interpreted
from feint.model_file import container
from feint.model_file.scores import read_score, score_state
from feint.scores.models.pipeline_parts import names_read
from feint.scores.trees.boosters import read_booster
from feint.scores.trees.features import Feature
from feint.scores.trees.sources import is_tree_model
from tree_models import (
    MODELS,
    WITH_CATEGORIES,
    imported,
    lightgbm,
    own_score,
    split_points,
    xgboost,
)

VARIANTS = {
    "stopped boosting": lambda: MODELS["boosting"](n_estimators=200, n_iter_no_change=2),
    "boosting from zero": lambda: MODELS["boosting"](init="zero"),
    "exponential boosting": lambda: MODELS["boosting"](loss="exponential"),
    "weighted forest": lambda: MODELS["forest"](class_weight={0: 1, 1: 5}),
    "lightgbm dart": lambda: lightgbm(boosting_type="dart"),
    "lightgbm forest": lambda: lightgbm(boosting_type="rf", subsample=0.7, subsample_freq=1),
    "lightgbm without gaps": lambda: lightgbm(use_missing=False),
    "lightgbm without splits": lambda: lightgbm(min_child_samples=1000),
    "xgboost dart": lambda: xgboost(booster="dart", rate_drop=0.3),
    "xgboost pruned": lambda: xgboost(tree_method="exact", gamma=2, enable_categorical=False),
    "xgboost forest": lambda: xgboost(num_parallel_tree=3, subsample=0.7),
    "xgboost with 0 as a gap": lambda: xgboost(missing=0.0),
}


def numbers(gaps=True, rows=300):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 5)) * [1, 1e-4, 1e7, 2, 1]
    X[:, 3], X[:, 4] = X[:, 3].round(), X[:, 4] > 0
    y = (X / X.std(axis=0)).sum(axis=1) + rng.normal(size=rows) > 1
    if gaps:
        X[rng.random(rows) < 0.1 + 0.2 * y, 0] = np.nan
    return X, y.astype(int)


def categories(rows=400, names=("web", "app", "shop", "mail", "phone", "fax", "door")):
    rng = np.random.default_rng(1)
    channel, port = rng.integers(-1, len(names), rows), rng.integers(6, size=rows)
    X = pd.DataFrame(
        {
            "amount paid": rng.lognormal(size=rows).round(2),
            "channel": pd.Categorical.from_codes(channel, names),
            "port": pd.Categorical.from_codes(port, [443, 22, 80, 8080, 0, 25]),
        }
    )
    return X, (channel % 2 + (port % 3 == 0) + X["amount paid"] + rng.normal(size=rows) > 2) * 1


def on_split_points(model, X, gaps):
    """Rows whose cells lie on a split point, or one float32 or float64 to either side."""
    rng = np.random.default_rng(0)
    probes = X[rng.integers(len(X), size=3000)]
    for j, points in split_points(model).items():
        single = points.astype(np.float32)
        values = [points, single, [0.0, -0.0, 1e-36, -1e-36], [np.nan] * 3 * gaps]
        for way in -np.inf, np.inf:
            beside = np.nextafter(single, np.float32(way))
            values += [np.nextafter(points, way), beside, (beside.astype(float) + single) / 2]
        moved = rng.random(len(probes)) < 0.5
        probes[moved, j] = rng.choice(np.concatenate(values), moved.sum())
    return probes


def assert_same(score, X, expected, single=False):
    assert score(score.schema.rows(X)) == pytest.approx(expected, abs=1e-5 if single else 1e-11)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*MODELS, *VARIANTS])
@pytest.mark.filterwarnings("ignore:.*`booster=dart` is deprecated")
def test_scores_equal_the_source_models_on_split_points_too(name):
    gaps = "boosting" not in name and "as a gap" not in name
    X, y = numbers(gaps)
    model = (MODELS | VARIANTS)[name]().fit(X, y)
    assert is_tree_model(model)
    probes = np.vstack([X, on_split_points(model, X, gaps)])
    assert_same(imported(model, X), probes, own_score(model, probes), "xgboost" in name)


@pytest.mark.parametrize("name", MODELS)
def test_the_first_class_can_be_the_malicious_one(name):
    X, y = numbers(gaps=False)
    model = MODELS[name]().fit(X, y)
    expected = (name in ("tree", "forest", "extra")) - own_score(model, X)
    assert_same(imported(model, X, positive=0), X, expected, name == "xgboost")


@pytest.mark.parametrize("name", WITH_CATEGORIES)
def test_categories_keep_the_models_own_codes(name):
    X, y = categories()
    model = MODELS[name]().fit(X, y)
    # The policy may meet other categories than the model did, and in another order.
    score = imported(model, X[X["channel"] != "app"].astype({"channel": object}))
    assert_same(score, X, own_score(model, X), name == "xgboost")
    unseen, blank = X.assign(channel="pigeon"), X.assign(channel=X["channel"].where(y < 0))
    assert_same(score, unseen, own_score(model, blank), name == "xgboost")


@pytest.mark.parametrize("name", WITH_CATEGORIES)
def test_categories_outside_ascii(name):
    X, y = categories(names=("app", "café", "web", "почта"))
    model = MODELS[name]().fit(X, y)
    assert_same(imported(model, X), X, own_score(model, X), name == "xgboost")


def test_codes_in_a_plain_array_split_as_categories():
    frame, y = categories()
    X = np.column_stack([frame["amount paid"], frame["channel"].cat.codes + 1])
    probes = np.array([[1, code] for code in (-2, -1, -0.5, 0, 0.5, 1, 2.9, 3, 7, 8, 99, np.nan)])
    probes = np.vstack([X, probes])
    for model, single in [
        (lightgbm().fit(X, y, categorical_feature=[1]), False),
        (xgboost(feature_types=["q", "c"]).fit(X, y), True),
        (MODELS["histogram"](categorical_features=[1]).fit(X, y), False),
    ]:
        assert_same(imported(model, X), probes, own_score(model, probes), single)


def test_an_early_stop_leaves_out_the_later_trees():
    X, y = numbers()
    fit, held = (X[:200], y[:200]), [(X[200:], y[200:])]
    model = xgboost(n_estimators=99, early_stopping_rounds=3).fit(*fit, eval_set=held, verbose=0)
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    assert_same(imported(model, X), X, own_score(model, X), single=True)


def test_xgboost_reads_the_zeros_of_a_sparse_matrix_as_missing():
    X, y = numbers(gaps=False)
    X = sp.csr_matrix(X)
    model = xgboost().fit(X, y)
    assert np.abs(own_score(model, X) - own_score(model, X.toarray())).max() > 0.1
    assert_same(imported(model, X, sparse=True), X, own_score(model, X), single=True)


@pytest.mark.parametrize("name", MODELS)
def test_thresholds_are_traced_back_through_column_wise_steps(name):
    X, y = numbers()
    steps = [
        Feature(0, lambda x: np.where(np.isnan(x), 0.3, x) * -3.7),
        Feature(2, np.arcsinh),
        Feature(3, lambda x: x == 1, [1.0]),
        Feature(3, lambda x: x / 3),
    ]

    def encode(rows):
        return np.column_stack([step(rows[:, step.column]) for step in steps])

    model = MODELS[name]().fit(encode(X), y)
    score, probes = imported(model, X, features=steps), X.copy()
    assert set(score.columns) == {0, 2, 3}
    rng = np.random.default_rng(0)
    for c, column in enumerate(score.columns):
        cuts = score.top[score.start[c] : score.start[c + 1] - 2]
        probes[:, column] = rng.choice(np.append(cuts, np.nextafter(cuts, np.inf)), len(X))
    probes = np.vstack([X, probes])
    assert_same(score, probes, own_score(model, encode(probes)), name == "xgboost")


@pytest.mark.parametrize(
    "model",
    [
        lightgbm(zero_as_missing=True),
        lightgbm(linear_tree=True),
        ensemble.GradientBoostingClassifier(n_estimators=5, init=LogisticRegression()),
    ],
)
def test_a_model_that_its_trees_do_not_reproduce_is_refused(model):
    X, y = numbers(gaps=False)
    X = X / X.std(axis=0)
    with pytest.raises(InputError, match=r"differ from those of its trees|cannot read"):
        imported(model.fit(X, y), X)


def test_a_gap_is_refused_where_the_source_model_refuses_it():
    X, y = numbers(gaps=False)
    score = imported(MODELS["boosting"]().fit(X, y), X)
    X[7, 2] = np.nan
    with pytest.raises(CellError, match="missing") as caught:
        score(score.schema.rows(X))
    assert (caught.value.row, caught.value.column) == (7, 2)


@pytest.fixture(scope="module")
def saved():
    X, y = categories()
    return imported(lightgbm(n_estimators=4).fit(X, y), X), X


def test_saved_trees_score_as_before(saved, tmp_path):
    score, X = saved
    container.write(tmp_path / "trees", score_state(score))
    with container.reading(tmp_path / "trees") as state:
        restored = read_score(state, score.schema)
    assert_same(restored, X, score(score.schema.rows(X)))


@pytest.mark.parametrize("name", ["model.txt", "model.json", "model.ubj"])
def test_the_libraries_own_files_open(name, tmp_path):
    X, y = categories()
    model = (lightgbm if name == "model.txt" else xgboost)().fit(X, y)
    (model.booster_ if name == "model.txt" else model).save_model(tmp_path / name)
    opened = read_booster(tmp_path / name)
    assert names_read(opened, ["id", *X]) == tuple(X)
    assert opened.predict_proba(X) == pytest.approx(model.predict_proba(X), abs=1e-6)
    plain = X.astype({"channel": object, "port": int})
    assert_same(imported(opened, plain), plain, own_score(model, X), name != "model.txt")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["model.txt", "model.json", "model.ubj"])
def test_a_damaged_file_gives_a_model_or_a_clear_error(name, tmp_path):
    X, y = numbers()
    model, path = (lightgbm if name == "model.txt" else xgboost)(n_estimators=2), tmp_path / name
    model.fit(X, y)
    (model.booster_ if name == "model.txt" else model).save_model(path)
    whole, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    for _ in range(40):
        at = rng.integers(len(whole))
        rest = whole[at + rng.choice([0, 1, 1, 20, len(whole)]) :]
        path.write_bytes(whole[:at] + [b"", b"9", b"-", b"7", b"\xff"][rng.integers(5)] + rest)
        try:
            imported(read_booster(path), X)
        except InputError:
            refused += 1
    assert refused


def test_other_files_and_other_objectives_are_refused(tmp_path):
    X, y = numbers()
    (tmp_path / "model.pkl").write_bytes(b"\x80\x04N.")
    with pytest.raises(InputError, match="no pickle"):
        read_booster(tmp_path / "model.pkl")
    lgb.train({"verbose": -1}, lgb.Dataset(X, y), 2).save_model(tmp_path / "model.txt")
    with pytest.raises(InputError, match="objective is 'regression'"):
        read_booster(tmp_path / "model.txt")


def test_trees_score_the_same_without_numba():
    X, y = categories()
    score = imported(lightgbm().fit(X, y), X)
    rows = score.schema.rows(X)
    with interpreted(True):
        walked = score(rows)
    assert (walked == score(rows)).all()


def test_rows_score_alike_alone_and_together_in_trees_of_many_edges():
    X, y = categories()
    model = lgb.LGBMClassifier(
        n_estimators=3, num_leaves=600, min_child_samples=1, min_data_per_group=1, verbose=-1
    )
    score = imported(model.fit(X, np.random.default_rng(0).permutation(y)), X)
    assert len(score.edges) > 3 * 256
    assert np.diff(score.edge_start).max() > 2
    rows = score.schema.rows(X)
    assert_same(score, X, own_score(model, X))
    assert [score(rows[[i]])[0] for i in range(100)] == score(rows)[:100].tolist()
