"""`feint audit`, for every kind of model file."""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

import feint
from games import flags, payments

FIXTURES = Path(__file__).parent.parent / "fixtures"
FEATURES = ["amount", "abroad", "channel", "age"]


def save(path, rows, columns=FEATURES, **settings):
    feint.InspectionPolicy(**settings).fit(rows[columns], rows["fraud"] == "yes").save(path)
    return path


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save(tmp_path_factory.mktemp("models") / "policy.feint", payments(600, 1), budget=0.15)


@pytest.mark.slow
def test_the_page_shows_the_figures_of_the_json(audited, model):
    figures, page = audited(model, "--by", "CHANNEL")
    study = figures["threats"][0]
    assert figures["results"] == study["results"]
    assert list(figures["results"]) == [
        "policy",
        "top_scores",
        "constant_rate",
        "boosted_top_scores",
        "at_random",
    ]
    assert f"stops {study['results']['policy']['after']['stopped']:.1%} of attacks" in page
    assert {segment["value"] for segment in study["segments"]} == {"web", "shop", "app"}
    assert study["evasions"][0]["edits"][0]["text"] in page
    first = study["evasions"][0]
    assert payments()["fraud"][first["row"] - 1] == "yes"
    assert "keep the score, and fit a new curve for each setting" in page
    assert "the score is trained again" in page
    assert "Exact attacks" in page
    assert "Not proven exact" not in page
    assert (figures["overlap"], figures["warnings"]) == (0, [])


@pytest.mark.slow
def test_a_partial_overlap_is_warned_of(audited, model, table):
    pl.concat([payments(600, 1)[:240], payments()[:360]]).sample(
        600, shuffle=True, seed=0
    ).write_csv(table)
    figures, page = audited(model)
    assert figures["overlap"] == pytest.approx(0.4, abs=0.07)
    assert f"Warning.</strong> The policy was fitted to about {figures['overlap']:.0%}" in page


@pytest.mark.slow
def test_another_model_meets_the_same_attacker_in_its_own_columns(run, model, table, tmp_path):
    old = save(tmp_path / "old.feint", payments(), ["amount", "channel"], budget=0.15)
    (threat := tmp_path / "threat.toml").write_text('delta = 0.5\nimmutable = ["age", "channel"]')
    result = run(
        "audit", model, table, "--label", "fraud", "--against", old, "--threat", threat, "--json"
    )
    study, rows = json.loads(result.out)["threats"][0], payments()
    threat = feint.Threat(delta=0.5, immutable=["channel"])
    expected = feint.evaluate(feint.load(old), rows, rows["fraud"] == "yes", threat=threat)
    assert study["results"]["against"]["after"] == pytest.approx(vars(expected))
    gain = study["results"]["policy"]["after"]["stopped"] - expected.stopped
    assert study["against"]["stopped"]["gain"] == pytest.approx(gain)
    assert "The other model was fitted to these very rows" in result.err


def test_attacks_that_are_never_inspected_are_named(run, model, table):
    rows = payments().with_columns(kind=pl.col("fraud").replace({"yes": "loud", "no": "fine"}))
    quiet = rows[:20].with_columns(
        amount=20.0, abroad=0, channel=pl.lit("shop"), age=14.0, kind=pl.lit("quiet")
    )
    pl.concat([rows, quiet], how="vertical_relaxed").write_csv(table)
    out = run("audit", model, table, "--label", "kind", "--negative", "fine", "--by", "kind").out
    assert "seldom or never caught where 'kind' is 'quiet'." in out


@pytest.mark.slow
def test_many_segments_are_pooled_and_none_is_lost(run, model, table):
    out = run("audit", model, table, "--label", "fraud", "--by", "ref", "--json").out
    segments = json.loads(out)["threats"][0]["segments"]
    assert (len(segments), segments[-1]["values"]) == (60, 541)
    assert sum(segment["rows"] for segment in segments) == 600


@pytest.mark.slow
def test_every_fitted_threat_is_audited(audited, tmp_path):
    threats = [feint.Threat(delta=0.2), feint.Threat(delta=1)]
    path, rows = (
        save(tmp_path / "p.feint", payments(600, 1), threat=threats, override=2.0),
        payments(),
    )
    figures, page = audited(path)
    for threat, study in zip(threats, figures["threats"], strict=True):
        expected = feint.evaluate(feint.load(path), rows, rows["fraud"] == "yes", threat=threat)
        assert study["results"]["policy"]["after"] == pytest.approx(vars(expected))
    assert "Threat 2 of 2: δ = 1," in page


@pytest.mark.parametrize("name", ["command-line", "naive-bayes"])
def test_format_1_files(audited, name):
    figures, page = audited(
        FIXTURES / f"format-1-{name}.feint", data=FIXTURES / "format-1-rows.csv"
    )
    assert figures["overlap"] is None
    assert "cannot tell whether these rows were used" in page
    assert figures["weights"]


@pytest.mark.slow
def test_the_parity_basis_says_what_it_leaves_out(audited, table, tmp_path):
    X, y = flags(600, 5)
    basis = feint.ParityBasis(size=8, degree=2)
    feint.InspectionPolicy(basis=basis, budget=0.3).fit(X[:300], y[:300]).save(tmp_path / "p.feint")
    pl.DataFrame(X[300:]).with_columns(y=y[300:], part=np.arange(300) % 2).write_csv(table)
    figures, page = audited(tmp_path / "p.feint", "--by", "part", label="y")
    study = figures["threats"][0]
    assert study["by_budget"] is study["wrong_guess"]["fitted"] is figures["weights"] is None
    assert len(study["wrong_guess"]["saved"]) == 6
    assert "no curve over a score" in page


@pytest.mark.slow
@pytest.mark.parametrize(
    "case", ["only attacks", "one row", "unlabelled", "nobody adapts", "all locked"]
)
def test_odd_audits_still_make_a_page(audited, table, tmp_path, case):
    X, y = flags(600, 4)
    threat = {"nobody adapts": {"adaptive_share": 0}, "all locked": {"mutable": []}}.get(case, {})
    policy = feint.InspectionPolicy(LogisticRegression(), threat=feint.Threat(**threat))
    policy.fit(X[:300], y[:300]).save(tmp_path / "p.feint")
    rows = pl.DataFrame(X[300:]).with_columns(y=y[300:])
    attacks, third = rows.filter(y=1), pl.int_range(pl.len()) % 3 > 0
    others = {"unlabelled": rows.with_columns(y=pl.when(third).then("y"))}
    (others | {"only attacks": attacks, "one row": attacks[:1]}).get(case, rows).write_csv(table)
    figures, page = audited(tmp_path / "p.feint", label="y")
    too_few = case in ("only attacks", "one row")
    assert (figures["threats"][0]["by_budget"] is None) == too_few == ("too few to refit" in page)
    low, high = figures["threats"][0]["intervals"]["policy"]["after"]["inspected_after"]
    assert low - 1e-9 <= figures["results"]["policy"]["after"]["inspected_after"] <= high + 1e-9


def test_bad_requests_name_their_cause(run, model, table, tmp_path, monkeypatch):
    def error(*options):
        return run("audit", model, table, "--label", "fraud", *options, code=2).err

    assert "chanel" in error("--by", "chanel")
    assert "overwrite an input" in error("--html", table)
    assert "no folder" in error("--html", tmp_path / "absent" / "audit.html")
    assert "not a feint model file" in error("--against", table)
    monkeypatch.delitem(sys.modules, "feint.report.page", raising=False)
    monkeypatch.setitem(sys.modules, "jinja2", None)
    assert "'plot' extra" in error("--html", tmp_path / "audit.html")
