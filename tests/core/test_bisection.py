import numpy as np
import pytest

from feint.core.bisection import steps_reached
from feint.core.kernels import interpreted


@pytest.mark.parametrize("count", [*range(10), 31, 32, 33, 1000])
@pytest.mark.parametrize("size", [7, 5000])
def test_each_score_reaches_the_thresholds_at_or_under_it(count, size):
    rng = np.random.default_rng(count)
    thresholds = np.sort(rng.integers(-20, 20, count)).astype(float)  # with repeats, and ties
    scores = rng.integers(-44, 44, size) / 2
    scores[:3] = -np.inf, np.inf, np.nan
    expected = (~(scores[:, None] < thresholds)).sum(axis=1)
    assert np.array_equal(steps_reached(thresholds, scores), expected)
    with interpreted():
        assert np.array_equal(steps_reached(thresholds, scores), expected)


def test_scores_may_have_any_shape_layout_and_type():
    thresholds, scores = np.array([-np.inf, 0.1, 0.7, np.inf]), np.linspace(0, 1, 12_000)
    thresholds.flags.writeable = False
    for own in scores[::-2], scores.astype(np.float32), scores.reshape(-1, 2), scores[5]:
        assert np.array_equal(steps_reached(thresholds, own), thresholds.searchsorted(own, "right"))
