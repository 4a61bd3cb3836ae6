"""The learners, each tuned on its attacked validation error and judged by the exact attacker."""

from dataclasses import replace
from functools import cache, partial

from experiments.deletion.deletion_svm import deletion_svm
from feint.deletion.baseline import LIMITS, PENALTIES, TUNING_TOL, linear_svm, tune
from feint.deletion.fitted import ClassifierSettings
from feint.evaluation.deletions import measure_errors

LP, ONLINE, SINGLE_PASS = "LP", "Online, 5 passes", "Online, the slides' pass"
SVM, DELETION_SVM = "Linear SVM", "Feature-deletion SVM"
_MOST_PASSES = 300  # validation rows judge each fit, converged or not
_SOLVERS = {
    LP: {"solver": "dual", "tol": TUNING_TOL, "max_passes": _MOST_PASSES},
    ONLINE: {"solver": "online"},
    SINGLE_PASS: {"solver": "online", "step": "constant", "max_passes": 1},
}


def learner(method, split):
    """From a constant to a hyperplane, and the constants to try."""
    if method == SVM:
        return cache(partial(linear_svm, split.task.cases)), PENALTIES
    if method == DELETION_SVM:
        solve = partial(deletion_svm, split.task.cases, split.threat)
        return cache(lambda C: solve(C, TUNING_TOL, _MOST_PASSES).plane), PENALTIES[:9]
    return cache(
        lambda C: split.task.solve(ClassifierSettings(C=C, **_SOLVERS[method])).plane
    ), LIMITS


def tuned(split, learn, choices):
    return learn(tune(learn, choices, split.threat, split.validation))


def judged(split, plane):
    return measure_errors(replace(split.task.linear, plane=plane), [0, 1], split.test)


def errors(split, plane):
    found = judged(split, plane)
    return {"clean": found.error, "attacked": found.attacked_error, "exact": found.exact}
