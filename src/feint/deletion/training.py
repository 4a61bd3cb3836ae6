"""From a table and its labels to a hardened model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils import check_random_state, column_or_1d

from feint.core.errors import warn
from feint.core.kernels import one_blas_thread
from feint.core.types import Rows
from feint.data import inputs, targets
from feint.data.inference import infer
from feint.data.row_hashes import RowHashes
from feint.deletion import compact, dual, online
from feint.deletion.features import Features, column_values, default_deletions, threat_for
from feint.deletion.fitted import ClassifierSettings, FittedClassifier, LinearRule
from feint.deletion.losses import Stream
from feint.deletion.program import DeletionProgram, DeletionSolution, relative_gap
from feint.game.deletion import Cases, Hyperplane
from feint.scores.histogram import ScoreHistogram

_MOST_NOISY_CELLS = 30_000  # HiGHS takes seconds for so many, and then grows with their square


@dataclass(frozen=True)
class TrainingSet:
    """Labelled rows, and a model whose weights are yet to be found."""

    linear: LinearRule
    classes: list[Any]
    rows: Rows
    cases: Cases

    @classmethod
    def of(
        cls,
        settings: ClassifierSettings,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        classes: Any = None,
    ) -> "TrainingSet":
        source = inputs.read(X)
        weight = targets.as_weights(sample_weight, source.shape[0])
        labels = targets.as_labels(y, source.shape[0])
        if np.asarray(y).ndim == 2:
            column_or_1d(labels[:, None], warn=True)  # as scikit-learn's classifiers warn
        if not (counted := weight > 0).all():
            source, labels, weight = source.take(counted), labels[counted], weight[counted]
        known = targets.two_classes(labels if classes is None else np.asarray(classes))
        positive = positive_class(known, settings.pos_label, settings.attacked)
        upper = targets.malicious_rows(labels, known, 1) == 1

        schema, rows = infer(source, settings.columns)
        features = Features.scaled(schema, rows) if settings.scale else Features(schema)
        values = column_values(settings.feature_values, features, rows, upper, weight)
        matrix, deletions = features.matrix(rows), settings.deletions
        if deletions is None:
            deletions = default_deletions(values[features.column], matrix)
        threat = threat_for(features, values, deletions, settings.noise, settings.attacked)
        blank = Hyperplane(np.zeros(len(features.column)), 0.0)
        cases = Cases(matrix, upper, threat.attacks(upper == bool(positive)), weight)
        return cls(LinearRule(features, blank, positive, values, threat), known, rows, cases)

    @classmethod
    def following(
        cls, model: FittedClassifier, X: Any, y: Any, sample_weight: Any = None
    ) -> "TrainingSet":
        """More rows for a model whose columns and threat are settled."""
        linear = model.linear
        rows = linear.schema.rows(X)
        weight = targets.as_weights(sample_weight, rows.shape[0])
        labels = targets.as_labels(y, rows.shape[0])
        malicious = targets.malicious_rows(labels, model.classes, linear.positive) == 1
        return cls(linear, model.classes, rows, linear.cases(rows, malicious, weight))

    def program(self, settings: ClassifierSettings) -> DeletionProgram:
        """Only C / gamma matters, so the solvers work at gamma = 1."""
        return DeletionProgram.of(
            self.cases, self.linear.threat, float(settings.C / settings.gamma)
        )

    def solver(self, settings: ClassifierSettings) -> str:
        if settings.solver != "auto":
            return settings.solver
        if not self.linear.threat.noise:
            return "dual"
        cells = int(self.cases.attacking.sum()) * self.cases.rows.shape[1]
        return "highs" if cells <= _MOST_NOISY_CELLS else "online"

    def solve(self, settings: ClassifierSettings, stream: Stream | None = None) -> DeletionSolution:
        program, solver = self.program(settings), self.solver(settings)
        random = check_random_state(settings.random_state)
        tol = settings.tol
        passes = settings.max_passes
        if solver == "dual":
            solution = dual.solve_dual(program, tol, passes or dual.PASSES, random)
        elif solver == "highs":
            solution = compact.solve_compact(program, tol)
        else:
            stream = stream or online.new_stream(len(program.values))
            adaptive = settings.step == "adagrad"
            passes = passes or online.PASSES
            solution = online.solve_online(program, stream, passes, adaptive, tol, random)
        weights, intercept = solution.plane.weights, solution.plane.intercept
        plane = Hyperplane(settings.gamma * weights, float(settings.gamma * intercept))
        return replace(solution, plane=plane)

    @one_blas_thread()
    def train(self, settings: ClassifierSettings, stream: Stream | None = None) -> FittedClassifier:
        solution, solver = self.solve(settings, stream), self.solver(settings)
        proof = solution.certificate
        # Whoever asks for the online solver has asked for a number of passes, and not for a gap.
        if proof.reason != "converged" and settings.solver != "online":
            advice = {
                "dual": "Raise max_passes or tol, lower C, or scale the columns.",
                "highs": "Raise tol, or scale the columns.",
                "online": "With noise, HiGHS closes the gap but is slow on so many cells.",
            }
            warn(
                f"The {solver!r} solver stopped at a relative gap of "
                f"{relative_gap(proof.lower, proof.upper):.2g}, above tol = {settings.tol:g}: the "
                f"optimum lies between {proof.lower:.6g} and {proof.upper:.6g}. {advice[solver]}"
            )
        linear, weight = replace(self.linear, plane=solution.plane), self.cases.weight
        scores = solution.plane(self.cases.rows) * (1 if linear.positive else -1)
        return FittedClassifier(
            settings,
            linear,
            self.classes,
            solver,
            solution.passes,
            float(len(scores)),
            proof,
            ScoreHistogram.of(scores, linear.curve(scores), weight / weight.sum()),
            RowHashes.of(self.rows, linear.schema),
        )


def positive_class(classes: list[Any], pos_label: Any, attacked: str) -> int:
    """Where both classes delete, it makes no difference which is malicious."""
    if pos_label is None and attacked != "positive":
        return 1
    return targets.positive_index(classes, pos_label)
