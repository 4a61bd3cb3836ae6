"""A hardened model's findings in plain sentences."""

from feint.evaluation.records import Figures
from feint.report.summary import points, share

_MOMENTS = {"before": "error", "after": "attacked_error"}


def findings(figures: Figures) -> list[str]:
    study, results = figures["threats"][0], figures["results"]
    own, by_class = results["hardened"], results["hardened"]["class_attacked_error"]
    flags = (
        ""
        if by_class["benign"] is None
        else f", and flags {share(by_class['benign'])} of benign rows"
    )
    sentences = [
        f"Under the worst deletion, the model gets {share(own['attacked_error'])} of rows wrong. "
        f"It misses {share(by_class['malicious'])} of attacks{flags}.",
        f"If nothing is deleted, it gets {share(own['error'])} wrong.",
    ]
    if svm := results.get("svm"):
        sentences.append(
            f"A linear SVM gets {share(svm['error'])} wrong then, and "
            f"{share(svm['attacked_error'])} under attack."
        )
    if own["attacked_error"] >= results["larger_class"]["error"]:
        sentences.append("Under attack, the model does no better than always giving one answer.")
    return [*sentences, beside_other(study)] if study["against"] else sentences


def beside_other(study: Figures) -> str:
    gain, (low, high) = study["against"]["error"]["gain"], study["against"]["error"]["interval"]
    verdict = "more than" if low > 0 else "less than" if high < 0 else "about as often as"
    return (
        f"Under attack, this model errs {verdict} the other: {points(gain)} points (95% interval "
        f"{points(low)} to {points(high)})."
    )


def by_moment(table: Figures) -> Figures:
    """The table as a policy's is laid out: by method, then before and after, then by column."""
    return table | {
        part: {
            name: {when: {"all": own[key], **own[f"class_{key}"]} for when, key in _MOMENTS.items()}
            for name, own in table[part].items()
        }
        for part in ("results", "intervals")
    }
