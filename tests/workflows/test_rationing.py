from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from feint import InspectionPolicy
from feint.api.policy import fitted_policy
from feint.runtime.decide import decide
from feint.runtime.ladder import Ladder
from feint.workflows.rationing import Drawn, rationed
from games import payments
from serving import three_actions


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The policy")
@pytest.mark.parametrize("unit", [None, "day"])
@pytest.mark.parametrize("rooms", [{0: 25}, {1: 20, 2: 40}])
def test_weighting_by_each_actions_probability_is_unbiased(rooms, unit):
    rows = payments().with_columns(day=pl.int_range(600) // 4)
    policy = (
        InspectionPolicy(actions=three_actions()) if 1 in rooms else InspectionPolicy(budget=0.3)
    )
    policy.fit(rows["amount", "abroad", "channel", "age"], rows["fraud"] == "yes")
    fitted, scores = fitted_policy(policy), policy.decision_function(rows)
    settings = replace(fitted.settings, override=np.sort(scores)[-5]) if 0 in rooms else None
    ladder = Ladder(replace(fitted, settings=settings or fitted.settings))
    batch = SimpleNamespace(score=scores, small=False, ids=rows["ref"], units=unit and rows[unit])
    table, runs = ladder.probabilities(scores), []
    for key in map(str, range(400)):
        drawn = Drawn(batch, 0, decide(table, batch.ids, batch.units, key, names=ladder.names))
        runs += [one.decided for one in rationed([drawn], rooms, ladder, key, None)]
    for action, room in rooms.items():
        used = np.array([run.probabilities[:, action] for run in runs])
        picked = np.array([run.chosen == action for run in runs])
        assert picked.sum(axis=1).max() == room
        known = used.min(axis=0) > 0.02
        totals = (picked[:, known] / used[:, known]).sum(axis=1)
        margin = 3 * totals.std() / np.sqrt(len(runs))
        assert abs(totals.mean() - known.sum()) < margin < 0.06 * known.sum()
