"""A hardened model's whole audit. Nearly all of it follows from each row's breaking point."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from feint.attacks.deletion.attacker import Cases, Hyperplane, attacked_error
from feint.core.errors import InputError
from feint.core.progress import track
from feint.core.types import Bools, Floats, Ints, Rows
from feint.deletion.baseline import PENALTIES, linear_svm
from feint.deletion.fitted import Hardened
from feint.deletion.linear import Linear
from feint.evaluation.changes import Changes, unchanged
from feint.evaluation.contest import Contest, contest
from feint.evaluation.deletions import breaking_points, certificates, mistakes, respond
from feint.evaluation.figures import certificate_figures
from feint.evaluation.halves import FEWEST
from feint.evaluation.intervals import share_and_interval
from feint.evaluation.records import Figures
from feint.evaluation.segments import Segments
from feint.game.deletion import ROUNDING
from feint.inspection.folds import deal, identities

_STEPS = 12  # at most, along N
_REACH = 3  # times the audited N


@dataclass(frozen=True)
class Labelled:
    rows: Rows
    malicious: Bools
    weight: Floats
    numbers: Ints  # of the rows, as the user counts them


@dataclass(frozen=True)
class _Record:
    before: Bools  # whether each row is wrong
    after: Bools
    breaking: Floats  # the least N at which each row is wrong
    exact: bool

    @classmethod
    def of(cls, linear: Linear, cases: Cases) -> "_Record":
        before, after, exact = mistakes(linear, cases)
        breaking, proven = breaking_points(linear, cases)
        return cls(before, after, breaking, exact and proven)


def audit_hardened(
    fitted: Hardened,
    svm: Hyperplane | None,
    sample: Labelled,
    deletions: float | None,
    segments: Segments | None,
    other: tuple[Hardened, Rows] | None,
    detailed: bool = True,
) -> tuple[Figures, Contest]:
    """`results` have the form that `feint harden` gives them."""
    if not sample.weight @ sample.malicious > 0:
        raise InputError("No row is malicious, so there is no attack to measure.")
    linear, rows, weight = fitted.linear.under(deletions), sample.rows, sample.weight
    threat, cases = linear.threat, linear.cases(rows, sample.malicious, weight)
    held = contest(linear, svm, rows, sample.malicious, weight)
    records = {"hardened": _Record.of(linear, cases)}
    if other is not None:
        theirs = other[0].linear.under(threat.deletions, threat.noise)
        theirs = replace(theirs, threat=replace(theirs.threat, attacked=threat.attacked))
        records["against"] = _Record.of(theirs, theirs.cases(other[1], sample.malicious, weight))
    if svm is not None:
        records["svm"] = _Record.of(replace(linear, plane=svm), cases)
    elif detailed and (crossed := _crossed_svm(linear, cases)):
        records["svm"] = crossed
    grid = _grid(linear)
    by_deletions = [{"deletions": n, **_errors_at(n, records, sample)} for n in grid.tolist()]
    smaller = sample.malicious == (held.outcomes["larger_class"].class_error["malicious"] == 1)
    constant = _Record(smaller, smaller, np.where(smaller, 0.0, np.inf), True)
    table = partial(_table, records | {"larger_class": constant}, sample)

    study = {
        **table(np.arange(len(weight))),
        "against": other and _gain(records["hardened"], records["against"], weight),
        "segments": segments and segments.figures(weight / weight.sum(), table),
        "by_deletions": by_deletions,
        "certificates": _spread(linear, sample, ~records["hardened"].before, grid[1:]),
        **_evasions(linear, sample, records["hardened"]),
    }
    for name, outcome in held.outcomes.items():
        study["results"][name]["random_error"] = outcome.random_error
    figures = {
        "kind": "hardened",
        "deletions": threat.deletions,
        "noise": threat.noise,
        "attacked": threat.attacked,
        "C": fitted.settings.C,
        "rows": len(weight),
        "attacks": study["attacks"],
        "results": study["results"],
        "fitted_deletions": fitted.linear.threat.deletions,
        "certificate": certificate_figures(fitted.certificate),
        "overlap": fitted.seen.shared(rows),
        "against_overlap": other and other[0].seen.shared(other[1]),
        "baselines_saved": svm is not None,
        "by": segments and segments.column,
        "threats": [study],
    }
    return figures, held


def _errors(wrong: Bools, sample: Labelled, rows: Ints | slice) -> tuple[Figures, Figures]:
    weight, malicious = sample.weight[rows], sample.malicious[rows]
    masses = {"all": weight, "malicious": weight * malicious, "benign": weight * ~malicious}
    found = {key: share_and_interval(mass * wrong[rows], mass) for key, mass in masses.items()}
    return {k: v[0] for k, v in found.items()}, {k: v[1] for k, v in found.items()}


def _table(records: dict[str, _Record], sample: Labelled, rows: Ints) -> Figures:
    results: Figures = {name: {"exact": record.exact} for name, record in records.items()}
    intervals: Figures = {name: {} for name in records}
    for name, record in records.items():
        for key, wrong in ("error", record.before), ("attacked_error", record.after):
            for kept, found in zip((results, intervals), _errors(wrong, sample, rows), strict=True):
                kept[name] |= {key: found.pop("all"), f"class_{key}": found}
    attacks = int(sample.malicious[rows].sum())
    return {"attacks": attacks, "results": results, "intervals": intervals}


def _errors_at(deletions: float, records: dict[str, _Record], sample: Labelled) -> Figures:
    found = {
        name: _errors(record.breaking <= deletions * (1 + ROUNDING), sample, slice(None))
        for name, record in records.items()
    }
    return {
        "results": {name: both[0] for name, both in found.items()},
        "intervals": {name: both[1] for name, both in found.items()},
    }


def _gain(ours: _Record, theirs: _Record, weight: Floats) -> Figures:
    more = ours.after.astype(float) - theirs.after
    gain, interval = share_and_interval(weight * more, weight, (-1, 1))
    return {"error": {"gain": gain, "interval": interval}}


def _grid(linear: Linear) -> Floats:
    """Values of N from 0, in whole features where all have one value."""
    threat = linear.threat
    most = min(max(_REACH * threat.deletions, 6 * threat.total / len(linear.values)), threat.total)
    step = threat.unit * np.ceil(most / threat.unit / _STEPS) if threat.unit else most / _STEPS
    return step * np.arange(np.floor(most / step + 1e-9) + 1)


def _spread(linear: Linear, sample: Labelled, right: Bools, tops: Floats) -> Figures:
    """Of the rows that are right as they stand: the share up to each top, beyond, and never."""
    least = certificates(linear, sample.rows)
    bins = np.searchsorted(tops * (1 + ROUNDING), least) + np.isinf(least)
    found: Figures = {"up_to": tops.tolist()}
    for name, own in ("malicious", sample.malicious & right), ("benign", ~sample.malicious & right):
        mass = np.bincount(bins[own], sample.weight[own], len(tops) + 2)
        found[name] = (mass / (mass.sum() or 1.0)).tolist()
    return found


def _evasions(linear: Linear, sample: Labelled, record: _Record) -> Figures:
    """Of the attacks that get through only by deleting."""
    own = np.flatnonzero(sample.malicious & record.after & ~record.before)
    if not len(own):
        return {"changes": unchanged(), "evasions": []}
    rows, value = sample.rows[own], sample.weight[own] / (sample.weight @ sample.malicious)
    edits, cost, _, exact = respond(linear, rows, np.ones(len(own), bool))
    changes = Changes(linear.schema, rows, value, edits)
    return {
        "changes": changes.figures() | {"exact": exact},
        "evasions": [
            {"row": int(sample.numbers[own[k]]), "cost": float(cost[k]), "edits": changes.of_row(k)}
            for k in changes.typical_rows().tolist()
        ],
    }


def _crossed_svm(linear: Linear, cases: Cases) -> _Record | None:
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
    breaking, exact = np.empty(count), True
    for first in track((0, 2), "Tuning the SVM"):
        unseen = quarter // 2 != first // 2
        part = _Record.of(replace(linear, plane=tuned(first)), cases.take(unseen))
        before[unseen], after[unseen] = part.before, part.after
        breaking[unseen], exact = part.breaking, exact and part.exact
    return _Record(before, after, breaking, exact)
