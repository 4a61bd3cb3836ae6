"""The deletion solvers' time and memory, as ratios measured side by side.

Our side is always a whole `fit`. The dual solver runs to a certified gap of 1e-3.
"""

import time
import tracemalloc
from functools import partial

from sklearn.linear_model import LogisticRegression, SGDClassifier

from benchmarks.harness import report, side_by_side
from experiments.data import enron_words, spambase
from feint import DeletionRobustClassifier
from feint.deletion.compact import solve_compact
from feint.deletion.fitted import ClassifierSettings
from feint.deletion.program import relative_gap
from feint.deletion.training import TrainingSet

GAP, PATIENCE = 1e-3, 60.0
# HiGHS may stop at the same gap by its own measure, and its time counts even if that falls short.
METHODS = {
    "ipm": {"ipm_optimality_tolerance": GAP, "run_crossover": "off"},
    "pdlp": {"kkt_tolerance": GAP},
    "hipdlp": {"kkt_tolerance": GAP},
    "simplex": {},
}


def fit(X, y, **options):
    proof = DeletionRobustClassifier(tol=GAP, **options).fit(X, y).certificate_
    if proof.reason != "converged":
        raise RuntimeError("The gap did not close, so the time means nothing.")


def against_highs(X, y, methods, **options):
    """Our seconds, and each method's. One is stopped once it is slower than an earlier one."""
    settings, seconds = ClassifierSettings(**options), {}
    program = TrainingSet.of(settings, X, y).program(settings)
    ours = side_by_side(partial(fit, X, y, **options), lambda: None, repeats=9)[0]
    for method in methods:
        limit, start = min(seconds.values(), default=PATIENCE), time.perf_counter()
        proof = solve_compact(program, GAP, method, time_limit=limit, **METHODS[method]).certificate
        seconds[method] = time.perf_counter() - start
        gap = relative_gap(proof.lower, proof.upper)
        print(f"  HiGHS {method}: {seconds[method]:.3g} s, gap {gap:.2g}, {proof.reason}")
    return seconds, ours


def peak_megabytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def mail(words, every=1):
    table = enron_words(words)
    return table.train[::every].sorted_indices(), table.train_labels[::every]


def beside_highs():
    highs, ours = against_highs(*spambase(), METHODS, deletions=2, scale=True)
    yield report("Spambase: HiGHS ipm / fit", highs["ipm"], ours, "s", 100, at_least=True)
    fastest = min(highs, key=highs.get)
    yield report(f"Spambase: HiGHS's fastest, {fastest} / fit", highs[fastest], ours, "s", 20, True)
    highs, ours = against_highs(*mail(500, 7), ["ipm"], deletions=3, feature_values="mutual_info")
    yield report("Words of unequal value: HiGHS ipm / fit", highs["ipm"], ours, "s", 100, True)


def beside_linear_models():
    X, y = mail(20_000)
    print(f"{X.shape[0]:,} x {X.shape[1]:,}, {X.nnz:,} non-zeros")
    regression = partial(LogisticRegression(max_iter=1000).fit, X, y)
    for deletions in 3, 10:
        times = side_by_side(partial(fit, X, y, deletions=deletions), regression, repeats=2)
        yield report(f"fit at N = {deletions} / LogisticRegression.fit", *times, "s", 4)
    online = DeletionRobustClassifier(deletions=3, solver="online", max_passes=1)
    descent = SGDClassifier(max_iter=1, tol=None)
    times = side_by_side(partial(online.fit, X, y), partial(descent.fit, X, y), repeats=15)
    yield report("one online pass / one pass of SGDClassifier", *times, "s", 5)


def growth():
    wide, narrow, short = mail(20_000), mail(2000), mail(2000, 10)
    fits = [partial(fit, *table, deletions=10) for table in (wide, narrow, short)]
    yield report("ten times the rows: time", *side_by_side(*fits[1:], repeats=3), "s", 15)
    peaks = list(map(peak_megabytes, fits))
    yield report("ten times the rows: peak memory", *peaks[1:], "MB", 11)
    each = 1e6 * peaks[0] / wide[0].nnz, 1e6 * peaks[1] / narrow[0].nnz
    yield report("ten times the words: peak memory for each non-zero", *each, "B", 1.25)


def run() -> list[bool]:
    return [*beside_highs(), *beside_linear_models(), *growth()]
