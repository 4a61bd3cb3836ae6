import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import expit

from feint.data import inputs
from feint.data.inference import infer
from feint.data.levels import quantile_levels
from feint.inspection.candidates import logistic
from feint.inspection.candidates.box import build_box
from feint.inspection.candidates.softplus import softplus


def wide_table(rng, count=600, width=300):
    """Words, and two columns of numbers."""
    words = rng.random((count, width)) < rng.uniform(0, 0.15, (count, 1))
    X = np.hstack([rng.normal(size=(count, 2)), words])
    return sp.csr_array(X), rng.random(count) < expit(X @ rng.normal(0, 1.5, width + 2))


@pytest.mark.parametrize("bound", [0.0, 0.2, np.inf])
@pytest.mark.parametrize(("penalty", "heaviest"), [(0.03, 1), (1, 1), (1, 200), (30, 0.1)])
def test_newtons_method_does_as_well_as_lbfgs(bound, penalty, heaviest, monkeypatch):
    rng = np.random.default_rng(0)
    X, y = wide_table(rng)
    schema, rows = infer(inputs.read(X))
    weight, used = rng.uniform(0, heaviest, len(y)), rng.random(len(y)) < 0.8
    levels = quantile_levels(schema, rows, weight)
    box = build_box(levels, np.full(schema.width, bound), np.resize([1, 0, -1], schema.width))
    regression, losses = logistic.LevelRegression(levels, rows, y.astype(float), weight), []
    for many in 0, np.inf:
        monkeypatch.setattr(logistic, "_MANY_COLUMNS", many)
        score, theta, scores = regression.fit(box, used, penalty)
        assert ((box.lower <= theta) & (theta <= box.upper)).all()
        np.testing.assert_allclose(score(rows[used]), scores, atol=1e-9)
        loss = weight[used] @ np.logaddexp(0, np.where(y[used], -scores, scores))
        losses.append(loss + penalty * np.sum((regression._penalized @ box.expand @ theta) ** 2))
    assert losses[0] <= losses[1] * (1 + 1e-6)
    assert losses[0] == pytest.approx(losses[1], rel=1e-3)


@pytest.mark.parametrize(("before", "after"), [(np.inf, 0.1), (0.1, 2.0), (1.0, 1.0)])
@pytest.mark.parametrize(("newton_from", "tolerance"), [(0, 0.01), (10**6, 0.05)])
def test_a_start_in_another_box_leads_to_the_same_score(
    before, after, newton_from, tolerance, monkeypatch
):
    monkeypatch.setattr(logistic, "_MANY_COLUMNS", newton_from)
    X, y = wide_table(np.random.default_rng(1))
    schema, rows = infer(inputs.read(X))
    levels, weight = quantile_levels(schema, rows, np.ones(len(y))), np.ones(len(y))
    regression = logistic.LevelRegression(levels, rows, y.astype(float), weight)
    direction = np.resize([1, 0, -1], schema.width)
    first, second = (
        build_box(levels, np.full(schema.width, b), direction) for b in (before, after)
    )
    started = regression.fit(second, near=regression.fit(first))
    np.testing.assert_allclose(started.scores, regression.fit(second).scores, atol=tolerance)


@pytest.mark.parametrize("count", [999, 50_000])  # in one block, and in several
def test_softplus_is_numpys_over_the_whole_range(count):
    scores = np.concatenate([np.linspace(-60, 60, count), [-1e300, -800, 800, 1e300]])
    expected = np.logaddexp(0, scores), expit(scores)
    np.testing.assert_allclose(softplus(scores), expected, rtol=1e-15, atol=1e-15)
