"""The public functions that attack a fitted policy, or a linear classifier."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from feint.api.classifier import DeletionRobustClassifier, fitted_classifier
from feint.api.own_model import threshold_of
from feint.api.policy import InspectionPolicy, fitted_policy, game_for
from feint.attacks.choice import evasions_of
from feint.attacks.measure import measure
from feint.core.errors import InputError
from feint.core.types import Bools, Floats, Ints, Rows
from feint.data.targets import as_labels, as_weights, malicious_rows
from feint.deletion.features import Features, column_values, threat_for
from feint.deletion.fitted import LinearRule
from feint.deletion.own_model import read_linear
from feint.deletion.training import positive_class
from feint.evaluation import deletions as deleting
from feint.evaluation.changes import evasions_in_words
from feint.game.game import amounts_of
from feint.game.pricing import price
from feint.game.threat import Threat
from feint.inspection.settings import RowValues, as_threat
from feint.scores.models.pipeline_parts import unwrap

_OWN_MODEL = (
    "To attack your own model as it is used today, give evaluate a cut or a budget, as in "
    "budget=0.05. For a policy over it, fit InspectionPolicy(FrozenEstimator(model))."
)


@dataclass(frozen=True)
class BestResponse:
    """What an adaptive attacker sends in place of each row.

    Attributes
    ----------
    X
        The rows as attacked, in the form in which they were given. Of a split payment, one piece.
    cost
        The total cost of each row's changes and pieces, or the value of the features that it
        deleted.
    payoff
        The share of its value that each attack earns: `decay(cost) · (1 − q)`, times the share of
        its amount that is sent. Against a classifier, 1 where the row ends up misclassified and 0
        elsewhere.
    exact
        Whether every row is a proven best response.
    certificate
        Against a classifier, the least value that changes each row's prediction, or infinity.
    amount, pieces
        If the threat has an amount, each row is sent as `pieces` payments of `amount` each. A
        refund, a zero or a missing amount stays as it is, and earns nothing.
    """

    X: Any
    cost: Floats
    payoff: Floats
    exact: bool
    certificate: Floats | None = None
    _describe: Callable[[], list[list[str]]] = field(default=list, repr=False, compare=False)
    amount: Floats | None = None
    pieces: Ints | None = None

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
    attacker takes the largest amount, in the fewest pieces, and then the cheapest.

    A hardened model, or any linear classifier, meets the deleting attacker, as in `evaluate`. It
    pushes each row away from its label in `y`. Without labels it pushes away from the predicted
    class, or from the malicious one where only that is attacked.
    """
    attacker = _given(deletions=deletions, noise=noise, feature_values=feature_values)
    attacker |= _given(attacked=attacked, pos_label=pos_label)
    if isinstance(policy, InspectionPolicy):
        _refuse(policy, y=y, **attacker)
        return _response_to_policy(policy, X, threat)
    _refuse(policy, threat=threat)
    problem = DeletionProblem.of(policy, X, y, attacker)
    schema, rows = problem.linear.schema, problem.rows
    edits, cost, wrong, exact = deleting.respond(problem.linear, rows, problem.malicious)
    payoff, certificate = wrong.astype(np.float64), deleting.certificates(problem.linear, rows)
    describe = partial(edits.describe, rows, schema)
    return BestResponse(edits.of_table(X, schema), cost, payoff, exact, certificate, describe)


def _response_to_policy(policy: InspectionPolicy, X: Any, threat: Threat | None) -> BestResponse:
    fitted = fitted_policy(policy)
    rule, rows = fitted.rule, fitted.rule.schema.rows(X)
    moves = fitted.moves(threat, rows)
    evasions = evasions_of(rule, rows, moves, policy.n_jobs)
    edits, pieces = evasions.edits(), evasions.pieces

    # Cost and payoff come from the rows as edited, so they owe nothing to the search.
    sent = edits.of_rows(rows)
    cost = price(moves, rows, edits).cost + moves.threat.split_cost * (pieces - 1)
    payoff = moves.decay(cost) * (1 - rule.curve(rule.score(sent, policy.n_jobs)))
    describe = partial(evasions_in_words, moves, rows, edits, pieces)
    table = edits.of_table(X, rule.schema)
    response = BestResponse(table, cost, payoff, evasions.exact, None, describe)
    if moves.amount is None:
        return response
    size, wanted = sent[:, [moves.amount]].toarray().ravel(), amounts_of(rows, moves.amount)
    share = np.divide(pieces * size, wanted, out=np.zeros(len(size)), where=wanted > 0)
    return replace(response, payoff=np.minimum(share, 1) * payoff, amount=size, pieces=pieces)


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
    cut: float | None = None,
    budget: float | None = None,
    deletions: float | None = None,
    noise: float | None = None,
    feature_values: Any = None,
    attacked: str | None = None,
    pos_label: Any = None,
    random_state: int | None = 0,
) -> Any:
    """Measure a policy or another model under attack. Use rows that it was not fitted to.

    A policy gives an `Evaluation`. Its `base_rate` applies, and the arguments up to
    `false_alarm_cost` are as in `InspectionPolicy.fit`. For the figures before anyone adapts, pass
    `threat=Threat(adaptive_share=0)`.

    Your own fitted model gives an `Evaluation` too, with `cut`, from which its rows are inspected,
    or with `budget`, the share of rows that its top scores get. A cut between 0 and 1 is a
    probability, if the model gives one; any other is a score.

    A classifier gives a `DeletionEvaluation`. The arguments from `deletions` on are as in
    `DeletionRobustClassifier`, and replace a hardened model's own. Any other linear model needs
    at least `deletions`. `random_state` seeds the noise behind `random_error`.
    """
    attacker = _given(deletions=deletions, noise=noise, feature_values=feature_values)
    attacker |= _given(attacked=attacked)
    values = RowValues(sample_weight, attack_value, false_alarm_cost)
    if cut is not None or budget is not None:
        for name in attacker:
            raise InputError(f"{name} is for an attack by deletion, which takes no cut or budget.")
        own = threshold_of(policy, X, y, as_threat(threat), values, traffic, cut, budget, pos_label)
        return measure(own.rule, own.games[0]).after()
    attacker |= _given(pos_label=pos_label)
    if isinstance(policy, InspectionPolicy):
        _refuse(policy, **attacker)
        game = game_for(policy, X, y, values, threat, traffic)
        return measure(fitted_policy(policy).rule, game).after()
    _refuse(policy, threat=threat, traffic=traffic)
    _refuse(policy, attack_value=attack_value, false_alarm_cost=false_alarm_cost)
    problem = DeletionProblem.of(policy, X, y, attacker)
    if problem.malicious is None:
        raise InputError("evaluate needs the rows' labels, y.")
    weight = as_weights(sample_weight, len(problem.malicious))
    cases = problem.linear.cases(problem.rows, problem.malicious, weight)
    return deleting.measure_errors(problem.linear, problem.classes, cases, random_state)


@dataclass(frozen=True)
class DeletionProblem:
    """A model, and rows for it."""

    linear: LinearRule
    classes: list[Any]
    rows: Rows
    malicious: Bools | None

    @classmethod
    def of(cls, model: Any, X: Any, y: Any, given: dict[str, Any]) -> "DeletionProblem":
        """`given` are the caller's arguments for the attacker. They replace a hardened model's."""
        model, values = unwrap(model), None
        own: dict[str, Any] = {"noise": 0.0, "attacked": "both"}
        if isinstance(model, DeletionRobustClassifier):
            fitted = fitted_classifier(model)
            features, plane, classes = fitted.linear.features, fitted.linear.plane, fitted.classes
            threat, values = fitted.linear.threat, fitted.linear.values
            own = {"deletions": threat.deletions, "noise": threat.noise}
            own |= {"attacked": threat.attacked, "pos_label": model.pos_label}
        elif "deletions" in given:
            schema, plane, classes = read_linear(model, X)
            features = Features(schema)
        else:
            raise InputError(
                f"Say how the {type(model).__name__} is to be attacked. {_OWN_MODEL} For a linear "
                "model, you may instead say how much the attacker may delete, as in deletions=3."
            )
        own |= given
        rows = features.schema.rows(X)
        count = rows.shape[0]
        upper = None if y is None else malicious_rows(as_labels(y, count), classes, 1) == 1
        if values is None or "feature_values" in own:
            values = column_values(own.get("feature_values"), features, rows, upper, np.ones(count))
        threat = threat_for(features, values, own["deletions"], own["noise"], own["attacked"])
        positive = positive_class(classes, own.get("pos_label"), own["attacked"])
        malicious = None if upper is None else upper == bool(positive)
        return cls(LinearRule(features, plane, positive, values, threat), classes, rows, malicious)


def _given(**arguments: Any) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}


def _refuse(model: Any, **arguments: Any) -> None:
    if given := list(_given(**arguments)):
        if isinstance(model, InspectionPolicy):
            raise InputError(f"{given[0]} applies to a classifier, not to an InspectionPolicy.")
        raise InputError(
            f"{given[0]} applies to an InspectionPolicy, not to a {type(model).__name__} by "
            f"itself. {_OWN_MODEL}"
        )
