"""The held-out loss of a policy with three actions, beside the best tuned ladder of thresholds.

Each split is that of one `feint fit --seed`. The ladder that is best on average is the rival.
"""

import warnings
from pathlib import Path

import numpy as np

from experiments.results import SPLITS, Setting, comparisons
from experiments.spread import mean_and_range
from feint import Action, FeintWarning, Threat
from feint.data.table_options import TableOptions
from feint.inspection.settings import PolicySettings
from feint.report.comparison_wording import method_names

ACTIONS = (
    Action("block", false_alarm_cost=5.0, false_alarm_share=0.1),
    Action("review", budget=0.01),
    Action("challenge", budget=0.1, stops=0.6, false_alarm_cost=0.2),
)
SETTINGS = {
    "Accounts": Setting(
        "social-honeypot.csv.gz",
        TableOptions(label="spam"),
        PolicySettings(
            budget=0.11,
            actions=ACTIONS,
            threat=Threat(mutable=["Len*", "Num*Tweets", "Tweet*"]),
            base_rate=0.1,
        ),
    ),
    "Payments": Setting(
        "payments.parquet",
        TableOptions(label="fraud", ignore=("id", "time", "customer")),
        PolicySettings(budget=0.11, actions=ACTIONS, threat=Threat(mutable=[], amount="amount")),
    ),
}
HEAD = """\
| Data | Method | Reviewed | Challenged | Loss before | Loss after |
|---|---|--:|--:|--:|--:|"""


def lines(title: str, found: list) -> list[str]:
    names = method_names(found[0])

    def losses(name, moment):
        return [own["losses"][name][moment] for own in found]

    def shares(name, action):
        return [own["results"][name]["before"]["by_action"][action]["inspected"] for own in found]

    rivals = [name for name in names if name != "policy"]
    rows = []
    for name in "policy", min(rivals, key=lambda name: np.mean(losses(name, "after"))):
        figures = [shares(name, "review"), shares(name, "challenge")]
        figures += [losses(name, "before"), losses(name, "after")]
        exact = all(own["results"][name]["after"]["exact"] for own in found)
        method = names[name] + " (not exact)" * (not exact)
        cells = " | ".join(map(mean_and_range, figures))
        rows.append(f"| {'' if rows else title} | {method} | {cells} |")
    return rows


def run(out: Path, small: bool) -> None:
    rows = [HEAD]
    for name, setting in list(SETTINGS.items())[: 1 if small else None]:
        with warnings.catch_warnings(action="ignore", category=FeintWarning):
            found = comparisons(setting, 1 if small else SPLITS)
        rows += (own := lines(name, found))
        print(*own, sep="\n", flush=True)
    (out / "actions.md").write_text("\n".join(rows) + "\n", "utf-8")
