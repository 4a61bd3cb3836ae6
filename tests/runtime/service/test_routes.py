import base64
import http.client
import io
import json
import mailbox
import os
import shutil
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest
from prometheus_client.parser import text_string_to_metric_families

import feint
from feint.model_file.file import read_model
from feint.runtime.log import DecisionLog
from games import payments
from serving import KEY, serving, three_actions

TOKEN = "a-token-for-these-tests"
GOOD = {"amount": 80, "abroad": 0, "channel": "web", "age": 3}
MANY = dict.fromkeys(map(str, range(100_001)), ())


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("log") / "log.sqlite"


@pytest.fixture(scope="module")
def server(policies, log):
    with serving(policies[0], "--log", log) as server:
        yield server
        assert "Traceback" not in server.output.read_text()


def logged(path):
    with DecisionLog(path, create=False) as log:
        return log.frame()


def metric(server, name, **labels):
    families = text_string_to_metric_families(server.http.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return sum(sample.value for sample in samples if sample[:2] == (name, labels))


@pytest.mark.slow
def test_answers_equal_the_library_and_the_command(
    server, policies, events, table, run, monkeypatch
):
    rows, policy = payments(), feint.load(policies[0])
    sent = [event | {"id": ref} for event, ref in zip(events(""), rows["ref"], strict=True)]
    response = server.post(sent).json()
    answers = pl.DataFrame(response["decisions"])
    assert {response["model"], *answers["model"]} == {read_model(policies[0]).fingerprint}
    assert answers["score"].to_list() == policy.decision_function(rows).tolist()
    assert answers["probability"].to_list() == policy.inspection_probability(rows).tolist()
    assert answers["inspect"].to_list() == policy.decide(rows, ids=rows["ref"], key=KEY).tolist()
    assert 60 < answers["inspect"].sum() < 180

    monkeypatch.setenv("FEINT_KEY", KEY)
    text = run("decide", policies[0], table, "--id", "ref").out
    written = pl.read_csv(io.StringIO(text), schema_overrides={"id": pl.String})
    assert written[:, :4].equals(answers[:, :4])


@pytest.mark.slow
def test_a_unit_drives_the_draw_and_is_logged(server, policies, events, log):
    sent = [event | {"unit": i % 7} for i, event in enumerate(events("unit"))]
    units = [event["unit"] for event in sent]
    expected = feint.load(policies[0]).decide(payments(), ids=units, key=KEY)
    assert [answer["inspect"] for answer in server.decide(sent)] == expected.tolist()
    assert logged(log)["unit"].tail(600).to_list() == list(map(str, units))


def test_a_repeat_gets_its_answer_and_other_features_an_error(server):
    (first,) = server.decide([{"id": 7, "features": GOOD}])
    respelt = GOOD | {"amount": "80.0", "abroad": False, "note": "unused"}
    assert server.decide([{"id": "7", "features": respelt}]) == [first | {"id": "7"}]
    response = server.post([{"id": 7, "features": GOOD | {"amount": 81}}])
    assert response.status_code == 409
    assert "'7' has been seen with other features" in response.json()["detail"]


@pytest.mark.parametrize(
    ("change", "field", "words"),
    [
        ({"features": GOOD | {"amount": "much"}}, "amount", "'much' is not a number"),
        ({"features": GOOD | {"age": [1]}}, "age", "'[1]' is not a number"),
        ({"features": None}, "features", "is missing"),
        ({"time": "soon"}, "time", "must be a time"),
        ({"time": -1e15}, "time", "must be a time"),
        ({"time": True}, "time", "must be a time"),
        ({"amount": "much"}, "amount", "'much' is not a number"),
        ({"amount": "Infinity"}, "amount", "infinite"),
        ({"message": "RnJvbTogYQ=="}, "message", "reads no from, subject or body"),
        ({"features": {"Amount": 1}}, "amount", "does not use 'Amount'"),
        ({"features": [1, 2]}, "features", "must be an object"),
        ({"unit": 1.5}, "unit", "whole number"),
        ({"units": "a"}, "units", "not known"),
    ],
)
def test_a_bad_event_is_named_and_nothing_is_decided(server, log, change, field, words):
    response = server.post(
        [{"id": "fine", "features": GOOD}, {"id": "b", "features": GOOD} | change]
    )
    problem = response.json()
    assert (response.status_code, problem["id"], problem["field"]) == (422, "b", field)
    assert problem["detail"].startswith(f"Event 'b', field '{field}'")
    assert words in problem["detail"]
    assert "fine" not in logged(log)["id"]


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"", 400, "JSON"),
        (b'{"events": [\xff]}', 400, "JSON"),
        (b'{"events": [{"id": "\\ud800", "features": {}}]}', 400, "JSON"),
        (b'{"events": ' + b"[" * 100_000, 400, "nested too deeply"),
        (b"[]", 422, "The body must be"),
        (b'{"events": [3]}', 422, "The body must be"),
        (b'{"events": [{"features": {}}]}', 422, "events[0], field 'id': it is missing"),
        (json.dumps({"events": [{"id": "x" * 257, "features": GOOD}]}), 422, "256 characters"),
        (json.dumps({"events": [{"id": 1, "features": GOOD}] * 1001}), 413, "1,000 events"),
        (json.dumps({"events": [{"id": 1.5, "features": GOOD}]}), 422, "whole number"),
        (json.dumps({"events": [{"id": 1, "features": MANY}]}), 413, "100,000 features"),
        (json.dumps({"events": [MANY]}), 422, "not known"),
        (json.dumps({"events": []} | MANY), 422, "The body must be"),
    ],
    ids=range(13),
)
def test_a_bad_body_is_refused(server, body, status, words):
    response = server.http.post("/v1/decide", content=body)
    assert response.status_code == status
    assert words in response.json()["detail"]


def test_a_large_body_is_refused_before_it_has_arrived(server):
    with closing(
        http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=30)
    ) as line:
        line.request("POST", "/v1/decide", headers={"Content-Length": str(2**23 + 1)})
        assert line.getresponse().status == 413
    chunked = server.http.post("/v1/decide", content=iter([b" " * 2**20] * 9))
    assert (chunked.status_code, "8 MiB" in chunked.text) == (413, True)
    assert server.http.post("/v1/decide", content=b'{"events": []}'.ljust(2**23)).is_success


def test_verdicts_are_logged_and_counted(server, events, log):
    before = metric(server, "feint_decisions_total", action="inspect")
    ids = [answer["id"] for answer in server.decide(events("v")) if answer["inspect"]]
    verdicts = [{"id": id, "malicious": i == 0} for i, id in enumerate(ids)]
    unknown = [*verdicts, {"id": "never", "malicious": True}]
    refused = server.http.post("/v1/verdicts", json={"verdicts": unknown})
    assert (refused.status_code, refused.json()["id"]) == (409, "never")
    recorded = server.http.post("/v1/verdicts", json={"verdicts": verdicts})
    assert recorded.json() == {"recorded": len(ids)}
    kept = logged(log).filter(pl.col("id").is_in(ids))
    assert kept.select("id", malicious="verdict").to_dicts() == verdicts
    assert metric(server, "feint_decisions_total", action="inspect") - before == len(ids)
    assert metric(server, "feint_verdicts_total") == len(ids)


def test_times_amounts_and_outcomes_are_logged(server, log):
    moment = datetime(2025, 3, 3, 14, 30, tzinfo=UTC)
    seconds = int(moment.timestamp())
    times = (
        "2025-03-03T15:30+01:00",
        "2025-03-03 14:30",
        "3 Mar 2025 14:30",
        seconds,
        1000 * seconds,
    )
    server.decide(
        [
            {"id": 9000.0 + k, "features": GOOD, "time": time, "amount": amount}
            for k, (time, amount) in enumerate(
                zip(times, (12, "$12", "12", None, "NA"), strict=True)
            )
        ]
    )
    kept = logged(log).tail(5)
    assert kept["id"].to_list() == list(map(str, range(9000, 9005)))
    assert set(kept["event_time"]) == {moment}
    assert kept["amount"].to_list() == [12, 12, 12, None, None]

    outcomes = [{"id": 9000, "time": seconds + 1}, {"id": "9001", "malicious": False}, {"id": "?"}]
    response = server.http.post("/v1/outcomes", json={"outcomes": outcomes})
    assert response.json() == {"recorded": 3, "unknown": 1}
    refused = server.http.post("/v1/outcomes", json={"outcomes": [{"id": 9000, "time": "soon"}]})
    assert (refused.status_code, refused.json()["field"]) == (422, "time")
    with closing(sqlite3.connect(log)) as sql:
        found = sql.execute("SELECT id, malicious, time FROM outcomes ORDER BY number").fetchall()
    assert [row[:2] for row in found] == [("9000", True), ("9001", False), ("?", True)]
    assert found[0][2] == seconds + 1 < found[1][2]
    assert metric(server, "feint_outcomes_total") == 3


@pytest.mark.slow
def test_actions_equal_the_librarys_in_any_order(policies, events, tmp_path):
    rows, sent, path = payments(), events("a"), tmp_path / "live.feint"
    policy = feint.InspectionPolicy(actions=three_actions(), threat=feint.Threat(amount="amount"))
    policy.fit(rows[list(GOOD)], rows["fraud"] == "yes").save(path)
    expected = policy.act(rows, ids=[event["id"] for event in sent], key=KEY).tolist()
    with serving(path, "--log", tmp_path / "log", "--capacity", "review=9000/h") as server:
        server.decide(sent[:200:-1])
        answers = server.decide(sent)
        assert [answer["action"] for answer in answers] == expected
        each = [list(answer["action_probabilities"].values()) for answer in answers]
        assert each == policy.action_probabilities(rows).tolist()
        assert not any(answer["paced"] for answer in answers)
        for name in "block", "review", "challenge", "allow":
            assert metric(server, "feint_decisions_total", action=name) == expected.count(name) > 0
        used = metric(server, "feint_action_capacity_used", action="review")
        assert used == expected.count("review")
        shutil.copy(policies[0], path)
        assert "no such action" in server.http.post("/v1/reload").json()["detail"]
    assert sorted(logged(tmp_path / "log")["amount"]) == sorted(rows["amount"])
    with serving(path, "--log", tmp_path / "log") as server:
        assert server.decide(sent) == answers
        assert "action" not in server.decide(events("b", 1))[0]


@pytest.mark.slow
def test_a_raw_message_scores_as_in_a_mailbox(run):
    model, box = (
        Path(__file__).parents[2] / f"fixtures/format-2-mail.{x}" for x in ("feint", "mbox")
    )
    expected = pl.read_csv(run("decide", model, box).out.encode())["score"].to_list()
    with closing(mailbox.mbox(box)) as messages, serving(model) as server:
        texts = (base64.encodebytes(messages.get_bytes(k)).decode() for k in messages.iterkeys())
        answers = server.decide([{"id": k, "message": text} for k, text in enumerate(texts)])
        refused = server.post([{"id": 1, "message": "Subject: plain"}])
    assert [answer["score"] for answer in answers] == expected
    assert (refused.status_code, "base64" in refused.text) == (422, True)


def test_without_a_token_only_local_programs_are_served(server):
    for headers in {"Origin": "null"}, {"Host": "feint.invalid"}:
        assert server.http.post("/v1/reload", headers=headers).status_code == 403
    for host in "localhost:80", "[::1]:80":
        assert server.http.get("/metrics", headers={"Host": host}).is_success


@pytest.mark.slow
def test_a_token_guards_all_but_the_health_check(policies, events):
    with serving(policies[0], FEINT_TOKEN=TOKEN) as server:
        routes = [("POST", f"/v1/{name}") for name in ("decide", "verdicts", "outcomes", "reload")]
        for method, path in [*routes, ("GET", "/metrics"), ("GET", "/openapi.json")]:
            for sent in None, TOKEN, f"Bearer {TOKEN}x", f"Bearer {KEY}", "Bearer":
                headers = {"Authorization": sent} if sent else {}
                assert server.http.request(method, path, headers=headers).status_code == 401
        server.http.headers["Authorization"] = f"Bearer {TOKEN}"
        assert len(server.decide(events("a"))) == 600
        assert "--log" in server.http.post("/v1/verdicts", json={"verdicts": []}).text
        assert "Without --log" in server.output.read_text()
        assert TOKEN not in server.output.read_text() + server.http.get("/openapi.json").text


@pytest.mark.slow
def test_reloads_drop_no_request_and_a_bad_file_changes_nothing(policies, events, tmp_path):
    path, done = shutil.copy(policies[0], tmp_path / "live.feint"), threading.Event()
    fingerprints = [read_model(policy).fingerprint for policy in policies]

    def client(name):
        answers = []
        while not done.is_set():
            answers += server.decide(events(f"{name}-{len(answers)}-", 1))
        return answers

    with serving(path, "--log", tmp_path / "log") as server, ThreadPoolExecutor(4) as pool:
        early, clients = server.decide(events("early")), pool.map(client, range(4))
        try:
            for turn in 1, 0, 1:
                shutil.copy(policies[turn], path)
                assert server.http.post("/v1/reload").json()["model"] == fingerprints[turn]
                for damage in lambda: path.write_bytes(path.read_bytes()[:-99]), path.unlink:
                    damage()
                    assert server.http.post("/v1/reload").status_code == 409
                    assert server.post([]).json()["model"] == fingerprints[turn]
        finally:
            done.set()
        answers = [answer for found in clients for answer in found]
        assert server.decide(events("early")) == early
    scores = [feint.load(policy).decision_function(payments()[:1])[0] for policy in policies]
    seen = {(answer["model"], answer["score"]) for answer in answers}
    assert seen == set(zip(fingerprints, scores, strict=True))


@pytest.mark.slow
def test_schemathesis_finds_no_fault(server, tmp_path):
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
    options = ["--checks", checks, "--seed", "0", "--phases", "examples,coverage,fuzzing"]
    examples = os.environ.get("FEINT_FUZZ_EXAMPLES", "40")
    before = metric(server, "feint_decide_seconds_count")
    result = subprocess.run(
        [*command, *options, "--max-examples", examples, "--generation-database", "none"],
        cwd=tmp_path,
        env=os.environ | {"NO_PROXY": "127.0.0.1"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert metric(server, "feint_decide_seconds_count") > before + 10


def test_the_key_is_written_nowhere(server, events, log):
    server.decide(events("key"))
    pages = [server.http.get(path).content for path in ("/metrics", "/openapi.json", "/healthz")]
    files = [path.read_bytes() for path in (*log.parent.iterdir(), server.output)]
    assert not any(KEY.encode() in content for content in pages + files)
