"""The routes of `feint serve`."""

import re
import shutil
from pathlib import Path

import feint
from golden import reading
from golden.server import serving
from golden.tables import FEATURES, payments, payments_xy

EVENTS = [
    {"id": row["ref"], "features": {name: row[name] for name in FEATURES}}
    for row in payments(40, seed=1).to_dicts()
]
TOKEN = "a-token-for-the-golden-outputs"


def save_policy():
    feint.InspectionPolicy(budget=0.3, floor=0.05).fit(*payments_xy()).save("policy.feint")


def note(golden, title, response):
    headers = ("content-type", "www-authenticate")
    head = [response.status_code, *filter(None, map(response.headers.get, headers))]
    title = f"{response.request.method} {response.url.path}: {title}"
    golden.value(title, {"head": head, "body": response.json()})


def note_metrics(golden, http):
    lines = [line for line in http.get("/metrics").text.splitlines() if "feint_" in line]
    timed = r"(?m)^(feint_(\w+_created|decide_seconds_(bucket|sum))\S*) .*"
    golden.text("GET /metrics", re.sub(timed, r"\1 <time>", "\n".join(lines)))


def test_serve(golden):
    save_policy()
    feint.DeletionRobustClassifier(deletions=1, scale=True).fit(*payments_xy()).save("hard.feint")
    shutil.copy("policy.feint", "served")
    first, features = EVENTS[0], EVENTS[0]["features"]
    with serving(golden, "served --log log.db") as http:
        note(golden, "health", http.get("/healthz"))
        note(golden, "schema", http.get("/openapi.json"))
        for title, events in {
            "single": [first],
            "batch": EVENTS[1:12],
            "repeat": [first, first],
            "units": [event | {"unit": "account 7"} for event in EVENTS[12:18]],
            "whole id, loose cells": [{"id": 7, "features": features | {"amount": "80", "x": 1}}],
            "new category": [
                {"id": "new", "features": features | {"channel": "post", "age": None}}
            ],
            "no events": [],
            "other features": [first | {"features": features | {"amount": 1}}],
            "missing feature": [{"id": "e", "features": {"amount": 1}}],
            "bad cell": [{"id": "e", "features": features | {"amount": "much"}}],
            "nested cell": [{"id": "e", "features": features | {"amount": [1]}}],
            "no id": [{"features": features}],
            "unknown field": [first | {"units": "a"}],
            "too many": [first] * 1001,
        }.items():
            note(golden, title, http.post("/v1/decide", json={"events": events}))
        note(golden, "not JSON", http.post("/v1/decide", content="{"))
        note(golden, "other shape", http.post("/v1/decide", json=[]))
        note(golden, "other method", http.get("/v1/decide"))
        note(golden, "no such route", http.get("/absent"))
        for title, verdicts in {
            "several": [{"id": e["id"], "malicious": k % 3 > 0} for k, e in enumerate(EVENTS[:18])],
            "correction": [{"id": first["id"], "malicious": True}],
            "unknown id": [{"id": "absent", "malicious": True}],
            "bad verdict": [{"id": first["id"], "malicious": "yes"}],
        }.items():
            note(golden, title, http.post("/v1/verdicts", json={"verdicts": verdicts}))
        golden.run("estimate log.db --json")

        Path("served").write_text("not a model")
        note(golden, "bad file", http.post("/v1/reload"))
        shutil.copy("hard.feint", "served")
        note(golden, "hardened model", http.post("/v1/reload"))
        note(golden, "after reload", http.post("/v1/decide", json={"events": EVENTS[17:21]}))
        note_metrics(golden, http)
    log = reading.log("log.db")
    log["models"][1:] = sorted(log["models"][1:], key=lambda row: row[2] is None)
    golden.value("log.db", log)


def test_serve_with_capacity(golden):
    save_policy()
    # Pacing reads the clock once for a batch, so the first batch does not depend on it.
    events = [e | {"unit": k % 4} if k % 3 == 0 else e for k, e in enumerate(EVENTS)]
    with serving(golden, "policy.feint --capacity 20/d", FEINT_TOKEN=TOKEN) as http:
        note(golden, "no token", http.get("/healthz"))
        note(golden, "no token", http.post("/v1/decide", json={"events": []}))
        http.headers["Authorization"] = f"Bearer {TOKEN}"
        note(golden, "paced", http.post("/v1/decide", json={"events": events}))
        verdicts = [{"id": events[0]["id"], "malicious": True}]
        note(golden, "no log", http.post("/v1/verdicts", json={"verdicts": verdicts}))
        note_metrics(golden, http)
