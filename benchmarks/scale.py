"""How `decide` starts and compares with Polars, and how it, a fit and an audit grow with the rows.

Memory is read from /proc, so this needs Linux.
"""

import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import report, side_by_side, status_bytes

MILLION, MEGABYTE = 1_000_000, 1e6
FEATURES = ["amount", "age", "items", "hour", "abroad", "new_card", "channel", "country"]


def payments(rows: int, first: int = 0) -> pl.DataFrame:
    rng = np.random.default_rng(first)
    fraud = rng.random(rows) < 0.05

    def category(names: list[str]) -> pl.Series:
        return pl.Series(names).gather(rng.binomial(len(names) - 1, 0.3 + 0.2 * fraud))

    return pl.DataFrame(
        {
            "id": "p-" + pl.int_range(first, first + rows, eager=True).cast(pl.String).str.zfill(9),
            "amount": rng.lognormal(4 + fraud, 0.8).round(2),
            "age": np.where(rng.random(rows) < 0.1, np.nan, rng.poisson(9 - 4 * fraud)),
            "items": rng.poisson(2 + fraud),
            "hour": rng.integers(0, 24, rows),
            "abroad": rng.random(rows) < 0.1 + 0.5 * fraud,
            "new_card": rng.random(rows) < 0.05 + 0.3 * fraud,
            "channel": category(["shop", "app", "web"]),
            "country": category([f"C{k}" for k in range(12)]),
            "fraud": fraud,
        },
        nan_to_null=True,
    )


def decide(*arguments: object) -> None:
    from feint.cli.app import app

    os.environ["FEINT_KEY"] = "benchmark"
    assert not app(["decide", *map(str, arguments), "--id", "id"], standalone_mode=False)


def copy(data: Path, output: Path) -> None:
    """Reads every column, and writes a CSV of the size of `decide`'s."""
    score = pl.col("amount").log() - 7
    pl.read_parquet(data).select(
        "id", score=score, probability=pl.col("abroad") / (pl.col("amount") + 1), inspect="abroad"
    ).write_csv(output)


def fit(rows: pl.DataFrame) -> object:
    from feint import InspectionPolicy

    return InspectionPolicy(budget=0.1, floor=0.01).fit(rows[FEATURES], rows["fraud"])


def fit_memory(data: Path) -> int:
    """The peak above that of a process that has loaded the kernels. It includes the table."""
    fit(payments(2000))
    before = status_bytes("VmRSS")
    fit(pl.read_parquet(data))
    return status_bytes("VmHWM") - before


def audit(policy: object, rows: pl.DataFrame) -> None:
    import feint

    feint.audit(policy, rows[FEATURES], rows["fraud"])


def audit_memory(model: Path, data: Path) -> int:
    from feint import load

    policy = load(model)
    audit(policy, payments(2000, first=2))
    before = status_bytes("VmRSS")
    audit(policy, pl.read_parquet(data))
    return status_bytes("VmHWM") - before


def peak(work: Callable[[], int | None]) -> int:
    return work() or status_bytes("VmHWM")


def in_process(work: Callable[[], int | None]) -> tuple[float, float]:
    """The seconds and the peak megabytes of a fresh process."""
    start = time.perf_counter()
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        most = pool.apply(peak, (work,))
        return time.perf_counter() - start, most / MEGABYTE


def medians(*works: Callable[[], int | None], repeats: int = 3) -> list[list[float]]:
    runs = [[in_process(work) for work in works] for _ in range(repeats)]
    return [list(map(statistics.median, zip(*own, strict=True))) for own in zip(*runs, strict=True)]


def deciding(folder: Path) -> list[bool]:
    model, ours, theirs = folder / "policy.feint", folder / "ours.csv", folder / "theirs.csv"
    fit(payments(100_000)).save(model)
    rows = pl.concat(payments(MILLION, first) for first in range(0, 10 * MILLION, MILLION))
    large, small = folder / "large.parquet", folder / "small.parquet"
    rows.write_parquet(large)
    rows[:MILLION].write_parquet(small)
    rows[:MILLION].write_csv(folder / "small.csv")
    rows[:MILLION].write_ndjson(folder / "small.jsonl")
    rows[:1000].write_parquet(folder / "tiny.parquet")
    del rows

    def on(data: Path, *options: object) -> Callable[[], None]:
        return partial(decide, model, data, "-o", ours, *options)

    in_process(on(folder / "tiny.parquet"))  # compiles the kernels
    tiny, one, ten, polars = medians(
        on(folder / "tiny.parquet"), on(small), on(large), partial(copy, large, theirs)
    )
    sizes = (f"{path.stat().st_size / MEGABYTE:.0f} MB" for path in (large, ours, theirs))
    print("10M rows: Parquet {}, our CSV {}, Polars' CSV {}".format(*sizes))
    warm = side_by_side(on(large), partial(copy, large, theirs), repeats=7)
    met = [
        report("decide, 10M rows / 1M rows", ten[0], one[0], "s", 12),
        report("decide's peak memory, 10M rows / 1M rows", ten[1], one[1], "MB", 1.5),
        report("keyed decide / Polars' read and write, 10M, imports aside", *warm, "s", 2),
    ]
    print(
        f"The same as whole processes: {ten[0]:.2f} / {polars[0]:.2f} s = {ten[0] / polars[0]:.2f}"
    )
    print(f"Start-up: {tiny[0]:.2f} s. Then, for each million rows:")
    print(f"  {'Parquet':24}{(ten[0] - tiny[0]) / 10:6.2f} s {ten[1]:6.0f} MB")
    for name, work in {
        "CSV": on(folder / "small.csv"),
        "JSON Lines": on(folder / "small.jsonl"),
        "Parquet, --capacity": on(small, "--capacity", 10_000),
        "Parquet, --reasons 3": on(small, "--reasons", 3),
        "Parquet, --log": on(small, "--log", folder / "log.db"),
    }.items():
        seconds, megabytes = in_process(work)
        print(f"  {name:24}{seconds - tiny[0]:6.2f} s {megabytes:6.0f} MB", flush=True)
    print(f"The log: {(folder / 'log.db').stat().st_size / MILLION:.0f} bytes an event")
    return met


def starting(folder: Path) -> list[bool]:
    """Whole processes, for the default policy and for one over boosted trees."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    from feint import InspectionPolicy

    model, data, rows, met = folder / "start.feint", folder / "start.csv", payments(20_000), []
    payments(1000, first=20_000).write_csv(data)
    environment = os.environ | {"FEINT_KEY": "benchmark"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)

    def python(*arguments: object) -> Callable[[], object]:
        line = [sys.executable, *map(str, arguments)]
        return partial(subprocess.run, line, env=environment, check=True, capture_output=True)

    boosting = HistGradientBoostingClassifier(max_depth=4, random_state=0)
    trees = InspectionPolicy(boosting).fit(rows[FEATURES[:6]], rows["fraud"])
    for name, policy in ("default", fit(rows)), ("trees", trees):
        policy.save(model)
        ours = python("-m", "feint", "decide", model, data, "--id", "id")
        times = side_by_side(ours, python("-c", "import numpy, polars"), repeats=9)
        met.append(report(f"decide, 1,000 rows, {name} / import numpy, polars", *times, "s", 2.5))
    return met


def fitting(folder: Path) -> list[bool]:
    # Both tables are past the size up to which a fit tries several boxes, so they do the same work.
    tables, peaks = [payments(4 * MILLION), payments(400_000)], []
    for rows in tables:
        rows.select(*FEATURES, "fraud").write_parquet(folder / "fit.parquet")
        peaks.append(in_process(partial(fit_memory, folder / "fit.parquet"))[1])
    times = side_by_side(*(partial(fit, rows) for rows in tables), repeats=3)
    return [
        report("the policy's fit, 4M rows / 400,000 rows", *times, "s", 15),
        report("the fit's peak memory, 4M rows / 400,000 rows", *peaks, "MB", 11),
    ]


def auditing(folder: Path) -> list[bool]:
    policy, model, data = fit(payments(50_000)), folder / "audit.feint", folder / "audit.parquet"
    policy.save(model)
    tables, peaks = [payments(rows, first=MILLION) for rows in (500_000, 50_000)], []
    for rows in tables:
        rows.select(*FEATURES, "fraud").write_parquet(data)
        peaks.append(in_process(partial(audit_memory, model, data))[1])
    times = side_by_side(*(partial(audit, policy, rows) for rows in tables), repeats=1)
    return [
        report("an audit, 500,000 rows / 50,000 rows", *times, "s", 15),
        report("the audit's peak memory, 500,000 rows / 50,000 rows", *peaks, "MB", 11),
    ]


def run() -> list[bool]:
    with tempfile.TemporaryDirectory() as folder:
        parts = starting, deciding, fitting, auditing
        return [met for part in parts for met in part(Path(folder))]
