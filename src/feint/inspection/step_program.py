"""The master's program over the steps of a curve, with one action or with several."""

from abc import ABC, abstractmethod
from functools import partial
from typing import TypeAlias

import numpy as np

from feint.attacks.frontiers import Verification
from feint.attacks.measure import AttackedScores
from feint.core.bisection import steps_reached
from feint.core.types import Floats
from feint.game.actions import main_action
from feint.game.game import Game
from feint.inspection.master import Cuts, MasterProgram, Promise
from feint.inspection.regions import ActionRegion, Region
from feint.inspection.steps import mass_on_steps
from feint.scores.rule import Curve

Linear: TypeAlias = tuple[Floats, Floats]  # the coefficients of α, and a constant


class _StepBasis(ABC):
    """How α sets each action's probability on each step. An override is the last step."""

    def __init__(self, game: Game, thresholds: Floats) -> None:
        self._game, self._actions, self._thresholds = game, game.budget.actions, thresholds
        self._overriding = game.budget.override is not None
        self.stops = [action.stops for action in self._actions] or [1.0]

    @abstractmethod
    def taken(self, action: int, mass: Floats) -> Linear:
        """`Σ mass · pₐ`, where the last axis of `mass` has an entry for each step."""

    @abstractmethod
    def region(self, spend: Floats, committed: Floats) -> Region: ...

    @abstractmethod
    def curve(self, alpha: Floats) -> Curve: ...

    def stopped(self, mass: Floats) -> Linear:
        """`Σ mass · q`."""
        return self.total([stops * mass for stops in self.stops])

    def total(self, masses: list[Floats]) -> Linear:
        """The sum over the actions, each with a mass of its own."""
        slopes, constants = zip(*map(self.taken, range(len(masses)), masses), strict=True)
        return np.sum(slopes, axis=0), np.sum(constants, axis=0)


class _Rises(_StepBasis):
    """For one action, α holds the rises: `φⱼ(x) = [s(x) ≥ tⱼ]`.

    An override takes all that the other steps leave: `p = φₒ + Σ αⱼ (φⱼ − φₒ)`.
    """

    def taken(self, action: int, mass: Floats) -> Linear:
        reaching = np.cumsum(mass[..., ::-1], axis=-1, dtype=float)[..., ::-1]
        if not self._overriding:
            return reaching, np.zeros(mass.shape[:-1])
        return reaching[..., :-1] - reaching[..., -1:], reaching[..., -1]

    def region(self, spend: Floats, committed: Floats) -> Region:
        return Region(self._game, spend, committed)

    def curve(self, alpha: Floats) -> Curve:
        rises = np.append(alpha, max(1 - alpha.sum(), 0.0)) if self._overriding else alpha
        own = Curve.from_rises(self._thresholds, rises)
        if not self._actions:
            return own
        return Curve.from_split(own.thresholds, own.heights[:, None], self._actions)


class _ActionSteps(_StepBasis):
    """For several actions, α holds the probabilities themselves, as `ActionRegion` orders them."""

    def __init__(self, game: Game, thresholds: Floats) -> None:
        super().__init__(game, thresholds)
        self._steps, self._main = len(thresholds) + 1 - self._overriding, main_action(self._actions)
        self._count = self._steps * len(self._actions)
        self._size = self._count * (1 if game.budget.confidence is None else 2)

    def taken(self, action: int, mass: Floats) -> Linear:
        steps, slopes = self._steps, np.zeros((*mass.shape[:-1], self._size))
        slopes[..., action * steps : (action + 1) * steps] = mass[..., :steps]
        return slopes, mass[..., steps:].sum(axis=-1) * (action == self._main)

    def region(self, spend: Floats, committed: Floats) -> Region:
        return ActionRegion(self._game, self._steps, spend, committed)

    def curve(self, alpha: Floats) -> Curve:
        split = alpha[: self._count].reshape(-1, self._steps).T
        if self._overriding:
            split = np.vstack([split, np.eye(len(self._actions))[self._main]])
        return Curve.from_split(self._thresholds, split, self._actions)


class StepProgram:
    """The master's program over the score basis, against one threat.

    Where the game still has a margin m, an evasion that keeps the share k of its value is taken to
    keep `k^(1 − m)`. Under exponential decay that is a lower δ, and it covers lower amounts too.
    The best such evasion is the real attacker's against the curve `1 − (1 − q)^(1 / (1 − m))`.
    """

    def __init__(self, game: Game, attacked: AttackedScores, thresholds: Floats) -> None:
        weights, self._adaptive = game.weights, game.moves.threat.adaptive_share
        self._power = 1 - game.budget.margin
        if (override := game.budget.override) is not None:
            thresholds = np.append(thresholds[thresholds < override], override)
        self._frontiers, self._thresholds = attacked.frontiers, thresholds
        self._basis = basis = (_ActionSteps if len(game.budget.actions) > 1 else _Rises)(
            game, thresholds
        )
        self.curve = basis.curve
        on_steps = partial(mass_on_steps, thresholds)

        # Rows that start on the same step respond alike, so little is lost by summing their cuts.
        start = steps_reached(thresholds, attacked.scores[weights.attack_places])
        self._group = (np.cumsum(np.bincount(start) > 0) - 1)[start]  # rank among the steps used
        self._value = weights.value[weights.attack_places]
        shares = np.bincount(self._group, self._value).astype(float)
        self._in_group = self._value / np.maximum(shares, np.finfo(float).tiny)[self._group]
        self._groups = len(shares) if self._adaptive else 0

        unadapted = (1 - self._adaptive) * weights.value
        pairs = zip(weights.action_alarms.T, basis.stops, strict=True)
        net_costs = [on_steps(attacked.scores, own - stops * unadapted) for own, stops in pairs]
        cost, fixed_cost = basis.total(net_costs)
        traffic = np.stack([on_steps(*rows) for rows in attacked.budgeted])
        taken = [basis.taken(action, traffic) for action in range(len(basis.stops))]
        promise = None
        if game.budget.static is not None:
            unseen = attacked.scores if attacked.unseen is None else attacked.unseen
            caught, fixed = basis.stopped(on_steps(unseen, weights.value))
            promise = Promise(caught, float(fixed), game.budget.static)
        self._program = partial(
            MasterProgram,
            constant=1 - self._adaptive + float(fixed_cost),
            cost=cost,
            shares=self._adaptive * shares[: self._groups],
            region=basis.region(*map(np.stack, zip(*taken, strict=True))),
            promise=promise,
        )

    @property
    def program(self) -> MasterProgram:
        """Not stored: the cycle would keep the frontiers in memory until a full collection."""
        return self._program(respond=self._respond)

    @property
    def slack(self) -> float:
        """How far the attacker may overstate a loss."""
        return self._frontiers.slack

    def verify(self, curve: Curve) -> Verification:
        """Its `missed` sums to how far the attacker may have understated the curve's loss."""
        if not self._groups:
            return Verification(np.empty(0), exact=True, improved=False)
        proven = self._frontiers.verify(self._as_met(curve))
        return proven._replace(missed=self._adaptive * self._value * proven.missed)

    def _as_met(self, curve: Curve) -> Curve:
        if self._power == 1:
            return curve
        return Curve(curve.thresholds, 1 - (1 - curve.heights) ** (1 / self._power))

    def _respond(self, alpha: Floats) -> Cuts:
        if not self._groups:
            return Cuts(np.empty(0), np.empty((0, len(alpha))))
        best = self._frontiers.respond(self._as_met(self.curve(alpha))).best
        size, kept = len(self._thresholds) + 1, best.decay**self._power
        cell = self._group * size + steps_reached(self._thresholds, best.score)
        landed = np.bincount(cell, self._in_group * kept, self._groups * size)
        by_group = landed.reshape(-1, size).astype(float)
        exposure, overridden = self._basis.stopped(by_group)
        return Cuts(by_group.sum(axis=1) - overridden, exposure)
