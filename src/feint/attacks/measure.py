"""What a rule stops under attack. Every figure of a policy comes from a `Measurement`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from feint.attacks.choice import evasions_of, frontiers_of
from feint.attacks.evasions import Evasions
from feint.attacks.frontiers import Frontiers
from feint.core.types import Floats, Rows
from feint.game.game import Budgeted, Game, LossWeights
from feint.game.moves import Moves
from feint.scores.rule import Curve, Rule, Score, StepRule

Attack: TypeAlias = Callable[[Rule, Rows, Moves, int | None], Evasions]


@dataclass(frozen=True)
class Evaluation:
    """A policy's expected results once attackers have adapted to it.

    Attributes
    ----------
    caught
        The share of the attacks' value that is inspected.
    forfeited
        The share that attackers give up in order to evade. It rests wholly on the assumed δ.
    stopped
        The sum of the two.
    utility
        `1 − loss / (ΣG over benign rows + ΣV over malicious rows)`.
    caught_worst
        `caught`, if indifferent attackers choose the least inspected evasion, not the cheapest.
    precision
        The share of inspections that find an attack. NaN if nothing is inspected.
    inspected, inspected_after
        The share of all rows that is inspected, before and after evasion.
    exact
        Whether every attack is a proven best response.
    """

    caught: float
    forfeited: float
    stopped: float
    utility: float
    caught_worst: float
    precision: float
    inspected: float
    inspected_after: float
    exact: bool


@dataclass(frozen=True, eq=False)
class Measurement:
    """What a rule does to each row, and what the attackers among them send instead."""

    weights: LossWeights
    probability: Floats  # of inspection, for each row as it stands
    traffic_probability: Floats | None = None
    evasions: Evasions | None = None  # of the attacking rows, if any adapt
    adaptive_share: float = 0.0

    def before(self) -> Evaluation:
        """The figures while nobody adapts."""
        return self.unadapted.after()

    def after(self) -> Evaluation:
        """The figures once the threat's share of attackers has adapted."""
        weights, evasions, own = self.weights, self.evasions, self.weights.attacking
        value, sent = weights.value[own], self.caught[own]
        caught, forfeited = float(value @ sent), float(value @ self.forfeited[own])
        worst = sent if evasions is None else self._adapted(evasions.least_probability)[own]
        found = float(weights.attacks[own] @ sent)
        inspected = float(weights.traffic @ self.probability)
        inspected_after = found + float(weights.benign @ self.probability)
        precision = found / inspected_after if inspected_after else math.nan
        if self.traffic_probability is not None:
            # Traffic has no labels, so evasion is taken to thin it as it thins the labelled rows.
            thinning = inspected_after / inspected if inspected else 1.0
            inspected = float(self.traffic_probability.mean())
            inspected_after = inspected * thinning
        return Evaluation(
            caught=caught,
            forfeited=forfeited,
            stopped=caught + forfeited,
            utility=1 - weights.normalize(1 - caught - forfeited + self._alarms),
            caught_worst=float(value @ worst),
            precision=precision,
            inspected=inspected,
            inspected_after=inspected_after,
            exact=evasions is None or evasions.exact,
        )

    def loss(self) -> float:
        """Under attack, in units of all attacks' value."""
        return 1 - self.after().stopped + self._alarms

    @property
    def unadapted(self) -> "Measurement":
        return Measurement(self.weights, self.probability, self.traffic_probability)

    @cached_property
    def caught(self) -> Floats:
        """Each row's probability of inspection after evasion."""
        sent = self.evasions
        return self.probability if sent is None else self._adapted(sent.probability)

    @cached_property
    def forfeited(self) -> Floats:
        """The share of each row's value that is given up in order to evade."""
        shares = np.zeros(len(self.probability))
        if (sent := self.evasions) is not None:
            lost = (1 - sent.decay) * (1 - sent.probability)
            shares[self.weights.attacking] = self.adaptive_share * lost
        return shares

    @property
    def _alarms(self) -> float:
        return float(self.weights.alarms @ self.probability)

    def _adapted(self, evaded: Floats) -> Floats:
        mixed, own = self.probability.copy(), self.weights.attacking
        mixed[own] += self.adaptive_share * (evaded - mixed[own])
        return mixed


def measure(rule: Rule, game: Game, attack: Attack = evasions_of) -> Measurement:
    """Attack the rule with the game's rows. `attack` may do that work elsewhere."""
    weights, share, n_jobs = game.weights, game.moves.threat.adaptive_share, game.n_jobs
    probability = rule.curve(rule.score(game.rows, n_jobs))
    live = None if game.traffic is None else rule.curve(rule.score(game.traffic, n_jobs))
    if not share or (isinstance(rule, StepRule) and rule.curve.flat):
        return Measurement(weights, probability, live)
    evasions = attack(rule, game.rows[weights.attacking], game.moves, n_jobs)
    return Measurement(weights, probability, live, evasions, share)


@dataclass(frozen=True)
class AttackedScores:
    """A game's scores, and how far attackers can lower them. That makes curves quick to measure."""

    scores: Floats
    frontiers: Frontiers  # of the attacking rows
    budgeted: tuple[Budgeted, ...]  # the game's traffic comes first, if it has any
    in_sample: bool = False  # whether these rows trained the score

    @classmethod
    def of(cls, score: Score, game: Game) -> "AttackedScores":
        scores, attacks = score(game.rows, game.n_jobs), game.rows[game.weights.attacking]
        frontiers = frontiers_of(score, attacks, game.moves, game.n_jobs)
        return cls(scores, frontiers, (game.budgeted(score, scores),))

    def measure(self, curve: Curve, game: Game) -> Measurement:
        """As `measure` would, for this curve over the score."""
        share = game.moves.threat.adaptive_share
        live = None if game.traffic is None else curve(self.budgeted[0][0])
        evasions = self.frontiers.evasions(curve) if share else None
        return Measurement(game.weights, curve(self.scores), live, evasions, share)
