"""Users' models: which score each becomes, that it equals the model's, and that it is saved."""

import pickle
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import preprocessing as pre
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import BernoulliNB, GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import feint
from feint.api.policy import fitted_policy
from feint.attacks.choice import attacker_for

THREAT = feint.Threat(delta=0.3, max_changes=2, padding_cost=1)
NUMBERS = ["amount", "age"]


def claims(count=150, seed=0):
    random = np.random.default_rng(seed)
    y = random.random(count) < 0.4
    words = [["win", "FREE", "cash", "Team"] if bad else ["team", "lunch", "free"] for bad in y]
    table = {
        "id": [f"c{k}" for k in range(count)],
        "amount": np.round(random.lognormal(3 + y), 2),
        "age": np.where(random.random(count) < 0.1, np.nan, random.integers(1, 9, count) + 3 * ~y),
        "card": [random.choice(["gift", "visa", "amex", np.nan][: 4 - 2 * b]) for b in y],
        "zone": random.choice([10, 20, 35], count) + 5 * (y & (random.random(count) < 0.5)),
        "body": [" ".join(random.choice([*own, "the", "and", "now"], 4)) for own in words],
    }
    return pd.DataFrame(table).replace({"card": {"nan": np.nan}}), y


X, y = claims()
FRESH = claims(40, seed=1)[0]


def mixed(final, *numeric, encoder=None, text=None):
    return make_pipeline(
        make_column_transformer(
            (make_pipeline(SimpleImputer(), *numeric), NUMBERS),
            (encoder or pre.OneHotEncoder(handle_unknown="ignore"), ["card", "zone"]),
            *([(text, "body")] if text else []),
            sparse_threshold=0,
        ),
        *(final if isinstance(final, list) else [final]),
    )


def linear():
    return LogisticRegression(max_iter=500)


def forest():
    return RandomForestClassifier(5, max_depth=4, random_state=0)


def library(name):
    module = pytest.importorskip(name)
    if name == "lightgbm":
        return module.LGBMClassifier(n_estimators=5, min_child_samples=3, verbose=-1, n_jobs=1)
    return module.XGBClassifier(n_estimators=5, enable_categorical=True, n_jobs=1)


def imputed_one_hot():
    return make_pipeline(
        SimpleImputer(strategy="most_frequent"),
        pre.OneHotEncoder(drop="first", min_frequency=15, handle_unknown="infrequent_if_exist"),
    )


ORDINAL = {"handle_unknown": "use_encoded_value", "unknown_value": -1, "encoded_missing_value": -2}
LOG = pre.FunctionTransformer(np.log1p)
TABLES = {
    "scaled": ("AdditiveScore", lambda: mixed(linear(), pre.StandardScaler())),
    "rare": (
        "AdditiveScore",
        lambda: mixed(linear(), pre.MinMaxScaler(), encoder=imputed_one_hot()),
    ),
    "binned": (
        "AdditiveScore",
        lambda: mixed(linear(), pre.KBinsDiscretizer(3, strategy="uniform")),
    ),
    "target": (
        "AdditiveScore",
        lambda: mixed(linear(), pre.RobustScaler(), encoder=pre.TargetEncoder()),
    ),
    "gaussian": (
        "AdditiveScore",
        lambda: mixed(GaussianNB(var_smoothing=1e-2), pre.MinMaxScaler()),
    ),
    "bernoulli": ("AdditiveScore", lambda: mixed(BernoulliNB(), pre.StandardScaler())),
    "projected": (
        "AdditiveScore",
        lambda: mixed([PCA(4, whiten=True), pre.MinMaxScaler(), linear()]),
    ),
    "words": ("AdditiveScore", lambda: mixed([SelectKBest(k=9), linear()], text=CountVectorizer())),
    "logarithm": ("CurvedScore", lambda: mixed(linear(), LOG, pre.StandardScaler())),
    "power": ("CurvedScore", lambda: mixed(linear(), pre.PowerTransformer())),
    "forest": (
        "TreeScore",
        lambda: mixed(forest(), LOG, pre.StandardScaler(), text=CountVectorizer()),
    ),
    "ranks": ("TreeScore", lambda: mixed(forest(), pre.QuantileTransformer(n_quantiles=20))),
    "ordinal": (
        "TreeScore",
        lambda: mixed(
            HistGradientBoostingClassifier(max_iter=5), encoder=pre.OrdinalEncoder(**ORDINAL)
        ),
    ),
    "products": (
        "OpaqueScore",
        lambda: mixed(linear(), pre.MinMaxScaler(), pre.PolynomialFeatures()),
    ),
    "neighbours": ("OpaqueScore", lambda: mixed(KNeighborsClassifier(), text=TfidfVectorizer())),
}
TEXTS = {
    "counts": ("AdditiveScore", lambda: make_pipeline(CountVectorizer(), MultinomialNB())),
    "flags": (
        "AdditiveScore",
        lambda: make_pipeline(TfidfVectorizer(binary=True, norm=None, lowercase=False), linear()),
    ),
    "trees": ("TreeScore", lambda: make_pipeline(CountVectorizer(max_features=5), forest())),
    "tf-idf": ("OpaqueScore", lambda: make_pipeline(TfidfVectorizer(sublinear_tf=True), linear())),
    "pairs": ("OpaqueScore", lambda: make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), linear())),
    "hashed": ("OpaqueScore", lambda: make_pipeline(HashingVectorizer(n_features=64), linear())),
}


def own_scores(model, table):
    if isinstance(model[-1], GaussianNB | BernoulliNB | MultinomialNB):
        return np.diff(model[-1].predict_joint_log_proba(model[:-1].transform(table))).ravel()
    if hasattr(model, "decision_function"):
        return model.decision_function(table)
    return model.predict_proba(table)[:, 1]


def fit(estimator, table=X, labels=y, **options):
    return feint.InspectionPolicy(estimator, budget=0.3, threat=THREAT, **options).fit(
        table, labels
    )


def kind_of(policy):
    return type(fitted_policy(policy).rule.score).__name__


def check(kind, model, table, fresh, tmp_path):
    policy = fit(FrozenEstimator(model.fit(table, y)), table)
    assert kind_of(policy) == kind
    assert policy.decision_function(fresh) == pytest.approx(own_scores(model, fresh))

    # The model itself confirms what each evasion pays.
    threat = feint.Threat(delta=0.01, max_changes=2, padding_cost=1)
    attack = feint.best_response(policy, fresh, threat=threat)
    passes = 1 - fitted_policy(policy).rule.curve(own_scores(model, attack.X))
    assert attack.payoff == pytest.approx(np.exp(-0.01 * attack.cost) * passes)
    assert attack.cost.any()
    assert attack.exact or kind == "OpaqueScore"

    policy.save(path := tmp_path / "policy.feint")
    needed = kind in ("OpaqueScore", "CurvedScore")
    if needed:
        with pytest.raises(feint.InputError, match=r"your own Pipeline.*estimator="):
            feint.load(path)
    loaded = feint.load(path, estimator=model if needed else None)
    assert kind_of(loaded) == kind
    assert loaded.decision_function(fresh) == pytest.approx(policy.decision_function(fresh))
    return policy


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Found unknown")
@pytest.mark.parametrize("name", list(TABLES))
def test_a_pipeline_on_a_table(name, tmp_path):
    kind, make = TABLES[name]
    fresh = FRESH.assign(card=FRESH["card"].mask(FRESH.index < 3, "new"))
    policy = check(kind, make(), X, fresh, tmp_path)
    assert "id" not in fitted_policy(policy).rule.schema.inputs
    assert pickle.loads(pickle.dumps(policy)).decision_function(X).shape == (len(X),)


@pytest.mark.slow
@pytest.mark.parametrize("name", list(TEXTS))
def test_a_pipeline_on_texts(name, tmp_path):
    kind, make = TEXTS[name]
    check(kind, make(), list(X["body"]), [*FRESH["body"], "", "Unheard-of; FREE free!"], tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["scaled", "gaussian", "binned", "logarithm", "words"])
def test_no_single_change_beats_the_exact_attacker(name):
    model = TABLES[name][1]().fit(X, y)
    score = fitted_policy(policy := fit(FrozenEstimator(model))).rule.score
    rows = FRESH.iloc[:8]
    cells = {name: [*np.linspace(X[name].min(), X[name].max(), 400)] for name in NUMBERS}
    cells["age"].append(np.nan)
    cells |= {name: X[name].unique() for name in ("card", "zone")}
    cells["body"] = [rows["body"] + " " + word for word in ("team", "lunch")]
    tried = [rows.assign(**{name: cell}) for name, own in cells.items() for cell in own]
    if name == "words":  # a word that is there already cannot be added
        tried[-2:] = [
            rows.assign(body=new.mask(rows["body"].str.contains(word, case=False), rows["body"]))
            for new, word in zip(cells["body"], ("team", "lunch"), strict=True)
        ]
    least = own_scores(model, pd.concat(tried)).reshape(-1, len(rows)).min(axis=0)
    attacker = attacker_for(score, fitted_policy(policy).moves())
    points = attacker.frontiers(score.schema.rows(rows), np.ones(len(rows)))
    found = points.score[np.cumsum(points.counts) - 1]
    assert (found <= least + 1e-9).all()
    assert name == "words" or found == pytest.approx(least, abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["scaled", "forest", "products"])
@pytest.mark.parametrize("frame", ["pandas", "polars"])
def test_an_unfrozen_pipeline_is_fitted_to_the_users_table(name, frame):
    kind, make = TABLES[name]
    table = X.drop(columns="id")
    if frame == "polars":
        table = pl.DataFrame({n: [None if c != c else c for c in table[n]] for n in table})
    estimator = make()
    policy = fit(estimator, table)
    assert kind_of(policy) == kind
    assert not hasattr(estimator, "classes_")
    assert policy.decision_function(table) == pytest.approx(own_scores(make().fit(table, y), table))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["counts", "trees", "tf-idf"])
def test_an_unfrozen_text_pipeline_takes_weights_and_a_frame(name):
    kind, make = TEXTS[name]
    weight = np.arange(len(y)) % 3
    policy = feint.InspectionPolicy(make(), threat=THREAT, columns={"body": "text"})
    policy.fit(X[["body"]], y, sample_weight=weight)
    assert kind_of(policy) == kind
    assert policy.decision_function(FRESH) == pytest.approx(
        own_scores(policy.estimator_, FRESH["body"])
    )


def test_a_plain_estimator_is_fitted_to_feints_words():
    policy = fit(linear(), X[["body", "amount"]], columns={"body": "text"})
    assert kind_of(policy) == "AdditiveScore"
    assert policy.estimator_.n_features_in_ == 2 + 8


def test_an_unfrozen_model_is_judged_on_rows_that_it_did_not_see():
    noise = np.random.default_rng(0).random((len(y), 3))
    nearest, static = KNeighborsClassifier(1), feint.Threat(adaptive_share=0, max_changes=0)
    losses = [
        feint.InspectionPolicy(model, budget=0.4, threat=static).fit(noise, y).certificate_.upper
        for model in (nearest, FrozenEstimator(KNeighborsClassifier(1).fit(noise, y)))
    ]
    assert losses[0] > 0.4
    assert losses[1] < 0.2


@pytest.mark.slow
@pytest.mark.parametrize("name", ["lightgbm", "xgboost"])
def test_boosters_take_categories(name):
    table = X[["amount", "age", "card"]]
    typed = table.astype({"card": "category"})
    model = library(name).fit(typed, y)
    expected = model.predict_proba(typed)[:, 1]
    bare = model.booster_ if name == "lightgbm" else model.get_booster()
    for estimator in library(name), FrozenEstimator(model), bare:
        policy = fit(estimator, table)
        assert kind_of(policy) == "TreeScore"
        assert 1 / (1 + np.exp(-policy.decision_function(table))) == pytest.approx(
            expected, abs=1e-5
        )


def test_a_booster_behind_a_sparse_encoder():
    steps = make_column_transformer((pre.OneHotEncoder(), ["card", "zone"]), sparse_threshold=1)
    model = make_pipeline(steps, library("xgboost")).fit(X, y)
    policy = fit(FrozenEstimator(model))
    assert kind_of(policy) == "TreeScore"
    margin = model.predict(X, output_margin=True)
    assert policy.decision_function(X) == pytest.approx(margin, abs=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "wrap"),
    [
        ("AdditiveScore", lambda model: CalibratedClassifierCV(model, ensemble=False)),
        ("AdditiveScore", lambda m: CalibratedClassifierCV(FrozenEstimator(m), method="isotonic")),
        ("AdditiveScore", lambda model: GridSearchCV(model, {"linearsvc__C": [1, 2]}, cv=2)),
        ("OpaqueScore", lambda model: CalibratedClassifierCV(model, cv=2)),
    ],
)
def test_a_wrapper_keeps_the_order_of_its_scores(kind, wrap):
    model = wrap(mixed(LinearSVC(), pre.StandardScaler()).fit(X, y)).fit(X, y)
    asks = hasattr(model, "predict_proba")
    policy = fit(FrozenEstimator(model), labels=None if asks else y)
    assert kind_of(policy) == kind
    theirs = model.predict_proba(FRESH)[:, 1] if asks else model.decision_function(FRESH)
    assert (np.diff(theirs[np.argsort(policy.decision_function(FRESH))]) > -1e-12).all()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["scaled", "forest", "neighbours"])
def test_the_malicious_class_may_come_first(name):
    labels = np.where(y, "bad", "good")
    model = TABLES[name][1]().fit(X, labels)
    scores = fit(FrozenEstimator(model), labels=labels, pos_label="bad").decision_function(X)
    assert np.ptp(scores + own_scores(model, X)) < 1e-9


def test_a_category_that_only_the_model_saw_keeps_its_score():
    model = TABLES["scaled"][1]().fit(X, y)
    kept = (X["card"] != "amex") & (X["zone"] != 40)
    policy = fit(FrozenEstimator(model), X[kept], y[kept])
    assert policy.decision_function(X) == pytest.approx(model.decision_function(X))


class Plain:
    """No scikit-learn in it."""

    def __init__(self, cut=30):
        self.cut = cut

    def predict_proba(self, table):
        if table["amount"].isna().any():
            raise ValueError("Input contains NaN")
        return 0.5 * (table["amount"] > self.cut) + 0.1 * table["card"].fillna("").str.len()


def test_any_object_that_scores_will_do_and_must_come_back_unchanged(tmp_path):
    table = X[["amount", "card"]]
    policy = fit(Plain(), table)
    fresh = table.assign(card="xy")
    assert policy.decision_function(fresh) == pytest.approx(Plain().predict_proba(fresh))
    assert not policy.certificate_.exact
    with pytest.raises(feint.InputError, match=r"row 2, column 'amount'.*NaN"):
        policy.decision_function(table.assign(amount=table["amount"].mask(table.index == 2)))
    policy.save(path := tmp_path / "policy.feint")
    assert feint.load(path, estimator=Plain()).decision_function(table).any()
    for other in Plain(300), linear(), object():
        with pytest.raises(feint.InputError, match="not the Plain that the policy was fitted to"):
            feint.load(path, estimator=other)


def test_a_file_holds_no_text_of_the_users(tmp_path):
    texts = [f"{body} secret{k}" for k, body in enumerate(X["body"])]
    fit(FrozenEstimator(TEXTS["pairs"][1]().fit(texts, y)), texts).save(tmp_path / "p.feint")
    with zipfile.ZipFile(tmp_path / "p.feint") as archive:
        assert not any(b"secret" in archive.read(name) for name in archive.namelist())


def test_a_model_that_scores_otherwise_than_its_weights_is_searched():
    class Squashed(LogisticRegression):
        def decision_function(self, X):
            return np.sin(super().decision_function(X))

    assert kind_of(fit(Squashed(), X[["amount"]].to_numpy())) == "OpaqueScore"


class Noisy:
    def decision_function(self, table):
        return np.random.default_rng().random(len(table))


@pytest.mark.parametrize(
    ("estimator", "table", "message"),
    [
        (Noisy(), X[["amount"]], "other scores each time"),
        (linear(), X[["amount", "id"]], "text in column 'id'. Put an encoder"),
        (linear(), X[NUMBERS], "column 'age': the value is missing"),
        (FrozenEstimator(linear()), X[["amount"]], "not fitted"),
        (FrozenEstimator(TEXTS["counts"][1]().fit(X["body"], y)), X, "Say which it is"),
        (FrozenEstimator(TABLES["scaled"][1]().fit(X, y)), X[["age"]], "no column 'amount'"),
        (pre.StandardScaler(), X[["amount"]], "must be a classifier"),
    ],
)
def test_what_cannot_work_is_named(estimator, table, message):
    with pytest.raises(feint.InputError, match=message):
        fit(estimator, table)
