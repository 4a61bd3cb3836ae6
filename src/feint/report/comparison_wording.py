"""A policy beside its baselines, in the tables and sentences that `fit` and `audit` share."""

import math
from collections.abc import Sequence

from feint.evaluation.figures import Comparison, EvaluationFigures
from feint.evaluation.setting_figures import ActionSetting, Money
from feint.report.wording import METHODS, amount, is_exact, percent, setting, table_line

HEADINGS = {
    "caught": "caught",
    "forfeited": "forfeited",
    "stopped": "stopped",
    "inspected_after": "inspected",
    "precision": "precision",
}
_MOMENTS = "Before attackers adapt", "After they adapt"
_AHEAD = 0.0005  # of the attacks' value: the least lead that a table shows
_MORE = 1.05  # times the policy's inspections


def method_names(comparison: Comparison, own_model: bool = False) -> dict[str, str]:
    """Each row's title, with the model whose score it uses."""
    models = comparison["models"]
    names = {
        name: f"{METHODS[name]}, {models[name]}" if name in models else METHODS[name]
        for name in comparison["results"]
    }
    return names | ({"policy": "Your model today"} if own_model else {})


def whole(money: Money | None, counts_attacks: bool) -> str:
    """What the figures are shares of."""
    if money is not None:
        return "the money wanted"
    return "attacks" if counts_attacks else "the attacks' value"


def of_money(money: Money | None) -> str:
    if money is None:
        return ""
    return (
        "Caught, forfeited and stopped are in money: shares of the "
        f"{amount(money['wanted'])} in {money['column']!r} that these attacks wanted."
    )


def of_split_payments(comparison: Comparison) -> str:
    """Nothing, unless attackers raise the policy's inspections by sending more payments."""
    own = comparison["results"]["policy"]
    before, after = own["before"]["inspected_after"], own["after"]["inspected_after"]
    if comparison["money"] is None or after <= _MORE * before:
        return ""
    return (
        f"Once attackers split their payments, there are more to inspect: {percent(after)} of "
        f"today's rows in place of {percent(before)}. A capacity would limit that."
    )


def pays_for_alarms(comparison: Comparison) -> bool:
    results = comparison["results"]
    losses = losses_under_attack(comparison).items()
    return any(loss + results[name]["after"]["stopped"] > 1 + 1e-9 for name, loss in losses)


def losses_under_attack(comparison: Comparison) -> dict[str, float]:
    return {name: both["after"] for name, both in comparison["losses"].items()}


def best_baseline(comparison: Comparison) -> str:
    losses = losses_under_attack(comparison)
    return min(
        (name for name in losses if name not in ("policy", "against")), key=losses.__getitem__
    )


def of_winning_baseline(comparison: Comparison) -> str:
    """Nothing, unless a baseline does better under attack."""
    results, rival = comparison["results"], best_baseline(comparison)
    ours, theirs = results["policy"], results[rival]
    losses = losses_under_attack(comparison)
    if losses[rival] > losses["policy"] - _AHEAD:
        return ""
    lead = f"stops {percent(theirs['after']['stopped'])}, and feint's policy "
    lead += percent(ours["after"]["stopped"])
    if pays_for_alarms(comparison):
        lead = f"has a loss of {percent(losses[rival])}, and feint's policy one of "
        lead += percent(losses["policy"])
    sentence = f'A baseline wins here. Under attack, "{method_names(comparison)[rival]}" {lead}.'
    spent = theirs["before"]["inspected"], ours["before"]["inspected"]
    if spent[0] > _MORE * spent[1]:
        sentence += f" It also inspects more: {percent(spent[0])} against {percent(spent[1])}."
    if not theirs["after"]["exact"]:
        sentence += " The attack on it is not exact, so it may do worse than that."
    return sentence


def budget_in_words(budget: float, actions: Sequence[ActionSetting] | None) -> str:
    if not actions:
        return f"a budget of {setting(budget)}"
    parts = [f"{setting(b)} to {own['name']}" for own in actions if (b := own["budget"])]
    if len(parts) < 2:
        return f"a budget of {parts[0]}" if parts else "no budget"
    return f"budgets of {', '.join(parts[:-1])} and {parts[-1]}"


def comparison_paragraphs(
    comparison: Comparison,
    count: int,
    rows: str,
    budget: float,
    base_rate: float | None,
    actions: Sequence[ActionSetting] | None = None,
    own_model: bool = False,
) -> list[str]:
    results, names = comparison["results"], method_names(comparison, own_model)
    headings = [*HEADINGS.values(), *["loss"] * (costly := pays_for_alarms(comparison))]
    lines, width = [], max(map(len, [*names.values(), *_MOMENTS])) + 2
    for title, adapted in zip(_MOMENTS, (False, True), strict=True):
        lines.append(_line(title, headings, width))
        for name, both in results.items():
            own = both["after"] if adapted else both["before"]
            loss = comparison["losses"][name]["after" if adapted else "before"]
            line = _line(f"  {names[name]}", _cells(own, loss)[: len(headings)], width)
            lines.append(line if own["exact"] else f"{line}  not exact")

    policy, subject = results["policy"], "your model" if own_model else "feint"
    notes = [
        of_money(comparison["money"]),
        f"Caught is attack value that {'an action stops' if actions else 'is inspected'}. "
        "Forfeited is what attackers give up to evade, and rests on the assumed delta.",
        "Loss is what is not stopped, plus the cost of false alarms." * costly,
        of_split_payments(comparison),
        f"If ties between evasions go against it, {subject} catches "
        f"{percent(policy['after']['caught_worst'])}.",
        "Every attack is exact."
        if is_exact(results)
        else "Where a row is not exact, attackers may do better. The others are exact.",
    ]
    spent = [(budget, policy["before"]["inspected"])]
    if actions:
        shares = policy["before"]["by_action"]
        spent = [(own["budget"] or 1.0, shares[own["name"]]["inspected"]) for own in actions]
    if any(used > 1.2 * most + 3 * math.sqrt(most * (1 - most) / count) for most, used in spent):
        notes.append("The policy overspends here: these rows are unlike those that set its budget.")
    rate = "" if base_rate is None else f", reweighted to {setting(base_rate)} attacks"
    heading = f"On {count:,} {rows}{rate}, with {budget_in_words(budget, actions)}:"
    paragraphs = ["", heading, "\n" + "\n".join(lines) + "\n", " ".join(filter(None, notes))]
    if actions:
        paragraphs += [action_table(policy["after"], actions), of_action_table(comparison["money"])]
    return paragraphs


def action_rows(after: EvaluationFigures, actions: Sequence[ActionSetting]) -> list[list[str]]:
    """The headings, and then a row for each action."""
    rows = [["Each action", "budget", "traffic", "caught", "precision", "benign hit", "one more"]]
    for action in actions:
        own, budget = after["by_action"][action["name"]], action["budget"]
        shares = own["inspected"], own["caught"], own["precision"], own["false_alarms"]
        limit, price = (
            ("none", "-") if budget is None else (setting(budget), amount(action["budget_price"]))
        )
        rows.append([action["name"], limit, *map(percent, shares), price])
    return rows


def action_table(after: EvaluationFigures, actions: Sequence[ActionSetting]) -> str:
    head, *rows = action_rows(after, actions)
    width = max(len(row[0]) for row in (head, *rows)) + 2
    lines = [table_line(head[0], head[1:], 11, width)]
    lines += [table_line(f"  {name}", cells, 11, width) for name, *cells in rows]
    return "\n" + "\n".join(lines) + "\n"


def of_action_table(money: Money | None) -> str:
    return (
        "Benign hit is the share of honest rows that meet the action. One more is the "
        f"{'money' if money else 'attack value'} that one more use of its budget would save, net "
        "of false alarms."
    )


def _cells(own: EvaluationFigures, loss: float) -> list[str]:
    shares = own["caught"], own["forfeited"], own["stopped"], own["inspected_after"]
    return list(map(percent, (*shares, own["precision"], loss)))


def _line(title: str, cells: Sequence[str], width: int) -> str:
    """As narrow as the headings allow, so that a line fits a terminal."""
    sizes = [len(heading) + 1 for heading in (*HEADINGS.values(), "  loss")]
    return f"{title:{width}}" + "".join(f"{c:>{n}}" for c, n in zip(cells, sizes, strict=False))
