"""The default policy beside the rivals that cannot be evaded, on tables where those exist.

They are LightGBM on the locked columns alone and, where changes go one way, a monotone LightGBM.
Each rival may inspect as many of the test rows as feint does.
"""

import warnings
from collections import defaultdict
from dataclasses import replace

import pandas as pd
from sklearn.model_selection import train_test_split

from benchmarks.locked_tables import LOCKED_TABLES, LockedTable, lightgbm, locked_table
from benchmarks.peers.rules import SPLITS, Part, print_rows, score_of
from experiments.data import data_file
from feint import FeintWarning, InspectionPolicy, Threat, evaluate
from feint.attacks.measure import AttackedScores
from feint.inspection.baselines import constant_rate, top_scores

DELTAS = 0.3, 1.0


RISING = "spambase"  # where nothing is locked, and every column can only rise


def table_of(name: str) -> LockedTable:
    if name != RISING:
        return locked_table(name, 1.0)
    X = pd.read_csv(data_file("spambase.csv")).drop_duplicates()
    y = X.pop("spam") == 1
    return LockedTable(X.set_axis([f"x{j}" for j in range(X.shape[1])], axis=1), y, [], 0.35)


def one_split(own: LockedTable, seed: int):
    """Each δ's methods, with their figures before and after attackers adapt."""
    X, test, y, labels = train_test_split(
        own.X, own.y.to_numpy(), stratify=own.y, random_state=seed
    )
    stated = Threat(immutable=own.locked, increase_only=[] if own.locked else list(X))
    score, part = score_of(lightgbm().fit(X, y), X), Part(test, labels)
    attacked = AttackedScores.of(score, part.game(score, stated))
    name, columns, safe = "LightGBM, locked columns", own.locked, lightgbm()
    if not own.locked:
        name, columns = "LightGBM, monotone", list(X)
        safe = lightgbm(monotone_constraints=[1] * len(columns))
    safe.fit(X[columns], y)

    for delta in DELTAS:
        threat, static = replace(stated, delta=delta), Threat(adaptive_share=0)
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
    for name in [only] if only else [*LOCKED_TABLES, RISING]:
        own, found = table_of(name), defaultdict(list)
        with warnings.catch_warnings(action="ignore", category=FeintWarning):
            for seed in range(SPLITS):
                for delta, figures in one_split(own, seed):
                    found[delta].append(figures)
        for delta, splits in found.items():
            print_rows(f"{name.capitalize()}, {100 * own.budget:.3g}%, δ = {delta:g}", splits)
