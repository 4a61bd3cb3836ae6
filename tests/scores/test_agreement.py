"""A user's model scores as in its library's own `predict`, or is refused."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
import xgboost as xgb
from catboost import CatBoostClassifier, CatBoostRegressor
from scipy.special import expit
from sklearn import preprocessing as pre
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from feint import InputError
from feint.data.table_options import TableOptions
from feint.inspection.preparation import prepare
from feint.inspection.settings import PolicySettings, RowValues
from feint.io.tables import read_table
from feint.scores.trees.boosters import read_booster
from feint.workflows.user_model import columns_for
from tree_models import MODELS, lightgbm, xgboost

COUNT = 400


def catboost(**settings):
    quiet = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
    return CatBoostClassifier(**{"iterations": 8, "depth": 3} | quiet | settings)


BOOSTERS = {"lightgbm": lightgbm, "xgboost": xgboost, "catboost": catboost}
FILES = {"lightgbm": "m.txt", "xgboost": "m.ubj", "catboost": "m.cbm"}


def payments(seed, gaps=False):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "amount": random.lognormal(3, 1, COUNT).round(2),
            "tries": random.integers(0, 5, COUNT),
            "mcc": random.choice([742, 4829, 5411, 5812, 7995], COUNT),
            "zip code": random.choice(["007", "07", "7a", "web"], COUNT),
            "abroad": random.random(COUNT) < 0.3,
        }
    )
    odds = np.log(X["amount"]) - X["tries"] / 2 + 3 * X["mcc"].isin([4829, 7995]) + X["abroad"]
    y = (random.random(COUNT) < expit(odds + 2 * (X["zip code"] == "07") - 4)).to_numpy(int)
    if gaps:
        X["amount"] = X["amount"].mask(random.random(COUNT) < 0.1 + 0.1 * y)
    return X[list(random.permutation(X.columns))], y


def score_of(model, X, y):
    values = RowValues(None, None, None)
    prepared = prepare(
        PolicySettings(budget=0.3, threat=None), FrozenEstimator(model), X, y, values
    )
    return prepared.model.candidate(prepared.game).score


def assert_as_at_home(model, X, y, expected, kind=None):
    score = score_of(model, X, y)
    found = score(score.schema.rows(X))
    assert np.ptp(expected) > 0.05
    assert (found if min(found) >= 0 else expit(found)) == pytest.approx(expected, abs=1e-5)
    assert kind in (None, score.kind)


def from_csv(model, X, tmp_path, **options):
    X.assign(label=0).to_csv(tmp_path / "rows.csv", index=False)
    table = read_table(tmp_path / "rows.csv")
    return columns_for(model, table, TableOptions(label="label", **options))[0]


def saved(model, name, tmp_path):
    getattr(model, "booster_", model).save_model(str(tmp_path / FILES[name]))
    return read_booster(tmp_path / FILES[name])


def with_categories(name, X, seed):
    """The table with some of its columns as categories, and a model that takes them so."""
    columns = ["zip code", "mcc", "tries", "abroad"][: 2 + seed % (2 if name == "xgboost" else 3)]
    if name == "catboost":
        return X, catboost(cat_features=columns)
    X = X.astype({"mcc": ["int64", "int16"][seed % 2]}).astype(dict.fromkeys(columns, "category"))
    backwards = X["mcc"].cat.categories.to_numpy()[::-1].copy()
    X["mcc"] = X["mcc"].cat.reorder_categories(backwards, ordered=seed == 1)
    return X, BOOSTERS[name]()


class Wrapper:
    def __init__(self, model):
        self.models = {"today": model}

    def predict_proba(self, X):
        return self.models["today"].predict_proba(X)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", BOOSTERS)
def test_categories_and_gaps_in_a_frame_and_in_a_file(name, seed, tmp_path):
    X, y = payments(seed, gaps=True)
    X, model = with_categories(name, X, seed)
    expected = model.fit(X, y).predict_proba(X)[:, 1]
    for own in model, pickle.loads(pickle.dumps(model)), saved(model, name, tmp_path):
        assert_as_at_home(own, X[X.columns[::-1]], y, expected)
        for named in (), ("tries", "mcc"):
            assert_as_at_home(own, from_csv(own, X, tmp_path, category=named), y, expected)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1, 2])
@pytest.mark.parametrize("wrap", ["calibrated", "voting", "own", "pipeline"])
@pytest.mark.parametrize("name", ["lightgbm", "xgboost"])
def test_a_wrapped_booster_gets_its_categories_from_a_file(name, wrap, seed, tmp_path):
    X, y = payments(seed)
    X, booster = with_categories(name, X, seed)
    if wrap == "own":
        model = Wrapper(booster.fit(X, y))
    else:
        scale = make_column_transformer((pre.StandardScaler(), ["amount"]), remainder="passthrough")
        model = {
            "calibrated": CalibratedClassifierCV(booster, cv=2),
            "voting": VotingClassifier([("a", booster), ("b", booster)], voting="soft"),
            "pipeline": make_pipeline(scale.set_output(transform="pandas"), booster),
        }[wrap].fit(X, y)
    assert_as_at_home(model, from_csv(model, X, tmp_path), y, model.predict_proba(X)[:, 1])


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", [*BOOSTERS, "forest"])
def test_sparse_input(name, dtype):
    X, y = payments(0)
    X = sp.csr_matrix(X.drop(columns="zip code").to_numpy(dtype))
    model = (MODELS | BOOSTERS)[name]().fit(X, y)
    assert_as_at_home(model, X, y, model.predict_proba(X)[:, 1])


def test_stored_zeros_that_xgboost_tells_from_absent_cells_are_refused():
    X = sp.csr_matrix(np.random.default_rng(0).integers(0, 3, (COUNT, 3)), dtype=float)
    y = (X[:, 0].toarray().ravel() == 1).astype(int)
    X.data -= 1
    with pytest.raises(InputError, match=r"differs from the model's own.*eliminate_zeros"):
        score_of(xgboost().fit(X, y), X, y)


@pytest.mark.slow
@pytest.mark.parametrize("form", ["array", "pandas", "polars", "mixed"])
@pytest.mark.parametrize(
    ("name", "steps"),
    [
        ("xgboost", [pre.StandardScaler()]),
        ("xgboost", [SimpleImputer(), pre.FunctionTransformer(np.log1p), pre.MinMaxScaler()]),
        ("xgboost", [pre.RobustScaler(), pre.MaxAbsScaler()]),
        ("histogram", [pre.StandardScaler()]),
        ("xgboost", [pre.Normalizer()]),
    ],
)
def test_narrow_types_through_steps(name, steps, form):
    X, y = payments(3, gaps=isinstance(steps[0], SimpleImputer))
    X = X.drop(columns="zip code").astype({"amount": "float32", "tries": "int8", "mcc": "uint16"})
    X = {
        "array": np.ascontiguousarray(X, np.float32),
        "pandas": X,
        "polars": pl.from_pandas(X.drop(columns="abroad")),
        "mixed": X.astype({"mcc": "int32"}),
    }[form]
    model = make_pipeline(*steps, MODELS[name]()).fit(X, y)
    kind = "estimator" if isinstance(steps[0], pre.Normalizer) else "trees"
    assert_as_at_home(model, X, y, model.predict_proba(X)[:, 1], kind)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_pipelines_splits_tell_the_precision_of_a_file(dtype, tmp_path):
    X, y = payments(8)
    X = X.drop(columns="zip code").astype(dtype)
    model = make_pipeline(pre.StandardScaler(), xgboost()).fit(X, y)
    assert_as_at_home(model, from_csv(model, X, tmp_path), y, model.predict_proba(X)[:, 1], "trees")


@pytest.mark.slow
@pytest.mark.parametrize("name", BOOSTERS)
def test_early_stopping(name, tmp_path):
    X, y = payments(4)
    X = X.drop(columns="zip code")
    rounds = {"iterations" if name == "catboost" else "n_estimators": 60}
    model = BOOSTERS[name](learning_rate=0.9, early_stopping_rounds=5, **rounds)
    held = {"eval_X": X[250:], "eval_y": y[250:]}
    held = held if name == "lightgbm" else {"eval_set": [(X[250:], y[250:])], "verbose": False}
    expected = model.fit(X[:250], y[:250], **held).predict_proba(X)[:, 1]
    assert getattr(model, "best_iteration" if name == "xgboost" else "best_iteration_") < 50
    for own in model, saved(model, name, tmp_path):
        assert_as_at_home(own, X, y, expected)
    if name == "xgboost":  # whose booster predicts with every tree
        booster = model.get_booster()
        assert_as_at_home(booster, X, y, booster.predict(xgb.DMatrix(X)))


def test_names_that_lightgbm_rewrote(tmp_path):
    X, y = payments(5)
    X = X[["amount", "tries", "mcc"]].set_axis([" a  b", "a_c ", "c"], axis=1)
    model = lightgbm().fit(X, y)
    file, expected = saved(model, "lightgbm", tmp_path), model.predict_proba(X)[:, 1]
    for table in X, from_csv(file, X, tmp_path):
        assert_as_at_home(file, table, y, expected)


def test_codes_whose_categories_xgboost_did_not_store_are_refused(tmp_path):
    X, y = payments(6)
    X = X[["amount", "mcc"]]
    document = json.loads(
        xgboost().fit(X.astype({"mcc": "category"}), y).get_booster().save_raw("json")
    )
    del document["learner"]["gradient_booster"]["model"]["cats"]  # as before version 3.1
    (tmp_path / "m.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match="'mcc' by codes"):
        score_of(read_booster(tmp_path / "m.json"), X, y)


class ByCodes:
    def predict_proba(self, X):
        return X["size"].cat.codes.to_numpy() / 4


class ByContainer:
    def predict_proba(self, X):
        return np.full(len(X), 0.2 if isinstance(X, np.ndarray) else 0.7)


def test_a_model_that_scores_the_users_table_otherwise_is_refused():
    X = pd.DataFrame({"size": pd.Categorical(["small", "large"] * 20, ["small", "large"])})
    with pytest.raises(InputError, match="differs from the model's own scores on 40 of 40 rows"):
        score_of(ByCodes(), X, [0, 1] * 20)
    with pytest.raises(InputError, match="both as a pandas frame and as an array"):
        score_of(ByContainer(), pl.DataFrame({"a": [1.0, 2.0] * 20}), [0, 1] * 20)


def test_catboosts_files(tmp_path):
    X, y = payments(7)
    X = X.drop(columns="zip code").to_numpy(float)
    model = catboost().fit(X, y)
    model.save_model(str(tmp_path / "m.json"), format="json")
    assert_as_at_home(read_booster(tmp_path / "m.json"), X, y, model.predict_proba(X)[:, 1])
    with pytest.raises(InputError, match="'RMSE', but feint needs a classifier"):
        saved(CatBoostRegressor(**catboost().get_params()).fit(X, y), "catboost", tmp_path)
    saved(model, "catboost", tmp_path)
    (tmp_path / "m.cbm").write_bytes((tmp_path / "m.cbm").read_bytes()[:500])
    with pytest.raises(InputError, match="damaged, or is not a model file of CatBoost"):
        read_booster(tmp_path / "m.cbm")


def test_an_unfitted_catboost_takes_the_categories_of_a_file():
    X, y = payments(9)
    X, model = X[["amount", "mcc"]], catboost(cat_features=["mcc"], random_state=0)
    settings, values = PolicySettings(budget=0.3, threat=None), RowValues(None, None, None)
    fitted = prepare(settings, model, pl.from_pandas(X.astype(float)), y, values).model.estimator
    assert fitted.predict_proba(X) == pytest.approx(model.fit(X, y).predict_proba(X))
