"""Three actions on public data, beside the ladders of thresholds."""

import numpy as np
import pytest

from experiments.actions import ACTIONS, SETTINGS, lines
from experiments.results import comparisons


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::feint.FeintWarning")
@pytest.mark.parametrize(("name", "rows"), [("Accounts", 5000), ("Payments", 30_000)])
def test_the_policy_loses_less_than_every_ladder_and_keeps_its_budgets(data, name, rows):
    """At least so many `rows` are held out."""
    (found,) = comparisons(SETTINGS[name], 1)
    losses = {method: own["after"] for method, own in found["losses"].items()}
    assert min(losses, key=losses.get) == "policy"
    used = found["results"]["policy"]["before"]["by_action"]
    for action in ACTIONS[1:]:
        assert used[action.name]["inspected"] < action.budget + 3 * np.sqrt(action.budget / rows)
    assert f"| {100 * losses['policy']:.1f} |" in lines(name, [found])[0]
