import numpy as np
import pytest
from scipy.optimize import brentq

from feint.game.game import LossWeights
from feint.inspection.candidates.bounded import OwnLoss


def missed_and_alarms(scores, y, spend, false_alarm_cost):
    """In plain NumPy, with the shift found by a generic root finder."""
    height = 1.5 * spend / y.mean()
    top = -np.log(1 - height) if height < 1 else 1e3

    def q(shift):
        s = scores + shift
        return 1 - np.exp((np.logaddexp(0, 6 * (s - top)) - np.logaddexp(0, 6 * s)) / 6)

    inspected = q(brentq(lambda shift: q(shift).mean() - spend, -30, 30, xtol=1e-14))
    return y @ (1 - inspected) + false_alarm_cost * (1 - y) @ inspected


@pytest.mark.parametrize("spend", [0.02, 0.2, 0.6])
@pytest.mark.parametrize("false_alarm_cost", [0.0, 0.7])
def test_the_loss_and_its_slope_equal_the_written_out_ones(spend, false_alarm_cost):
    rng = np.random.default_rng(0)
    y, ones = (rng.random(40) < 0.4).astype(float), np.ones(40)
    scores = rng.normal(y, 0.7)
    loss, slope = OwnLoss(LossWeights(y, ones, ones, false_alarm_cost * ones), spend, y.sum())(
        scores
    )

    def expected(step):
        return missed_and_alarms(scores + step, y, spend, false_alarm_cost)

    assert loss == pytest.approx(expected(0), abs=1e-6)
    numeric = [(expected(step) - expected(-step)) / 2e-6 for step in 1e-6 * np.eye(40)]
    np.testing.assert_allclose(slope, numeric, atol=1e-4)
