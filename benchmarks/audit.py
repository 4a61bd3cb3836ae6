"""A whole audit of Enron with 500 words beside one fit: time, and peak memory.

Imports and drawing are left out of both. Memory is read from /proc, so that part needs Linux.
"""

import multiprocessing
import tempfile
import warnings
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from benchmarks.harness import report, side_by_side, status_bytes
from experiments.data import enron_words
from feint import FeintWarning, InspectionPolicy, load
from feint.api.audit import audit

BUDGET, MEGABYTE = 0.3, 1e6
Labels = NDArray[np.int64]


def fit(X: sp.csr_matrix, y: Labels) -> InspectionPolicy:
    return InspectionPolicy(budget=BUDGET).fit(X, y)


def whole_audit(policy: InspectionPolicy, X: sp.csr_matrix, y: Labels) -> None:
    with warnings.catch_warnings(action="ignore", category=FeintWarning):  # of the fit's own rows
        audit(policy, X, y)


def peak_above_import(matrix: Path, y: Labels, model: Path | None) -> int:
    """Runs in a fresh process: an audit of `model`, or else a fit."""
    imported, X = status_bytes("VmRSS"), sp.load_npz(matrix)
    if model is None:
        fit(X, y)
    else:
        whole_audit(load(model), X, y)
    return status_bytes("VmHWM") - imported


def run() -> list[bool]:
    mail = enron_words(500)
    X, y = mail.train, mail.train_labels
    policy, met = fit(X, y), []
    # The fit's own rows are no fair audit, but they show the cost of one as large as the fit.
    for rows, labels in (mail.test, mail.test_labels), (X, y):
        times = side_by_side(
            lambda rows=rows, labels=labels: whole_audit(policy, rows, labels),
            lambda: fit(X, y),
            repeats=3,
        )
        name = f"audit of {len(labels):,} rows / fit to {len(y):,}"
        met.append(report(name, *times, "s", 6))

    with tempfile.TemporaryDirectory() as folder:
        matrix, model, peaks = Path(folder) / "matrix.npz", Path(folder) / "policy.feint", []
        sp.save_npz(matrix, X, compressed=False)
        policy.save(model)
        for audited in model, None:
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                peaks.append(pool.apply(peak_above_import, (matrix, y, audited)) / MEGABYTE)
    return [*met, report(f"peak memory of audit / fit, on {len(y):,} rows", *peaks, "MB", 2)]
