import asyncio
import itertools
import random
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import numpy as np
import psutil
import pytest

from feint.model_file.file import read_model
from feint.runtime.log import DecisionLog
from feint.runtime.log_format import LogBusyError
from feint.runtime.service import batcher
from feint.runtime.service.decisions import DecisionService, ServedModel
from feint.runtime.service.events import Event
from serving import serving


def until_killed(server, events, name, enough):
    """Eight clients' answers, and the events that they were sending when the server died."""
    answered, unanswered, busy = [], [], threading.Event()

    def client(number):
        for turn in itertools.count():
            sent = events(f"{name}-{number}-{turn}-", 1 + number)
            try:
                answered.extend(zip(sent, server.decide(sent), strict=True))
            except httpx.TransportError:
                return unanswered.extend(sent)
            if len(answered) >= enough:
                busy.set()

    with ThreadPoolExecutor(8) as pool:
        clients = pool.map(client, range(8))
        busy.wait(60)
        time.sleep(random.Random(name).random() / 50)
        server.process.kill()
        list(clients)
    assert len(answered) >= enough
    return answered, unanswered


@pytest.mark.slow
def test_twenty_kills_lose_no_answer_and_never_reset_the_cap(policies, events, tmp_path):
    path, answered, unanswered = tmp_path / "log", [], []
    for life in range(21):
        # With another model and key each time, only the log can give the same answer again.
        options = policies[life % 2], "--log", path, "--capacity", "60/d"
        with serving(*options, FEINT_KEY=f"key {life}") as server:
            answered += zip(unanswered, server.decide(unanswered), strict=True)
            if life < 20:
                more, unanswered = until_killed(server, events, life, enough=100)
                answered += more
                continue
            for first in range(0, len(answered), 1000):
                sent, answers = zip(*answered[first : first + 1000], strict=True)
                assert server.decide(sent) == list(answers)
    with DecisionLog(path) as log, closing(sqlite3.connect(path)) as sql:
        assert sql.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        kept = log.frame()["id", "score", "probability", "inspect"]
    assert sorted(kept.rows()) == sorted(tuple(answer.values())[:4] for _, answer in answered)
    assert sum(answer["policy_probability"] for _, answer in answered) > 120
    assert 0 < kept["inspect"].sum() <= 60


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="needs Linux's prlimit")
def test_a_log_that_cannot_be_written_gives_503_and_no_decision(policies, events, tmp_path):
    with serving(policies[0], "--log", tmp_path / "log", "--capacity", "2000/d") as server:
        early, process = server.decide(events("early")), psutil.Process(server.process.pid)
        limits = process.rlimit(psutil.RLIMIT_FSIZE)
        process.rlimit(psutil.RLIMIT_FSIZE, (4000, limits[1]))  # like a full disk, even for root
        verdicts = {"verdicts": [{"id": "early0", "malicious": True}]}
        refused = [server.post(events(f"lost{turn}-")) for turn in range(3)]
        refused += server.http.post("/v1/verdicts", json=verdicts), server.http.get("/healthz")
        assert [response.status_code for response in refused] == [503] * 5
        assert not any("inspect" in response.text for response in refused)
        assert "Nothing is decided until it can be written" in server.output.read_text()

        process.rlimit(psutil.RLIMIT_FSIZE, limits)
        assert server.http.get("/healthz").is_success
        assert server.decide(events("early")) == early
        assert not any(answer["paced"] for answer in server.decide(events("late", 300)))
    assert [path.name for path in tmp_path.iterdir()] == ["log"]  # SIGTERM leaves one whole file
    with DecisionLog(tmp_path / "log") as log:
        assert log.frame().height == 900


@pytest.mark.slow
def test_a_flood_keeps_the_cap_and_says_so(policies, events, tmp_path):
    """Usual traffic is 400 events a window, of which the policy inspects 80."""
    with serving(policies[0], "--log", tmp_path / "log", "--capacity", "100/2s") as server:
        start, answers = time.monotonic(), []
        for turn in range(60):
            time.sleep(max(0, start + turn / 20 - time.monotonic()))
            answers += server.decide(events(f"{turn}-", 100))
        assert "Pacing has weakened the policy" in server.output.read_text()
    with DecisionLog(tmp_path / "log") as log:
        kept = log.frame()
    assert kept["probability"].to_list() == [answer["probability"] for answer in answers]
    assert np.mean([answer["paced"] for answer in answers]) > 0.8
    times = kept.filter("inspect")["time"].dt.epoch("us").to_numpy() / 1e6
    assert (np.searchsorted(times, times + 2) - np.arange(len(times))).max() <= 100
    assert kept["inspect"][3000:4000].sum() >= 3  # the first window's last quarter


def ids_in(path):
    with DecisionLog(path, create=False) as log:
        return set(log.frame()["id"])


@pytest.mark.slow
def test_a_rotated_log_loses_no_answer_and_keeps_the_cap(policies, events, tmp_path):
    path, answers = tmp_path / "logs" / "log", []
    path.parent.mkdir()
    with serving(policies[0], "--log", path, "--capacity", "60/h") as server:
        for turn in range(3):
            answers.append(server.decide(events(f"{turn}-")))
            path.rename(tmp_path / f"log.{turn}")
        path.parent.rename(tmp_path / "away")
        assert server.post(events("lost")).status_code == 503
        assert server.http.get("/healthz").status_code == 503
        path.parent.mkdir()
        assert server.http.get("/healthz").is_success
        answers.append(server.decide(events("last")))
        assert "was moved" in server.output.read_text()
    files = [*(tmp_path / f"log.{turn}" for turn in range(3)), path]
    assert list(map(ids_in, files)) == [{one["id"] for one in made} for made in answers]
    assert 30 < sum(one["inspect"] for made in answers for one in made) <= 60


@pytest.mark.slow
def test_each_request_waits_once_for_a_locked_log(policies, tmp_path, monkeypatch):
    monkeypatch.setattr(batcher, "PATIENCE", 0.2)
    monkeypatch.setattr(batcher, "_EVENTS_AT_ONCE", 1)
    model = ServedModel(read_model(policies[0]))
    requests = [[Event(str(k), None, model.encoder.example())] for k in range(30)]

    async def locked_for(seconds):
        other.execute("BEGIN IMMEDIATE")
        answers = asyncio.gather(
            *map(batcher.Batcher(service).decide, requests), return_exceptions=True
        )
        await asyncio.sleep(seconds)
        await asyncio.sleep(0.02)
        other.execute("ROLLBACK")
        return set(map(type, await answers))

    with (
        closing(DecisionService(model, b"key", tmp_path / "log")) as service,
        closing(sqlite3.connect(tmp_path / "log", isolation_level=None)) as other,
    ):
        assert asyncio.run(locked_for(0.3)) == {LogBusyError}  # in turn, they would take 6 seconds
        monkeypatch.setattr(batcher, "PATIENCE", 60)
        assert asyncio.run(locked_for(0.0)) == {list}
