"""What `feint demo` prints. It fits one screen."""

from feint.evaluation.figures import Comparison
from feint.evaluation.setting_figures import action_settings
from feint.inspection.fitted import FittedPolicy
from feint.report.comparison_wording import action_table, method_names
from feint.report.wording import is_exact, percent, table_line


def demo_paragraphs(comparison: Comparison, fitted: FittedPolicy, rows: int) -> list[str]:
    results, names = comparison["results"], method_names(comparison)
    losses = {
        name: (both["before"], both["after"])
        for name, both in comparison["losses"].items()
        if name != "at_random"
    }
    ours = losses.pop("policy")
    today = min(losses.values())  # the best while nobody adapts
    head = f"Loss on {rows:,} unseen payments"
    lines = [table_line(head, ["nobody adapts", "they adapt"], 15, 36)]
    for name, own in (*sorted(losses.items(), key=lambda pair: pair[1]), ("policy", ours)):
        lines.append(table_line(f"  {names[name]}", map(percent, own), 15, 36))
    actions = action_settings(fitted.settings.actions, fitted.action_prices) or []
    return [
        "A bank can block, review or challenge a payment. A fraudster can ask for less, split it, "
        "or change its channel, hour and country. Loss is the fraud that passes plus the cost of "
        "false alarms, as a share of the money that fraudsters wanted.",
        "\n" + "\n".join(lines) + "\n",
        f"Evasion costs today's thresholds {_points(today[1] - today[0])}, and feint wins back "
        f"{_points(today[1] - ours[1])}. While nobody adapts, its price is "
        f"{_points(ours[0] - today[0])}. "
        + ("Every attack is exact." if is_exact(results) else "Not every attack is exact."),
        action_table(results["policy"]["after"], actions),
    ]


def _points(share: float) -> str:
    return f"{100 * share:.1f} points"
