"""A score with its curve, which is all that it takes to decide, and its trial under attack."""

from collections.abc import Callable
from dataclasses import dataclass

from feint.attacks.additive import AdditiveAttacker
from feint.attacks.frontiers import Frontiers
from feint.attacks.stakes import Stakes
from feint.attacks.utility import Evaluation, assess
from feint.columns.schema import Schema
from feint.core.container import State
from feint.core.types import Rows
from feint.scores.additive import AdditiveScore
from feint.scores.curve import Curve
from feint.threat.moves import Moves


@dataclass(frozen=True)
class Rule:
    score: AdditiveScore
    curve: Curve

    @property
    def schema(self) -> Schema:
        return self.score.levels.schema

    def state(self) -> State:
        return {"score": self.score.state(), "curve": self.curve.state()}

    @classmethod
    def restore(cls, state: State, schema: Schema) -> "Rule":
        return cls(AdditiveScore.restore(state["score"], schema), Curve.restore(state["curve"]))


@dataclass(frozen=True)
class Trial:
    """Labelled rows and an attacker, the same for every rule that is run on them."""

    rows: Rows
    stakes: Stakes
    moves: Moves
    traffic: Rows | None = None
    n_jobs: int | None = None

    def run(self, rule: Rule) -> Evaluation:
        return self.assessor(rule)(self.moves.threat.adaptive_share)

    def assessor(self, rule: Rule) -> Callable[[float], Evaluation]:
        """The rule's figures for any share of adaptive attackers, from one search."""
        scores = rule.score(self.rows, self.n_jobs)
        attacker = AdditiveAttacker(rule.score, self.moves, self.n_jobs)
        frontiers = Frontiers(self.rows[self.stakes.attacking], self.moves, [attacker])
        on_traffic = None if self.traffic is None else rule.score(self.traffic, self.n_jobs)
        return lambda share: assess(rule.curve, scores, frontiers, self.stakes, share, on_traffic)
