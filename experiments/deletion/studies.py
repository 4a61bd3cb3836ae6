"""Each study yields the rows of one table of results."""

from dataclasses import replace
from itertools import product

import numpy as np

from experiments.deletion import methods
from experiments.deletion.methods import LP, ONLINE, SINGLE_PASS, SVM, errors, learner, tuned
from experiments.deletion.norms import features_in_use, in_ball
from experiments.deletion.tables import ENRON, MNIST, SPAMBASE, USPS, split, split_of
from feint.attacks.deletion import attacked_error
from feint.deletion.baseline import LIMITS
from feint.deletion.fitted import ClassifierSettings
from feint.deletion.losses import shortfalls
from feint.deletion.program import DeletionProgram

DELETIONS = {
    SPAMBASE: (0, 1, 2, 4, 6, 8),
    ENRON: (0, 2, 5, 10, 20),
    MNIST: (0, 2, 5, 10, 15, 20),
    USPS: (0, 2, 5, 10, 15, 20),
}
MARGINS = {SPAMBASE: 4, MNIST: 10, ENRON: 10}


def against_deletions(small):
    for table, budgets in DELETIONS.items():
        rows = split(table, 0, small)
        plain = learner(SVM, rows)  # its fits do not depend on N
        for deletions in budgets[::3] if small else budgets:
            own = rows.under(deletions)
            for method in LP, ONLINE, SINGLE_PASS, methods.DELETION_SVM, SVM:
                plane = tuned(own, *(plain if method == SVM else learner(method, own)))
                yield {"table": table, "N": deletions, "method": method, **errors(own, plane)}


def margins(small, tables=tuple(MARGINS)):
    for table, seed in product(tables, range(1 if small else 5)):
        own = split(table, seed, small).under(MARGINS[table])
        for method in LP, SVM:
            found = errors(own, tuned(own, *learner(method, own)))
            yield {"table": table, "N": MARGINS[table], "split": seed, "method": method, **found}


def unequal_values(small):
    """A feature costs its mutual information with the label. One LP is not told so."""
    rows, equal = split(SPAMBASE, 0, small, "mutual_info"), split(SPAMBASE, 0, small)
    plain = learner(SVM, rows)
    # The LP that is not told may choose its N too.
    blind = {guess: learner(LP, equal.under(guess))[0] for guess in range(7)}
    for deletions in (2, 8) if small else (1, 2, 4, 6, 8, 12):
        own = rows.under(deletions)
        learners = {
            LP: learner(LP, own),
            "LP with equal values": (lambda k: blind[k[0]](k[1]), list(product(blind, LIMITS))),
            SVM: plain,
        }
        for method, (learn, choices) in learners.items():
            yield {"N": deletions, "method": method, **errors(own, tuned(own, learn, choices))}


def corruption(small, noise=3.0):
    """Features of ±1 that agree with the label 3 times in 4. The attacker takes a tenth."""
    random = np.random.default_rng(0)

    def draw(count, width):
        y = random.integers(0, 2, count)
        return np.where(random.random((count, width)) < 0.75, 1.0, -1.0) * (2 * y[:, None] - 1), y

    for width in (10, 80) if small else (10, 20, 40, 80, 160, 320):
        parts = (draw(count // (5 if small else 1), width) for count in (2000, 1000, 4000))
        deleting = split_of(ClassifierSettings(deletions=width // 10), *parts)
        noisy = deleting.under(noise=noise)
        # The margin is shared among ever more features, so small weights must be on offer.
        limits = (0.01, 0.03, *LIMITS)
        plane = tuned(deleting, learner(LP, deleting)[0], limits)
        deleted, corrupted = methods.judged(deleting, plane), methods.judged(noisy, plane)
        ready = methods.judged(noisy, tuned(noisy, learner(ONLINE, noisy)[0], limits))
        exact = deleted.exact and corrupted.exact and ready.exact
        for attack, error in {
            "Deletion": deleted.attacked_error,
            "Random noise": corrupted.random_error,
            "Worst noise": corrupted.attacked_error,
            "Worst noise, trained against it": ready.attacked_error,
        }.items():
            yield {"features": width, "attack": attack, "attacked": error, "exact": exact}


def norms(small, trained=2, met=10):
    """Each model is trained against a few deletions, and then meets more."""
    own = split(USPS, 0, small).under(trained)
    rows, program = (
        own.task.cases.rows.toarray(),
        DeletionProgram.of(own.task.cases, own.threat, 1.0),
    )
    for (name, norm, unit), size in product(
        [("∞-norm", np.inf, 0.1), ("2-norm", 2, 1), ("1-norm", 1, 8)],
        (1,) if small else (0.25, 0.5, 1, 2, 4),
    ):
        plane = in_ball(program, rows, norm, unit * size, 100 if small else 600)
        yield {
            "norm": name,
            "radius": unit * size,
            "features": features_in_use(plane.weights),
            f"attacked at {trained}": errors(own, plane)["attacked"],
            **errors(own.under(met), plane),
        }


def generalization(small, failure=0.05):
    """Spambase at N = 2 and C = gamma = 1, where the bound's `ln(C/gamma) + 1` is 1."""
    for seed in range(2 if small else 20):
        own = split(SPAMBASE, seed, small).under(2)
        cases, settings = own.task.cases, ClassifierSettings(tol=1e-2)
        for count in (40, 200) if small else (40, 80, 160, 320, 640, 1280, 2500):
            part = cases.take(np.arange(len(cases.upper)) < count)
            task = replace(own.task, cases=part)
            plane, program = task.solve(settings).plane, task.program(settings)
            short = np.mean(
                shortfalls(program, plane.weights, np.nan) - program.y * plane.intercept > 1e-9
            )
            complexity = np.log(count / failure) + len(plane.weights)
            train, test = (attacked_error(plane, own.threat, rows) for rows in (part, own.test))
            rate = np.sqrt(short * complexity / count)
            yield {"rows": count, "train": train, "test": test, "gap": test - train, "rate": rate}
