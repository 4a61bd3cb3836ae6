"""The money lost on simulated payments, by the default policy and by top expected losses.

Each split trains on half of the payments, and tests on the next fifth. The rival gets as many
inspections as feint spends there. Its attacker tries only some sizes, while feint's is exact.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl

import feint
from experiments.data import data_file
from experiments.spread import mean_and_range
from feint.core.types import Floats

STARTS = 0.0, 0.075, 0.15, 0.225, 0.3  # of each split's training rows, as a share of the table
SPLIT_COST = 0.1
HEAD = (
    "| Most pieces | Budget | All adapt: feint | All adapt: rival | Nobody adapts: feint "
    "| Nobody adapts: rival | feint's load, once they split |\n|---|---|--:|--:|--:|--:|--:|"
)


def rival_losses(
    risk: Callable[[pl.DataFrame], Floats], X: pl.DataFrame, y: pl.Series, spend: float, most: int
) -> tuple[float, float]:
    """The share of the money that passes its cut, while nobody adapts and once all do."""
    cut = np.quantile(risk(X) * X["amount"].to_numpy(), 1 - spend)
    attacks = X.filter(y == 1)
    wanted, pieces = attacks["amount"].to_numpy(), np.arange(1, most + 1)
    earned = []
    for share in np.union1d(np.geomspace(0.001, 1, 300), 1 / pieces):
        passes = risk(attacks.with_columns(amount=share * wanted)) * share * wanted < cut
        kept = (pieces * share * np.exp(-SPLIT_COST * (pieces - 1)))[pieces * share < 1 + 1e-9]
        earned.append(passes * kept.max())
    return earned[-1] @ wanted / wanted.sum(), np.max(earned, axis=0) @ wanted / wanted.sum()


def one_split(train: pl.DataFrame, test: pl.DataFrame) -> list[tuple[float, ...]]:
    X, y, later, truth = train.drop("fraud"), train["fraud"], test.drop("fraud"), test["fraud"]
    settings = {"learning_rate": 0.05, "num_leaves": 15, "colsample_bytree": 0.8, "verbose": -1}
    data = lightgbm.Dataset(X.to_numpy(), y.to_numpy())
    booster = lightgbm.train({"objective": "binary", **settings}, data, 200)

    def risk(rows: pl.DataFrame) -> Floats:
        return np.asarray(booster.predict(rows.to_numpy()))

    results = []
    for most, budget in product((1, 5), (0.01, 0.03)):
        threat = feint.Threat(mutable=[], amount="amount", max_split=most, split_cost=SPLIT_COST)
        policy = feint.InspectionPolicy(budget=budget, threat=threat).fit(X, y)
        before, after = (
            feint.evaluate(policy, later, truth, threat=own)
            for own in (replace(threat, adaptive_share=0), threat)
        )
        theirs = rival_losses(risk, later, truth, before.inspected, most)
        ours = 1 - before.stopped, 1 - after.stopped, after.inspected_after / after.inspected
        results.append((most, budget, *ours, *theirs))
    return results


def run(out: Path, small: bool) -> None:
    table = pl.read_parquet(data_file("payments.parquet")).drop("id", "time", "customer")
    table, starts = (table[::10], STARTS[:1]) if small else (table, STARTS)
    ends = (np.add.outer(starts, [0, 0.5, 0.7]) * len(table)).astype(int).tolist()
    results = np.array([one_split(table[first:cut], table[cut:stop]) for first, cut, stop in ends])
    lines = [HEAD]
    for most, budget, ours_before, ours, load, theirs_before, theirs in results.transpose(1, 2, 0):
        losses = " | ".join(map(mean_and_range, (ours, theirs, ours_before, theirs_before)))
        lines.append(f"| {most[0]:g} | {budget[0]:.0%} | {losses} | {load.mean():.1f} |")
    print(*lines, sep="\n")
    (out / "money.md").write_text("\n".join(lines) + "\n", "utf-8")
