"""A hardened model beside a linear SVM, and beside always answering the larger class."""

from dataclasses import dataclass, replace

import numpy as np

from feint.attacks.deletion.attacker import Cases, Hyperplane
from feint.core.errors import warn
from feint.core.types import Bools, Floats, Rows
from feint.deletion.linear import Linear
from feint.evaluation.deletions import DeletionEvaluation, breaking_points, measure
from feint.game.deletion import DeletionThreat

_COLLAPSE = 0.02  # a class is predicted for at most this share of the rows that it has


@dataclass(frozen=True)
class Contest:
    """The keys are "hardened", "svm" and "larger_class"; classes are "benign" and "malicious"."""

    threat: DeletionThreat
    malicious: Bools
    weight: Floats
    outcomes: dict[str, DeletionEvaluation]
    breaking: dict[str, Floats]  # the least N at which each row is wrong; see `error_against`


def contest(
    linear: Linear,
    svm: Hyperplane | None,
    rows: Rows,
    malicious: Bools,
    weight: Floats | None = None,
) -> Contest:
    """All meet the threat of `linear`. It warns if that answers all but always the same."""
    cases = linear.cases(rows, malicious, weight)
    larger = 1.0 if np.average(cases.upper, weights=cases.weight) > 0.5 else -1.0
    planes = {
        "hardened": linear.plane,
        "svm": svm,
        "larger_class": Hyperplane(np.zeros_like(linear.plane.weights), larger),
    }
    models = {name: replace(linear, plane=plane) for name, plane in planes.items() if plane}
    classes = ["benign", "malicious"][:: 1 if linear.positive else -1]
    _warn_of_collapse(linear, classes, cases)
    return Contest(
        linear.threat,
        malicious,
        cases.weight,
        {name: measure(model, classes, cases) for name, model in models.items()},
        {name: breaking_points(model, cases)[0] for name, model in models.items()},
    )


def _warn_of_collapse(linear: Linear, classes: list[str], cases: Cases) -> None:
    """Its weights are not zero then, so only its answers show it."""
    predicted = linear.plane(cases.rows) > 0
    for side in False, True:
        due = (cases.upper == side).sum()
        if due and (predicted == side).sum() <= _COLLAPSE * due:
            remedy = "Allow fewer deletions"
            if linear.threat.attacked == "both":
                remedy += ", or let only malicious rows delete (--attacked positive)"
            warn(
                f"The model has collapsed to a constant: it calls all or nearly all rows "
                f"{classes[not side]}. {remedy}. If one class is rare, weight its rows up."
            )
