"""A hardened model's whole audit. Most of it follows from the deletions that flip each row."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from feint.attacks.deletion import attacked_error
from feint.core.errors import InputError
from feint.core.progress import track
from feint.core.types import Bools, Floats, Ints, Rows
from feint.deletion.baseline import PENALTIES, linear_svm
from feint.deletion.fitted import FittedClassifier, LinearRule
from feint.evaluation.changes import Changes, unchanged
from feint.evaluation.classifier_figures import (
    CertificateShares,
    ClassifierFigures,
    ClassifierUnderThreat,
    DeletionPoint,
    Errors,
    ErrorTable,
)
from feint.evaluation.comparison import DeletionComparison, compare_classifiers
from feint.evaluation.deletions import certificates, deletions_to_misclassify, mistakes, respond
from feint.evaluation.figures import (
    ChangeFigures,
    Intervals,
    Part,
    SampleEvasion,
    Shares,
    certificate_figures,
)
from feint.evaluation.tables import Segments, mean_gain, share_and_interval
from feint.evaluation.two_fold import FEWEST
from feint.game.deletion import ROUNDING, Cases, Hyperplane
from feint.inspection.folds import deal, identities

_STEPS = 12  # at most, along N
_REACH = 3  # times the audited N


@dataclass(frozen=True)
class LabelledRows:
    rows: Rows
    malicious: Bools
    weight: Floats
    numbers: Ints  # of the rows, as the user counts them


@dataclass(frozen=True)
class _Mistakes:
    before: Bools  # whether each row is wrong
    after: Bools
    needed: Floats  # the least N at which each row is wrong
    exact: bool

    @classmethod
    def of(cls, linear: LinearRule, cases: Cases) -> "_Mistakes":
        before, after, exact = mistakes(linear, cases)
        needed, proven = deletions_to_misclassify(linear, cases)
        return cls(before, after, needed, exact and proven)


def audit_classifier(
    fitted: FittedClassifier,
    svm: Hyperplane | None,
    sample: LabelledRows,
    deletions: float | None,
    segments: Segments | None,
    other: tuple[FittedClassifier, Rows] | None,
    detailed: bool = True,
) -> tuple[ClassifierFigures, DeletionComparison]:
    """`results` have the form that `feint harden` gives them."""
    if not sample.weight @ sample.malicious > 0:
        raise InputError("No row is malicious, so there is no attack to measure.")
    linear, rows, weight = fitted.linear.under(deletions), sample.rows, sample.weight
    threat, cases = linear.threat, linear.cases(rows, sample.malicious, weight)
    held = compare_classifiers(linear, svm, cases)
    methods = {"hardened": _Mistakes.of(linear, cases)}
    if other is not None:
        theirs = other[0].linear.under(threat.deletions, threat.noise)
        theirs = replace(theirs, threat=replace(theirs.threat, attacked=threat.attacked))
        methods["against"] = _Mistakes.of(theirs, theirs.cases(other[1], sample.malicious, weight))
    if svm is not None:
        methods["svm"] = _Mistakes.of(replace(linear, plane=svm), cases)
    elif detailed and (crossed := _crossed_svm(linear, cases)):
        methods["svm"] = crossed
    grid = _grid(linear)
    smaller = sample.malicious == (held.outcomes["larger_class"].class_error["malicious"] == 1)
    constant = _Mistakes(smaller, smaller, np.where(smaller, 0.0, np.inf), True)
    table = partial(_table, methods | {"larger_class": constant}, sample)
    ours = methods["hardened"]
    parts = segments.split(weight / weight.sum(), sample.malicious) if segments else ()
    whole, (changes, evasions) = table(np.arange(len(weight))), _evasions(linear, sample, ours)
    audited: ClassifierUnderThreat = {
        "attacks": int(sample.malicious.sum()),
        "results": whole["results"],
        "intervals": whole["intervals"],
        "against": None,
        "segments": [{**segment, **table(own)} for segment, own in parts] or None,
        "by_deletions": [_errors_at(n, methods, sample) for n in grid.tolist()],
        "certificates": _certificate_shares(linear, sample, ~ours.before, grid[1:]),
        "changes": changes,
        "evasions": evasions,
    }
    if other is not None:
        more = ours.after.astype(float) - methods["against"].after
        audited["against"] = {"error": mean_gain(more, weight)}
    for name, outcome in held.outcomes.items():
        audited["results"][name]["random_error"] = outcome.random_error
    return {
        "kind": "hardened",
        "deletions": threat.deletions,
        "noise": threat.noise,
        "attacked": threat.attacked,
        "C": fitted.settings.C,
        "rows": len(weight),
        "attacks": audited["attacks"],
        "results": audited["results"],
        "fitted_deletions": fitted.linear.threat.deletions,
        "certificate": certificate_figures(fitted.certificate),
        "overlap": fitted.seen.shared(rows),
        "against_overlap": other[0].seen.shared(other[1]) if other else None,
        "baselines_saved": svm is not None,
        "by": segments.column if segments else None,
        "threats": [audited],
    }, held


def _errors(wrong: Bools, sample: LabelledRows, rows: Ints | slice) -> tuple[Shares, Intervals]:
    weight, malicious = sample.weight[rows], sample.malicious[rows]
    masses = {"all": weight, "malicious": weight * malicious, "benign": weight * ~malicious}
    found = {key: share_and_interval(mass * wrong[rows], mass) for key, mass in masses.items()}
    return {k: v[0] for k, v in found.items()}, {k: v[1] for k, v in found.items()}


def _both(before: dict[str, Part], after: dict[str, Part]) -> Errors[Part]:
    return {
        "error": before.pop("all"),
        "class_error": before,
        "attacked_error": after.pop("all"),
        "class_attacked_error": after,
    }


def _table(methods: dict[str, _Mistakes], sample: LabelledRows, rows: Ints) -> ErrorTable:
    table: ErrorTable = {"results": {}, "intervals": {}}
    for name, own in methods.items():
        before, after = _errors(own.before, sample, rows), _errors(own.after, sample, rows)
        table["results"][name] = {"exact": own.exact, **_both(before[0], after[0])}
        table["intervals"][name] = _both(before[1], after[1])
    return table


def _errors_at(
    deletions: float, methods: dict[str, _Mistakes], sample: LabelledRows
) -> DeletionPoint:
    point: DeletionPoint = {"deletions": deletions, "results": {}, "intervals": {}}
    for name, own in methods.items():
        wrong = own.needed <= deletions * (1 + ROUNDING)
        point["results"][name], point["intervals"][name] = _errors(wrong, sample, slice(None))
    return point


def _grid(linear: LinearRule) -> Floats:
    """Values of N from 0, in whole features where all have one value."""
    threat = linear.threat
    most = min(max(_REACH * threat.deletions, 6 * threat.total / len(linear.values)), threat.total)
    step = threat.unit * np.ceil(most / threat.unit / _STEPS) if threat.unit else most / _STEPS
    return step * np.arange(np.floor(most / step + 1e-9) + 1)


def _certificate_shares(
    linear: LinearRule, sample: LabelledRows, right: Bools, tops: Floats
) -> CertificateShares:
    """Of the rows that are right as they stand: the share up to each top, beyond, and never."""
    least = certificates(linear, sample.rows)
    bins = np.searchsorted(tops * (1 + ROUNDING), least) + np.isinf(least)

    def shares(own: Bools) -> list[float]:
        mass = np.bincount(bins[own & right], sample.weight[own & right], len(tops) + 2)
        return (mass / (mass.sum() or 1.0)).tolist()

    malicious = sample.malicious
    return {"up_to": tops.tolist(), "malicious": shares(malicious), "benign": shares(~malicious)}


def _evasions(
    linear: LinearRule, sample: LabelledRows, mistaken: _Mistakes
) -> tuple[ChangeFigures, list[SampleEvasion]]:
    """Of the attacks that get through only by deleting."""
    own = np.flatnonzero(sample.malicious & mistaken.after & ~mistaken.before)
    if not len(own):
        return unchanged(), []
    rows, value = sample.rows[own], sample.weight[own] / (sample.weight @ sample.malicious)
    edits, cost, _, exact = respond(linear, rows, np.ones(len(own), bool))
    changes = Changes(linear.schema, rows, value, edits)
    return {**changes.figures(), "exact": exact}, [
        {"row": int(sample.numbers[own[k]]), "cost": float(cost[k]), "edits": changes.of_row(k)}
        for k in changes.typical_rows().tolist()
    ]


def _crossed_svm(linear: LinearRule, cases: Cases) -> _Mistakes | None:
    """For a model file that holds no SVM: one tuned and fitted on each half, for the other."""
    count, ones = len(cases.upper), np.ones(len(cases.upper))
    quarter = deal(identities(cases.rows, ones), cases.upper.astype(float), ones, 4, 0)
    if np.bincount(2 * quarter + cases.upper, cases.weight > 0, 8).min() < FEWEST:
        return None

    def tuned(first: int) -> Hyperplane:
        fit, check = cases.take(quarter == first), cases.take(quarter == first + 1)
        penalty = min(
            PENALTIES, key=lambda c: attacked_error(linear_svm(fit, c), linear.threat, check)
        )
        return linear_svm(cases.take(quarter // 2 == first // 2), penalty)

    before, after = np.empty((2, count), bool)
    needed, exact = np.empty(count), True
    for first in track((0, 2), "Tuning the SVM"):
        unseen = quarter // 2 != first // 2
        part = _Mistakes.of(replace(linear, plane=tuned(first)), cases.take(unseen))
        before[unseen], after[unseen] = part.before, part.after
        needed[unseen], exact = part.needed, exact and part.exact
    return _Mistakes(before, after, needed, exact)
