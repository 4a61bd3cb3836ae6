"""--model: a booster's file or an object in the user's code, through every command."""

import json
import pickle
import sys
import zipfile

import numpy as np
import polars as pl
import pytest

from feint.model_file.file import read_model
from games import payments

CODE = """
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

print("Loading the filters")
rows = pd.read_csv("old.csv")

def tabular(final):
    encoder = OneHotEncoder(handle_unknown="ignore")
    steps = (StandardScaler(), ["amount"]), (encoder, ["channel", "abroad"])
    return make_pipeline(make_column_transformer(*steps), final)

def words(**options):
    return make_pipeline(TfidfVectorizer(), LogisticRegression(**options))

linear = tabular(LogisticRegression()).fit(rows, rows["fraud"])
renamed = tabular(LogisticRegression()).fit(rows, rows["fraud"].map({"yes": "bad", "no": "good"}))
backwards = tabular(LogisticRegression()).fit(rows, rows["fraud"] == "no")
forest = tabular(RandomForestClassifier(3, max_depth=3))
text = words().fit(rows["note"], rows["fraud"])
retrained = words(class_weight={"yes": 9}).fit(rows["note"], rows["fraud"])
untrained = words()
"""
FIT = "fit", "new.csv", "--label", "fraud", "--budget", "0.15", "-o", "p.feint"


def table(seed):
    rows, random = payments(300, seed), np.random.default_rng(seed)
    words = {"yes": ["urgent", "gift", "pay", "now"], "no": ["rent", "lunch", "pay", "now"]}
    return rows.with_columns(
        note=pl.Series([" ".join(random.choice(words[label], 3)) for label in rows["fraud"]]),
        abroad=pl.col("abroad").replace_strict({0: "no", 1: "yes"}),
        channel=pl.col("channel").replace("app", "?"),
    )


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    table(0).write_csv("old.csv")
    table(1).write_csv("new.csv")
    (tmp_path / "filters.py").write_text(CODE)
    yield
    sys.modules.pop("filters", None)


def scores(run, *options):
    decided = run("decide", "p.feint", "new.csv", *options).out
    return pl.read_csv(decided.encode(), infer_schema_length=None)["score"].to_numpy()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["m.txt", "m.json", "m.ubj"])
def test_a_boosters_file_becomes_a_policy_that_stands_alone(run, tmp_path, name):
    def typed(seed):
        rows = table(seed).select("channel", "amount", "age").to_dict(as_series=False)
        return pytest.importorskip("pandas").DataFrame(rows).astype({"channel": "category"})

    y = (table(0)["fraud"] == "yes").to_numpy()
    if name == "m.txt":
        model = pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1)
        model.fit(typed(0), y).booster_.save_model(name)
        expected = model.predict(typed(1), raw_score=True)
    else:
        library = pytest.importorskip("xgboost")
        model = library.XGBClassifier(n_estimators=5, enable_categorical=True, n_jobs=1)
        model.fit(typed(0), y).save_model(name)
        expected = model.predict(typed(1), output_margin=True)
    table(1).rename(str.upper).write_csv("new.csv", separator=";")
    assert "the figures flatter it" in run(*FIT, "--model", name).out
    assert "is not used" in run("decide", "p.feint", "new.csv", "--model", name).err
    (tmp_path / name).unlink()
    assert scores(run) == pytest.approx(expected, abs=1e-5)
    assert json.loads(run("audit", "p.feint", "new.csv", "--json").out)["rows"] == 300


@pytest.mark.slow
def test_a_fitted_pipeline_gets_the_cells_that_it_knows(run, tmp_path):
    (tmp_path / "t.toml").write_text('immutable = ["age", "channel"]')  # it does not read age
    done = run(*FIT, "--model", "filters:linear", "--threat", "t.toml", "--json")
    assert json.loads(done.out)["mutable_columns"] == ["amount", "abroad"]
    assert done.err == "Loading the filters\n"
    filters = sys.modules["filters"]
    expected = filters.linear.decision_function(filters.pd.read_csv("new.csv"))
    assert scores(run) == pytest.approx(expected, abs=1e-5)
    saved = read_model(tmp_path / "p.feint")
    assert saved.model.histogram.inspected == pytest.approx(saved.model.rule.curve(expected).mean())
    for name in "top_scores", "constant_rate", "at_random":
        assert saved.command_line.baselines[0][name].score is saved.model.rule.score


@pytest.mark.slow
def test_the_labels_say_which_class_is_malicious(run):
    assert "do not say which is malicious" in run(*FIT, "--model", "filters:renamed", code=2).err
    assert "benign rows the higher scores" in run(*FIT, "--model", "filters:backwards").err
    rows = table(1).with_columns(pl.col("fraud").replace({"yes": "Bad", "no": "good"}))
    rows.write_csv("new.csv")
    assert not run(*FIT, "--model", "filters:renamed", "--positive", "bad").err
    assert np.corrcoef(scores(run), rows["fraud"] == "Bad")[0, 1] > 0.3


@pytest.mark.slow
def test_an_unfitted_model_is_fitted_to_the_file(run):
    done = run(*FIT, "--model", "filters:forest", "--ignore", "ref", "--ignore", "note")
    assert "flatter" not in done.out
    assert not hasattr(sys.modules["filters"].forest, "classes_")
    assert np.corrcoef(scores(run), table(1)["fraud"] == "yes")[0, 1] > 0.3


@pytest.mark.slow
def test_a_text_pipeline_must_come_back_to_every_command(run, monkeypatch):
    model = "--model", "filters:text"
    assert "Say which it is with --text" in run(*FIT, *model, code=2).err
    assert "give --model to decide" in run(*FIT, *model, "--text", "note").out
    expected = sys.modules["filters"].text.decision_function(table(1)["note"])
    assert scores(run, *model) == pytest.approx(expected, abs=1e-5)
    assert json.loads(run("audit", "p.feint", "new.csv", *model, "--json").out)["rows"] == 300
    with zipfile.ZipFile("p.feint") as archive:
        assert b"filters" not in archive.read("manifest.json")

    monkeypatch.setenv("FEINT_KEY", "a key that is long enough to be a secret")
    for command in "decide p.feint new.csv", "audit p.feint new.csv", "serve p.feint --port 0":
        assert "--model module:object" in run(*command.split(), code=2).err
        changed = run(*command.split(), "--model", "filters:retrained", code=2)
        assert "Its scores differ" in changed.err


@pytest.mark.slow
def test_no_curve_is_saved_over_a_model_that_would_be_lost(run, tmp_path):
    table(1).select("note", "fraud").write_csv("new.csv")
    done = run(*FIT, "--model", "filters:untrained", "--text", "note", code=2)
    assert "name the fitted model" in done.err
    assert not (tmp_path / "p.feint").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("absent.txt", "no file 'absent.txt'"),
        ("filters.py:linear", "as in filters:pipeline"),
        ("absent:model", "No module named 'absent'"),
        ("filters:absent", "has no attribute 'absent'"),
        ("filters:rows", "is a DataFrame"),
        ("broken:model", "ZeroDivisionError"),
        ("model.pkl", "opens no pickle"),
        ("filters:linear --ignore amount", "reads the column 'amount'"),
        ("filters:linear --basis parity", "Leave out --model"),
    ],
)
def test_what_cannot_work_is_named(run, tmp_path, options, message):
    (tmp_path / "broken.py").write_text("1 / 0")
    (tmp_path / "model.pkl").write_bytes(pickle.dumps([]))
    assert message in run(*FIT, "--model", *options.split(), code=2).err
