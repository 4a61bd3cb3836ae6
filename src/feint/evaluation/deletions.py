"""A linear classifier under the deleting attacker."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from feint.attacks.deletion import attack, certify, scores_after
from feint.core.types import Bools, Floats, Rows
from feint.data.edits import Edits
from feint.deletion.fitted import LinearRule
from feint.game.deletion import ROUNDING, Cases


@dataclass(frozen=True)
class DeletionEvaluation:
    """Shares of rows that are misclassified.

    Attributes
    ----------
    error, attacked_error
        As the rows stand, and under the worst attack.
    random_error
        When the attacker chooses features as for deletion, and each lands at random in [−B, B].
    class_error, class_attacked_error
        For each class, by its label; NaN for a class without rows.
    exact
        Whether `attacked_error` is proven.
    """

    error: float
    attacked_error: float
    random_error: float
    class_error: dict[Any, float]
    class_attacked_error: dict[Any, float]
    exact: bool


def respond(
    linear: LinearRule, rows: Rows, malicious: Bools | None
) -> tuple[Edits, Floats, Bools, bool]:
    """The edits to the table, their cost, which rows end up misclassified, and whether exactly.

    Without labels, a row's class is the predicted one; or the malicious one, if only that attacks.
    """
    if malicious is None:
        everyone = linear.threat.attacked == "positive"
        malicious = (linear.curve(linear.score(rows)) == 1) | everyone
    cases = linear.cases(rows, malicious)
    found = attack(linear.plane, linear.threat, cases)
    spent = linear.threat.values[found.edits.column]
    cost = np.bincount(found.edits.row, spent, len(malicious)).astype(np.float64)
    return linear.features.edits(found.edits), cost, (found.scores > 0) != cases.upper, found.exact


def mistakes(linear: LinearRule, cases: Cases) -> tuple[Bools, Bools, bool]:
    """The rows that are wrong as they stand and under attack, and whether that is exact."""
    found = attack(linear.plane, linear.threat, cases, outcome_only=True)
    clean = linear.plane(cases.rows)
    return (clean > 0) != cases.upper, (found.scores > 0) != cases.upper, found.exact


def measure_errors(
    linear: LinearRule, classes: list[Any], cases: Cases, seed: int | None = 0
) -> DeletionEvaluation:
    """`classes` names the lower class and the upper one."""
    clean, attacked, exact = mistakes(linear, cases)

    def share(wrong: Bools, among: Bools | bool = True) -> float:
        weight = cases.weight * among
        return float(weight @ wrong / weight.sum()) if weight.any() else math.nan

    at_random, noise = share(attacked), linear.threat.noise
    if noise:  # it has a mean of 0, so the attacker expects most of the best deletion
        edits = attack(linear.plane, replace(linear.threat, noise=0.0), cases).edits
        landing = np.random.default_rng(seed).uniform(-noise, noise, len(edits.row))
        at_random = cases.error(
            scores_after(linear.plane, cases.rows, replace(edits, value=landing))
        )
    before, after = (
        {label: share(wrong, cases.upper == bool(side)) for side, label in enumerate(classes)}
        for wrong in (clean, attacked)
    )
    return DeletionEvaluation(share(clean), share(attacked), at_random, before, after, exact)


def certificates(linear: LinearRule, rows: Rows) -> Floats:
    """The least value that changes each row's prediction, or infinity."""
    return certify(linear.plane, linear.threat, linear.features.matrix(rows))[0]


def deletions_to_misclassify(linear: LinearRule, cases: Cases) -> tuple[Floats, bool]:
    """The least N at which each row is misclassified: 0 if it already is, or else infinity."""
    least, exact = certify(linear.plane, linear.threat, cases.rows)
    wrong = (linear.plane(cases.rows) > 0) != cases.upper
    return np.where(wrong, 0.0, np.where(cases.attacking, least, np.inf)), exact


def error_against(deletions: Floats, needed: Floats, weight: Floats) -> Floats:
    """The attacked error at each N, from the deletions that each row `needed` to be wrong."""
    order = np.argsort(needed)
    broken = np.searchsorted(needed[order], deletions * (1 + ROUNDING), "right")
    return np.append(0.0, np.cumsum(weight[order]))[broken] / weight.sum()
