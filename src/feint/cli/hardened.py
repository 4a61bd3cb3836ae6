"""A hardened model's results, in plain words and as JSON."""

from pathlib import Path
from typing import Any

import numpy as np

from feint.cli import wording
from feint.data.table_options import LabelValue
from feint.deletion.fitted import Hardened
from feint.evaluation.contest import Contest
from feint.evaluation.deletions import DeletionEvaluation, error_against
from feint.evaluation.figures import certificate_figures, known, label_figures
from feint.report.phrases import deleter, percent
from feint.workflows.harden import HardenResult

_METHODS = {
    "hardened": "feint's hardened model",
    "svm": "Linear SVM",
    "larger_class": "Always the larger class",
}
_CLASSES = ("malicious", "benign")


def fit_paragraphs(result: HardenResult, label: str, output: Path | None) -> list[str]:
    fitted, held = result.fitted, len(result.held_out.malicious)
    done = f"Saved to {output}." if output else "Add -o FILE to save it."
    return [
        wording.labels(label, result.label_values),
        *paragraphs(result.held_out, f"held-out rows ({result.held_out_by})"),
        f"Each was tuned on its error under attack (C = {fitted.settings.C:g}, and "
        f"{result.svm_penalty:.3g} for the SVM), without the {held:,} held-out rows. The final "
        f"model was then fitted to all {fitted.rows:,.0f} labelled rows. {done}",
    ]


def fit_document(result: HardenResult, notes: list[str]) -> dict[str, Any]:
    extras = {"held_out": result.held_out_by, "svm_C": result.svm_penalty}
    return document(result.fitted, result.held_out, result.label_values, notes) | extras


def paragraphs(contest: Contest, rows: str = "rows") -> list[str]:
    lines = []
    for title, figure in ("Error as rows stand", "error"), ("Error under attack", "attacked_error"):
        lines.append(f"{title:28}" + "".join(f"{name:>11}" for name in ("all", *_CLASSES)))
        for name, outcome in contest.outcomes.items():
            by_class = getattr(outcome, f"class_{figure}")
            shares = getattr(outcome, figure), *(by_class[meaning] for meaning in _CLASSES)
            lines.append(f"  {_METHODS[name]:26}" + "".join(f"{percent(x):>11}" for x in shares))
    exact = all(outcome.exact for outcome in contest.outcomes.values())
    notes = ["Every attack is exact." if exact else "The attacks are not exact."]
    if contest.threat.noise:
        at_random = percent(contest.outcomes["hardened"].random_error)
        notes.append(f"With random noise in place of the worst, feint's error is {at_random}.")
    notes.append(
        "Deletion does not cover features that an attacker adds, such as benign words. For that, "
        "use feint fit."
    )
    heading = f"On {len(contest.malicious):,} {rows}:"
    return [deleter(contest.threat), "", heading, "\n" + "\n".join(lines) + "\n", " ".join(notes)]


def document(
    fitted: Hardened, contest: Contest, labels: list[LabelValue], notes: list[str]
) -> dict[str, Any]:
    threat = contest.threat
    # Up to three times N, in whole features where values are equal.
    steps = np.linspace(0, 3 * max(threat.deletions, threat.unit), 13)
    steps = np.unique(threat.unit * np.round(steps / threat.unit) if threat.unit else steps)
    steps = steps[steps < threat.total]
    return {
        "deletions": threat.deletions,
        "noise": threat.noise,
        "attacked": threat.attacked,
        "C": fitted.settings.C,
        "labels": label_figures(labels),
        "rows": len(contest.malicious),
        "attacks": int(contest.malicious.sum()),
        "results": {name: _errors(outcome) for name, outcome in contest.outcomes.items()},
        "error_against_deletions": {"deletions": steps.tolist()}
        | {
            name: error_against(steps, breaking, contest.weight).tolist()
            for name, breaking in contest.breaking.items()
        },
        "certificate": certificate_figures(fitted.certificate),
        "warnings": notes,
    }


def _errors(outcome: DeletionEvaluation) -> dict[str, Any]:
    before, after = outcome.class_error, outcome.class_attacked_error
    return {
        "error": known(outcome.error),
        "attacked_error": known(outcome.attacked_error),
        "random_error": known(outcome.random_error),
        "class_error": {name: known(share) for name, share in before.items()},
        "class_attacked_error": {name: known(share) for name, share in after.items()},
        "exact": outcome.exact,
    }
