"""All that it takes to decide, and its trial under attack."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from feint.attacks.choice import evasions_of
from feint.attacks.evasions import Evasions
from feint.attacks.measure import Evaluation, assess
from feint.core.certificate import Certificate
from feint.core.types import Rows
from feint.data.schema import Schema
from feint.game.moves import Moves
from feint.game.weights import LossWeights
from feint.inspection.game import Standing
from feint.scores.curve import Curve
from feint.scores.profile import Profile
from feint.scores.protocol import Decider, Score


class Rule(Decider, Protocol):
    """A policy of any basis."""

    def attack(self, rows: Rows, moves: Moves, n_jobs: int | None = None) -> Evasions: ...


@dataclass(frozen=True)
class StepRule:
    """A rising step curve over a score."""

    score: Score
    curve: Curve

    @property
    def schema(self) -> Schema:
        return self.score.schema

    def attack(self, rows: Rows, moves: Moves, n_jobs: int | None = None) -> Evasions:
        return evasions_of(self.score, self.curve, rows, moves, n_jobs)


@dataclass(frozen=True)
class Solved:
    """What the fit of any basis returns."""

    rule: Rule
    certificate: Certificate
    budget_price: float  # in attack value, of one more review
    sufficient_budget: float  # the smallest that does within one point as well


@dataclass(frozen=True)
class Learnt:
    """A solved policy, and how it does on the fit's own rows."""

    solved: Solved
    profile: Profile
    stopped: Callable[[], float]  # under the worst of the threats
    override_cost: float = 0.0
    standings: Sequence[Standing] = ()  # of a curve's score, under each threat


@dataclass(frozen=True)
class Trial:
    """Labelled rows and an attacker, the same for every rule that is run on them."""

    rows: Rows
    weights: LossWeights
    moves: Moves
    traffic: Rows | None = None
    n_jobs: int | None = None

    def run(self, rule: Rule) -> Evaluation:
        return self.before_and_after(rule)[1]

    def before_and_after(self, rule: Rule) -> tuple[Evaluation, Evaluation]:
        """The rule's figures before attackers adapt, and once the threat's share of them has."""
        weights, share, n_jobs = self.weights, self.moves.threat.adaptive_share, self.n_jobs
        before = rule.curve(rule.score(self.rows, n_jobs))
        live = None if self.traffic is None else rule.curve(rule.score(self.traffic, n_jobs))
        evasions = rule.attack(self.rows[weights.attacking], self.moves, n_jobs) if share else None
        return assess(before, None, weights, 0, live), assess(
            before, evasions, weights, share, live
        )
