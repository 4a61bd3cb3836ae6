"""What a rule stops under attack. Every figure of a policy comes from a `Measurement`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from feint.attacks.choice import evasions_of, frontiers_of
from feint.attacks.evasions import Evasions
from feint.attacks.frontiers import Frontiers
from feint.attacks.results import ActionEvaluation
from feint.attacks.results import Evaluation as Evaluation
from feint.core.types import Bools, Floats, Rows
from feint.game.actions import INSPECT, Action
from feint.game.game import Budgeted, Game, LossWeights
from feint.game.moves import Moves
from feint.scores.rule import Curve, Rule, Score, StepRule

Attack: TypeAlias = Callable[[Rule, Rows, Moves, int | None], Evasions]
Measuring: TypeAlias = Callable[[Moves], "Measurement"]

_EVERY_ACTION = slice(None)


class ActionRates(NamedTuple):
    """The probability of each action, in a column of its own."""

    actions: tuple[Action, ...]
    probability: Floats  # for each row as it stands
    traffic: Floats | None = None
    evaded: Floats | None = None  # for what each attacking row sends, if any adapt


@dataclass(frozen=True, eq=False)
class Measurement:
    """What a rule does to each row, and what the attackers among them send instead."""

    weights: LossWeights
    probability: Floats  # that an attack is stopped, for each row as it stands
    traffic_probability: Floats | None = None
    evasions: Evasions | None = None  # of the attacking rows, if any adapt
    adaptive_share: float = 0.0
    actions: ActionRates | None = None  # of a rule that names its actions

    @classmethod
    def joined(
        cls, weights: LossWeights, members: Sequence[Bools], parts: Sequence["Measurement"]
    ) -> "Measurement":
        """From those of parts of a table, each with its own part of any traffic."""
        attacking = [own[weights.attack_places] for own in members]
        found = [part.evasions for part in parts if part.evasions is not None]
        evasions = Evasions.joined(list(map(np.flatnonzero, attacking)), found) if found else None

        def placed(rows: Sequence[Bools], pieces: Sequence[Any]) -> Floats:
            whole = np.empty((len(rows[0]), *pieces[0].shape[1:]))
            whole[np.concatenate([*map(np.flatnonzero, rows)])] = np.concatenate(pieces)
            return whole

        def live(pieces: Sequence[Any]) -> Floats | None:
            return None if pieces[0] is None else np.concatenate(pieces)

        rates = None
        if own := [part.actions for part in parts if part.actions is not None]:
            actions, probability, traffic, evaded = zip(*own, strict=True)
            sent = placed(attacking, evaded) if found else None
            rates = ActionRates(actions[0], placed(members, probability), live(traffic), sent)
        stopping = placed(members, [part.probability for part in parts])
        on_traffic = live([part.traffic_probability for part in parts])
        return cls(weights, stopping, on_traffic, evasions, parts[0].adaptive_share, rates)

    def before(self) -> Evaluation:
        """The figures while nobody adapts."""
        return self.unadapted.after()

    def after(self) -> Evaluation:
        """The figures once the threat's share of attackers has adapted."""
        weights, evasions, own = self.weights, self.evasions, self.weights.attack_places
        value, by_action = weights.value[own], self._by_action()
        caught, forfeited = float(value @ self.caught[own]), float(value @ self.forfeited[own])
        worst = self.caught if evasions is None else self._adapted(evasions.least_probability)
        inspected, inspected_after, precision = self._overall
        return Evaluation(
            caught=caught,
            forfeited=forfeited,
            stopped=caught + forfeited,
            utility=1 - weights.normalize(1 - caught - forfeited + float(self._alarms.sum())),
            caught_worst=float(value @ worst[own]),
            precision=precision,
            inspected=inspected,
            inspected_after=inspected_after,
            exact=evasions is None or evasions.exact,
            actions=by_action,
        )

    def loss(self) -> float:
        """Under attack, in units of all attacks' value."""
        stopped = self.weights.value @ (self.caught + self.forfeited)
        return float(1 - stopped + self._alarms.sum())

    @property
    def unadapted(self) -> "Measurement":
        rates = self.actions and self.actions._replace(evaded=None)
        return replace(self, evasions=None, adaptive_share=0.0, actions=rates)

    @property
    def inspected(self) -> Floats:
        """Each row's probability of any action, as it stands."""
        return np.minimum(self._rates.probability.sum(axis=1), 1.0)

    def inspections(self, actions: slice = _EVERY_ACTION) -> Floats:
        """How often each row meets these actions after evasion, with each piece of it counted."""
        rates = self._rates
        own: Floats = rates.probability[:, actions].sum(axis=1)
        if self.evasions is None or rates.evaded is None:
            return own
        return self._adapted(self.evasions.pieces * rates.evaded[:, actions].sum(axis=1), own)

    @cached_property
    def caught(self) -> Floats:
        """The share of each row's value that is caught after evasion."""
        return self.probability if self.evasions is None else self._adapted(self.evasions.caught)

    @cached_property
    def forfeited(self) -> Floats:
        """The share of each row's value that is given up in order to evade."""
        shares = np.zeros(len(self.probability))
        if self.evasions is not None:
            shares[self.weights.attack_places] = self.adaptive_share * self.evasions.forfeited
        return shares

    @property
    def _rates(self) -> ActionRates:
        if self.actions is not None:
            return self.actions
        live, sent = self.traffic_probability, self.evasions
        traffic = None if live is None else live[:, None]
        evaded = None if sent is None else sent.probability[:, None]
        return ActionRates((), self.probability[:, None], traffic, evaded)

    @cached_property
    def _alarms(self) -> Floats:
        """Each action's cost in false alarms."""
        if self.actions is None:
            return np.array([self.weights.alarms @ self.probability])
        return np.asarray((self.weights.action_alarms * self.actions.probability).sum(axis=0))

    def _by_action(self) -> dict[str, ActionEvaluation]:
        weights, rates, figures = self.weights, self._rates, {}
        named = [(action.name, action.stops) for action in rates.actions] or [(INSPECT, 1.0)]
        for place, (name, stops) in enumerate(named):
            met = own = rates.probability[:, place]
            if self.evasions is not None and rates.evaded is not None:
                met = self._adapted(self.evasions.share * rates.evaded[:, place], own)
            shares = self._overall if len(named) == 1 else self._shares(slice(place, place + 1))
            inspected, inspected_after, precision = shares
            figures[name] = ActionEvaluation(
                inspected=inspected,
                inspected_after=inspected_after,
                caught=stops * float(weights.value @ met),
                precision=precision,
                false_alarms=float(weights.benign @ own / (weights.benign.sum() or 1.0)),
                false_alarm_cost=float(self._alarms[place]) * weights.total_value,
            )
        return figures

    @cached_property
    def _overall(self) -> tuple[float, float, float]:
        return self._shares(_EVERY_ACTION)

    def _shares(self, actions: slice) -> tuple[float, float, float]:
        """The share of rows that meets these actions before and after evasion; the precision."""
        weights, rates = self.weights, self._rates
        own, sent = rates.probability[:, actions].sum(axis=1), self.inspections(actions)
        found, inspected = float(weights.attacks @ sent), float(weights.traffic @ own)
        after = found + float(weights.benign @ own)
        precision = found / after if after else math.nan
        if rates.traffic is None:
            return inspected, after, precision
        # Traffic has no labels, so evasion is taken to thin it as it thins the labelled rows.
        live = float(rates.traffic[:, actions].sum(axis=1).mean())
        return live, live * (after / inspected if inspected else 1.0), precision

    def _adapted(self, evaded: Floats, standing: Floats | None = None) -> Floats:
        mixed = (self.probability if standing is None else standing).copy()
        own = self.weights.attack_places
        mixed[own] += self.adaptive_share * (evaded - mixed[own])
        return mixed


def measure(rule: Rule, game: Game, attack: Attack = evasions_of) -> Measurement:
    """Attack the rule with the game's rows. `attack` may do that work elsewhere."""
    return measuring(rule, game, attack)(game.moves)


def measuring(rule: Rule, game: Game, attack: Attack = evasions_of) -> Measuring:
    """As `measure`, against one attacker after another. The rows are scored once."""
    scores = rule.score(game.rows, game.n_jobs)
    live = None if game.traffic is None else rule.score(game.traffic, game.n_jobs)
    flat = isinstance(rule, StepRule) and rule.curve.flat

    def against(moves: Moves) -> Measurement:
        evading = moves.threat.adaptive_share and not flat
        evasions = attack(rule, game.attack_rows, moves, game.n_jobs) if evading else None
        return _measured(rule.curve, game.facing(moves), scores, live, evasions)

    return against


def _measured(
    curve: Callable[[Floats], Floats],
    game: Game,
    scores: Floats,
    live: Floats | None,
    evasions: Evasions | None,
) -> Measurement:
    rates = None
    if isinstance(curve, Curve) and curve.actions:
        split, sent = curve.action_probabilities, None if evasions is None else evasions.score
        others = (None if own is None else split(own) for own in (live, sent))
        rates = ActionRates(curve.actions, split(scores), *others)
    share = 0.0 if evasions is None else game.moves.threat.adaptive_share
    on_traffic = None if live is None else curve(live)
    return Measurement(game.weights, curve(scores), on_traffic, evasions, share, rates)


@dataclass(frozen=True)
class AttackedScores:
    """A game's scores, and how far attackers can lower them. That makes curves quick to measure."""

    scores: Floats
    frontiers: Frontiers  # of the attacking rows
    budgeted: tuple[Budgeted, ...]  # the game's traffic comes first, if it has any
    in_sample: bool = False  # whether these rows trained the score
    unseen: Floats | None = None  # if so, their scores by models that they did not train
    steps: tuple[float, ...] = ()  # scores under which a curve must be free to step

    @classmethod
    def of(cls, score: Score, game: Game) -> "AttackedScores":
        scores = score(game.rows, game.n_jobs)
        frontiers = frontiers_of(score, game.attack_rows, game.moves, game.n_jobs)
        return cls(scores, frontiers, (game.budgeted(score, scores),))

    def anew(self, score: Score, game: Game) -> "AttackedScores":
        """For the same score and rows, against any other moves."""
        return replace(
            self, frontiers=frontiers_of(score, game.attack_rows, game.moves, game.n_jobs)
        )

    def under(self, moves: Moves) -> "AttackedScores":
        """For moves that differ only in their decay, with the evasions found so far."""
        return replace(self, frontiers=self.frontiers.under(moves))

    def measure(self, curve: Curve, game: Game) -> Measurement:
        """As `measure` would, for this curve over the score."""
        live = None if game.traffic is None else self.budgeted[0][0]
        evasions = self.frontiers.evasions(curve) if game.moves.threat.adaptive_share else None
        return _measured(curve, game, self.scores, live, evasions)
