"""The attackers on two threads beside one."""

from functools import partial

import numpy as np
import scipy.sparse as sp
from lightgbm import LGBMClassifier
from sklearn.frozen import FrozenEstimator

from benchmarks.harness import report, side_by_side
from experiments.data import enron_words, spambase
from feint import InspectionPolicy, Threat
from feint.api.policy import fitted_policy
from feint.attacks.choice import attacker_for, evasions_of


def speed_up(name: str, policy: InspectionPolicy, attacks: object, depth: float | None) -> bool:
    """Of the frontiers to a `depth`, or else of the best responses to the policy."""
    fitted = fitted_policy(policy)
    rule, moves, rows = fitted.rule, fitted.moves(), fitted.rule.schema.rows(attacks)

    def search(threads: int) -> None:
        if depth is None:
            evasions_of(rule, rows, moves, threads)
        else:
            attacker_for(rule.score, moves, threads).frontiers(rows, np.full(rows.shape[0], depth))

    times = side_by_side(partial(search, 1), partial(search, 2), repeats=41)
    name = f"{name}, {rows.shape[0]:,} rows: one thread / two"
    return report(name, *times, "s", 1.6, at_least=True)


def run() -> list[bool]:
    mail = enron_words(20_000)
    linear = InspectionPolicy(budget=0.3).fit(mail.train, mail.train_labels)
    spam = sp.vstack([mail.train[mail.train_labels == 1]] * 10)
    X, y = spambase()
    model = FrozenEstimator(LGBMClassifier(verbose=-1).fit(X, y))
    trees = InspectionPolicy(model, threat=Threat(adaptive_share=0)).fit(X, y)
    return [
        speed_up("additive best responses", linear, spam, None),
        speed_up("additive frontiers", linear, spam, 7.0),
        speed_up("tree frontiers", trees, X[y == 1][:400], 3.0),
    ]
