"""Results in plain words."""

import math
from pathlib import Path

from feint.attacks.measure import Evaluation
from feint.core.errors import listed
from feint.data.table_options import LabelValue
from feint.report.phrases import METHODS, percent, setting
from feint.scores.protocol import needs_model
from feint.workflows.comparison import Comparison
from feint.workflows.fit import FitResult

_HEADINGS = ("caught", "forfeited", "stopped", "inspected", "precision")


def labels(column: str, values: list[LabelValue]) -> str:
    parts = []
    for meaning in "malicious", "benign", "unlabelled":
        if own := [entry for entry in values if entry.meaning == meaning]:
            names = listed((entry.value for entry in own), 25)
            parts.append(f"{names} as {meaning} ({sum(entry.rows for entry in own):,} rows)")
    return f"In {column!r}, read {'; '.join(parts)}."


def comparison(result: Comparison, rows: str, budget: float, base_rate: float | None) -> list[str]:
    policy = result.outcomes["policy"]
    exact = all(outcome.after.exact for outcome in result.outcomes.values())
    rate = "" if base_rate is None else f", reweighted to {setting(base_rate)} attacks"
    lines = []
    for title, moment in ("Before attackers adapt", "before"), ("After they adapt", "after"):
        lines.append(f"{title:28}" + "".join(f"{heading:>10}" for heading in _HEADINGS))
        lines += [_line(name, getattr(both, moment)) for name, both in result.outcomes.items()]
    notes = (
        "Caught is attack value that is inspected. Forfeited is what attackers give up to evade, "
        "and rests on the assumed delta. If ties between evasions go against it, feint catches "
        f"{percent(policy.after.caught_worst)}. "
        + ("Every attack is exact." if exact else "The attacks are not exact.")
    )
    heading = f"On {result.rows:,} {rows}{rate}, with a budget of {setting(budget)}:"
    noise = 3 * math.sqrt(budget * (1 - budget) / result.rows)
    if policy.before.inspected > 1.2 * budget + noise:
        notes += " The policy overspends here: these rows are unlike those that set its budget."
    return ["", heading, "\n" + "\n".join(lines) + "\n", notes]


def _line(name: str, figures: Evaluation) -> str:
    shares = figures.caught, figures.forfeited, figures.stopped, figures.inspected_after
    cells = "".join(f"{percent(share):>10}" for share in (*shares, figures.precision))
    return f"  {METHODS[name]:26}{cells}"


def budget(result: FitResult) -> str:
    fitted = result.fitted
    settings, price = fitted.settings, fitted.budget_price
    if price > 0:
        gain = f"{price:,.4g} in attack value"
        if result.counts_attacks:
            gain = f"{percent(price)} of an attack"
        net = ", net of false alarms" if result.pays_for_alarms else ""
        first = f"The budget is spent, and the last review stops {gain}{net}."
    else:
        why = (
            "would cost more in false alarms than they stop"
            if result.pays_for_alarms
            else "would stop no more attacks"
        )
        first = f"The policy inspects {percent(result.spent)} of rows"
        left = settings.budget - result.spent > 1e-6 and settings.budget_confidence is None
        first += f"{', and leaves budget' if left else ''}: more reviews {why}."
    return f"{first} A budget of {setting(fitted.sufficient_budget)} does within one point as well."


def unknowns(result: FitResult, target: float | None) -> list[str]:
    fitted, sentences = result.fitted, []
    settings = fitted.settings
    if target is not None:
        sentences.append(
            f"The smallest budget that stops {setting(target)} of the attacks' value, on the "
            f"rows of the fit, is {setting(settings.budget)}."
        )
    if len(settings.threats) > 1:
        sentences.append(
            f"Under none of the {len(settings.threats)} threats does the policy give up more than "
            f"{100 * fitted.certificate.upper:.1f} points of utility beside that threat's own best."
        )
    if settings.budget_confidence is not None:
        sentences.append(
            f"So that the budget holds on new traffic with {setting(settings.budget_confidence)} "
            f"confidence, the policy inspects {percent(result.spent)} of these rows."
        )
    if settings.override is not None:
        sentences.append(
            f"Every row that scores {settings.override:g} or more is inspected, which costs "
            f"{100 * fitted.override_cost:.1f} points of utility."
        )
    return sentences


def fitting(result: FitResult, output: Path | None) -> str:
    total, fitted = sum(entry.rows for entry in result.label_values), result.fitted
    done = f"Saved to {output}." if output else "Add -o FILE to save it."
    if output and needs_model(fitted.rule.score):
        done += " The file cannot hold your model, so give --model to decide, audit and serve too."
    if result.frozen:
        done = f"If your model was trained on any of these rows, the figures flatter it. {done}"
    what = "a bounded score and its curve" if fitted.own_score else "a curve over your model"
    what = what if fitted.settings.basis == "score" else "a mix of parities"
    return (
        f"These figures are of {what}, "
        f"fitted to the other {total - result.held_out[0].rows:,} rows. The final policy was "
        f"fitted the same way to all {total:,}. {done}"
    )
