import json

import numpy as np
import polars as pl
import pytest

import feint
from feint.core.draws import uniforms
from feint.runtime.log import DecisionLog
from games import payments

FEATURES = ["amount", "abroad", "channel", "age"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path, rows = tmp_path_factory.mktemp("model") / "p.feint", payments()
    policy = feint.InspectionPolicy(budget=0.3, floor=0.05)
    policy.fit(rows[FEATURES], rows["fraud"] == "yes").save(path)
    return path


@pytest.fixture
def decide(run, model, tmp_path, monkeypatch):
    """Decides a frame's rows, as keyed and in batches of 64."""
    monkeypatch.setenv("FEINT_KEY", "secret")
    monkeypatch.setattr("feint.io.parquet.BATCH_ROWS", 64)

    def invoke(rows, *options, code=0):
        rows.write_parquet(tmp_path / "rows.parquet")
        result = run("decide", model, tmp_path / "rows.parquet", "--id", "ref", *options, code=code)
        invoke.err = result.err
        if code:
            assert result.out == ""
            return result.err
        return pl.read_csv(result.out.encode(), schema_overrides={"id": pl.String})

    return invoke


def logged(path):
    with DecisionLog(path, create=False) as log:
        return log.frame()


@pytest.mark.slow
def test_every_format_streams_to_the_librarys_decisions(run, model, tmp_path, monkeypatch):
    monkeypatch.setenv("FEINT_KEY", "secret")
    rows, policy = payments(seed=1), feint.load(model)
    rows.write_csv(tmp_path / "t.csv")
    whole = run("decide", model, tmp_path / "t.csv", "--id", "ref").out
    expected = policy.decide(rows, ids=rows["ref"], key="secret")
    np.testing.assert_array_equal(pl.read_csv(whole.encode())["inspect"], expected)

    monkeypatch.setattr("feint.io.parquet.BATCH_ROWS", 64)
    monkeypatch.setattr("feint.io.streams.BLOCK", 2048)
    rows.write_ndjson(tmp_path / "t.jsonl")
    (tmp_path / "parts").mkdir()
    for k, part in enumerate(rows.iter_slices(250)):
        part.write_parquet(tmp_path / "parts" / f"{k}.parquet")
    for name in "t.csv", "t.jsonl", "parts":
        assert run("decide", model, tmp_path / name, "--id", "ref").out == whole
        numbered = pl.read_csv(run("decide", model, tmp_path / name).out.encode())
        assert numbered["id"].to_list() == list(range(1, 601))


def test_warnings_count_over_all_batches(decide):
    decide(pl.concat([payments(), payments()[:7]]).with_columns(channel=pl.lit("phone")))
    assert decide.err.count("Warning") == 2
    assert "'phone' in 607 of 607 rows" in decide.err
    assert "repeat in 7 of 607 rows" in decide.err


def test_a_late_failure_leaves_no_trace(decide, tmp_path):
    rows, out, log = payments(), tmp_path / "out.csv", tmp_path / "log.db"
    rows = rows.with_columns(rows["amount"].scatter(590, np.inf))
    out.write_text("yesterday")
    for options in [], ["-o", out], ["-o", out, "--log", log]:
        assert "row 591, column 'amount'" in decide(rows, *options, code=2)
    assert out.read_text() == "yesterday"
    assert logged(log).is_empty()
    assert not list(tmp_path.glob(".feint*"))


def test_a_missing_input_is_not_blamed_on_the_output(run, model, tmp_path):
    err = run("decide", model, tmp_path / "absent.csv", "-o", tmp_path / "out.csv", code=2).err
    assert "absent.csv" in err
    assert "out.csv" not in err


def test_a_unit_replaces_the_id_in_the_draw(decide, monkeypatch):
    rows = payments().with_columns(account=pl.when(pl.col("day") > 1).then(pl.col("day")))
    found = decide(rows, "--unit", "account")
    subjects = rows["account"].cast(pl.String).fill_null(rows["ref"])
    assert found["id"].equals(rows["ref"])
    draws = uniforms(600, subjects, "secret")
    np.testing.assert_array_equal(found["inspect"], draws < found["probability"].to_numpy())

    monkeypatch.delenv("FEINT_KEY")
    found = decide(rows, "--unit", "day").with_columns(rows["day"])
    assert found.n_unique(["day", "probability"]) == found.n_unique(
        ["day", "probability", "inspect"]
    )


@pytest.mark.slow
def test_a_capacity_keeps_the_highest_priorities(decide):
    rows = payments()
    free, found = decide(rows), decide(rows, "--capacity", 40)
    assert "weakens" in decide.err
    priority = free["probability"].to_numpy() / uniforms(600, rows["ref"], "secret")
    threshold = np.sort(priority)[-41]
    np.testing.assert_array_equal(found["inspect"], priority > threshold)
    np.testing.assert_allclose(found["probability"], free["probability"] / threshold)
    assert decide(rows[::-1], "--capacity", 40).equals(found[::-1])
    assert decide(rows, "--capacity", 600).equals(free)
    assert decide.err == ""


@pytest.mark.slow
def test_a_capacity_holds_for_units_and_for_repeated_ids(decide):
    assert decide(payments(), "--capacity", 25, "--unit", "day")["inspect"].sum() == 25
    assert decide(pl.concat([payments()] * 2), "--capacity", 25)["inspect"].sum() == 25


@pytest.mark.slow
def test_the_log_holds_the_answers_and_repeats_them_under_another_key(
    decide, tmp_path, monkeypatch
):
    rows, log = payments(), tmp_path / "log.db"
    first = decide(rows[:400], "--log", log, "--unit", "day")
    assert first.equals(decide(rows[:400], "--unit", "day"))
    assert logged(log)[first.columns].equals(first)
    assert logged(log)["unit"].equals(rows["day"][:400].cast(pl.String))
    monkeypatch.setenv("FEINT_KEY", "another")
    second = decide(rows, "--log", log)
    assert second[:400].equals(first)
    assert logged(log)[first.columns].equals(second)
    changed = rows.with_columns(rows["amount"].scatter(99, 1.0))
    assert "row 100, column 'id': the id '00099'" in decide(changed, "--log", log, code=2)


@pytest.mark.slow
def test_logged_inspections_count_toward_the_capacity(decide, tmp_path):
    rows, options = payments(), ("--log", tmp_path / "log.db", "--capacity")
    first = decide(rows[:300], *options, 30)
    assert decide(rows[:300], *options, 30).equals(first)
    assert "no room" in decide(rows, *options, 30, code=2)
    found = decide(pl.concat([rows, rows[300:]]), *options, 50)
    assert found.unique("id")["inspect"].sum() == logged(tmp_path / "log.db")["inspect"].sum() == 50


@pytest.mark.slow
def test_a_rationed_queue_comes_back_to_estimate(decide, run, tmp_path):
    rows, log, queue = payments(3000, seed=3), tmp_path / "log.db", tmp_path / "queue.csv"
    decide(rows, "--log", log, "--capacity", 500, "--keep", "fraud").filter("inspect").write_csv(
        queue
    )
    found = json.loads(run("estimate", log, queue, "--json").out)
    assert (found["inspected"], found["rationed"], found["alarm"]) == (500, 3000, False)
    truth = (rows["fraud"] == "yes").sum() - found["found"]
    assert found["missed"]["low"] < truth < found["missed"]["high"]


def test_kept_columns_and_reasons_follow_the_first_four(decide):
    rows = payments().with_columns(score=-1.5, **{"=note": pl.lit("@home")})
    found = decide(rows, "--keep", "amount", "--keep", "score", "--keep", "=note", "--reasons", 2)
    assert found.columns[4:] == ["amount", "data_score", "'=note", "reasons"]
    assert found["amount"].equals(rows["amount"])
    assert found.row(0)[5:7] == (-1.5, "'@home")
    reasons = found["reasons"].str.split("; ")
    assert reasons.list.len().max() == 2
    abroad = reasons.list.contains("abroad").fill_null(False)
    assert abroad.any()
    assert not (abroad & (rows["abroad"] == 0)).any()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--capacity 100/h", "whole number"),
        ("--capacity 0", "at least 1"),
        ("--reasons -1", "at least 1"),
        ("--keep amuont", "Did you mean 'amount'?"),
        ("--unit acount", "no column 'acount'"),
        ("--log nowhere/log.db", "no folder"),
        ("--log same -o same", "overwrite the log"),
        ("--workers 0", "at least 1"),
        ("--workers 2 --scheduler tcp://127.0.0.1:1", "only one"),
    ],
)
def test_bad_options_name_their_cause(decide, options, message):
    assert message in decide(payments(), *options.split(), code=2)


def test_a_log_needs_ids(run, model, table, tmp_path):
    assert "--log needs --id" in run("decide", model, table, "--log", tmp_path / "l", code=2).err
    assert not (tmp_path / "l").exists()
