"""Scores, moves and actions together, from the fit to a stored model, its queue and its audit."""

import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from sklearn.frozen import FrozenEstimator

import feint
from feint import Action, Move, Threat
from games import payments

pytestmark = pytest.mark.slow

COLUMNS = ["amount", "abroad", "channel", "age"]
ABROAD = Move("proxy", cost=1.5, set={"abroad": 0}, columns=["channel"])
THREATS = {
    "locked": Threat(immutable=["amount", "age"]),
    "moves": Threat(delta=0.5, moves=[ABROAD], per_unit={"age": 0.3}, immutable=["amount"]),
    "money": Threat(
        amount="amount", max_split=3, split_cost=0.2, moves=[ABROAD], immutable=["age"]
    ),
    "two": [Threat(amount="amount", immutable=["age"]), Threat(delta=0.4, immutable=["age"])],
}
ACTIONS = [
    Action("block", false_alarm_cost=3.0, false_alarm_share=2.0),
    Action("review", budget=0.05),
    Action("challenge", budget=0.15, stops=0.6),
]
OPTIONS = {
    "plain": {"budget": 0.15, "floor": 0.01},
    "actions": {"actions": ACTIONS, "max_static_loss": 0.3},
    "own model": {"budget": 0.15},
    "own gated model": {"actions": ACTIONS, "gate": True},
}


def table(rows, seed):
    own = payments(rows, seed)
    channels = pd.CategoricalDtype(["app", "shop", "web"])
    frame = own[COLUMNS].to_pandas().astype({"channel": channels})
    return own, frame, (own["fraud"] == "yes").to_numpy()


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("threat", THREATS)
def test_every_way_in_gives_the_same_answers(run, tmp_path, monkeypatch, threat, options):
    model = None
    if options.startswith("own"):
        model = FrozenEstimator(LGBMClassifier(n_estimators=10, verbose=-1).fit(*table(500, 2)[1:]))
    policy = feint.InspectionPolicy(model, threat=THREATS[threat], **OPTIONS[options])
    policy.fit(*table(1000, 1)[1:]).save(path := tmp_path / "policy.feint")
    rows, X, y = table(400, 3)
    rows.write_csv(data := tmp_path / "rows.csv")

    monkeypatch.setenv("FEINT_KEY", key := "a key that is used only in this test")
    out = run("decide", path, data, "--id", "ref", "--reasons", 1).out
    queue = pl.read_csv(io.StringIO(out), infer_schema_length=None)
    assert queue["probability"].to_numpy() == pytest.approx(policy.inspection_probability(X))
    assert queue["inspect"].to_list() == policy.decide(X, rows["ref"], key).tolist()
    if "actions" in OPTIONS[options]:
        assert queue["action"].to_list() == policy.act(X, ids=rows["ref"], key=key).tolist()

    options = "--label", "fraud", "--html", tmp_path / "audit.html", "--json"
    audited = json.loads(run("audit", path, data, *options).out)["threats"]
    for met, figures in zip(np.atleast_1d(THREATS[threat]), audited, strict=True):
        measured = feint.evaluate(policy, X, y, threat=met)
        assert measured.exact
        assert figures["results"]["policy"]["after"]["stopped"] == pytest.approx(measured.stopped)
        sent = feint.best_response(policy, X[y], threat=met)
        value = X["amount"][y] if met.amount else None
        assert np.average(sent.payoff, weights=value) == pytest.approx(
            1 - measured.stopped, abs=1e-5
        )
