"""The usual ways to turn a score into inspections."""

from collections.abc import Callable

import numpy as np

from feint.inspection.game import Game, Standing
from feint.inspection.steps import Gaps, choose_thresholds, mass_reaching
from feint.scores.curve import Curve


def at_random(budget: float) -> Curve:
    return Curve(np.empty(0), np.array([budget]))


def top_scores(game: Game, standing: Standing) -> Curve:
    """Proposition 2.2: from the top, while a row is worth it. Tied rows share what is left."""
    gaps, break_even = Gaps(standing), game.weights.break_even_log_odds
    spend = np.stack([mass_reaching(gaps.thresholds, *rows) for rows in standing.budgeted])
    too_dear = np.flatnonzero((spend > game.budget.share).any(axis=0))
    rises = np.zeros(spend.shape[1])
    if not len(too_dear):
        rises[0] = 1.0
    else:
        last = too_dear[-1]
        above = np.append(spend, np.zeros((len(spend), 1)), axis=1)[:, last + 1]
        over = spend[:, last] > game.budget.share
        rises[last] = ((game.budget.share - above[over]) / (spend[over, last] - above[over])).min()
        rises[last + 1 : last + 2] = 1 - rises[last]
    curve = Curve.from_rises(gaps.thresholds, rises)
    if np.isinf(break_even):
        return curve
    thresholds = np.append(break_even, curve.thresholds[curve.thresholds > break_even])
    return Curve(thresholds, np.append(0.0, curve(thresholds)))


def constant_rate(game: Game, standing: Standing) -> Curve:
    """`q = a · [score ≥ t]`, with the `(a, t)` that does best under attack within the budget."""
    weights, adaptive = game.weights, game.moves.threat.adaptive_share
    cuts = choose_thresholds(
        standing, weights, game.budget.share, weights.break_even_log_odds, False
    )
    spend = np.max([mass_reaching(cuts, *rows) for rows in standing.budgeted], axis=0)
    static = mass_reaching(cuts, standing.scores, (1 - adaptive) * weights.value - weights.alarms)
    value = adaptive * weights.value[weights.attacking]

    def curve(step: int, rate: float) -> Curve:
        return Curve.from_rises(cuts, rate * (np.arange(len(spend)) == step))

    options = []
    for step, cost in enumerate(spend):
        most = game.budget.share / max(cost, game.budget.share)
        widest = curve(step, most)
        best = standing.frontiers.respond(widest).best
        # At rate a, a row loses min(a, what it loses at the highest rate). So the gain is
        # concave in a, and peaks at one of those losses.
        losses = np.append([0.0, most], 1 - best.decay * (1 - widest(best.score)))
        order = np.argsort(losses)
        rates, mass = losses[order], np.append([0.0, 0.0], value)[order]
        gains = static[step] * rates + np.cumsum(mass * rates) + rates * (adaptive - mass.cumsum())
        options.append((gains.max(), step, min(rates[gains.argmax()], most)))
    return curve(*max(options)[1:])


TUNED: dict[str, Callable[[Game, Standing], Curve]] = {
    "top_scores": top_scores,
    "constant_rate": constant_rate,
}
NAMES = (*TUNED, "at_random")
