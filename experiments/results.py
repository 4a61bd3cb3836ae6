"""The held-out figures of `feint fit` on public data, over five splits, beside the best baseline.

Each split is that of one `--seed`. The baseline that is best on average is the rival, so it is
chosen with the held-out rows in view, which can only favour it.
"""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from experiments.data import data_file
from experiments.spread import mean_and_range
from feint import FeintWarning, Threat
from feint.data.table_options import TableOptions
from feint.inspection.settings import PolicySettings
from feint.io.options import FileOptions
from feint.io.tables import read_table
from feint.report.comparison_wording import method_names
from feint.workflows.fit import try_out
from feint.workflows.labelled import labelled_table

SPLITS = 5


class Setting(NamedTuple):
    file: str
    options: TableOptions
    policy: PolicySettings


def _at(budget: float, base_rate: float | None = None) -> PolicySettings:
    return PolicySettings(budget=budget, threat=Threat(), base_rate=base_rate)


SETTINGS = {
    "Spambase": Setting("spambase.csv", TableOptions(label="spam"), _at(0.3)),
    "TUANDROMD": Setting("tuandromd.csv.gz", TableOptions(label="Label"), _at(0.3)),
    "Claims": Setting(
        "carclaims.csv.gz",
        TableOptions(label="FraudFound", ignore=("PolicyNumber", "Year")),
        _at(0.05),
    ),
    "NSL-KDD": Setting(
        "nsl-kdd-train20.csv.gz",
        TableOptions(label="label", negative=("normal",), ignore=("difficulty",)),
        _at(0.02, base_rate=0.01),
    ),
    "SMS": Setting("SMSSpamCollection", TableOptions(label="1", text=("2",)), _at(0.067)),
    "Enron": Setting(
        "enron-spam.parquet",
        TableOptions(
            label="label", text=("subject", "text"), ignore=("source", "part", "seq", "date")
        ),
        _at(0.25),
    ),
    "SpamAssassin": Setting(
        "spamassassin.tar.gz", TableOptions(label="folder", positive=("spam", "spam_2")), _at(0.15)
    ),
}
FIGURES = [
    ("before", "inspected"),
    ("before", "caught"),
    ("after", "caught"),
    ("after", "caught_worst"),
    ("after", "stopped"),
]
HEAD = """\
| Data, budget | Method | Inspected | Caught before | Caught after | Caught, worst ties | Stopped |
|---|---|--:|--:|--:|--:|--:|"""


def comparisons(setting: Setting, splits: int) -> list:
    table = read_table(data_file(setting.file), FileOptions(), setting.options.columns)
    read = labelled_table(table, setting.options, setting.policy, None, None)
    seeded = (replace(read.settings, random_state=seed) for seed in range(splits))
    return [try_out(replace(read, settings=own)).comparisons[0] for own in seeded]


def lines(title: str, found: list) -> list[str]:
    """feint, the baseline that stops most, and the one that catches most while nobody adapts."""
    names = method_names(found[0])

    def each(name, moment, figure):
        return [own["results"][name][moment][figure] for own in found]

    rivals = [name for name in names if name != "policy"]
    strongest = max(rivals, key=lambda name: np.mean(each(name, "after", "stopped")))
    static = max(rivals, key=lambda name: np.mean(each(name, "before", "caught")))
    rows = []
    for name in dict.fromkeys(["policy", strongest, static]):
        cells = " | ".join(mean_and_range(each(name, *figure)) for figure in FIGURES)
        doubt = "" if all(each(name, "after", "exact")) else " (not exact)"
        rows.append(f"| {'' if rows else title} | {names[name]}{doubt} | {cells} |")
    return rows


def run(out: Path, small: bool) -> None:
    rows = [HEAD]
    for name, setting in SETTINGS.items():
        if small and name != "SMS":
            continue
        with warnings.catch_warnings(action="ignore", category=FeintWarning):
            found = comparisons(setting, 2 if small else SPLITS)
        rows += (own := lines(f"{name}, {100 * setting.policy.budget:g}%", found))
        print(*own, sep="\n", flush=True)
    (out / "results.md").write_text("\n".join(rows) + "\n", "utf-8")
