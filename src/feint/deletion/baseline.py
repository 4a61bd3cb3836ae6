"""The linear SVM beside which a hardened model is judged."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from feint.attacks.deletion.attacker import Cases, Hyperplane

PENALTIES = tuple(np.logspace(-4, 1, 11).tolist())


def linear_svm(cases: Cases, penalty: float) -> Hyperplane:
    # liblinear penalizes the intercept as a weight; a large constant feature all but frees it.
    svm = LinearSVC(C=penalty, loss="hinge", intercept_scaling=10, random_state=0)
    rows = cases.rows.copy()
    rows.indices, rows.indptr = rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
    with warnings.catch_warnings():  # validation rows judge each fit, converged or not
        warnings.simplefilter("ignore", ConvergenceWarning)
        svm.fit(rows, cases.upper, cases.weight / cases.weight.mean())
    return Hyperplane(np.ascontiguousarray(svm.coef_[0]), float(svm.intercept_[0]))
