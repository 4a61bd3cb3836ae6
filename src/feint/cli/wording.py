"""Results in plain words."""

import math
from itertools import compress
from pathlib import Path

import numpy as np

from feint.attacks.utility import Evaluation
from feint.columns.schema import Schema
from feint.core.errors import listed
from feint.core.types import Bools
from feint.threat.moves import Moves
from feint.workflows.comparison import Comparison
from feint.workflows.fit import FitResult
from feint.workflows.labels import LabelValue

_METHODS = {
    "policy": "feint's policy",
    "top_scores": "Top scores",
    "constant_rate": "Constant rate above a cut",
    "at_random": "At random",
}
_HEADINGS = ("caught", "forfeited", "stopped", "inspected", "precision")


def percent(share: float) -> str:
    if math.isnan(share):
        return "-"
    return f"{share:.2%}" if 5e-5 < share < 0.00995 else f"{abs(share):.1%}"


def setting(share: float) -> str:
    return f"{100 * share:.3g}%"


def labels(column: str, values: list[LabelValue]) -> str:
    parts = []
    for meaning in "malicious", "benign", "unlabelled":
        if own := [entry for entry in values if entry.meaning == meaning]:
            names = listed((entry.value for entry in own), 25)
            parts.append(f"{names} as {meaning} ({sum(entry.rows for entry in own):,} rows)")
    return f"In {column!r}, read {'; '.join(parts)}."


def threat(moves: Moves, schema: Schema) -> str:
    rules, mutable = moves.threat, moves.mutable

    def names(mask: Bools) -> str:
        return listed(compress(map(schema.name, range(schema.width)), mask), 4)

    if not mutable.any():
        return "The attacker may change no column."
    if mutable.all():
        columns = f"all {schema.width:,} columns" if schema.width > 1 else names(mutable)
    elif 2 * mutable.sum() > schema.width:
        columns = f"every column but {names(~mutable)}"
    else:
        columns = f"only {names(mutable)}"
    unusual = mutable & (moves.cost != 1)
    change = "each change" if rules.decay == "exponential" else "the first change"
    sentences = [
        f"The attacker may change {columns}.",
        f"At delta = {rules.delta:g}, {change}{' of cost 1' if unusual.any() else ''} costs the "
        f"attacker {1 - moves.decay(np.ones(1))[0]:.0%} of the payoff.",
    ]
    if unusual.any():
        sentences.append(f"Other costs apply to {names(unusual)}.")
    if (one_way := mutable & (moves.direction != 0)).any():
        sentences.append(f"It can move {names(one_way)} one way only.")
    if rules.max_changes is not None:
        sentences.append(f"An attack changes at most {rules.max_changes} of the columns.")
    if rules.adaptive_share < 1:
        sentences.append(f"{setting(rules.adaptive_share)} of attackers adapt.")
    return " ".join(sentences)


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
    return f"  {_METHODS[name]:26}{cells}"


def budget(result: FitResult) -> str:
    fitted = result.saved.fitted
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
        left = settings.budget - result.spent > 1e-6
        first += f"{', and leaves budget' if left else ''}: more reviews {why}."
    return f"{first} A budget of {setting(fitted.sufficient_budget)} does within one point as well."


def fitting(result: FitResult, output: Path | None) -> str:
    total = sum(entry.rows for entry in result.label_values)
    done = f"Saved to {output}." if output else "Add -o FILE to save it."
    return (
        f"These figures are of a bounded score and its curve, fitted to the other "
        f"{total - result.held_out.rows:,} rows. The final policy was fitted the same way to all "
        f"{total:,}. {done}"
    )
