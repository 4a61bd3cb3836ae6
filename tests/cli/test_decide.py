import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

import feint
from feint.core.draws import uniforms
from feint.model_file.file import read_model, write_model
from feint.runtime.log import DecisionLog
from games import payments
from serving import three_actions

FEATURES = ["amount", "abroad", "channel", "age"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path, rows = tmp_path_factory.mktemp("model") / "p.feint", payments()
    policy = feint.InspectionPolicy(budget=0.3, floor=0.05)
    policy.fit(rows[FEATURES], rows["fraud"] == "yes").save(path)
    return path


@pytest.fixture(scope="module")
def with_actions(tmp_path_factory):
    """It has an amount too."""
    path, rows = tmp_path_factory.mktemp("model") / "actions.feint", payments()
    policy = feint.InspectionPolicy(actions=three_actions(), threat=feint.Threat(amount="amount"))
    policy.fit(rows[FEATURES], rows["fraud"] == "yes").save(path)
    return path


def without_ladder(model, path):
    """As earlier releases saved it."""
    saved = read_model(model)
    write_model(path, replace(saved, model=replace(saved.model, ladders=())))
    return path


@pytest.fixture
def decide(run, model, tmp_path, monkeypatch):
    """Decides a frame's rows, as keyed and in batches of 64."""
    monkeypatch.setenv("FEINT_KEY", "secret")
    monkeypatch.setattr("feint.io.parquet.BATCH_ROWS", 64)

    def invoke(rows, *options, code=0, model=model):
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
    rows = rows.with_columns(rows["amount"].cast(pl.String).scatter(590, "much"))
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
def test_without_smaller_curves_a_capacity_keeps_the_highest_priorities(decide, model, tmp_path):
    rows, earlier = payments(), without_ladder(model, tmp_path / "earlier.feint")
    free, found = decide(rows), decide(rows, "--capacity", 40, model=earlier)
    assert "weakens" in decide.err
    priority = free["probability"].to_numpy() / uniforms(600, rows["ref"], "secret")
    threshold = np.sort(priority)[-41]
    np.testing.assert_array_equal(found["inspect"], priority > threshold)
    np.testing.assert_allclose(found["probability"], free["probability"] / threshold)
    assert decide(rows[::-1], "--capacity", 40, model=earlier).equals(found[::-1])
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
    assert (found["inspected"], found["rationed"]) == (500, 3000)
    assert "ALARM: drift" not in run("estimate", log, queue).out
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
        ("--capacity review=5", "no such action"),
        ("--capacity 5 --capacity inspect=6", "twice for 'inspect'"),
        ("--unreadable skip", "error or inspect"),
        ("--time channel", "row 1, column 'channel'"),
        ("--amount channel", "row 1, column 'channel'"),
        ("--time-format %d", "--time"),
        ("--log same -o same-wal", "overwrite the log"),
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


def test_the_output_cannot_be_a_part_of_the_input(run, model, tmp_path):
    payments().write_parquet(tmp_path / "a.parquet")
    before = (tmp_path / "a.parquet").read_bytes()
    for name in "a.parquet", "new.parquet":
        assert name in run("decide", model, tmp_path, "-o", tmp_path / name, code=2).err
    assert (tmp_path / "a.parquet").read_bytes() == before
    run("decide", model, tmp_path, "-o", tmp_path / "queue.csv")


@pytest.mark.slow
def test_a_capacity_sheds_the_least_useful_first_in_any_order(decide, model, tmp_path):
    rows = payments(3000, seed=4)
    found, fraud = decide(rows, "--capacity", 200), rows["fraud"] == "yes"
    assert "least useful" in decide.err
    scaled = decide(rows, "--capacity", 200, model=without_ladder(model, tmp_path / "earlier"))
    assert found["inspect"].sum() == scaled["inspect"].sum() == 200
    assert (
        found["probability"].filter(fraud).sum() > 1.1 * scaled["probability"].filter(fraud).sum()
    )
    assert found["probability"].min() > 0
    assert decide(rows[::-1], "--capacity", 200).equals(found[::-1])


@pytest.mark.slow
@pytest.mark.parametrize("threat", [feint.Threat(), feint.Threat(mutable=["amount"])])
def test_a_quarter_of_an_ample_budget_catches_nearly_what_a_fit_to_it_would(
    run, data, tmp_path, threat
):
    """Fraud is 1% of these payments, so most of a budget of 20% goes to long shots."""
    rows = pl.read_parquet(data / "payments.parquet").drop("id", "time", "customer")
    known, new = rows[:120_000], rows[120_000:]
    X, fraud = known.drop("fraud"), new["fraud"].to_numpy() == 1
    ample, small = (
        feint.InspectionPolicy(budget=budget, threat=threat).fit(X, known["fraud"])
        for budget in (0.2, 0.05)
    )
    ample.save(tmp_path / "ample.feint")
    new.write_parquet(tmp_path / "new.parquet")
    files = tmp_path / "ample.feint", tmp_path / "new.parquet"
    capped = pl.read_csv(run("decide", *files, "--capacity", len(new) // 20).out.encode())
    caught = capped["probability"].to_numpy()[fraud].mean()
    assert caught > small.inspection_probability(new)[fraud].mean() - 0.04 > 0.5


@pytest.mark.slow
@pytest.mark.parametrize("unit", [[], ["--unit", "day"]])
def test_no_override_is_shed_while_they_fit(decide, model, tmp_path, unit):
    rows, path = payments(), tmp_path / "override.feint"
    policy = feint.load(model)
    cut = np.quantile(policy.decision_function(rows), 0.96)
    policy.set_params(override=cut).fit(rows[FEATURES], rows["fraud"] == "yes").save(path)
    sure = pl.Series(policy.decision_function(rows) >= cut)
    for file in path, without_ladder(path, tmp_path / "earlier.feint"):
        for spare in -5, 0, 10:
            found = decide(rows, "--capacity", sure.sum() + spare, *unit, model=file)
            assert found["inspect"].sum() == sure.sum() + spare
            assert found["inspect"].filter(sure).sum() == sure.sum() + min(spare, 0)
            assert (found["probability"].filter(sure) == 1).all() == (spare >= 0)


@pytest.mark.slow
def test_actions_are_the_librarys_and_come_last(decide, with_actions, tmp_path):
    rows, policy = payments().with_columns(action="day"), feint.load(with_actions)
    options = "--keep", "action", "--reasons", 1
    found = decide(rows, *options, model=with_actions)
    assert found.columns[3:] == ["inspect", "data_action", "reasons", "action"]
    assert found["action"].to_list() == list(policy.act(rows, ids=rows["ref"], key="secret"))
    assert found["probability"].to_list() == policy.inspection_probability(rows).tolist()
    assert found["inspect"].equals(found["action"] != "allow")
    assert found["action"].n_unique() == 4
    for _ in range(2):
        assert decide(rows, *options, "--log", tmp_path / "log", model=with_actions).equals(found)
    assert logged(tmp_path / "log")["action"].equals(found["action"])
    assert logged(tmp_path / "log")["amount"].equals(rows["amount"])


@pytest.mark.slow
def test_each_action_has_its_own_capacity(decide, with_actions, tmp_path):
    rows, options = payments(3000), ("--capacity", 60, "--capacity", "block=20")
    free = decide(rows, model=with_actions)
    for _ in range(2):
        found = decide(rows, *options, "--log", tmp_path / "log", model=with_actions)
        counts = dict(found["action"].value_counts().rows())
        assert 45 <= counts["review"] <= 60 < (free["action"] == "review").sum()
        assert 10 <= counts["block"] <= 20 < (free["action"] == "block").sum()
    assert ((free["action"] == "review") & (found["action"] == "challenge")).sum() > 20


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["time", "text", "milliseconds", "day first"])
def test_the_log_keeps_each_events_time_and_amount(decide, tmp_path, kind):
    moment = (pl.datetime(2025, 3, 1, time_zone="UTC") + pl.duration(days="day")).alias("moment")
    spelt = {
        "time": moment.dt.convert_time_zone("Asia/Tokyo"),
        "text": moment.dt.to_string("%Y-%m-%dT%H:%M:%SZ"),
        "milliseconds": moment.dt.epoch("ms"),
        "day first": moment.dt.to_string("%d/%m/%Y"),
    }[kind]
    rows = payments().with_columns(moment, at=pl.when(pl.col("day") > 0).then(spelt), paid=-2.5)
    options = ["--time-format", "%d/%m/%Y"] * (kind == "day first")
    decide(rows, "--log", tmp_path / "log", "--time", "at", "--amount", "paid", *options)
    kept = logged(tmp_path / "log")
    assert kept["event_time"].to_list() == [None] * 30 + rows["moment"][30:].to_list()
    assert set(kept["amount"]) == {-2.5}


def test_a_spreadsheets_day_numbers_are_not_taken_for_seconds_in_silence(decide, tmp_path):
    options = "--time", "at", "--log", tmp_path / "log"
    days = payments(9).with_columns(at=45721.6)
    assert "spreadsheet's day number" in decide(days, *options, code=2)
    decide(days, *options, "--time-format", "%s")
    assert "'at'" not in decide.err
    decide(payments(9).with_columns(at=12.5), *options)
    assert "'at' holds times in the early 1970s" in decide.err


@pytest.mark.slow
def test_unreadable_rows_can_be_inspected_while_the_rest_go_on(decide, with_actions, run, tmp_path):
    clean, bad, log = payments(), [5, *range(64, 128), 300, 301], tmp_path / "log"
    rows = clean.with_columns(
        clean["amount"].cast(pl.String).scatter(bad[:-2], "12O"),
        clean["ref"].clone().scatter(300, None),
        at=pl.Series(["2025-03-01"] * 600).scatter(301, "soon"),
    )
    options = "--unreadable", "inspect", "--reasons", 1, "--time", "at", "--log", log
    for _ in range(2):
        found = decide(rows, *options, model=with_actions).with_row_index()
        assert "67 of 600 rows could not be read" in decide.err
        assert "row 6, column 'amount': '12O' is not a number" in decide.err
    unread = found["index"].is_in(bad)
    expected = decide(clean, "--reasons", 1, model=with_actions)
    assert found.filter(~unread).drop("index").equals(expected.filter(~unread))
    answers = found.filter(unread).select("score", "probability", "inspect", "action").unique()
    assert answers.rows() == [(None, 1.0, True, "review")]
    assert found["reasons"][301] == "unreadable: column 'at': it is not a time."
    assert found["id"][300].startswith("row 301 of ")
    assert json.loads(run("estimate", log, "--json").out)["events"] == 600
    assert decide(rows, "--unreadable", "inspect", "--capacity", 30)["inspect"].sum() == 30


@pytest.mark.slow
def test_a_gap_that_a_users_model_refuses_is_unreadable(decide, tmp_path):
    rows, names = payments(), ["amount", "age"]
    whole = rows.drop_nulls()
    policy = feint.InspectionPolicy(LogisticRegression(), pos_label="yes")
    policy.fit(whole[names], whole["fraud"]).save(tmp_path / "own.feint")
    assert "'age'" in decide(rows, model=tmp_path / "own.feint", code=2)
    found = decide(rows, "--unreadable", "inspect", model=tmp_path / "own.feint")
    assert found["score"].is_null().equals(rows["age"].is_null())


def test_a_broken_line_is_unreadable_too(run, model, tmp_path):
    lines = payments(4).select("ref", *FEATURES).write_csv().splitlines()
    (tmp_path / "rows.csv").write_text("\n".join([*lines[:3], "x,1,2,3,4,5,6", *lines[3:]]))
    out = run("decide", model, tmp_path / "rows.csv", "--unreadable", "inspect").out
    assert pl.read_csv(out.encode())["score"].is_null().to_list() == [0, 0, 1, 0, 0]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["additive", "amount", "trees", "mail"])
def test_a_small_file_needs_no_numba_and_is_decided_alike(
    run, model, with_actions, table, monkeypatch, kind
):
    fixtures = Path(__file__).parents[1] / "fixtures"
    arguments = {
        "additive": (model, table, "--id", "ref", "--unit", "day", "--capacity", 50),
        "amount": (with_actions, table, "--id", "ref"),
        "trees": (fixtures / "format-2-trees.feint", table, "--id", "ref"),
        "mail": (fixtures / "format-2-mail.feint", fixtures / "format-2-mail.mbox", "--id", "id"),
    }[kind]
    monkeypatch.setenv("FEINT_KEY", "secret")
    with monkeypatch.context() as patch:
        patch.setattr("feint.workflows.scoring._MOST_EFFORT", 0)
        compiled = run("decide", *arguments).out
    line = sys.executable, "-X", "importtime", "-m", "feint", "decide", *map(str, arguments)
    result = subprocess.run(line, capture_output=True, text=True, check=True)
    assert result.stdout == compiled
    assert "numba" not in result.stderr
