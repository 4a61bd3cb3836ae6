"""The linear SVM beside which a hardened model is judged, and the tuning of both under attack."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from feint.attacks.deletion import attacked_error
from feint.core.progress import track
from feint.game.deletion import Cases, DeletionThreat, Hyperplane

PENALTIES = tuple(np.logspace(-4, 1, 11).tolist())
LIMITS = (0.1, 0.3, 1.0, 3.0, 10.0)  # C
TUNING_TOL = 1e-2  # enough to rank them


def linear_svm(cases: Cases, penalty: float) -> Hyperplane:
    # liblinear penalizes the intercept as a weight; a large constant feature all but frees it.
    svm = LinearSVC(C=penalty, loss="hinge", intercept_scaling=10, random_state=0)
    rows = cases.rows.copy()
    rows.indices, rows.indptr = rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
    with warnings.catch_warnings():  # validation rows judge each fit, converged or not
        warnings.simplefilter("ignore", ConvergenceWarning)
        svm.fit(rows, cases.upper, cases.weight / cases.weight.mean())
    return Hyperplane(np.ascontiguousarray(svm.coef_[0]), float(svm.intercept_[0]))


def tune(
    learn: Callable[[float], Hyperplane],
    choices: Sequence[float],
    threat: DeletionThreat,
    validation: Cases,
) -> float:
    """By the error under attack, then by the clean error, and then the earlier choice."""

    def errors(choice: float) -> tuple[float, float]:
        plane = learn(choice)
        return attacked_error(plane, threat, validation), validation.error(plane(validation.rows))

    return min(track(choices, "Tuning"), key=errors)
