import numpy as np
import pytest
from scipy.optimize import LinearConstraint, minimize

from deletions import attacks_of, instance, margins
from experiments.deletion.deletion_svm import deletion_svm
from feint.deletion.fitted import ClassifierSettings
from feint.deletion.training import TrainingSet

pytestmark = pytest.mark.slow


def quadratic_program(X, y, options, C):
    """The optimum over w, b and ξ, with a constraint for each row and each attack."""
    count, width = X.shape
    rows = [
        [*(y[i] * X[i] * ~taken), y[i], *np.eye(count)[i]]
        for i in range(count)
        for taken in attacks_of(options, y[i])
    ]
    found = minimize(
        lambda v: v[:width] @ v[:width] / 2 + C * v[width + 1 :].sum(),
        np.append(np.zeros(width + 1), np.ones(count)),
        bounds=[(None, None)] * (width + 1) + [(0, None)] * count,
        constraints=LinearConstraint(rows, lb=1),
        method="SLSQP",
        options={"ftol": 1e-9, "maxiter": 500},
    )
    return found.fun


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("deletions", [0, 1, 2])
def test_it_equals_a_generic_solver(seed, deletions):
    X, y, options = instance(seed, "equal")
    options["deletions"], C = deletions, (3.0, 20.0)[seed // 3]
    task = TrainingSet.of(ClassifierSettings(**options), X, y)
    found = deletion_svm(task.cases, task.linear.threat, C, tol=1e-6, passes=20_000)
    (w, b), proof = vars(found.plane).values(), found.certificate
    worst = [
        margins(w, b, x, t, attacks_of(options, t), 0).min() for x, t in zip(X, y, strict=True)
    ]
    objective = w @ w / 2 + C * np.maximum(1 - np.array(worst), 0).sum()
    assert proof.reason == "converged"
    assert objective == pytest.approx(quadratic_program(X, y, options, C), rel=1e-4)
    assert objective == pytest.approx(proof.lower * C * len(y), rel=1e-5)
    assert deletions == 2 or w.any()
