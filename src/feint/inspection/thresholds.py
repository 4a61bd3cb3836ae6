"""The usual ladder of thresholds: the strongest action takes the top scores, and so on down."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from feint.attacks.measure import AttackedScores
from feint.core.types import Floats
from feint.game.game import Game
from feint.inspection.steps import Gaps, Scored, mass_on_steps
from feint.scores.rule import Curve

_PLACES = 2000  # for a threshold, closest together at the top
_COARSE = np.append(0.0, np.geomspace(1e-4, 1, 28))  # of an action's limit
_FINE = np.geomspace(0.75, 1 / 0.75, 10)  # of what it takes
_PASSES = 3
_ROUNDING = 1e-12

_Shares: TypeAlias = tuple[float, ...]  # of the traffic, for each action


class _LadderLoss(NamedTuple):
    value: float
    settled: bool  # if not, more search by the attacker may raise it


class _Bands:
    """Gives each action a band of scores, under that of the stronger and dearer one before it."""

    def __init__(self, game: Game, scored: Scored) -> None:
        weights, scores, budgeted = game.weights, scored.scores, scored.budgeted
        self.thresholds = Gaps(scored).thresholds
        if (count := len(self.thresholds)) > _PLACES:
            ranks = np.unique(np.geomspace(1, count, _PLACES).round().astype(int))
            self.thresholds = self.thresholds[count - ranks[::-1]]
        self._traffic = np.stack([mass_on_steps(self.thresholds, *rows) for rows in budgeted])
        self._value = mass_on_steps(self.thresholds, scores, weights.value)
        alarms = [mass_on_steps(self.thresholds, scores, own) for own in weights.action_alarms.T]
        self._alarms = np.column_stack(alarms)
        self._stops = np.array([action.stops for action in game.budget.actions] or [1.0])
        self._order = np.lexsort((-self._alarms.sum(axis=0), -self._stops))

    def split(self, shares: Floats) -> Floats:
        """Each step's probabilities, if the actions take these shares. Tied rows share the rest."""
        split, left = np.zeros(self._alarms.shape), np.ones(len(self._alarms))
        for action in self._order:
            mass = self._traffic * left
            above = np.cumsum(mass[:, ::-1], axis=1)[:, ::-1] - mass
            room = np.maximum(shares[action] - above, 0.0)
            filled = np.divide(room, mass, out=(room > 0).astype(float), where=room < mass)
            split[:, action] = left * filled.min(axis=0)
            left -= split[:, action]
        return split

    def caught(self, split: Floats) -> float:
        return float(self._value @ split @ self._stops)

    def alarms(self, split: Floats) -> float:
        return float((self._alarms * split).sum())

    def static_loss(self, split: Floats, searches: int = 0) -> _LadderLoss:
        return _LadderLoss(1 - self.caught(split) + self.alarms(split), True)

    def tuned(
        self, limits: Floats, loss: Callable[[Floats, int], _LadderLoss], start: Floats
    ) -> Floats:
        """The shares of least loss, found for one action at a time.

        `loss` lets the attacker search for so many more rounds, and that can only raise it. So
        only the shares whose loss is the least so far are ever attacked further.
        """
        known: dict[_Shares, _LadderLoss] = {}

        def best(tried: list[_Shares]) -> _Shares:
            for shares in tried:
                if shares not in known:
                    known[shares] = loss(self.split(np.array(shares)), 0)
            while True:
                least = min(known[own].value for own in tried)
                shares = next(own for own in tried if known[own].value <= least + _ROUNDING)
                if known[shares].settled:
                    return shares
                known[shares] = loss(self.split(np.array(shares)), 1)

        shares = tuple(start)
        for _ in range(_PASSES):
            before = shares
            for action in self._order:
                for coarse in True, False:
                    tried = limits[action] * _COARSE if coarse else shares[action] * _FINE
                    tried = np.unique(np.minimum(tried, limits[action]))
                    others = ((*shares[:action], own, *shares[action + 1 :]) for own in tried)
                    shares = best([shares, *others])
            if shares == before:
                break
        return np.array(shares)


def threshold_ladder(game: Game, attacked: AttackedScores) -> Curve:
    """With the thresholds that do best against the game's attacker, within the actions' budgets."""
    bands, weights = _Bands(game, attacked), game.weights
    limits = np.array([part.share for part in game.budget.parts])
    adaptive, value = game.moves.threat.adaptive_share, weights.value[weights.attacking]

    def curve(split: Floats) -> Curve:
        return Curve.from_split(bands.thresholds, split, game.budget.actions)

    def loss(split: Floats, searches: int) -> _LadderLoss:
        responses = attacked.frontiers.respond(own := curve(split), searches)
        evading = float(value @ (responses.best.decay * (1 - own(responses.best.score))))
        passing = adaptive * evading + (1 - adaptive) * (1 - bands.caught(split))
        return _LadderLoss(passing + bands.alarms(split), responses.settled)

    shares = bands.tuned(limits, bands.static_loss, limits)
    return curve(bands.split(bands.tuned(limits, loss, shares) if adaptive else shares))


def evenly(game: Game, attacked: AttackedScores | None = None) -> Curve:
    """Each action that has a budget spends it at random, the strongest first."""
    actions, split = game.budget.actions, np.zeros(len(game.budget.actions))
    for place in sorted(range(len(actions)), key=lambda place: -actions[place].stops):
        if actions[place].budget is not None:
            split[place] = min(game.budget.parts[place].share, 1 - split.sum())
    return Curve.from_split(np.empty(0), split[None], actions)


def top_scores_catch(game: Game, scored: Scored) -> Callable[[Floats], float]:
    """From the actions' limits to the share of value that the ladder stops, if nobody adapts."""
    bands, budget = _Bands(game, scored), game.budget
    most = np.array([part.share for part in budget.parts] if budget.actions else [1.0])
    worthwhile = bands.tuned(most, bands.static_loss, most)
    return lambda limits: bands.caught(bands.split(np.minimum(worthwhile, limits)))
