"""Naive Bayes on the levels of the columns: the paper's classifier."""

import numpy as np

from feint.core.types import Floats, Rows
from feint.data.levels import Levels
from feint.scores.additive import AdditiveScore, chunk


def level_totals(levels: Levels, rows: Rows, mass: Floats) -> Floats:
    """The mass of the rows at each level."""
    indptr, columns, values = chunk(rows, 0, rows.shape[0])
    stored = mass.repeat(np.diff(indptr))
    totals = np.bincount(levels.of(columns, values), stored, levels.count).astype(float)
    totals[levels.of_zero] += mass.sum() - np.bincount(columns, stored, rows.shape[1])
    return totals


def naive_bayes(
    levels: Levels, rows: Rows, malicious: Floats, benign: Floats, smoothing: float = 1.0
) -> AdditiveScore:
    """The log-odds, from each row's count in each class. A level that was never seen is neutral."""
    logs, seen = [], levels.reachable
    for mass in malicious, benign:
        counts = np.maximum(level_totals(levels, rows, mass), 0) + smoothing
        in_column = np.add.reduceat(counts * seen, levels.start[:-1])[levels.column]
        logs.append(np.log(counts / np.where(seen, in_column, counts)))
    prior = np.log(np.maximum([malicious.sum(), benign.sum()], np.finfo(float).tiny))
    return AdditiveScore(levels, logs[0] - logs[1], float(prior[0] - prior[1]))
