"""Any fitted classifier with a cut, in the form that feint's attackers take."""

import numpy as np
from sklearn.frozen import FrozenEstimator

from feint import InspectionPolicy, Threat
from feint.api.policy import fitted_policy
from feint.scores.rule import Curve, StepRule


def score_of(model, X):
    """The model's score, whose attacker may use the values in `X`."""
    policy = InspectionPolicy(FrozenEstimator(model), threat=Threat(adaptive_share=0))
    return fitted_policy(policy.fit(X)).rule.score


def from_cut(score, cut: float) -> StepRule:
    return StepRule(score, Curve(np.array([cut]), np.array([0.0, 1.0])))
