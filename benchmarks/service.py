"""`feint serve` with its log on, beside an empty FastAPI route on the same server."""

import asyncio
import itertools
import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import polars as pl
import psutil
import uvloop
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.harness import report
from benchmarks.synthetic import synthetic_mail
from feint import Action, InspectionPolicy
from feint.api.policy import fitted_policy
from feint.runtime.capacity import Capacity
from feint.runtime.pacing import Pacer

CLIENTS, ROUNDS, SECONDS = 32, 25, 1.5  # single rounds differ by a factor of two
EMPTY = """
import sys
from fastapi import FastAPI
from feint.runtime.service import server

app = FastAPI()

@app.post("/v1/decide")
async def empty():
    return {}

listener = server.listen("127.0.0.1", 0)
print(server.address(listener), file=sys.stderr, flush=True)
server.run(app, listener)
"""
_serial = itertools.count()


class Server(NamedTuple):
    port: int
    process: psutil.Process


class Load(NamedTuple):
    per_second: float
    cpu: float  # the server's seconds for each request
    latencies: list[float]


@contextmanager
def started(*arguments: object) -> Iterator[Server]:
    environment = {name: value for name, value in os.environ.items() if name != "FEINT_TOKEN"}
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env=environment | {"FEINT_KEY": "benchmark"},
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            line = process.stderr.readline()
            if not (found := re.search(r"127\.0\.0\.1:(\d+)$", line)):
                raise SystemExit(f"The server did not start: {line}")
            yield Server(int(found[1]), psutil.Process(process.pid))
        finally:
            process.terminate()


@contextmanager
def serving(
    table: pl.DataFrame, capacities: Sequence[str] = ("500/s",), **options: object
) -> Iterator[Server]:
    # Not in the system's temporary folder, which may be in memory, where a write costs nothing.
    with TemporaryDirectory(dir=Path.cwd(), prefix=".benchmark-") as folder:
        model, log = Path(folder, "policy.feint"), Path(folder, "log.sqlite")
        policy = InspectionPolicy(pos_label="spam", **options)
        policy.fit(table.drop("label"), table["label"]).save(model)
        print(f"  the score is {fitted_policy(policy).rule.score.kind}")
        limits = (f"--capacity={capacity}" for capacity in capacities)
        with started("-m", "feint", "serve", model, "--port", 0, "--log", log, *limits) as server:
            yield server


def requests(table: pl.DataFrame, events: int) -> Iterator[bytes]:
    """Ids come in no order, as UUIDs would, which is the hard case for the log's index."""
    rows = table.drop("label").fill_nan(None).head(2000).to_dicts()
    features = itertools.cycle([json.dumps(row).encode() for row in rows])
    head = b"POST /v1/decide HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: %d\r\n\r\n%s"
    while True:
        ids = (next(_serial) * 0x9E3779B97F4A7C15 % 2**64 for _ in range(events))
        items = (b'{"id":"%x","features":%s}' % (id, next(features)) for id in ids)
        body = b'{"events":[%s]}' % b",".join(items)
        yield head % (len(body), body)


def load(server: Server, work: Iterator[bytes], clients: int, seconds: float) -> Load:
    """On bare sockets, since an HTTP library would be slower than either server."""
    latencies = []

    async def client(end: float) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        while (sent := time.perf_counter()) < end and (request := next(work, None)):
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            if not head.startswith(b"HTTP/1.1 200"):
                raise SystemExit(f"The server refused a request: {body.decode()}")
            latencies.append(time.perf_counter() - sent)
        writer.close()

    async def together() -> None:
        await asyncio.gather(*(client(start + seconds) for _ in range(clients)))

    start, cpu = time.perf_counter(), sum(server.process.cpu_times()[:2])
    uvloop.run(together())
    cpu, count = sum(server.process.cpu_times()[:2]) - cpu, len(latencies)
    return Load(count / (time.perf_counter() - start), cpu / count, latencies)


def throughput(name: str, ours: Server, empty: Server, table: pl.DataFrame) -> bool:
    work = requests(table, 1)
    rounds = [[load(s, work, CLIENTS, SECONDS) for s in (ours, empty)] for _ in range(ROUNDS + 1)]
    sides = list(zip(*rounds[1:], strict=True))
    rates = [statistics.median(one.per_second for one in side) for side in sides]
    met = report(f"{name}: events a second / an empty route's", *rates, "", 0.7, at_least=True)
    for label, side in zip(("feint", "empty route"), sides, strict=True):
        describe(f"{label}, {CLIENTS} clients", side)
    describe("feint, 1 client", [load(ours, work, 1, SECONDS)])
    return met


def describe(label: str, loads: list[Load]) -> None:
    p50, p99 = 1e3 * np.percentile(np.concatenate([one.latencies for one in loads]), [50, 99])
    rate, cpu = np.median([one[:2] for one in loads], axis=0)
    print(f"  {label}: {rate:,.0f}/s, p50 {p50:.1f} ms, p99 {p99:.1f} ms, CPU {1e6 * cpu:.0f} µs")


def memory(server: Server, table: pl.DataFrame) -> bool:
    work, sizes, start = requests(table, 500), [], time.perf_counter()
    for _ in range(10):
        load(server, itertools.islice(work, 200), 2, np.inf)
        sizes.append(server.process.memory_info().rss / 2**20)
    met = report("Memory after 1,000,000 events / after 100,000", sizes[-1], sizes[0], "MiB", 1.05)
    print(f"  in batches of 500: {1e6 / (time.perf_counter() - start):,.0f} events a second")
    return met


def as_text(table: pl.DataFrame) -> pl.DataFrame:
    says = [name for name in table.columns if name.startswith("says_")]
    words = [pl.when(pl.col(name)).then(pl.lit(name[5:])) for name in says]
    return table.with_columns(body=pl.concat_str(words, separator=" ", ignore_nulls=True)).drop(
        says
    )


def pacing(windows: int = 200) -> None:
    """Steady traffic, of which a tenth is suspect, against capacities of several sizes."""
    rng = np.random.default_rng(0)
    for count in 5, 20, 100, 1000:
        figures = []
        for asked in 0.5, 0.8, 10:
            size = int(10 * asked * count * min(windows, 20_000 / count))
            times = np.sort(rng.uniform(0, size / (10 * asked * count), size))
            q = rng.choice([0.02, 0.82], size, p=[0.9, 0.1])
            rungs = np.outer(q, [1, 0, 0])[:, :, None]
            used, inspect = Pacer(Capacity(count, 1)).pace(times, rungs, 0, rng.random(size))
            figures.append(used.sum() / q.sum())
        print(
            f"  capacity {count}: strength {figures[0]:.0%} at a load of 50%, {figures[1]:.0%} at "
            f"80%; a flood uses {inspect.sum() / times[-1] / count:.0%}, with "
            f"{np.mean(used == 0):.2%} of events at probability 0"
        )


def run() -> list[bool]:
    table = synthetic_mail(0).frame
    actions = [
        Action("block", false_alarm_cost=5.0),
        Action("review", budget=0.01),
        Action("challenge", budget=0.1, stops=0.6, false_alarm_cost=0.2),
    ]
    capacities = "block=500/s", "review=20/s", "challenge=200/s"
    boosting = HistGradientBoostingClassifier(max_depth=4, random_state=0)
    numbers = table.select(pl.selectors.numeric() | pl.selectors.boolean(), "label")
    with started("-c", EMPTY) as empty:
        with serving(table) as ours:
            met = [throughput("23 columns", ours, empty, table), memory(ours, table)]
        with serving(numbers, estimator=boosting) as ours:
            met.append(throughput("100 boosted trees", ours, empty, table))
        with serving(table, capacities, actions=actions) as ours:
            met.append(throughput("3 actions, each capped", ours, empty, table))
    table = as_text(table)
    with serving(table, columns={"body": "text"}) as ours:
        work = requests(table, 1)
        describe(f"with a text column, {CLIENTS} clients", [load(ours, work, CLIENTS, 3)])
    pacing()
    return met
