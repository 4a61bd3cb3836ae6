"""A fit with three actions beside a fit with one, over feint's own score and over a user's."""

from functools import partial

import polars as pl
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import report, side_by_side
from experiments.actions import ACTIONS
from experiments.data import data_file
from feint import InspectionPolicy, Threat


def run() -> list[bool]:
    accounts = pl.read_csv(data_file("social-honeypot.csv.gz"), infer_schema_length=None)
    payments = pl.read_parquet(data_file("payments.parquet")).drop("id", "time", "customer")
    tables = {
        "accounts": (accounts, "spam", Threat(mutable=["Len*", "Num*Tweets", "Tweet*"])),
        "payments": (payments, "fraud", Threat(mutable=["amount"])),
    }
    met = []
    for name, (table, label, threat) in tables.items():
        X, y = table.drop(label).fill_nan(0).fill_null(0), table[label]
        regression = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)
        for score, model in ("own score", None), ("frozen model", FrozenEstimator(regression)):
            three = InspectionPolicy(model, actions=ACTIONS, threat=threat)
            one = InspectionPolicy(model, budget=0.1, threat=threat)
            times = side_by_side(partial(three.fit, X, y), partial(one.fit, X, y), repeats=3)
            met.append(report(f"{name}, {score}: three actions / one", *times, "s", 2))
    return met
