"""A hardened model's results in plain sentences and tables, for the terminal and for the page."""

from pathlib import Path

from feint.evaluation.classifier_figures import ClassifierFigures, Errors, ErrorTable
from feint.evaluation.comparison import DeletionComparison, HardenResult
from feint.evaluation.figures import Gain, Moments, Part, ShareTable
from feint.game.deletion import DeletionThreat
from feint.report import wording
from feint.report.wording import METHODS, percent, points, segment_table, table_line

_COLUMNS = "all", "malicious", "benign"


def deletions_in_words(threat: DeletionThreat) -> str:
    if threat.unit == 1:
        amount = f"any {threat.spendable:g} of the {threat.total:,.0f} features"
    else:
        amount = f"features worth {threat.deletions:g} of the {threat.total:,g} in all"
    whose = "every row" if threat.attacked == "both" else "each malicious row"
    if threat.noise:
        return (
            f"In {whose}, the attacker may put {amount} anywhere within ±{threat.noise:g}, scaled."
        )
    return f"From {whose}, the attacker may delete {amount}."


def fit_paragraphs(result: HardenResult, label: str, output: Path | None) -> list[str]:
    fitted, held = result.fitted, len(result.held_out.malicious)
    return [
        wording.labels_in_words(label, result.label_values),
        *_comparison(result.held_out, f"held-out rows ({result.held_out_by})"),
        f"Each was tuned on its error under attack (C = {fitted.settings.C:g}, and "
        f"{result.svm_penalty:.3g} for the SVM), without the {held:,} held-out rows. The final "
        f"model was then fitted to all {fitted.rows:,.0f} labelled rows. {wording.saving(output)}",
    ]


def audit_paragraphs(figures: ClassifierFigures, comparison: DeletionComparison) -> list[str]:
    lines, audited = _comparison(comparison, "rows"), figures["threats"][0]
    if audited["against"]:
        lines += ["", beside_other(audited["against"]["error"])]
    if audited["segments"]:
        segments = [
            (own, by_moment(own)["results"]["hardened"]["after"]) for own in audited["segments"]
        ]
        headings = {name: name for name in _COLUMNS}
        lines.append(segment_table(segments, "Error under attack", headings).rstrip())
    return lines


def findings(figures: ClassifierFigures) -> list[str]:
    audited, results = figures["threats"][0], figures["results"]
    own, by_class = results["hardened"], results["hardened"]["class_attacked_error"]
    benign = by_class["benign"]
    flags = "" if benign is None else f", and flags {percent(benign)} of benign rows"
    sentences = [
        f"Under the worst deletion, the model gets {percent(own['attacked_error'])} of rows wrong. "
        f"It misses {percent(by_class['malicious'])} of attacks{flags}.",
        f"If nothing is deleted, it gets {percent(own['error'])} wrong.",
    ]
    if svm := results.get("svm"):
        sentences.append(
            f"A linear SVM gets {percent(svm['error'])} wrong then, and "
            f"{percent(svm['attacked_error'])} under attack."
        )
    if (own["attacked_error"] or 0) >= (results["larger_class"]["error"] or 0):
        sentences.append("Under attack, the model does no better than always giving one answer.")
    against = audited["against"]
    return [*sentences, beside_other(against["error"])] if against else sentences


def beside_other(more_errors: Gain) -> str:
    gain, (low, high) = more_errors["gain"], more_errors["interval"]
    verdict = "more than" if low > 0 else "less than" if high < 0 else "about as often as"
    return (
        f"Under attack, this model errs {verdict} the other: {points(gain)} points (95% interval "
        f"{points(low)} to {points(high)})."
    )


def by_moment(table: ErrorTable) -> ShareTable:
    """The table as a policy's is laid out: by method, then before and after, then by column."""

    def moments(own: Errors[Part]) -> Moments[dict[str, Part]]:
        return {
            "before": {"all": own["error"], **own["class_error"]},
            "after": {"all": own["attacked_error"], **own["class_attacked_error"]},
        }

    return {
        **table,
        "results": {name: moments(own) for name, own in table["results"].items()},
        "intervals": {name: moments(own) for name, own in table["intervals"].items()},
    }


def _comparison(comparison: DeletionComparison, rows: str) -> list[str]:
    lines, outcomes = [], comparison.outcomes
    for title, attacked in ("Error as rows stand", False), ("Error under attack", True):
        lines.append(table_line(title, _COLUMNS, 11))
        for name, own in outcomes.items():
            error = own.attacked_error if attacked else own.error
            by_class = own.class_attacked_error if attacked else own.class_error
            shares = error, by_class["malicious"], by_class["benign"]
            lines.append(table_line(f"  {METHODS[name]}", map(percent, shares), 11))
    exact = all(outcome.exact for outcome in outcomes.values())
    notes = ["Every attack is exact." if exact else "The attacks are not exact."]
    if comparison.threat.noise:
        at_random = percent(outcomes["hardened"].random_error)
        notes.append(f"With random noise in place of the worst, feint's error is {at_random}.")
    notes.append(
        "Deletion does not cover features that an attacker adds, such as benign words. For that, "
        "use feint fit."
    )
    threat = deletions_in_words(comparison.threat)
    heading = f"On {len(comparison.malicious):,} {rows}:"
    return [threat, "", heading, "\n" + "\n".join(lines) + "\n", " ".join(notes)]
