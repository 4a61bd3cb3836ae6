"""Public tables in which the sender can change only some columns, with attacks made rare."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier

from experiments.data import data_file

LOCKED_TABLES = "accounts", "sites", "connections", "claims"
_STORY = "^(Month|WeekOf|DayOf|Accident|Fault|Police|Witness|NumberOfSupp)"


class LockedTable(NamedTuple):
    X: pd.DataFrame
    y: pd.Series
    locked: list[str]
    budget: float


def locked_table(name: str, share: float = 2 / 3) -> LockedTable:
    """This share of the table's rows. The budget is a tenth above the share of attacks."""
    X, y, mutable, rate = _read(name)
    benign = y.index[~y]
    attacks = y[y].sample(min(y.sum(), round(len(benign) * rate / (1 - rate))), random_state=0)
    rows = np.random.default_rng(0).permutation(benign.union(attacks.index))
    rows = rows[: int(share * len(rows))]
    X = X.loc[rows].astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    X.columns = X.columns.str.replace(":", "_")  # which LightGBM refuses in a name
    return LockedTable(X, y[rows], X.columns[~mutable].tolist(), 1.1 * rate)


def lightgbm(**options: object) -> LGBMClassifier:
    """The rival that a good team would train."""
    usual = {"n_estimators": 200, "learning_rate": 0.05, "num_leaves": 15, "colsample_bytree": 0.8}
    return LGBMClassifier(**usual | options, n_jobs=1, verbose=-1)


def _read(name: str) -> tuple[pd.DataFrame, pd.Series, np.ndarray, float]:
    """The features, the labels, which columns can change, and the share of attacks to keep."""
    if name == "accounts":  # the owner writes the profile and the tweets
        X = pd.read_csv(data_file("social-honeypot.csv.gz")).drop_duplicates()
        y = X.pop("spam") == 1
        return X, y, X.columns.str.match("Len|Tweet|Num(Daily)?Tweets"), 0.1
    if name == "sites":  # others record the last seven columns
        X = pd.read_csv(data_file("phishing-sites.csv.gz")).drop_duplicates()
        y = X.pop("status") == "phishing"
        return X, y, np.arange(X.shape[1]) < X.shape[1] - 7, 0.2
    if name == "connections":  # the sender shapes the length and the content of one connection
        X = pd.read_csv(data_file("nsl-kdd-train20.csv.gz")).drop(columns="difficulty")
        y = X.pop("label") != "normal"
        return X, y, np.isin(np.arange(X.shape[1]), [0, *range(4, 22)]), 0.1
    X = pd.read_csv(data_file("carclaims.csv.gz")).drop(columns=["PolicyNumber", "Year"])
    y = X.pop("FraudFound") == "Yes"
    return X, y, X.columns.str.match(_STORY), 0.06
