"""What the learner of any basis returns."""

from collections.abc import Sequence
from dataclasses import dataclass

from feint.attacks.measure import AttackedScores, measure
from feint.core.types import Certificate
from feint.game.game import Game
from feint.scores.histogram import ScoreHistogram
from feint.scores.rule import Rule, StepRule


@dataclass(frozen=True)
class PolicySolution:
    rule: Rule
    certificate: Certificate
    budget_price: float  # in attack value, of one more review
    sufficient_budget: float  # the smallest that does within one point as well
    override_cost: float = 0.0
    attacked: Sequence[AttackedScores] = ()  # of a curve's score, under each threat

    def stopped(self, games: Sequence[Game]) -> float:
        """On the fit's own rows, under the worst of the threats."""
        if not isinstance(rule := self.rule, StepRule):
            return min(measure(rule, game).after().stopped for game in games)
        pairs = zip(self.attacked, games, strict=True)
        return min(own.measure(rule.curve, game).after().stopped for own, game in pairs)

    def histogram(self, game: Game) -> ScoreHistogram:
        """Of the rows that carry the budget."""
        rule = self.rule
        scores, shares = (
            self.attacked[0].budgeted[0] if self.attacked else game.budgeted(rule.score)
        )
        return ScoreHistogram.of(scores, rule.curve(scores), shares)
