"""How `feint estimate` grows with the log, on simulated payments.

Memory is read from /proc, so this needs Linux.
"""

import contextlib
import io
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import report
from benchmarks.scale import MILLION, medians
from feint.data.inference import infer
from feint.data.inputs import read
from feint.runtime.decide import decide
from feint.runtime.log import DecisionLog, LogEvents
from feint.scores.histogram import ScoreHistogram

START, DAY, DAYS, BATCH = 1_700_000_000, 86_400, 180, 100_000
MODEL = "0" * 64


def curve(scores: np.ndarray) -> np.ndarray:
    """It inspects about 5% of events."""
    return np.select([scores > 2.5, scores > 1.7], [1.0, 0.6], 0.01)


def simulate(folder: Path, events: int) -> None:
    """A log with a verdict on each inspection, and chargebacks on 80% of the misses."""
    folder.mkdir()
    rng, verdicts, outcomes = np.random.default_rng(0), [], []
    with DecisionLog(folder / "log.db") as log:
        for first in range(0, events, BATCH):
            places = np.arange(first, min(first + BATCH, events))
            fraud = rng.random(len(places)) < 0.01
            scores, times = rng.normal(2.0 * fraud), START + places * (DAYS * DAY / events)
            if not first:
                shares = np.full(len(places), 1 / len(places))
                fit = ScoreHistogram.of(scores, curve(scores), shares)
                fit = fit.with_held_out(scores, shares, shares * fraud, curve(scores))
                log.register(MODEL, infer(read(scores[:, None]), None)[0], fit)
            ids = "p-" + pl.Series(places).cast(pl.String).str.zfill(9)
            batch, amounts = decide(curve(scores), ids, None, "key"), rng.lognormal(4 + fraud)
            logged = LogEvents(
                ids.to_list(), None, START, _no_features, times.tolist(), amounts.tolist()
            )
            log.settle(MODEL, logged, lambda _, made=(scores, batch): made)
            verdicts.append(pl.DataFrame({"id": ids, "label": fraud}).filter(batch.inspect))
            known = times + rng.triangular(0, 7, 30, len(places)) * DAY
            reported = fraud & ~batch.inspect & (rng.random(len(places)) < 0.8)
            late = pl.DataFrame({"id": ids, "time": known})
            outcomes.append(late.filter(reported & (known < START + DAYS * DAY)))
    pl.concat(verdicts).write_csv(folder / "verdicts.csv")
    pl.concat(outcomes).write_csv(folder / "outcomes.csv")


def _no_features(_: object, rows: list[int]) -> list[bytes]:
    return [bytes(16)] * len(rows)


def estimate(folder: Path) -> None:
    from feint.cli.app import app

    files = folder / "log.db", folder / "verdicts.csv", "--outcomes", folder / "outcomes.csv"
    options = "--maturity", "30d", "--report-rate", "0.8", "--json"
    with contextlib.redirect_stdout(io.StringIO()):
        assert not app(["estimate", *map(str, files), *options], standalone_mode=False)


def run(events: int = MILLION, repeats: int = 3) -> list[bool]:
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small"), Path(folder, "large")
        simulate(small, events)
        simulate(large, 10 * events)
        one, ten = medians(partial(estimate, small), partial(estimate, large), repeats=repeats)
    sizes = f"{10 * events:,} / {events:,} events"
    return [
        report(f"estimate, time: {sizes}", ten[0], one[0], "s", 12),
        report(f"estimate, memory: {sizes}", ten[1], one[1], "MB", 2),
    ]
