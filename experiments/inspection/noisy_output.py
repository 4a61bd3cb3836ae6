"""Noise added to a classifier's output, after Biggio, Fumera and Roli (2008)."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

from feint.attacks.measure import AttackedScores
from feint.game.game import Game
from feint.scores.rule import Curve

_STEPS = 256


def noisy_output(game: Game, attacked: AttackedScores, sigma: float) -> Curve:
    """`q = Φ((score − t) / sigma)`, to the nearest 1/256, so that the exact attacker applies.

    The budget sets t, but t is never below the score from which a row is worth inspecting.
    """
    heights = np.linspace(0, 1, _STEPS + 1)
    steps = sigma * ndtri((heights[1:] + heights[:-1]) / 2)

    def overspend(t: float) -> float:
        curve = Curve(t + steps, heights)
        return max(float(shares @ curve(s)) for s, shares in attacked.budgeted) - game.budget.share

    seen = np.concatenate([scores for scores, _ in attacked.budgeted])
    t = max(seen.min() - 4 * sigma, game.weights.break_even_log_odds)
    if overspend(t) > 1e-12:
        t = brentq(overspend, t, seen.max() + 4 * sigma, xtol=1e-7) + 1e-6  # past the jump
    return Curve(t + steps, heights)
