"""The gate: rows that the locked columns alone condemn, which can be inspected with certainty."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from feint.core.types import Bools, Floats
from feint.data.schema import Kind
from feint.game.game import Game, LossWeights
from feint.inspection.boosting.cross_fitting import MOST_COLUMNS, BoostedFit
from feint.inspection.candidates.bounded import emphasis
from feint.scores.gated import GatedScore
from feint.scores.rule import Score


def gate_columns(game: Game) -> Bools:
    """The locked columns that say anything."""
    schema = game.schema
    varied = (schema.low < schema.high) | (schema.missing & ~np.isnan(schema.low))
    return game.moves.locked & varied & (schema.kinds != Kind.TEXT)


def has_gate(game: Game) -> bool:
    """Whether one could pay: attackers adapt, and some columns are beyond them."""
    evaded = game.moves.threat.adaptive_share and not game.moves.locked.all()
    return bool(evaded and 0 < gate_columns(game).sum() <= MOST_COLUMNS)


def valued(game: Game) -> Floats:
    """Weights under which trees rank rows by what inspecting them is worth."""
    return game.counts * emphasis(game.weights)


def as_live(weights: LossWeights) -> LossWeights:
    """With the base rate put into the rows' weights, so that it holds for any subset of them."""
    malicious = weights.attacks / np.maximum(weights.traffic, np.finfo(float).tiny)
    return replace(weights, malicious=malicious, weight=weights.traffic, base_rate=None)


def worth_spending(game: Game, scores: Floats) -> float:
    """The budget, or less if the top scores past that cost more in false alarms than they stop."""
    weights, order = game.weights, np.argsort(-scores, kind="stable")
    gain = np.cumsum((weights.value - weights.alarms)[order])
    worth = float(np.cumsum(weights.traffic[order])[gain.argmax()])
    return min(game.spendable(game.budget.share), worth if weights.alarms.any() else 1.0)


def steadied(game: Game, trees: BoostedFit | None, fold: int | None = None) -> LossWeights:
    """Each label goes halfway to the trees' probability, which takes out much of its noise.

    With a `fold`, only the trees that never saw it have a say.
    """
    weights = game.weights
    if trees is None or not np.allclose(valued(game), game.counts):  # they give no probability
        return weights
    log_odds = trees.scores if fold is None else trees.each[fold]
    return replace(weights, malicious=(weights.malicious + expit(log_odds)) / 2)


class Gate:
    """Over a boosted score of the locked columns."""

    def __init__(self, game: Game, locked: BoostedFit) -> None:
        self._game, self.locked = game, locked

    @cached_property
    def most(self) -> float:
        """The share of traffic past which a gate overspends, or costs more than it stops."""
        return worth_spending(self._game, self.locked.scores) - self._game.budget.floor

    def cut(self, share: float) -> float:
        """The lowest at which the gate holds at most this share of the traffic."""
        if share <= 0:
            return math.inf
        cuts = [self.locked.scores.min()]  # some row stays outside
        for scores, reaching in self._budgeted:
            count = int(np.searchsorted(reaching, share * (1 + 1e-12), "right"))
            cuts.append(scores[min(count, len(scores) - 1)])
        # Halfway to the next score, so that tied rows stay together whatever the rounding.
        above = self.locked.scores[self.locked.scores > max(cuts) + 1e-9]
        return float(max(cuts) + above.min()) / 2 if len(above) else math.inf

    def spend(self, cut: float) -> float:
        shares = (
            np.append(0, reaching)[(scores >= cut).sum()] for scores, reaching in self._budgeted
        )
        return float(max(shares))

    def around(
        self, models: Sequence[Score], final: Score, outside: Floats, cut: float, lean: float = 0.0
    ) -> tuple[list[Score], Score]:
        """Each fold's score and the final one, gated. `outside` has the former's, with any lean."""
        if math.isinf(cut) and not lean:
            return list(models), final
        ceiling = math.inf
        if math.isfinite(cut):
            ceiling = float(outside[self.locked.scores < cut].max())
        pairs = zip([*self.locked.models, self.locked.final], [*models, final], strict=True)
        *gated, whole = (GatedScore(locked, inner, lean, cut, ceiling) for locked, inner in pairs)
        return list(gated), whole

    @cached_property
    def _budgeted(self) -> list[tuple[Floats, Floats]]:
        """For each set of rows on which the budget must hold: falling scores, and shares so far."""
        game = self._game
        sets = [game.budgeted(self.locked.final)]
        if game.traffic is None:
            sets.append((self.locked.scores, game.weights.traffic))
        orders = [np.argsort(-scores, kind="stable") for scores, _ in sets]
        return [(s[o], np.cumsum(share[o])) for (s, share), o in zip(sets, orders, strict=True)]
