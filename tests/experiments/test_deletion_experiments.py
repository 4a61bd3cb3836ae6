import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize

from deletions import hinge_losses, instance
from experiments import deletion
from experiments.deletion import norms, studies, tables
from feint.deletion.fitted import ClassifierSettings
from feint.deletion.training import TrainingSet

pytestmark = pytest.mark.slow


@pytest.mark.usefixtures("data")
def test_a_small_run_draws_every_figure(tmp_path):
    deletion.run(tmp_path, small=True)
    assert {path.stem for path in tmp_path.glob("*.png")} == set(deletion.NAMES)
    found = {name: pl.read_csv(tmp_path / f"{name}.csv") for name in deletion.NAMES}
    curves = found["against_deletions"]
    assert (curves["table"].n_unique(), curves["method"].n_unique()) == (4, 5)
    assert curves["exact"].all()
    assert curves.filter(N=0).select(pl.col("clean") == pl.col("attacked")).to_series().all()
    attacked = dict(
        curves.filter(pl.col("N") > 0).group_by("method").agg(pl.mean("attacked")).rows()
    )
    assert attacked["LP"] < attacked["Linear SVM"]
    few, many = found["corruption"].filter(attack="Random noise")["attacked"]
    assert many < few / 2
    in_use = dict(found["norms"]["norm", "features"].rows())
    assert in_use["1-norm"] < in_use["2-norm"] < in_use["∞-norm"]
    assert 0 < found["generalization"]["gap"][-1] < found["generalization"]["gap"][0]


@pytest.mark.usefixtures("data")
@pytest.mark.parametrize("table", [tables.SPAMBASE, tables.MNIST])
def test_the_lp_is_8_points_ahead_of_the_svm_over_five_splits(table):
    found = pl.DataFrame(list(studies.margins(small=False, tables=[table])))
    ours, svm = (found.filter(method=name)["attacked"] for name in ("LP", "Linear SVM"))
    assert found["exact"].all()
    assert len(ours) == 5
    assert ours.mean() <= svm.mean() - 0.08


@pytest.mark.parametrize("norm", [np.inf, 2, 1])
def test_descent_in_a_ball_equals_a_generic_solver(norm):
    X, y, options = instance(2, "equal", rows=20, width=4)
    options |= {"deletions": 1, "gamma": 1}
    settings = ClassifierSettings(**options)
    plane = norms.in_ball(TrainingSet.of(settings, X, y).program(settings), X, norm, 3.0, 2000)
    assert np.linalg.norm(plane.weights, norm) <= 3 + 1e-9

    # The variables are w⁺, w⁻, b and ξ. A row loses nothing, or one feature.
    kept = np.vstack([np.ones(4), 1 - np.eye(4)])

    def slack(v):
        margins = y[:, None] * (X @ (kept * (v[:4] - v[4:8])).T + v[8])
        sizes = v[:4] + v[4:8]
        room = 3 - sizes if norm == np.inf else 3**norm - (sizes**norm).sum()
        return np.append(margins + v[9:, None] - kept.sum(axis=1) / 3, room)

    bounds = [(0, None)] * 8 + [(None, None)] + [(0, None)] * 20
    constraint = {"type": "ineq", "fun": slack}
    best = minimize(lambda v: v[9:].mean(), np.zeros(29), bounds=bounds, constraints=constraint)
    losses = hinge_losses(plane.weights, plane.intercept, X, y, options)
    assert losses.mean() == pytest.approx(best.fun, abs=0.005)
