"""A fit's time and memory, and the attacker's time, as ratios measured side by side.

Exits with 1 if a ratio misses its target. Memory is read from /proc, so that part needs Linux.
"""

import multiprocessing
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from enron import enron_words
from feint import InspectionPolicy, Threat
from feint.attacks.additive import AdditiveAttacker
from feint.inspection.policy import fitted_of

BUDGET, DEPTH, MEGABYTE = 0.287, 7, 1e6
Labels = NDArray[np.int64]


def fit(X: sp.csr_matrix, y: Labels, delta: float) -> InspectionPolicy:
    threat = Threat(delta=delta)
    return InspectionPolicy(budget=BUDGET, threat=threat, false_alarm_cost=1.0).fit(X, y)


def side_by_side(
    ours: Callable[[], object], reference: Callable[[], object], repeats: int
) -> tuple[float, float]:
    """The median seconds of each, in alternation, after one run that compiles and warms up."""
    seconds: list[list[float]] = [[], []]
    for _ in range(repeats + 1):
        for call, times in zip((ours, reference), seconds, strict=True):
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
    return statistics.median(seconds[0][1:]), statistics.median(seconds[1][1:])


def status_bytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * int(next(line for line in lines if line.startswith(field)).split()[1])


def peak_above_import(matrix: Path, y: Labels, delta: float) -> int:
    """Runs in a fresh process. The peak includes the matrix itself, and loading the kernels."""
    imported = status_bytes("VmRSS")
    fit(sp.load_npz(matrix), y, delta)
    return status_bytes("VmHWM") - imported


def report(name: str, ours: float, reference: float, unit: str, target: float) -> bool:
    met = ours <= target * reference
    print(
        f"{name:56}{ours:8.3g} /{reference:7.3g} {unit:3}= {ours / reference:5.2f}"
        f"   target {target:g}{'' if met else '   MISSED'}",
        flush=True,
    )
    return met


def main() -> int:
    X, y = enron_words()
    size = X.data.nbytes + X.indices.nbytes + X.indptr.nbytes
    print(f"{X.shape[0]:,} x {X.shape[1]:,}, {X.nnz:,} non-zeros, {size / MEGABYTE:.0f} MB")
    met = []
    for delta in 1.0, 0.2:
        times = side_by_side(
            lambda delta=delta: fit(X, y, delta),
            lambda: LogisticRegression(max_iter=1000).fit(X, y),
            repeats=7,
        )
        met.append(report(f"fit at delta {delta:g} / LogisticRegression.fit", *times, "s", 6))

    fitted = fitted_of(fit(X, y, 1.0))
    attacks = fitted.rule.schema.rows(X[y == 1])
    vector, reach = np.ones(X.shape[1]), np.full(attacks.shape[0], float(DEPTH))
    score, moves = fitted.rule.score, fitted.moves()
    times = side_by_side(
        # A copy of the score has none of its cached tables, so building them is timed too.
        lambda: AdditiveAttacker(replace(score), moves).frontiers(attacks, reach),
        lambda: attacks @ vector,
        repeats=300,
    )
    name = f"frontiers to depth {DEPTH} / matrix-vector product"
    met.append(report(name, 1e3 * times[0], 1e3 * times[1], "ms", 8))

    with tempfile.TemporaryDirectory() as folder:
        matrix = Path(folder) / "matrix.npz"
        sp.save_npz(matrix, X, compressed=False)
        for delta in 1.0, 0.2:
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                peak = pool.apply(peak_above_import, (matrix, y, delta))
            name = f"peak memory at delta {delta:g} / (10 x matrix + 200 MB)"
            met.append(report(name, peak / MEGABYTE, 10 * size / MEGABYTE + 200, "MB", 1))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
