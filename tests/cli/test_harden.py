import io
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import feint
from deletions import redundant

FIXTURES = Path(__file__).parent.parent / "fixtures"
PAYMENTS = "--label", "fraud", "--positive", "yes", "--ignore", "ref"


@pytest.fixture
def sensors(tmp_path):
    X, y = redundant(1200)
    X = X * np.random.default_rng(0).uniform(0.8, 1.2, X.shape) * 10.0 ** (np.arange(12) % 4)
    frame = pl.DataFrame(X, [f"s{j}" for j in range(12)]).with_columns(fault=y)
    frame.write_csv(tmp_path / "sensors.csv")
    return tmp_path / "sensors.csv"


def harden(run, table, *options):
    return json.loads(run("harden", table, "--json", *options).out)


def decisions(run, model, table):
    return pl.read_csv(io.StringIO(run("decide", model, table).out))


@pytest.mark.slow
def test_it_prints_each_class_beside_an_svm_and_the_larger_class(run, sensors):
    options = "--label", "fault", "--deletions", 2
    said, found = run("harden", sensors, *options), harden(run, sensors, *options)
    text = " ".join(said.out.split())
    assert "may delete any 2 of the 12 features" in text
    assert "does not cover features that an attacker adds" in text
    assert "Every attack is exact" in text
    assert not found["warnings"]
    assert 250 <= found["rows"] <= 350
    titles = "feint's hardened model", "Linear SVM", "Always the larger class"
    for title, outcome in zip(titles, found["results"].values(), strict=True):
        lines = [
            line.split()[-3:] for line in said.out.splitlines() if line.startswith(f"  {title}")
        ]
        for line, figure in zip(lines, ("error", "attacked_error"), strict=True):
            shares = outcome[figure], *map(outcome[f"class_{figure}"].get, ("malicious", "benign"))
            assert [float(cell[:-1]) / 100 for cell in line] == pytest.approx(shares, abs=0.006)
    ours, svm, larger = found["results"].values()
    assert ours["error"] < ours["attacked_error"] < 0.3 < larger["error"] <= 0.5
    assert svm["attacked_error"] < larger["attacked_error"]
    curve = found["error_against_deletions"]
    assert curve["hardened"][curve["deletions"].index(2)] == pytest.approx(ours["attacked_error"])


@pytest.mark.slow
def test_the_figures_come_from_rows_that_no_fit_saw(run, tmp_path):
    random = np.random.default_rng(0)
    noise = pl.DataFrame(random.normal(size=(200, 150))).with_columns(y=random.integers(0, 2, 200))
    noise.write_csv(tmp_path / "noise.csv")
    found = harden(
        run, tmp_path / "noise.csv", "--label", "y", "--deletions", 0, "-o", tmp_path / "m"
    )
    assert feint.load(tmp_path / "m").score(noise.drop("y"), noise["y"]) > 0.8
    assert min(outcome["error"] for outcome in found["results"].values()) > 0.3


def test_decide_load_and_save_agree(run, table, tmp_path):
    path, again = tmp_path / "model.feint", tmp_path / "again.feint"
    found = harden(run, table, *PAYMENTS, "--deletions", 1, "--attacked", "positive", "-o", path)
    model, decided = feint.load(path), decisions(run, path, table)
    X = pl.read_csv(table).drop("ref", "fraud")
    assert (model.C, model.deletions_, model.scale) == (found["C"], 1, True)
    np.testing.assert_allclose(decided["score"], model.decision_function(X), atol=1e-5)
    np.testing.assert_array_equal(decided["inspect"], model.predict(X))
    np.testing.assert_array_equal(decided["probability"], decided["inspect"])
    assert 0 < decided["inspect"].mean() < 1
    model.save(again)
    assert decisions(run, again, table).equals(decided)


@pytest.mark.slow
def test_decide_takes_an_empty_cell_as_deleted(run, sensors, tmp_path):
    run("harden", sensors, "--label", "fault", "-o", tmp_path / "m")
    for name, cell in ("empty", None), ("zero", 0.0):
        pl.read_csv(sensors).with_columns(s0=cell).write_csv(tmp_path / f"{name}.csv")
    empty, zero, whole = (
        decisions(run, tmp_path / "m", tmp_path / f"{name}.csv")["score"]
        for name in ("empty", "zero", "sensors")
    )
    assert empty.equals(zero)
    assert not empty.equals(whole)


def test_a_stored_model_decides_as_it_did(run):
    """`feint harden` wrote the model. Never write it again: users hold files like it."""
    model, rows = FIXTURES / "format-2-hardened.feint", FIXTURES / "format-1-rows.csv"
    expected, found = pl.read_csv(FIXTURES / "format-2-hardened.csv"), decisions(run, model, rows)
    np.testing.assert_allclose(found["score"], expected["score"], atol=1e-5)
    np.testing.assert_array_equal(found["inspect"], expected["inspect"])
    np.testing.assert_array_equal(feint.load(model).predict(pl.read_csv(rows)), expected["inspect"])


def test_it_warns_of_a_collapse(run, table):
    said = " ".join(run("harden", table, *PAYMENTS, "--deletions", 4).err.split())
    assert "collapsed to a constant" in said
    assert "--attacked positive" in said


@pytest.mark.slow
def test_values_and_noise_reach_the_model(run, sensors, tmp_path):
    options = "--label", "fault", "--deletions", 2, "-o", tmp_path / "m"
    assert "worth 2 of the 14" in run("harden", sensors, *options, "--value", "s0=3").out
    assert feint.load(tmp_path / "m").feature_values_.tolist() == [3] + [1] * 11
    run("harden", sensors, *options, "--value", "mutual_info")
    assert feint.load(tmp_path / "m").feature_values_.argmax() == 0

    pl.read_csv(sensors).head(200).write_csv(sensors)
    ours = harden(run, sensors, *options, "--noise", 0.5)["results"]["hardened"]
    assert feint.load(tmp_path / "m").noise == 0.5
    assert ours["random_error"] < ours["attacked_error"]


def test_it_reads_text(run, tmp_path):
    X, y = redundant(400)
    words = np.where(X > 0, [f"bad{j}" for j in range(12)], [f"good{j}" for j in range(12)])
    mail = pl.DataFrame({"body": [" ".join(row) for row in words], "spam": y})
    mail.write_csv(tmp_path / "mail.csv")
    options = "--label", "spam", "--text", "body", "--deletions", 1, "-o", tmp_path / "m"
    assert harden(run, tmp_path / "mail.csv", *options)["results"]["hardened"]["error"] < 0.1
    decided = decisions(run, tmp_path / "m", tmp_path / "mail.csv")
    assert (decided["inspect"].to_numpy() == y).mean() > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--deletions", 5], "must leave some"),
        (["--deletions", -1], "in [0, 5)"),
        (["--value", "age=-1"], "feature value of 'age'"),
        (["--value", "age"], "as in age=3"),
        (["--value", "agee=2"], "'age'"),
        (["--attacked", "all"], "'both' or 'positive'"),
        (["--noise", 0.5], "Noise applies to numbers"),
    ],
)
def test_bad_options_are_named_and_nothing_is_written(run, table, tmp_path, options, message):
    refusal = run("harden", table, *PAYMENTS, *options, "-o", tmp_path / "m", code=2)
    assert message in " ".join(refusal.err.split())
    assert not (tmp_path / "m").exists()
