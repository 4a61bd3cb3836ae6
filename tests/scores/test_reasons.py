import numpy as np
import polars as pl

import feint
from feint.api.policy import fitted_policy
from feint.scores.reasons import reasons


def test_reasons_name_what_sets_a_row_apart_from_benign_ones():
    random = np.random.default_rng(0)
    y = random.random(600) < 0.4

    def mostly(share):
        return y ^ (random.random(600) > share)

    X = pl.DataFrame(
        {
            "body": np.where(mostly(0.95), "free lunch", "team lunch"),
            "age": np.where(mostly(0.7), 0, 5),
            "card": np.where(mostly(0.6), "gift", "visa"),
        }
    )
    threat = feint.Threat(immutable=["*"])
    policy = feint.InspectionPolicy(columns={"body": "text"}, threat=threat).fit(X, y)
    score = fitted_policy(policy).rule.score
    new = pl.DataFrame({"body": ["Free", "team"], "age": [0, 5], "card": ["gift", "visa"]})
    rows = score.schema.rows(new)
    usual = {"body:free": ("body", ""), "age": ("age", 5), "card": ("card", "visa")}
    left = {
        name: policy.decision_function(new.with_columns(pl.lit(cell).alias(column)))[0]
        for name, (column, cell) in usual.items()
    }
    for scorer in score, lambda rows: score(rows):  # by its terms, and as a black box
        found = reasons(scorer, score.schema, rows, 5).to_list()
        assert found == [sorted(left, key=left.get), []]
        assert reasons(scorer, score.schema, rows, 1).to_list() == [["body:free"], []]
        assert reasons(scorer, score.schema, rows[:0], 1).to_list() == []
