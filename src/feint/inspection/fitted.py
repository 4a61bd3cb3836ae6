"""What a policy's fit leaves behind."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from feint.core.errors import InputError
from feint.core.types import Certificate, Floats, Rows
from feint.data.row_hashes import RowHashes
from feint.game.actions import INSPECT, Action, main_action
from feint.game.game import Game, LossWeights
from feint.game.moves import Moves
from feint.game.threat import Threat
from feint.inspection.score_choice import ScoreChoice
from feint.inspection.settings import PolicySettings, as_threat
from feint.scores.histogram import ScoreHistogram
from feint.scores.rule import Rule, Rung, action_probabilities


class StaticResult(NamedTuple):
    """What came of `max_static_loss`. Both shares are of attacks that do not adapt."""

    top_scores: float  # the share of their value that the top scores catch
    caught: float  # and that the policy catches
    cost: float  # the utility that this gives up under attack


@dataclass(frozen=True)
class FittedPolicy:
    settings: PolicySettings
    rule: Rule
    certificate: Certificate
    action_prices: tuple[float, ...]  # the attack value that one more use of each would save
    sufficient_budget: float
    classes: list[Any]
    positive: int  # the index of the malicious class
    own_score: bool = False  # whether the score is feint's bounded one
    histogram: ScoreHistogram | None = None  # format version 1 has none
    seen: RowHashes | None = None  # likewise
    override_cost: float = 0.0
    # Format versions 1 and 2 have none of the rest.
    action_shares: tuple[float, ...] = ()  # of the fit's traffic
    ladders: tuple[tuple[Rung, ...], ...] = ()  # of each action; parities have none either
    static: StaticResult | None = None
    choice: ScoreChoice | None = None

    @property
    def actions(self) -> tuple[Action, ...]:
        """The user's, or else the one of inspecting."""
        settings = self.settings
        if settings.actions:
            return tuple(settings.actions)
        return (
            Action(INSPECT, budget=settings.budget, false_alarm_cost=settings.false_alarm_cost),
        )

    @property
    def main_action(self) -> int:
        """The place of the action that owns the floor, the override and an unnamed capacity."""
        return main_action(self.actions)

    @property
    def budget_price(self) -> float:
        return self.action_prices[self.main_action]

    def action_probabilities(self, scores: Floats) -> Floats:
        return action_probabilities(self.rule, scores)

    def ladder(self, action: int) -> tuple[Rung, ...]:
        """The best curves as the action takes less and less, if the fit left any."""
        return self.ladders[action] if self.ladders else ()

    def game(
        self, rows: Rows, weights: LossWeights, threat: Threat | None, traffic: Rows | None
    ) -> Game:
        """On other rows, with the same settings."""
        budget, seed = self.settings.as_budget(), self.settings.random_state
        moves = self.moves(threat, rows)
        return Game(self.rule.schema, rows, weights, moves, budget, traffic, seed)

    def moves(self, threat: Threat | None = None, rows: Rows | None = None) -> Moves:
        """A move that copies values which the fit did not keep takes them from `rows`."""
        if threat is None and len(self.settings.threats) > 1:
            raise InputError("The policy was fitted to several threats. Choose one with threat=.")
        chosen = self.settings.threats[0] if threat is None else as_threat(threat)
        return Moves.resolve(chosen, self.rule.schema, rows)

    def overlap(self, rows: Rows) -> float | None:
        """About what share of these rows the fit saw, if that can be told."""
        return None if self.seen is None else self.seen.shared(rows)
