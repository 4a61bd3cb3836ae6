"""An audit of a user's own model, which needs no policy."""

import json
import shutil
import sys
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from typer.testing import CliRunner

import feint
from feint.cli.app import app
from games import flags, payments

pytestmark = pytest.mark.slow

FIXTURES = Path(__file__).parents[1] / "fixtures"
NUMBERS = ["amount", "abroad", "age"]


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        LGBMClassifier(n_estimators=15, verbose=-1),
        RandomForestClassifier(7, max_depth=3, random_state=0),
        KNeighborsClassifier(9),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_cut_on_the_probability_agrees_with_enumeration(model):
    X, y = flags(500, 6)
    model.fit(X[:300], y[:300])
    X, y, delta, cut = X[300:], y[300:], 0.7, 0.41
    every = np.array([*product([0.0, 1.0], repeat=6)])
    passing = every[model.predict_proba(every)[:, 1] < cut]
    changes = np.abs(X[y == 1][:, None] - passing).sum(axis=2).min(axis=1)

    figures = feint.evaluate(model, X, y, cut=cut, threat=feint.Threat(delta=delta))
    assert figures.exact
    assert figures.inspected == pytest.approx(np.mean(model.predict_proba(X)[:, 1] >= cut))
    assert figures.stopped == pytest.approx(1 - np.exp(-delta * changes).mean())


def test_a_model_without_a_probability_is_cut_on_its_score():
    X, y = flags()
    model = LinearSVC().fit(X[:200], y[:200])
    report = feint.audit(model, X[200:], y[200:], cut=0.25).figures
    assert report["own_model"] == {"cut": 0.25, "cut_is_probability": False}
    above = model.decision_function(X[200:]) >= 0.25
    assert report["budget"] == pytest.approx(above.mean())
    caught = report["results"]["policy"]["before"]["caught"]
    assert caught == pytest.approx(above[y[200:] == 1].mean())


@pytest.fixture
def booster(tmp_path):
    past = payments(600, 1)
    model = LGBMClassifier(n_estimators=15, verbose=-1)
    model.fit(past[NUMBERS].to_pandas(), past["fraud"] == "yes")
    model.booster_.save_model(tmp_path / "booster.txt")
    return tmp_path / "booster.txt", model.predict_proba(payments()[NUMBERS].to_pandas())[:, 1]


def test_the_command_audits_a_boosters_file(run, audited, table, booster):
    path, p = booster
    caught = (p >= 0.5)[payments()["fraud"] == "yes"].mean()
    first = run("audit", path, table, "--label", "fraud", "--cut", 0.5).out.splitlines()[0]
    assert first.startswith(f"With a cut at a probability of 0.5, your model catches {caught:.1%}")

    figures, page = audited(path, "--budget", "10%", "--by", "channel")
    assert figures["results"]["policy"]["before"]["inspected"] == pytest.approx(0.1)
    assert figures["certificate"] is None
    assert figures["models"]["best_curve"] == "your model"
    assert "What your model stops when attackers adapt" in page


def test_a_policy_can_stand_beside_the_own_model(run, table, booster, tmp_path):
    options = "--label", "fraud", "--budget", "10%"
    run("fit", table, *options, "--ignore", "ref", "--ignore", "day", "-o", tmp_path / "p.feint")
    beside = run("audit", booster[0], table, *options, "--against", tmp_path / "p.feint", "--json")
    alone = run("audit", tmp_path / "p.feint", table, "--json")
    theirs, ours = (json.loads(done.out)["results"] for done in (beside, alone))
    assert theirs["against"] == ours["policy"]


def test_an_earlier_policy_reads_its_own_parts_of_mail(run, tmp_path, monkeypatch):
    old, mail = FIXTURES / "format-2-mail.feint", tmp_path / "mail"
    mail.mkdir()
    for name in "ham", "spam":
        shutil.copy(FIXTURES / "format-2-mail.mbox", mail / f"{name}.mbox")
    texts = ["free cash", "lunch plan"]
    model = make_pipeline(CountVectorizer(), LogisticRegression()).fit(texts, [1, 0])
    monkeypatch.setitem(sys.modules, "filters", SimpleNamespace(model=model))
    (threat := tmp_path / "threat.toml").write_text("delta = 0.1\npadding_cost = 1")
    label = "--label", "folder", "--positive", "spam", "--threat", threat, "--json"
    own = "--text", "body", "--cut", 0.5, "--against", old
    beside = run("audit", "filters:model", mail, *label, *own)
    theirs, ours = (json.loads(done.out) for done in (beside, run("audit", old, mail, *label)))
    assert theirs["results"]["against"] == ours["results"]["policy"]

    piped = ["audit", "filters:model", "-", *map(str, label + own)]
    archive = shutil.make_archive(tmp_path / "mail", "tar", mail)
    refused = CliRunner().invoke(app, piped, input=Path(archive).read_bytes())
    assert "a pipe can be read only once" in refused.stderr


def test_what_does_not_fit_the_model_is_refused(run, table, booster, tmp_path):
    path, label = booster[0], ("--label", "fraud")
    assert "--cut" in run("audit", path, table, *label, code=2).err
    assert "--cut" in run("audit", path, table, *label, "--cut", 1, "--budget", 1, code=2).err
    assert "--label" in run("audit", path, table, "--cut", 0.5, code=2).err
    assert "a model file of LightGBM" in run("decide", path, table, code=2).err

    X, y = flags()
    policy = feint.InspectionPolicy().fit(X, y)
    policy.save(tmp_path / "p.feint")
    refusal = run("audit", tmp_path / "p.feint", table, "--budget", "5%", code=2).err
    assert "--budget is for your own model" in refusal
    with pytest.raises(feint.InputError, match="for your own model"):
        feint.audit(policy, X, y, budget=0.1)
    with pytest.raises(feint.InputError, match="cut= or budget="):
        feint.audit(LogisticRegression().fit(X, y), X, y)
    with pytest.raises(feint.InputError, match="not fitted"):
        feint.audit(LogisticRegression(), X, y, cut=0.5)
