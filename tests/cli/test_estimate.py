import json
from datetime import UTC, datetime
from functools import partial

import numpy as np
import polars as pl
import pytest

import feint
from feint.model_file.file import read_model
from feint.runtime.decide import DecisionBatch
from feint.runtime.log import DecisionLog, LogEvents
from feint.runtime.log_format import table_digests
from games import payments

FEATURES = ["amount", "abroad", "channel", "age"]
MONDAY, DAY = datetime(2024, 1, 1, tzinfo=UTC).timestamp(), 86_400


def fitted(path, floor):
    rows = payments(3000)
    feint.InspectionPolicy(budget=0.2, floor=floor).fit(
        rows[FEATURES], rows["fraud"] == "yes"
    ).save(path)
    return read_model(path)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return fitted(tmp_path_factory.mktemp("model") / "p.feint", 0.05)


def record(log, saved, rows, time=MONDAY):
    """Logs the rows, and gives them with their decisions."""
    scores = saved.model.rule.score(saved.model.rule.schema.rows(rows))
    q = saved.model.rule.curve(scores)
    inspect = np.random.default_rng(0).random(len(q)) < q
    with DecisionLog(log) as opened:
        opened.register(saved.fingerprint, saved.model.rule.schema, saved.model.histogram)
        batch = DecisionBatch(1.0 - inspect, q[:, None], q[:, None], 1 - inspect)
        ids, made = rows["ref"].to_list(), (scores, batch)
        digests = partial(table_digests, rows)
        opened.settle(saved.fingerprint, LogEvents(ids, None, time, digests), lambda _: made)
    return rows.with_columns(probability=q, inspect=inspect).rename({"ref": "id"})


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log.db"


@pytest.fixture
def events(log, saved):
    return record(log, saved, payments(3000, seed=1))


@pytest.fixture
def report(run, log, tmp_path):
    def estimate(verdicts, *options, code=0):
        verdicts.write_csv(tmp_path / "verdicts.csv")
        result = run("estimate", log, tmp_path / "verdicts.csv", *options, code=code)
        return json.loads(result.out) if "--json" in options else result.out + result.err

    return estimate


def reviewed(events):
    return events.filter("inspect")["id", "fraud"]


def test_a_count_of_one_takes_the_singular(log, saved, report):
    rows = payments(3000, seed=1)
    picked = record(log.with_name("all.db"), saved, rows).filter("inspect", fraud="yes")
    best = rows.filter(ref=picked.sort("probability")["id"][-1])
    said = " ".join(report(record(log, saved, best)["id", "fraud"]).split())
    assert "The log has 1 event," in said
    assert "1 has a verdict, and 1 of those is an attack." in said
    assert "(1 row)" in said


@pytest.mark.slow
def test_the_figures_are_the_weighted_sums(events, report):
    found = report(reviewed(events), "--json")
    attacks = events.filter(fraud="yes")
    caught = attacks.filter("inspect")
    total = (1 / caught["probability"]).sum()
    assert found["missed"]["estimate"] == pytest.approx(total - caught.height)
    assert found["missed"]["low"] < attacks.height - caught.height < found["missed"]["high"]
    assert found["recall"]["estimate"] == pytest.approx(caught.height / total)
    assert found["base_rate"]["estimate"] == pytest.approx(total / 3000)
    assert (found["pending"], found["unseen"], found["alarm"]) == (0, 0, False)
    text = report(reviewed(events))
    assert all(part in text for part in ("'yes' as malicious", "Attacks missed", "No drift"))


def test_the_queue_itself_can_come_back_with_labels_and_gaps(events, report):
    verdict = pl.when("inspect").then(pl.col("fraud").replace({"yes": "bad", "no": "ok"}))
    queue = events.select("id", "probability", "inspect", outcome=verdict)
    found = report(queue, "--positive", "bad", "--json")
    assert found["missed"] == report(reviewed(events), "--json")["missed"]
    assert found["warnings"] == []


def test_pending_and_stray_verdicts(events, report):
    whole, half = (report(reviewed(events)[::step], "--json") for step in (1, 2))
    assert half["pending"] == whole["inspected"] // 2
    assert half["caught"]["low"] < whole["found"] < half["caught"]["high"]
    assert "no verdict yet" in report(reviewed(events)[::2])
    everything = report(events["id", "fraud"], "--json")
    assert everything["missed"] == whole["missed"]
    assert "not drawn for inspection" in everything["warnings"][0]


def test_verdicts_in_the_log_count_unless_the_file_overrules_them(events, report, run, log):
    assert json.loads(run("estimate", log, "--json").out)["missed"]["estimate"] is None
    assert "nothing can be estimated" in run("estimate", log).out
    verdicts = reviewed(events)
    expected = report(verdicts, "--json")
    with DecisionLog(log) as opened:
        opened.add_verdicts(verdicts["id"].to_list(), [True] * len(verdicts), MONDAY)
    assert json.loads(run("estimate", log, "--json").out)["found"] == len(verdicts)
    assert report(verdicts.filter(fraud="no"), "--json")["missed"] == expected["missed"]


@pytest.mark.slow
def test_traffic_of_probability_zero_points_to_the_floor(log, report, tmp_path):
    events = record(log, fitted(tmp_path / "p.feint", 0.0), payments(seed=1))
    assert report(reviewed(events), "--json")["unseen"] == (events["probability"] == 0).sum() > 0
    assert all(part in report(reviewed(events)) for part in ("Nothing is known", "--floor"))


@pytest.mark.slow
def test_a_quiet_last_day_raises_the_alarm_and_can_be_looked_at_alone(events, log, saved, report):
    quiet = payments(seed=2).with_columns(ref="q" + pl.col("ref"), abroad=0, channel=pl.lit("app"))
    later = record(log, saved, quiet, MONDAY + 3 * DAY)
    verdicts = reviewed(pl.concat([events, later], how="vertical_relaxed"))
    found = report(verdicts, "--json")
    assert found["alarm"]
    assert (found["drift"][1]["period"], found["drift"][1]["rate_alarm"]) == ("last day", True)
    assert "Successful evasion looks like this" in report(verdicts)
    assert report(verdicts, "--since", "2024-01-02", "--json")["events"] == 600
    assert not report(verdicts, "--until", "2024-01-02T01:00+01:00", "--json")["alarm"]


@pytest.mark.slow
def test_the_export_carries_weights_and_features_to_a_fit(events, report, run, tmp_path):
    path, inspected = tmp_path / "weighted.csv", events.filter("inspect")
    report(inspected.drop("day"), "--label", "fraud", "--export", path)
    exported = pl.read_csv(path, schema_overrides={"id": pl.String})
    assert exported.columns == ["id", "label", "weight", *FEATURES]
    assert exported["id", *FEATURES].equals(inspected["id", *FEATURES])
    np.testing.assert_allclose(exported["weight"], 1 / inspected["probability"])
    run("fit", path, "--label", "label", "--weight", "weight", "--ignore", "id", "--budget", "0.2")


def test_a_weight_column_counts_value(events, report):
    inspected = events.filter("inspect")
    found = report(inspected["id", "fraud", "amount"], "--weight", "amount", "--json")
    caught = inspected.filter(fraud="yes")
    expected = caught["amount"] @ (1 / caught["probability"] - 1)
    assert found["missed"]["estimate"] == pytest.approx(expected)


def test_ids_that_were_marked_as_text_still_match(log, saved, report):
    events = record(log, saved, payments().with_columns(ref="=" + pl.col("ref")))
    assert not report(reviewed(events).with_columns(id="'" + pl.col("id")), "--json")["pending"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda v: v.with_columns(pl.col("id").cast(int)), "", "leading zeros"),
        (lambda v: v.rename({"id": "ref"}), "", "no column 'id'"),
        (lambda v: v.with_columns(note=1), "", "Name it with --label"),
        (lambda v: v.select("id"), "", "no column of verdicts"),
        (lambda v: v.with_columns(v["id"].scatter(4, None)), "", "row 5, column 'id'"),
        (lambda v: v.with_columns(id=pl.lit("00001")), "", "the opposite verdict"),
        (lambda v: v.with_columns(fraud=pl.lit("hm")), "", "--positive"),
        (lambda v: v, "--since yesterday", "such as 2024-01-31"),
        (lambda v: v, "--since 2025-01-01", "The log runs from 2024-01-01"),
    ],
)
def test_bad_input_names_its_cause(events, report, change, options, message):
    assert message in report(change(reviewed(events)), *options.split(), code=2)


def test_the_log_is_neither_made_nor_overwritten(run, log, table, saved):
    assert "no log" in run("estimate", log, code=2).err
    assert not log.exists()
    assert "not a decision log" in run("estimate", table, code=2).err
    record(log, saved, payments())
    assert "overwrite an input" in run("estimate", log, "--export", log, code=2).err
