import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import feint
from games import flags, payments

FIT = ("--label", "fraud", "--budget", "10%", "--ignore", "ref")


@pytest.fixture
def model(run, table):
    path = table.with_name("policy.feint")
    run("fit", table, *FIT, "--time", "day", "-o", path)
    return path


def imported_by(*arguments):
    line = [sys.executable, "-X", "importtime", "-m", "feint", *map(str, arguments)]
    result = subprocess.run(line, capture_output=True, text=True, check=True)
    modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "feint.cli.app" in modules
    return modules


@pytest.mark.slow
def test_help_imports_nothing_heavy():
    for command in [], ["fit"]:
        assert not imported_by(*command, "--help") & {"sklearn", "numba", "polars", "numpy"}


@pytest.mark.slow
def test_the_small_commands_import_no_solver_or_attacker(table, tmp_path):
    fixtures, log = Path(__file__).parents[1] / "fixtures", tmp_path / "log.sqlite"
    heavy = {"sklearn", "highspy", "feint.attacks", "feint.api"}
    for kind, other in ("trees", "feint.deletion"), ("hardened", "feint.model_file.policy"):
        model = fixtures / f"format-2-{kind}.feint"
        modules = imported_by("decide", model, table, "--id", "ref", "--log", log)
        assert not modules & {*heavy, other, "scipy.optimize"}
    assert not imported_by("estimate", log) & heavy
    assert not imported_by("threat", table, "--label", "fraud") & heavy


@pytest.mark.slow
def test_fit_reports_held_out_rows_and_saves_a_fit_to_all(run, table, tmp_path):
    path = tmp_path / "p.feint"
    report = json.loads(run("fit", table, *FIT, "--time", "day", "-o", path, "--json").out)
    X, y = payments().drop("ref", "day", "fraud"), payments()["fraud"] == "yes"
    early = feint.InspectionPolicy(budget=0.1).fit(X[:450], y[:450])
    assert report["rows"] == 150
    assert report["results"]["policy"]["after"] == pytest.approx(
        vars(feint.evaluate(early, X[450:], y[450:]))
    )
    assert report["results"]["at_random"]["after"]["caught"] == pytest.approx(0.1)
    assert report["results"]["top_scores"]["before"]["forfeited"] == 0
    whole = feint.InspectionPolicy(budget=0.1).fit(X, y)
    assert report["certificate"] == pytest.approx(vars(whole.certificate_))
    np.testing.assert_allclose(feint.load(path).decision_function(X), whole.decision_function(X))


@pytest.mark.slow
def test_parquet_in_another_order_gives_the_csvs_result(run, table, tmp_path):
    payments()[::-1, ::-1].write_parquet(tmp_path / "p.parquet")
    assert run("fit", tmp_path / "p.parquet", *FIT).out == run("fit", table, *FIT).out


@pytest.mark.slow
def test_decide_equals_the_library(run, table, model, monkeypatch):
    monkeypatch.setenv("FEINT_KEY", "secret")
    out = run("decide", model, table, "--id", "ref").out
    found, rows, policy = (
        pl.read_csv(out.encode(), infer_schema=False),
        payments(),
        feint.load(model),
    )
    assert found.columns == ["id", "score", "probability", "inspect"]
    assert found["id"].equals(rows["ref"])
    np.testing.assert_array_equal(
        found["probability"].cast(float), policy.inspection_probability(rows)
    )
    expected = policy.decide(rows, ids=rows["ref"], key="secret")
    assert found["inspect"].to_list() == np.where(expected, "true", "false").tolist()
    assert b"secret" not in model.read_bytes()


@pytest.mark.slow
def test_decide_without_ids_numbers_the_rows_and_draws_afresh(run, table, model, tmp_path):
    assert run("decide", model, table, "-o", tmp_path / "out.csv").out == ""
    first, second = pl.read_csv(tmp_path / "out.csv"), run("decide", model, table).out
    assert first["id"].to_list() == list(range(1, 601))
    assert first.write_csv() != second
    assert "FEINT_KEY is not set" in run("decide", model, table, "--id", "ref").err


@pytest.mark.slow
def test_a_headers_case_and_the_form_of_accents_change_nothing(run, table, monkeypatch):
    def write(word, spell):
        payments().with_columns(pl.col("channel").replace("web", word)).rename(spell).write_csv(
            table
        )

    monkeypatch.setenv("FEINT_KEY", "secret")
    model = table.with_name("p.feint")
    write("caf\u00e9", str)
    fitted = run("fit", table, *FIT, "-o", model).out
    expected = run("decide", model, table, "--id", "ref")
    write("cafe\u0301", str.upper)
    assert run("decide", model, table, "--id", "ref") == expected
    assert run("fit", table, *FIT, "-o", model).out == fitted


@pytest.mark.slow
def test_values_that_the_fit_never_saw_are_warned_of(run, table, model):
    payments().with_columns(amount=None, channel=pl.lit("phone")).write_csv(table)
    err = run("decide", model, table).err
    assert "empty in 'amount' (600 in all)" in err
    assert "'phone' in 600 of 600 rows" in err


@pytest.mark.slow
def test_an_id_never_runs_as_a_formula(run, table, model):
    payments()[:3].with_columns(ref=pl.Series(["=1+1", "@x", "-5"])).write_csv(table)
    lines = run("decide", model, table, "--id", "ref").out.splitlines()[1:]
    assert [line.split(",")[0] for line in lines] == ["'=1+1", "'@x", "-5"]


@pytest.mark.slow
def test_audit_remembers_the_fits_choices(run, table, tmp_path):
    def write(seed):
        rows = payments(seed=seed).with_columns(
            pl.col("fraud").replace({"yes": "bad", "no": "fine"}), w=1 + pl.col("day") % 2
        )
        rows.write_csv(table)
        return rows

    path = tmp_path / "p.feint"
    options = "--negative fine --attack-value amount --weight w --false-alarm-cost 2 --base-rate 5%"
    write(0)
    out = run("fit", table, *FIT, *options.split(), "-o", path).out
    assert "every column but 'amount'" in out
    assert "fitted to these very rows" in run("audit", path, table).err
    rows, policy = write(1), feint.load(path)
    assert "w" not in policy.feature_names_in_
    for flags_, delta in ([], 1.0), (["--delta", "0.2"], 0.2):
        report = json.loads(run("audit", path, table, "--json", *flags_).out)
        expected = feint.evaluate(
            policy,
            rows,
            rows["fraud"] == "bad",
            threat=feint.Threat(delta=delta, immutable=["amount"]),
            sample_weight=rows["w"],
            attack_value=rows["amount"],
        )
        assert report["results"]["policy"]["after"] == pytest.approx(vars(expected))
        assert (len(report["results"]), report["warnings"]) == (6, [])


@pytest.mark.slow
def test_unlabelled_rows_make_the_whole_file_traffic(run, table, tmp_path):
    reviewed = (pl.col("abroad") == 1) | (pl.col("day") % 4 == 0)
    rows = payments().with_columns(fraud=pl.when(reviewed).then("fraud").otherwise(pl.lit("todo")))
    rows.write_csv(table)
    out = run("fit", table, *FIT, "--unlabelled", "todo", "-o", tmp_path / "p.feint").out
    assert "'todo' as unlabelled" in out
    spent = feint.load(tmp_path / "p.feint").inspection_probability(rows).mean()
    assert spent == pytest.approx(0.1)


@pytest.mark.slow
def test_the_threat_template_lists_every_column_and_can_be_edited(run, table, tmp_path):
    path = tmp_path / "threat.toml"
    run("threat", table, "--label", "fraud", "-o", path)
    assert feint.Threat.from_toml(path) == feint.Threat()
    text = path.read_text()
    assert all(field in text for field in vars(feint.Threat()))
    path.write_text(text.replace('# "', '"').replace('"age" = 1.0', '"age" = 4'))
    assert list(feint.Threat.from_toml(path).costs) == payments().columns[:-1]
    out = run(
        "fit", table, *FIT, "--threat", path, "--delta", "0.2", "--attack-value", "amount"
    ).out
    assert "may change all 5 columns" in out
    assert "18% of the payoff. Other costs apply to 'age'" in out


@pytest.mark.slow
def test_a_policy_fitted_to_an_array_takes_columns_in_order(run, tmp_path):
    X, y = flags()
    feint.InspectionPolicy().fit(X, y).save(tmp_path / "p.feint")
    pl.DataFrame(X).with_columns(y=y).write_csv(tmp_path / "t.csv")
    assert (
        "feint's policy"
        in run("audit", tmp_path / "p.feint", tmp_path / "t.csv", "--label", "y").out
    )
    assert "8 unnamed" in run("decide", tmp_path / "p.feint", tmp_path / "t.csv", code=2).err


@pytest.mark.slow
def test_fit_says_why_budget_is_left(run, table):
    out = run("fit", table, *FIT, "--budget", "0.9", "--false-alarm-cost", "5").out
    assert "leaves budget: more reviews would cost more in false alarms" in out


@pytest.mark.slow
def test_pitfalls_are_warned_of(run, table):
    assert run("fit", table, *FIT).err == ""
    payments().with_columns(
        refunded=pl.col("fraud") == "yes", note=pl.col("fraud") + "!", serial=pl.int_range(600)
    ).write_csv(table)
    err = run("fit", table, "--label", "fraud", "--budget", "0.01").err
    assert "'refunded' gives the label away" in err
    assert "'note' gives the label away" in err
    assert "'ref' looks like an id" in err
    assert "'serial' looks like an id" in err
    assert "--base-rate" in err
    assert err.count("Warning") == 6  # one says that 'ref' is read as categories


def cell(column, value):
    def change(rows):
        return rows.with_columns(rows[column].cast(pl.String).scatter(41, value))

    return change


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (None, "--label fruad", "payments.csv: There is no column 'fruad'. Did you mean 'fraud'?"),
        (None, "--ignore chanel", "Did you mean 'channel'?"),
        (None, "--attack-value amuont", "Did you mean 'amount'?"),
        (None, "--budget 5", "budget must be a number in (0, 1]"),
        (None, "--budget 0", "budget must be a number in (0, 1]"),
        (None, "--budget lots", "such as 0.05 or 5%"),
        (None, "--floor 0.2", "above the budget"),
        (None, "--false-alarm-cost -1", "at least 0"),
        (None, "--delta -1", "delta"),
        (None, "--threat nowhere.toml", "nowhere.toml: No such file"),
        (None, "--encoding klingon", "not a known text encoding"),
        (None, "--weight age", "column 'age': expected a finite number"),
        (None, "--time channel", "row 1, column 'channel'"),
        (None, "-o nowhere/p.feint", "no folder nowhere"),
        (lambda rows: rows.filter(fraud="no"), "", "single class"),
        (lambda rows: rows.clear(), "", "empty"),
        (lambda rows: rows["ref", "fraud"], "", "No column is left"),
        (cell("amount", "12O"), "", "row 42, column 'amount': '12O' is not a number"),
    ],
)
def test_bad_input_gets_one_message_and_harms_no_file(run, table, change, options, message):
    if change:
        change(payments()).write_csv(table)
    old = table.with_name("old.feint")
    old.write_text("kept")
    result = run("fit", table, *FIT, "-o", old, *options.split(), code=2)
    assert message in result.err
    assert (result.out, len(result.err.splitlines()), old.read_text()) == ("", 1, "kept")


@pytest.mark.slow
def test_bad_input_to_decide(run, table, model, monkeypatch):
    assert "overwrite an input" in run("decide", model, table, "-o", table, code=2).err
    assert "not a feint model file" in run("decide", table, model, code=2).err
    cell("ref", None)(payments()).write_csv(table)
    assert "row 42, column 'ref'" in run("decide", model, table, "--id", "ref", code=2).err
    payments().drop("age").write_csv(table)
    assert "no column 'age'" in run("decide", model, table, code=2).err
    monkeypatch.setenv("FEINT_KEY", "")
    assert "set but empty" in run("decide", model, table, "--id", "ref", code=2).err
