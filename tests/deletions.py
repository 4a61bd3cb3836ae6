"""Small instances of the deletion game, and references that enumerate every attack."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog


class Instance(NamedTuple):
    X: np.ndarray
    y: np.ndarray  # ±1
    options: dict


def instance(seed, values, noise=0.0, rows=14, width=5):
    """`values` is "equal", "binary", "whole" or "real". No row is longer than 1."""
    random = np.random.default_rng(seed)
    y = np.resize([1, -1, -1], rows)
    X = (random.normal(size=(rows, width)) + 0.9 * y[:, None]) * (
        random.random((rows, width)) < 0.8
    )
    X = np.sign(X) if seed % 3 == 0 else X  # flags make ties
    v = {
        "equal": np.ones(width),
        "binary": np.append([1.0, 1.0, 1.0], random.random(width - 3) < 0.4),
        "whole": np.append(1.0, random.integers(0, 4, width - 1)),
        "real": random.uniform(0.1, 2, width),
    }[values]
    budget = random.uniform(0, 0.6 * v.sum())
    options = {
        "deletions": float(np.floor(budget) if values in ("equal", "binary") else budget),
        "feature_values": v,
        "noise": noise,
        "attacked": "positive" if seed % 2 else "both",
        "C": float(random.choice([0.5, 2, 8])),
        "gamma": float(random.choice([0.5, 1])),
    }
    return Instance(X / np.linalg.norm(X, axis=1).max(), y, options)


def subsets(values, budget):
    """A row of booleans for each set of features that the attacker can afford."""
    every = np.array(list(product([False, True], repeat=len(values))))
    return every[every @ values <= budget + 1e-12]


def margins(w, b, x, y, taken, noise):
    """The margin after each set of features is attacked in the worst way."""
    return y * (b + ~taken @ (w * x)) - noise * taken @ np.abs(w)


def attacks_of(options, label):
    v = options["feature_values"]
    if options["attacked"] == "positive" and label < 0:
        return np.zeros((1, len(v)), bool)
    return subsets(v, options["deletions"])


def hinge_losses(w, b, X, y, options):
    """The slides' ξ, by trying every attack."""
    v, losses = options["feature_values"], []
    for x, label in zip(X, y, strict=True):
        taken = attacks_of(options, label)
        needed = options["gamma"] * (~taken @ v) / (v.sum() - options["deletions"])
        losses.append(max(0, (needed - margins(w, b, x, label, taken, options["noise"])).max()))
    return np.array(losses)


def exponential_optimum(X, y, options, intercept_limit=None):
    """The LP with a constraint for each row and each attack. w is split into w⁺ − w⁻."""
    (count, width), v, gamma = X.shape, options["feature_values"], options["gamma"]
    rows, needed = [], []
    for i in range(count):
        for taken in attacks_of(options, y[i]):
            kept, lost = y[i] * X[i] * ~taken, options["noise"] * taken
            rows.append([*(kept - lost), *(-kept - lost), y[i], *np.eye(count)[i]])
            needed.append(gamma * (~taken @ v) / (v.sum() - options["deletions"]))
    intercept = (None, None) if intercept_limit is None else (-intercept_limit, intercept_limit)
    bounds = [(0, options["C"])] * (2 * width) + [intercept] + [(0, None)] * count
    cost = np.append(np.zeros(2 * width + 1), np.ones(count)) / (count * gamma)
    return linprog(cost, -np.array(rows), -np.array(needed), bounds=bounds).fun


def redundant(rows=600, width=12, seed=0):
    """One feature tells nearly all, and the others each tell a little."""
    random = np.random.default_rng(seed)
    y = random.integers(0, 2, rows)
    agrees = random.random((rows, width)) < np.append(0.99, np.full(width - 1, 0.8))
    return np.where(agrees, 1.0, -1.0) * (2 * y[:, None] - 1), y
