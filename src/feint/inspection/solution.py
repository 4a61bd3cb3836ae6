"""What the learner of any basis returns, and the game that it plans for."""

from collections.abc import Sequence
from dataclasses import dataclass

from feint.attacks.measure import AttackedScores
from feint.core.errors import InputError
from feint.core.types import Certificate
from feint.game.game import Budgeted, Game
from feint.inspection.fitted import StaticResult
from feint.inspection.score_choice import ScoreChoice
from feint.scores.rule import Rule, Rung


class OutOfReachError(InputError):
    """The budget cannot pay for the override, or no curve within it keeps the static promise."""


@dataclass(frozen=True)
class PolicySolution:
    rule: Rule
    certificate: Certificate
    prices: tuple[float, ...]  # in attack value, of one more use of each action
    sufficient_budget: float  # the smallest that does within one point as well
    override_cost: float = 0.0
    attacked: Sequence[AttackedScores] = ()  # of a curve's score, under each threat
    ladders: tuple[tuple[Rung, ...], ...] = ()  # of each action
    static: StaticResult | None = None
    choice: ScoreChoice | None = None

    def budgeted(self, game: Game) -> Budgeted:
        """The scores of the rows that carry the budget."""
        return self.attacked[0].budgeted[0] if self.attacked else game.budgeted(self.rule.score)


def with_margin(game: Game) -> Game:
    """The game that a fit plans for: its δ is lower, so that at the stated one no tie is left.

    No δ prices a lower amount. A game with one keeps its margin, for `StepProgram` to apply.
    """
    if not (margin := game.budget.margin) or game.moves.amount is not None:
        return game
    moves = game.moves.altered(delta=game.moves.threat.delta * (1 - margin))
    return game.facing(moves).with_budget(margin=0.0)
