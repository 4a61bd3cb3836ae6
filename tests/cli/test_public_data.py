import json

import polars as pl
import pytest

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
