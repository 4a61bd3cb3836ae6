"""Policies over a user's own model."""

from pathlib import Path

import pytest
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import feint
from feint import InspectionPolicy
from golden import reading
from golden.models import note_audit, note_plots, note_policy
from golden.tables import NUMBERS, mail_xy, payments, payments_xy


def in_pandas(rows, seed, **options):
    X, y = payments_xy(rows, seed, **options)
    return X.to_pandas(), y


def texts(rows, seed):
    X, y = mail_xy(rows, seed)
    return X["body"].to_list(), y


def text_policy(vectorizer):
    model = make_pipeline(vectorizer, MultinomialNB()).fit(*texts(160, 2))
    return InspectionPolicy(FrozenEstimator(model), budget=0.2).fit(*texts(60, 0)), model


def test_linear_pipeline(golden):
    steps = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["amount", "age"]),
        (OneHotEncoder(handle_unknown="ignore"), ["channel"]),
        remainder="passthrough",
    )
    model = make_pipeline(steps, LogisticRegression(solver="newton-cholesky"))
    policy = InspectionPolicy(model, budget=0.2).fit(*in_pandas(240, 0))
    note_policy(golden, policy, *in_pandas(120, 1))
    other = InspectionPolicy(FrozenEstimator(policy.estimator_)).fit(*in_pandas(120, 2))
    note_plots(golden, note_audit(golden, policy, *in_pandas(120, 1), by="channel", against=other))


def test_trees(golden):
    model = GradientBoostingClassifier(n_estimators=6, max_depth=2, random_state=0)
    model.fit(*in_pandas(240, 2, columns=NUMBERS))
    policy = InspectionPolicy(FrozenEstimator(model), budget=0.2)
    policy.fit(*in_pandas(160, 0, columns=NUMBERS))
    note_policy(golden, policy, *in_pandas(80, 1, columns=NUMBERS))
    note_audit(golden, policy, *in_pandas(60, 1, columns=NUMBERS))


def test_opaque(golden):
    model = QuadraticDiscriminantAnalysis().fit(*in_pandas(240, 2, columns=NUMBERS))
    policy = InspectionPolicy(FrozenEstimator(model), budget=0.2)
    policy.fit(in_pandas(80, 0, columns=NUMBERS)[0])  # without labels
    note_policy(golden, policy, *in_pandas(60, 1, columns=NUMBERS), estimator=model)
    golden.call("load without the model", feint.load, "model.feint")


def test_text_pipeline(golden):
    policy, _ = text_policy(CountVectorizer(binary=True))
    note_policy(golden, policy, *texts(40, 1), without=["seen"])


def test_opaque_text_pipeline(golden):
    policy, model = text_policy(TfidfVectorizer(max_features=5))
    note_policy(golden, policy, *texts(40, 1), without=["seen"], estimator=model)


def test_seen_of_raw_text(golden):
    for vectorizer in CountVectorizer(binary=True), TfidfVectorizer(max_features=5):
        text_policy(vectorizer)[0].save("model.feint")
        golden.value(type(vectorizer).__name__, reading.manifest("model.feint")["seen"])


def test_model_option(golden):
    lightgbm = pytest.importorskip("lightgbm")
    X, y = in_pandas(240, 2)
    model = lightgbm.LGBMClassifier(n_estimators=5, num_leaves=4, n_jobs=1, verbose=-1)
    model.fit(X.astype({"channel": "category"}), y).booster_.save_model("booster.txt")
    payments(160).write_csv("old.csv")
    payments(20, seed=1).write_csv("new.csv")
    fit = "fit old.csv --label fraud --budget 20%"
    golden.run(f"{fit} --model booster.txt -o trees.feint")
    golden.model_file("trees.feint")
    golden.run("decide trees.feint new.csv --id ref --reasons 2")

    Path("golden_filters.py").write_text(
        "from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis\n"
        "from golden.tables import NUMBERS, payments_xy\n"
        "X, y = payments_xy(240, 2, NUMBERS)\n"
        "model = QuadraticDiscriminantAnalysis().fit(X.to_pandas(), y)\n"
    )
    golden.run(f"{fit} --model golden_filters:model -o opaque.feint")
    golden.run("decide opaque.feint new.csv --id ref --model golden_filters:model")
    golden.run("decide opaque.feint new.csv --id ref", code=2)
    golden.run(f"{fit} --model golden_filters:absent", code=2)
