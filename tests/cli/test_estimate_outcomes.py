import json
import re
import shlex
import shutil
import sys
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from feint.data.inference import infer
from feint.data.inputs import read
from feint.runtime.decide import decide
from feint.runtime.log import DecisionLog, LogEvents
from feint.scores.histogram import ScoreHistogram

ROOT = Path(__file__).parents[2]
MONDAY, DAY, COUNT = datetime(2024, 1, 1, tzinfo=UTC).timestamp(), 86_400, 8400
MATURE = "--maturity", "10d", "--as-of", "2024-06-01"
ACTIONS = {"block": 1.0, "review": 1.0, "<b>$ask$": 0.6}


def record(log, actions=None, hidden=0.0, floor=0.05):
    """Six weeks of events, replayed in a moment. In the last, `hidden` attacks score lowest."""
    rng = np.random.default_rng(0)
    fraud = rng.random(COUNT) < 0.06
    scores, times = rng.normal(2.0 * fraud), MONDAY + np.arange(COUNT) * 42 * DAY / COUNT
    table = np.where(scores > 1.8, 0.7, floor)[:, None]
    if actions:
        table = np.column_stack([0.2 * (scores > 2.5), table, 0.1 * (scores > 1)])
    stops, shares = np.array(list((actions or {"": 1.0}).values())), np.full(COUNT, 1 / COUNT)
    fit = ScoreHistogram.of(scores, table.sum(axis=1), shares)
    fit = fit.with_held_out(scores, shares, shares * fraud, table @ stops)
    fraud |= (rng.random(COUNT) < hidden) & (times > MONDAY + 35 * DAY) & (scores < -1.3)
    scores[0] = np.inf  # as for a row that could not be read
    ids, amounts = [f"{i:05d}" for i in range(COUNT)], rng.lognormal(4, 1, COUNT).round(2)
    batch = decide(table, ids, None, "key", names=list(actions or ["inspect"]))
    with DecisionLog(log) as opened:
        opened.register("A" * 64, infer(read(scores[1:, None]), None)[0], fit, actions)
        hashes = lambda _, rows: [b""] * len(rows)  # noqa: E731
        logged = LogEvents(ids, None, 2e9, hashes, times.tolist(), amounts.tolist())
        opened.settle("A" * 64, logged, lambda _: (scores, batch))
    missed = fraud & (rng.random(COUNT) >= np.append(stops, 0)[batch.chosen])
    columns = {"id": ids, "time": times, "amount": amounts, "action": batch.actions}
    events = pl.DataFrame(columns | {"fraud": fraud, "missed": missed})
    return events.with_columns(known=pl.col("time") + rng.uniform(0, 10 * DAY, COUNT))


def reports(events):
    return events.filter("missed").select("id", time="known")


def reviews(events):
    return events.filter(pl.col("action").is_in(["inspect", "review"]))["id", "fraud"]


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log.db"


@pytest.fixture
def report(run, log, tmp_path):
    def estimate(verdicts, outcomes, *options, code=0, text=False):
        files = []
        for table, name, flag in (verdicts, "v.csv", ()), (outcomes, "o.csv", ["--outcomes"]):
            if table is not None:
                table.write_csv(tmp_path / name)
                files += [*flag, tmp_path / name]
        result = run("estimate", log, *files, *options, *["--json"] * (not text), code=code)
        return result.out + result.err if text else json.loads(result.out)

    return estimate


def exactly(value):
    return pytest.approx(dict.fromkeys(["estimate", "low", "high"], value))


@pytest.mark.parametrize("actions", [None, ACTIONS])
def test_complete_reports_give_the_truth_by_week_and_action_in_both_units(log, report, actions):
    events = record(log, actions)
    found = report(reviews(events), reports(events), *MATURE, "--report-rate", "1")
    missed = events.filter("missed")
    assert found["missed"] == exactly(missed.height)
    assert found["money"]["missed"] == exactly(missed["amount"].sum())
    assert (found["by"], found["periods"][1]["start"]) == ("week", "2024-01-08")
    for week, figures in enumerate(found["periods"]):
        own = missed.filter((pl.col("time") - MONDAY) // (7 * DAY) == week)
        assert figures["money"]["missed"] == exactly(own["amount"].sum())
    assert [one["action"] for one in found["actions"]] == [*(actions or ["inspect"]), "allow"]
    for figures in found["actions"]:
        assert figures["missed"] == exactly(missed.filter(action=figures["action"]).height)
    stopped = (events["fraud"] & ~events["missed"]).sum()
    assert found["caught"]["low"] <= stopped <= found["caught"]["high"]
    assert (found["alarm"], found["warnings"]) == (False, [])


def test_windows_and_days_go_by_the_events_own_time(log, report):
    events = record(log)
    window = "--since", "2024-01-08", "--until", "2024-01-11"
    found = report(reviews(events), reports(events), *MATURE, "--report-rate", "1", *window)
    own = events.filter(pl.col("time").is_between(MONDAY + 7 * DAY, MONDAY + 10 * DAY, "left"))
    assert (found["events"], found["by"], len(found["periods"])) == (600, "day", 3)
    assert found["missed"] == exactly(own["missed"].sum())
    assert [one["events"] for one in found["drift"]] == [600, 200]


@pytest.mark.parametrize("options", ["--maturity 10d --report-rate 100%", ""])
def test_young_events_do_not_look_clean(log, report, options):
    events = record(log, floor=0.001)
    found = report(reviews(events), reports(events), "--as-of", "2024-02-12", *options.split())
    last, truth = found["periods"][-1], events[-1400:]["missed"].sum()
    assert last["reported"] < truth / 2
    assert last["reported"] <= last["missed"]["low"] <= truth <= last["missed"]["high"]
    assert last["reports_arrived"] == pytest.approx(0.35, abs=0.1)
    assert found["outcomes"]["later"] == (reports(events)["time"] > MONDAY + 42 * DAY).sum()


def test_no_figure_falls_below_the_reports_even_where_their_chance_is_unknown(log, report):
    events = record(log, floor=0.0)
    found = report(reviews(events), reports(events)[["id"]], "--maturity", "9w")
    assert found["missed"]["low"] == found["reported"] == events["missed"].sum()
    assert found["outcomes"]["too_young"] == found["reported"]
    assert all(one["missed"]["low"] >= one["reported"] > 0 for one in found["periods"])


def test_odd_outcomes_are_counted_and_abort_nothing(log, report):
    events = record(log)
    clean = reports(events).with_columns(malicious=True)
    caught = reviews(events).filter("fraud")["id"][0]
    odd = [
        ("nobody", MONDAY, True),
        (None, MONDAY, True),
        clean.row(0),
        (clean["id"][1], MONDAY - DAY, True),
        (clean["id"][2], MONDAY + 90 * DAY, False),  # withdrawn
        (clean["id"][3], MONDAY + 50 * DAY, None),
        (caught, MONDAY + 9 * DAY, True),
    ]
    outcomes = pl.concat([clean, pl.DataFrame(odd, clean.schema, orient="row")])
    found = report(reviews(events), outcomes, *MATURE, "--report-rate", "1")
    kinds = "unknown", "repeats", "early", "benign", "undecided", "stopped"
    assert [found["outcomes"][kind] for kind in kinds] == [2, 3, 1, 1, 1, 1]
    assert found["missed"] == exactly(clean.height - 1)
    text = report(reviews(events), outcomes, *MATURE, text=True)
    assert all(part in text for part in ("2 with an unknown", "3 repeating", "1 dated before"))


def test_a_spreadsheets_day_numbers_do_not_pass_for_prompt_reports(log, report):
    events = record(log)
    serials = reports(events).with_columns(pl.col("time") // DAY + 25_569)
    assert "spreadsheet's day number" in report(reviews(events), serials, code=2, text=True)
    text = report(reviews(events), serials, "--maturity", "10d", "--time-format", "%s", text=True)
    assert all(part in text for part in ("predate their event", "only as a lower bound"))


def test_a_page_without_its_extra_is_refused_before_the_work(log, report, tmp_path, monkeypatch):
    events, outputs = record(log), ("--export", tmp_path / "x.csv", "--html", tmp_path / "x.html")
    for module in "page", "estimate_page":
        monkeypatch.delitem(sys.modules, f"feint.report.{module}", raising=False)
    monkeypatch.setitem(sys.modules, "jinja2", None)
    assert "'plot' extra" in report(reviews(events), None, *outputs, code=2, text=True)
    assert not (tmp_path / "x.csv").exists()


def test_outcomes_of_another_log_do_not_make_this_one_look_clean(log, report):
    events = record(log)
    strangers = reports(events).with_columns(id="x" + pl.col("id"))
    found = report(reviews(events), strangers, *MATURE, "--report-rate", "1")
    assert found["missed"] == report(reviews(events), None)["missed"]


def test_a_report_overturns_a_benign_verdict(log, report):
    events = record(log)
    cleared = events.filter(action="inspect", fraud=False)[0].select("id", time="known")
    outcomes = pl.concat([reports(events), cleared])
    found = report(reviews(events), outcomes, *MATURE, "--report-rate", "1")
    assert found["actions"][0]["missed"] == exactly(1)


def test_a_file_reaches_the_log_only_when_asked_and_only_once(log, report):
    events = record(log)
    before, expected = log.read_bytes(), report(reviews(events), reports(events), *MATURE)
    assert log.read_bytes() == before
    for _ in range(2):
        report(None, reports(events), "--store")
    assert report(reviews(events), None, *MATURE) == expected


def test_a_wrong_rate_or_maturity_is_questioned(log, report):
    events = record(log)
    found = report(reviews(events), reports(events), "--maturity", "2d", "--report-rate", "0.3")
    assert all(part in " ".join(found["warnings"]) for part in ("later than", "not 30%"))


@pytest.mark.slow
def test_attacks_that_score_as_usual_raise_the_alarm_with_their_bands(log, report, tmp_path):
    events, page = record(log, ACTIONS, hidden=0.6), tmp_path / "page.html"
    tables, options = (reviews(events), reports(events)), (*MATURE, "--report-rate", "1")
    found = report(*tables, *options, "--fail-on-alarm", "--html", page, code=1)
    assert [one["period"] for one in found["excess"] if one["alarm"]][-1:] == ["2024-02-05"]
    assert not any(one["scores_alarm"] or one["rate_alarm"] for one in found["drift"])
    text = report(*tables, *options, text=True)
    assert re.search(r"ALARM: more gets .* 2024-02-05.* percentiles 0 to 10 ", text)
    assert all(part in text for part in ("In events", "In money", "Caught, in money"))
    html = page.read_text("utf-8")
    assert (html.count("<svg"), html.count("Alarm:")) == (5, 1)
    assert "&lt;b&gt;$ask$" in html
    assert "<b>" not in html
    report(*tables, *options, "--fail-on-alarm", "--until", "2024-02-05")


@pytest.mark.slow
def test_a_page_needs_no_verdict(log, report, tmp_path):
    record(log)
    report(None, None, "--html", tmp_path / "page.html")
    assert "nothing can be estimated" in (tmp_path / "page.html").read_text("utf-8")


def test_the_export_has_the_reports_with_their_features_and_no_telltale_column(
    log, report, tmp_path
):
    events, path = record(log), tmp_path / "export.csv"
    queue = events.select("id", "amount", verdict=pl.when(action="inspect").then("fraud"))
    outcomes = reports(events)[::2].with_columns(reason=pl.lit("stolen"))
    found = report(queue, outcomes, *MATURE, "--report-rate", "0.5", "--export", path)
    rows = pl.read_csv(path, schema_overrides={"id": pl.String})
    assert rows.columns == ["id", "label", "weight", "amount"]
    assert rows.height == reviews(events).height + outcomes.height
    attacks = rows.filter(label=1)
    total = found["money"]["missed"]["estimate"] + found["money"]["caught"]["estimate"]
    assert attacks["weight"] @ attacks["amount"] == pytest.approx(total)
    assert rows["weight"].sum() == pytest.approx(COUNT, rel=0.15)


def test_a_weight_sets_the_unit_and_stays_out_of_the_exported_weight(log, report, tmp_path):
    events, path = record(log), tmp_path / "export.csv"
    verdicts = events.filter(action="inspect")["id", "fraud", "amount"]
    found = report(verdicts, reports(events), *MATURE, "--weight", "amount", "--export", path)
    assert found["missed"]["estimate"] == pytest.approx(found["money"]["missed"]["estimate"])
    benign = pl.read_csv(path).filter(label=0)
    assert set((1 / benign["weight"]).round(9)) == {0.05, 0.7}


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({}, "--maturity 60", "such as 60d"),
        ({}, "--report-rate 80", "such as 0.8"),
        ({}, "--report-rate 0", "above 0"),
        ({}, "--by month", "day or week"),
        ({"time": "soon"}, "", "row 1, column 'time'"),
        ({"malicious": "perhaps"}, "", "holds 'perhaps'"),
    ],
)
def test_bad_input_names_its_cause(log, report, columns, options, message):
    outcomes = reports(record(log)).with_columns(**{k: pl.lit(v) for k, v in columns.items()})
    assert message in report(None, outcomes, *options.split(), code=2, text=True)


def test_the_stored_log_of_format_1_gives_the_released_estimate(run, tmp_path):
    path = shutil.copy(ROOT / "tests" / "fixtures" / "log-format-1.sqlite", tmp_path)
    found = json.loads(run("estimate", path, "--json").out)
    assert (found["events"], found["units"], found["rationed"], found["money"]) == (3, 2, 3, None)
    assert found["missed"] == pytest.approx(
        {"estimate": 3.0, "low": 0.06524156232729757, "high": 3.0}
    )
    assert found["caught"] == exactly(1)


@pytest.mark.slow
def test_the_manuals_replay_of_payments(data, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FEINT_KEY", "a key that is used only for the manual's examples")
    Path("payments.parquet").symlink_to(data / "payments.parquet")
    page, names = (ROOT / "docs" / "estimating.md").read_text("utf-8"), {}
    replay = page.partition("## An example with chargebacks")[2]
    for kind, text in re.findall(r"^```(python|console)\n(.*?)^```", replay, re.DOTALL | re.M):
        if kind == "python":
            exec(text, names)
        for line in re.findall(r"^\$ feint (.*)", text.replace("\\\n", " "), re.M):
            said = run(*shlex.split(line), *["--json"] * line.startswith("estimate")).out
            if line.startswith("estimate"):
                found = json.loads(said)
    missed, live = names["missed"], names["live"]
    for figure, truth in (found, missed.height), (found["money"], missed["amount"].sum()):
        estimate, low, high = figure["missed"].values()
        assert figure["reported"] < low
        assert abs(estimate - truth) < high - low < truth / 2  # one run may miss its interval
    assert found["excess"][0]["predicted"] == pytest.approx(missed.height, rel=0.35)
    rows = pl.read_csv("labelled.csv")
    assert rows["weight"] @ rows["label"] == pytest.approx(live["fraud"].sum(), rel=0.15)
    assert rows["weight"].sum() == pytest.approx(live.height, rel=0.15)
    run("decide", "next.feint", "live.parquet", "-o", "next.csv")
    again = pl.read_csv("next.csv")["probability"]
    assert again.mean() == pytest.approx(0.03, abs=0.006)
    assert again.filter(live["fraud"] == 1).mean() > 0.3
