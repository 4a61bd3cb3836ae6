import numpy as np
import pytest
from scipy.stats import binomtest

from feint.attacks.measure import Measurement
from feint.evaluation.tables import share_and_interval, shares_with_intervals
from feint.game.game import LossWeights


@pytest.mark.parametrize(("hits", "count"), [(0, 5), (3, 10), (40, 40), (170, 1000)])
def test_yes_or_no_outcomes_get_wilsons_interval(hits, count):
    share, interval = share_and_interval(1.0 * (np.arange(count) < hits), np.ones(count))
    assert share == hits / count
    assert interval == pytest.approx(binomtest(hits, count).proportion_ci(method="wilson"))


def test_a_share_of_nothing_is_none():
    assert share_and_interval(np.zeros(3), np.zeros(3)) == (None, None)


@pytest.mark.slow
@pytest.mark.parametrize("base_rate", [None, 0.02])
def test_intervals_cover_the_truth_95_times_in_100(base_rate):
    rng = np.random.default_rng(0)

    def estimates(count):
        malicious = 1.0 * (rng.random(count) < 0.3)
        q, value = rng.beta(0.3 + malicious, 2), rng.lognormal(0, 0.5, count)
        weights = LossWeights(malicious, np.ones(count), value, np.zeros(count), base_rate)
        return shares_with_intervals(Measurement(weights, q))

    truth, runs = estimates(1_000_000)[0], [estimates(800)[1] for _ in range(500)]
    for name in "caught", "inspected_after", "precision":
        covered = np.mean([run[name][0] <= truth[name] <= run[name][1] for run in runs])
        assert 0.92 <= covered <= 0.99, name
