"""A fit's time and memory, and the attacker's time, as ratios measured side by side.

Memory is read from /proc, so that part needs Linux.
"""

import multiprocessing
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from benchmarks.harness import report, side_by_side, status_bytes
from benchmarks.locked_tables import LOCKED_TABLES, lightgbm, locked_table
from experiments.data import enron_words
from feint import InspectionPolicy, Threat
from feint.api.policy import fitted_policy
from feint.attacks.additive import AdditiveAttacker

BUDGET, DEPTH, MEGABYTE = 0.287, 7, 1e6
Labels = NDArray[np.int64]


def fit(X: sp.csr_matrix, y: Labels, delta: float) -> InspectionPolicy:
    threat = Threat(delta=delta)
    return InspectionPolicy(budget=BUDGET, threat=threat, false_alarm_cost=1.0).fit(X, y)


def peak_above_import(matrix: Path, y: Labels, delta: float) -> int:
    """Runs in a fresh process. The peak includes the matrix itself, and loading the kernels."""
    imported = status_bytes("VmRSS")
    fit(sp.load_npz(matrix), y, delta)
    return status_bytes("VmHWM") - imported


def against_lightgbm(name: str) -> bool:
    table = locked_table(name)
    policy = InspectionPolicy(budget=table.budget, threat=Threat(immutable=table.locked))
    trees = lightgbm()
    times = side_by_side(
        lambda: policy.fit(table.X, table.y), lambda: trees.fit(table.X, table.y), repeats=3
    )
    return report(f"default fit on {name} / LightGBM's fit", *times, "s", 15)


def run() -> list[bool]:
    return [*map(against_lightgbm, LOCKED_TABLES), *on_words()]


def on_words() -> list[bool]:
    mail = enron_words(20_000)
    X, y = mail.train, mail.train_labels
    size = X.data.nbytes + X.indices.nbytes + X.indptr.nbytes
    print(f"{X.shape[0]:,} x {X.shape[1]:,}, {X.nnz:,} non-zeros, {size / MEGABYTE:.0f} MB")
    met = []
    for delta in 1.0, 0.2:
        times = side_by_side(
            lambda delta=delta: fit(X, y, delta),
            lambda: LogisticRegression(max_iter=1000).fit(X, y),
            repeats=7,
        )
        met.append(report(f"fit at delta {delta:g} / LogisticRegression.fit", *times, "s", 2))

    fitted = fitted_policy(fit(X, y, 1.0))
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
    met.append(report(name, 1e3 * times[0], 1e3 * times[1], "ms", 4))

    with tempfile.TemporaryDirectory() as folder:
        matrix = Path(folder) / "matrix.npz"
        sp.save_npz(matrix, X, compressed=False)
        for delta in 1.0, 0.2:
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                peak = pool.apply(peak_above_import, (matrix, y, delta))
            name = f"peak memory at delta {delta:g} / (10 x matrix + 200 MB)"
            met.append(report(name, peak / MEGABYTE, 10 * size / MEGABYTE + 200, "MB", 1))
    return met
