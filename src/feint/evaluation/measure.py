"""The public functions that attack a fitted policy."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from feint.attacks.utility import Evaluation
from feint.core.types import Floats
from feint.inspection.arguments import RowValues
from feint.inspection.policy import InspectionPolicy, fitted_of
from feint.threat.threat import Threat


@dataclass(frozen=True)
class BestResponse:
    """What an adaptive attacker sends in place of each row.

    Attributes
    ----------
    X
        The rows as attacked, in the form in which they were given.
    cost
        The total cost of each row's changes.
    payoff
        `decay(cost) · (1 − q)` for each attacked row.
    exact
        Whether every row is a proven best response.
    """

    X: Any
    cost: Floats
    payoff: Floats
    exact: bool


def best_response(
    policy: InspectionPolicy, X: Any, *, threat: Threat | None = None
) -> BestResponse:
    """Attack every row of `X`, under the fitted threat or under `threat`.

    Of evasions whose payoffs are within 1e-6, the attacker takes the cheapest.
    """
    fitted = fitted_of(policy)
    rule, moves = fitted.rule, fitted.moves(threat)
    rows = rule.schema.rows(X)
    evasions = rule.attack(rows, moves, policy.n_jobs)
    edits = evasions.edits()

    # Cost and payoff come from the rows as edited, so they owe nothing to the search.
    cost = np.bincount(edits.row, moves.cost[edits.column], rows.shape[0]).astype(np.float64)
    payoff = moves.decay(cost) * (1 - rule.curve(rule.score(edits.of_rows(rows), policy.n_jobs)))
    return BestResponse(edits.of_table(X, rule.schema), cost, payoff, evasions.exact)


def evaluate(
    policy: InspectionPolicy,
    X: Any,
    y: Any,
    *,
    threat: Threat | None = None,
    sample_weight: Any = None,
    traffic: Any = None,
    attack_value: Any = None,
    false_alarm_cost: Any = None,
) -> Evaluation:
    """Measure a policy under attack. Use rows that played no part in its fit.

    The policy's `base_rate` applies, and the other arguments are as in `InspectionPolicy.fit`.
    For the figures before anyone adapts, pass `threat=Threat(adaptive_share=0)`.
    """
    fitted, values = fitted_of(policy), RowValues(sample_weight, attack_value, false_alarm_cost)
    return fitted.trial(X, y, values, traffic, threat, policy.n_jobs).run(fitted.rule)
