import json

import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier

pytestmark = pytest.mark.slow

CATEGORIES = "protocol_type", "service", "flag"
RUNS = {
    "spambase.csv": "--label spam --budget 0.3",
    "tuandromd.csv.gz": "--label Label --budget 0.3",
    "carclaims.csv.gz": "--label FraudFound --budget 0.05 --time Year --ignore PolicyNumber",
    "nsl-kdd-train20.csv.gz": (
        "--label label --budget 0.02 --negative normal --ignore difficulty --base-rate 0.01"
    ),
}


@pytest.mark.parametrize("name", RUNS)
def test_fit_decide_and_audit(run, data, tmp_path, name):
    model, later = tmp_path / "policy.feint", data / name.replace("train20", "test")
    fit = json.loads(run("fit", data / name, *RUNS[name].split(), "-o", model, "--json").out)
    assert fit["spent"] == pytest.approx(fit["budget"], rel=0.02)
    assert (fit["certificate"]["exact"], fit["certificate"]["reason"]) == (True, "converged")
    policy, top = (fit["results"][method]["after"] for method in ("policy", "top_scores"))
    assert policy["stopped"] > top["stopped"]
    assert policy["caught"] > top["caught"]
    assert fit["warnings"] == []

    audit = json.loads(run("audit", model, later, "--json").out)
    decisions = pl.read_csv(run("decide", model, later).out.encode(), infer_schema_length=None)
    assert decisions.height == audit["rows"] == pl.read_csv(later, infer_schema=False).height
    assert ("tftp_u" if "nsl" in name else "these very rows") in audit["warnings"][0]


TEXTS = {  # each budget is half the spam's share
    "SMSSpamCollection": (5574, "--label 1 --text 2 --budget 0.067"),
    "enron-spam.parquet": (
        33_716,
        "--label label --text subject --text text --ignore source --ignore part --ignore seq "
        "--budget 0.255",
    ),
    "spamassassin.tar.gz": (
        6046,
        "--label folder --positive spam --positive spam_2 --budget 0.157",
    ),
}


@pytest.mark.parametrize("name", TEXTS)
def test_raw_text_gives_a_queue_of_spam(run, data, tmp_path, name):
    (rows, options), model = TEXTS[name], tmp_path / "policy.feint"
    fit = json.loads(run("fit", data / name, *options.split(), "-o", model, "--json").out)
    assert all(moment["precision"] >= 0.9 for moment in fit["results"]["policy"].values())
    assert run("decide", model, data / name).out.count("\n") == 1 + rows


def test_a_policy_on_lightgbm_beats_its_top_scores(run, data, tmp_path):
    table = pd.read_csv(data / "nsl-kdd-train20.csv.gz").drop(columns="difficulty")
    X = table.drop(columns="label").astype(dict.fromkeys(CATEGORIES, "category"))
    model = LGBMClassifier(n_estimators=30, n_jobs=1, verbose=-1)
    model.fit(X[:20_000], table["label"][:20_000] != "normal").booster_.save_model(tmp_path / "m")
    table[20_000:].to_csv(tmp_path / "later.csv", index=False)
    options = "--label", "label", "--negative", "normal", "--budget", 0.3, "--model", tmp_path / "m"
    results = json.loads(run("fit", tmp_path / "later.csv", *options, "--json").out)["results"]
    policy, top = (results[method]["after"] for method in ("policy", "top_scores"))
    assert policy["exact"]
    assert policy["stopped"] > top["stopped"]
    assert policy["caught"] > top["caught"]
