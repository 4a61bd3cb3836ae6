"""A fit against an amount in up to five pieces, beside a fit in which it is one more column."""

from dataclasses import replace
from functools import partial

import polars as pl

from benchmarks.harness import report, side_by_side
from experiments.data import data_file
from feint import InspectionPolicy, Threat


def run() -> list[bool]:
    table = pl.read_parquet(data_file("payments.parquet")).drop("id", "time", "customer")
    cases = {
        "100,000 payments, history locked": (100_000, Threat(mutable=["amount"])),
        "20,000 payments, nothing locked": (20_000, Threat()),
    }
    met = []
    for name, (rows, threat) in cases.items():
        X, y = table[:rows].drop("fraud"), table[:rows]["fraud"]
        splitting = replace(threat, amount="amount", max_split=5, split_cost=0.1)
        fits = (InspectionPolicy(budget=0.02, threat=own).fit for own in (splitting, threat))
        times = side_by_side(*(partial(fit, X, y) for fit in fits), repeats=3)
        met.append(report(f"{name}: fit with an amount / without", *times, "s", 3))
    return met
