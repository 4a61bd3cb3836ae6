"""The public functions that attack a fitted policy, or a linear classifier."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from feint.columns.targets import as_weights
from feint.core.errors import InputError
from feint.core.types import Floats
from feint.evaluation import deletions as deleting
from feint.evaluation.deletions import Attacker, Scene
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
        The total cost of each row's changes, or the value of the features that it deleted.
    payoff
        `decay(cost) · (1 − q)` for each attacked row. Against a classifier, 1 where the row ends
        up misclassified and 0 elsewhere.
    exact
        Whether every row is a proven best response.
    certificate
        Against a classifier, the least value that changes each row's prediction, or infinity.
    """

    X: Any
    cost: Floats
    payoff: Floats
    exact: bool
    certificate: Floats | None = None
    _describe: Callable[[], list[list[str]]] = field(default=list, repr=False, compare=False)

    @cached_property
    def edits(self) -> list[list[str]]:
        """Each row's changes in words."""
        return self._describe()


def best_response(
    policy: Any,
    X: Any,
    y: Any = None,
    *,
    threat: Threat | None = None,
    deletions: float | None = None,
    noise: float | None = None,
    feature_values: Any = None,
    attacked: str | None = None,
    pos_label: Any = None,
) -> BestResponse:
    """Attack every row of `X`.

    A policy meets the fitted threat, or `threat`. Of evasions whose payoffs are within 1e-6, the
    attacker takes the cheapest.

    A hardened model, or any linear classifier, meets the deleting attacker, as in `evaluate`. It
    pushes each row away from its label in `y`. Without labels it pushes away from the predicted
    class, or from the malicious one where only that is attacked.
    """
    attacker = Attacker(deletions, noise, feature_values, attacked, pos_label)
    if not isinstance(policy, InspectionPolicy):
        _refuse(policy, threat=threat)
        scene = Scene.of(policy, X, y, attacker)
        schema, rows = scene.linear.schema, scene.rows
        edits, cost, wrong, exact = deleting.respond(scene.linear, rows, scene.malicious)
        payoff, certificate = wrong.astype(np.float64), deleting.certificates(scene.linear, rows)
    else:
        _refuse(policy, y=y, **vars(attacker))
        fitted = fitted_of(policy)
        rule, moves, schema = fitted.rule, fitted.moves(threat), fitted.rule.schema
        rows = schema.rows(X)
        evasions = rule.attack(rows, moves, policy.n_jobs)
        edits, exact, certificate = evasions.edits(), evasions.exact, None

        # Cost and payoff come from the rows as edited, so they owe nothing to the search.
        cost = np.bincount(edits.row, moves.cost[edits.column], rows.shape[0]).astype(np.float64)
        inspected = rule.curve(rule.score(edits.of_rows(rows), policy.n_jobs))
        payoff = moves.decay(cost) * (1 - inspected)
    describe = partial(edits.describe, rows, schema)
    return BestResponse(edits.of_table(X, schema), cost, payoff, exact, certificate, describe)


def evaluate(
    policy: Any,
    X: Any,
    y: Any,
    *,
    threat: Threat | None = None,
    sample_weight: Any = None,
    traffic: Any = None,
    attack_value: Any = None,
    false_alarm_cost: Any = None,
    deletions: float | None = None,
    noise: float | None = None,
    feature_values: Any = None,
    attacked: str | None = None,
    pos_label: Any = None,
    random_state: int | None = 0,
) -> Any:
    """Measure a policy or a linear classifier under attack. Use rows that it was not fitted to.

    A policy gives an `Evaluation`. Its `base_rate` applies, and the arguments up to
    `false_alarm_cost` are as in `InspectionPolicy.fit`. For the figures before anyone adapts, pass
    `threat=Threat(adaptive_share=0)`.

    A classifier gives a `DeletionEvaluation`. The arguments from `deletions` on are as in
    `DeletionRobustClassifier`, and replace a hardened model's own. Any other linear model needs
    at least `deletions`. `random_state` seeds the noise behind `random_error`.
    """
    attacker = Attacker(deletions, noise, feature_values, attacked, pos_label)
    if isinstance(policy, InspectionPolicy):
        _refuse(policy, **vars(attacker))
        fitted, values = fitted_of(policy), RowValues(sample_weight, attack_value, false_alarm_cost)
        return fitted.trial(X, y, values, traffic, threat, policy.n_jobs).run(fitted.rule)
    stakes = {"attack_value": attack_value, "false_alarm_cost": false_alarm_cost}
    _refuse(policy, threat=threat, traffic=traffic, **stakes)
    scene = Scene.of(policy, X, y, attacker)
    if scene.malicious is None:
        raise InputError("evaluate needs the rows' labels, y.")
    weight = as_weights(sample_weight, len(scene.malicious))
    cases = scene.linear.cases(scene.rows, scene.malicious, weight)
    return deleting.measure(scene.linear, scene.classes, cases, random_state)


def _refuse(model: Any, **arguments: Any) -> None:
    if given := [name for name, value in arguments.items() if value is not None]:
        if isinstance(model, InspectionPolicy):
            raise InputError(f"{given[0]} applies to a classifier, not to an InspectionPolicy.")
        raise InputError(
            f"{given[0]} applies to an InspectionPolicy, not to a {type(model).__name__}. To use "
            "it on your own model, fit InspectionPolicy(FrozenEstimator(model)) first."
        )
