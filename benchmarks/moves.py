"""A fit against ten overlapping moves beside a fit against the same columns, one at a time."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from benchmarks.harness import report, side_by_side
from experiments.data import data_file
from feint import InspectionPolicy, Move, Threat

MOVES = 10
STORY = r"^(Month|WeekOf|DayOf|Accident|Fault|Police|Witness|NumberOfSupp)"


def chained_moves(X: pl.DataFrame, names: list[str]) -> list[Move]:
    """Each sets one column to its commonest value and copies the next two.

    So each shares a column with the next, or with more where the names wrap around.
    """
    moves = []
    for k, cost in enumerate(np.resize([1.0, 1.5, 2.0], MOVES)):
        first, *others = (names[(2 * k + place) % len(names)] for place in range(3))
        usual = X[first].mode().sort()[0]
        moves.append(Move(f"move {k}", cost=cost, set={first: usual}, columns=others))
    return moves


def tables() -> dict[str, tuple[pl.DataFrame, pl.Series, Threat]]:
    mail = pl.read_csv(data_file("spambase.csv"), infer_schema_length=None)
    claims = pl.read_csv(data_file("carclaims.csv.gz")).drop("PolicyNumber", "Year")
    story = claims.select(pl.selectors.matches(STORY)).columns
    return {
        "spambase": (mail.drop("spam"), mail["spam"], Threat(delta=0.3)),
        "claims": (
            claims.drop("FraudFound"),
            claims["FraudFound"] == "Yes",
            Threat(delta=0.3, mutable=story),
        ),
    }


def run() -> list[bool]:
    met = []
    for name, (X, y, threat) in tables().items():
        moves = chained_moves(X, list(threat.mutable or X.columns))
        linked = InspectionPolicy(budget=0.2, threat=replace(threat, moves=moves))
        plain = InspectionPolicy(budget=0.2, threat=threat)
        times = side_by_side(partial(linked.fit, X, y), partial(plain.fit, X, y), repeats=3)
        met.append(report(f"{name}: fit with {MOVES} moves / without", *times, "s", 3))
    return met
