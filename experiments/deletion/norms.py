"""The LP's loss with the weights in a ball of the ∞-, 2- or 1-norm, for equal feature values."""

import numpy as np

from feint.deletion.program import best_intercept, mean_loss
from feint.game.deletion import Hyperplane


def in_ball(program, rows, norm, radius, steps):
    """Projected subgradient descent on dense `rows`: the best hyperplane that it met."""
    signed, deletions = rows * program.y[:, None], int(program.deletions)
    # About the Euclidean length of weights that fill the ball.
    length = radius * rows.shape[1] ** (0.5 - 1 / norm)
    weights, each, best = np.zeros(rows.shape[1]), np.arange(len(rows))[:, None], (np.inf, None)
    for step in range(1, steps + 1):
        gain = signed * weights - program.rate
        struck = np.argpartition(-gain, deletions, axis=1)[:, :deletions]
        gain = np.maximum(gain[each, struck], 0)
        shortfall = program.margin - signed @ weights + gain.sum(axis=1)
        plane = Hyperplane(weights, best_intercept(program, shortfall))
        if (loss := mean_loss(program, shortfall, plane.intercept)) < best[0]:
            best = loss, plane
        # Rows on the kink count by half, which keeps the two classes in balance.
        losing = np.heaviside((shortfall - program.y * plane.intercept).round(12), 0.5)
        lost = signed[each, struck] * (gain > 0) * losing[:, None]
        slope = losing @ signed - np.bincount(struck.ravel(), lost.ravel(), len(weights))
        move = slope / (np.linalg.norm(slope) + 1e-300) * length * (1 - step / steps) / step**0.5
        weights = _project(weights + move, norm, radius)
    return best[1]


def features_in_use(weights):
    """How few features hold 90% of `Σ|w|`."""
    held = np.cumsum(np.sort(np.abs(weights))[::-1])
    return int(np.searchsorted(held, 0.9 * held[-1])) + 1


def _project(weights, norm, radius):
    if np.linalg.norm(weights, norm) <= radius:
        return weights
    if norm == np.inf:
        return np.clip(weights, -radius, radius)
    if norm == 2:
        return weights * radius / np.linalg.norm(weights)
    sizes = np.sort(np.abs(weights))[::-1]
    cut = ((np.cumsum(sizes) - radius) / np.arange(1, len(sizes) + 1)).max()
    return np.sign(weights) * np.maximum(np.abs(weights) - cut, 0)
