"""Small boosted and gated scores, and tables on which they pay."""

import numpy as np
import pandas as pd

import feint
from feint.inspection.boosting.cross_fitting import Boosting
from feint.inspection.boosting.trees import Tuning
from feint.inspection.preparation import prepare
from feint.inspection.settings import PolicySettings, RowValues

LOCKED = ["history", "region"]
SMALL = Tuning(trees=4, rate=0.5, penalty=0.1, column_share=1.0)


def game_of(X, y, threat=None, budget=0.15, values=None, **settings):
    settings = PolicySettings(budget=budget, threat=threat or feint.Threat(), **settings)
    return prepare(settings, None, X, y, values or RowValues(), None, 1).game


def small_trees(game, names=None):
    columns = None if names is None else np.isin(game.schema.names, names)
    return Boosting(game, 2).fit(columns, tuning=SMALL).final


def orders(rows=1500, seed=0):
    """Simulated. The locked columns tell much, and two of the others tell only together."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "history": rng.integers(6, size=rows),
            "region": rng.choice(["north", "south", "east"], rows),
            "rush": rng.integers(2, size=rows),
            "gift": rng.integers(2, size=rows),
            "items": rng.integers(1, 4, size=rows),
        }
    )
    condemned = (X["history"] == 0) & (X["region"] == "east")
    log_odds = -4.5 + 6 * condemned + 3.5 * (X["rush"] != X["gift"]) * (X["history"] < 4)
    return X, (rng.random(rows) < 1 / (1 + np.exp(-log_odds))).to_numpy(int)
