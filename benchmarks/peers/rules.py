"""Any fitted classifier with a cut, in the form that feint's attackers take, and its figures."""

from typing import NamedTuple

import numpy as np
from sklearn.frozen import FrozenEstimator

from experiments.spread import mean_and_range
from feint import InspectionPolicy, Threat
from feint.api.policy import fitted_policy
from feint.attacks.measure import Measurement, measure
from feint.game.budget import Budget
from feint.game.game import Game, LossWeights
from feint.game.moves import Moves
from feint.scores.rule import Curve, StepRule

SPLITS = 5


class Part(NamedTuple):
    X: np.ndarray
    y: np.ndarray

    def game(self, score, threat: Threat, budget: float = 1.0) -> Game:
        ones = np.ones(len(self.y))
        weights = LossWeights(self.y.astype(float), ones, ones, 0 * ones)
        schema = score.schema
        return Game(
            schema, schema.rows(self.X), weights, Moves.resolve(threat, schema), Budget(budget)
        )

    def measure(self, rule, threat: Threat) -> Measurement:
        return measure(rule, self.game(rule.score, threat))


def score_of(model, X):
    """The model's score, whose attacker may use the values in `X`."""
    policy = InspectionPolicy(FrozenEstimator(model), threat=Threat(adaptive_share=0))
    return fitted_policy(policy.fit(X)).rule.score


def from_cut(score, cut: float) -> StepRule:
    return StepRule(score, Curve(np.array([cut]), np.array([0.0, 1.0])))


def print_rows(title: str, splits: list[dict]) -> None:
    """Each split has, for each method, its figures before and after attackers adapt."""
    for method in splits[0]:
        before, after = zip(*(split[method] for split in splits), strict=True)
        cells = [f"{100 * np.mean([own.inspected for own in before]):.1f}"]
        cells += [mean_and_range([own.caught for own in moment]) for moment in (before, after)]
        cells.append(mean_and_range([own.stopped for own in after]))
        doubt = "" if all(own.exact for own in after) else " (not exact)"
        print(f"| {title} | {method}{doubt} | {' | '.join(cells)} |", flush=True)
        title = ""
