import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import expit

from feint.data import inputs
from feint.data.inference import infer
from feint.data.levels import quantile_levels
from feint.inspection.candidates import logistic
from feint.inspection.candidates.box import build_box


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
        monkeypatch.setattr(logistic, "_MANY_PARAMETERS", many)
        score, theta, scores = regression.fit(box, used, penalty)
        assert ((box.lower <= theta) & (theta <= box.upper)).all()
        np.testing.assert_allclose(score(rows[used]), scores, atol=1e-9)
        loss = weight[used] @ np.logaddexp(0, np.where(y[used], -scores, scores))
        losses.append(loss + penalty * np.sum((regression._penalized @ box.expand @ theta) ** 2))
    assert losses[0] <= losses[1] * (1 + 1e-6)
    assert losses[0] == pytest.approx(losses[1], rel=1e-3)
