"""The default policy beside the rivals that cannot be evaded, on tables where those exist.

They are LightGBM on the locked columns alone and, where changes go one way, a monotone LightGBM.
Each rival may inspect as many of the test rows as feint does.
"""

import warnings
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.model_selection import train_test_split

from benchmarks.peers.rules import SPLITS, Part, print_rows, score_of
from experiments.data import data_file
from feint import FeintWarning, InspectionPolicy, Threat, evaluate
from feint.attacks.measure import AttackedScores
from feint.inspection.baselines import constant_rate, top_scores

DELTAS = 0.3, 1.0


class Case(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    budget: float
    locked: list[str]
    rising: bool = False  # whether the other columns can only rise

    def threat(self, delta: float) -> Threat:
        rising = [name for name in self.X if self.rising and name not in self.locked]
        return Threat(delta=delta, immutable=self.locked, increase_only=rising)


def case(X, malicious, share, budget, mutable, rising=False) -> Case:
    """With attacks dropped at random until they are at most `share` of the rows."""
    y = np.asarray(malicious, int)
    odds = share / (1 - share) / (y.mean() / (1 - y.mean()))
    kept = (y == 0) | (np.random.default_rng(1).random(len(y)) < odds)
    X = X[kept].astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    return Case(X, y[kept], budget, [name for name in X if name not in mutable], rising)


def cases():
    def read(name):
        return pd.read_csv(data_file(name)).drop_duplicates()

    rows = read("social-honeypot.csv.gz")
    tweets = rows.filter(regex="^(Len|NumTweets|NumDailyTweets|Tweet)")
    yield "Accounts", case(rows.drop(columns="spam"), rows["spam"], 0.1, 0.08, tweets)
    rows = read("phishing-sites.csv.gz")
    page = rows.loc[:, :"whois_registered_domain"].iloc[:, :-1]
    yield "Sites", case(rows.drop(columns="status"), rows["status"] == "phishing", 0.2, 0.16, page)
    rows = read("nsl-kdd-train20.csv.gz")
    content = ["duration", *rows.loc[:, "src_bytes":"is_guest_login"]]
    X = rows.drop(columns=["label", "difficulty"])
    yield "Connections", case(X, rows["label"] != "normal", 0.1, 0.11, content)
    rows = read("carclaims.csv.gz")
    story = rows.filter(regex="^(Month|WeekOf|DayOf|Accident|Fault|Police|Witness|NumberOfSupp)")
    X = rows.drop(columns=["FraudFound", "PolicyNumber", "Year"])
    yield "Claims", case(X, rows["FraudFound"] == "Yes", 0.5, 0.1, story)
    rows = read("spambase.csv")
    X = rows.drop(columns="spam").set_axis([f"x{j}" for j in range(rows.shape[1] - 1)], axis=1)
    yield "Spambase, rising", case(X, rows["spam"], 0.5, 0.35, X, rising=True)


def boosted(X, y, **options):
    options |= {"n_estimators": 200, "learning_rate": 0.05, "num_leaves": 15}
    return LGBMClassifier(colsample_bytree=0.8, n_jobs=1, verbose=-1, **options).fit(X, y)


def one_split(own: Case, seed: int):
    """Each δ's methods, with their figures before and after attackers adapt."""
    X, test, y, labels = train_test_split(own.X, own.y, stratify=own.y, random_state=seed)
    score, part = score_of(boosted(X, y), X), Part(test, labels)
    attacked = AttackedScores.of(score, part.game(score, own.threat(DELTAS[0])))
    if own.rising:
        name, columns = "LightGBM, monotone", list(X)
        safe = boosted(X, y, monotone_constraints=[1] * X.shape[1])
    else:
        name, columns = "LightGBM, locked columns", own.locked
        safe = boosted(X[columns], y)

    for delta in DELTAS:
        threat, static = own.threat(delta), Threat(adaptive_share=0)
        policy = InspectionPolicy(budget=own.budget, threat=threat).fit(X, y)
        ours = [evaluate(policy, test, labels, threat=met) for met in (static, threat)]
        game = part.game(score, threat, spent := ours[0].inspected)
        attacked = attacked.under(game.moves)
        figures = {"feint": ours}
        figures[name] = [evaluate(safe, test[columns], labels, budget=spent, threat=static)] * 2
        # The constant rate is tuned on the test rows themselves, which can only favour it.
        for method, curve in ("LightGBM", top_scores), ("LightGBM, constant rate", constant_rate):
            measured = attacked.measure(curve(game, attacked), game)
            figures[method] = [measured.before(), measured.after()]
        yield delta, figures


def run(only: str | None = None) -> None:
    for name, own in cases():
        if only not in (None, name):
            continue
        found = defaultdict(list)
        with warnings.catch_warnings(action="ignore", category=FeintWarning):
            for seed in range(SPLITS):
                for delta, figures in one_split(own, seed):
                    found[delta].append(figures)
        for delta, splits in found.items():
            print_rows(f"{name}, {own.budget:.0%}, δ = {delta:g}", splits)
