"""The estimator that withstands deleted and corrupted features."""

import os
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from feint.core.errors import InputError, listed
from feint.core.types import Floats
from feint.data.schema import record_inputs
from feint.deletion import online
from feint.deletion.fitted import ClassifierSettings, FittedClassifier
from feint.deletion.losses import Stream
from feint.deletion.training import TrainingSet
from feint.evaluation.deletions import certificates
from feint.game.deletion import Hyperplane
from feint.model_file.common import CommandLine
from feint.model_file.file import ModelFile, write_model


class DeletionRobustClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A linear classifier trained against the worst deletion (Dekel and Shamir, 2008).

    Parameters
    ----------
    deletions
        N, the value that the attacker may delete from a row. By default 5% of the median row's,
        and at least one feature's where that leaves another.
    feature_values
        v: 1 for every column, an array, a mapping from names or patterns, or "mutual_info".
    noise
        B: an attacked feature lands anywhere in [−B, B], after scaling, and not at 0.
    attacked
        Whose rows lose features: "both" classes', or only the "positive" one's.
    C, gamma
        The bound on each weight, and the margin. Only their ratio affects predictions.
    tol
        The certified relative gap at which the solver stops.
    scale
        Whether to divide each number by the median size of its column's non-zeros, and clip it
        to ±1. `coef_` then applies to the scaled columns.
    solver
        "dual", "highs" or "online". "auto" takes "dual", but with noise "highs" on a small table
        and "online" on a large one.
    max_passes
        The most that "dual" may make over the rows near their margin (100,000), or how many
        "online" makes over all rows (5).
    step
        Of "online": "adagrad", or the "constant" one that has the cumulative loss bound.
    columns
        Overrides the kinds that are inferred, as in `{"zip": "category", "body": "text"}`.
    pos_label
        The malicious class.
    random_state
        Seeds the order in which rows are visited.

    Attributes
    ----------
    coef_, intercept_
        Of shapes (1, features) and (1,). A score above 0 predicts `classes_[1]`.
    coef_names_
        The feature behind each weight. A category has one for each value, and a text for each word.
    deletions_, feature_values_
        N, and each feature's v, as they were used.
    certificate_
        Bounds on the least mean loss, `Σξ / (m · gamma)`, on the rows of the last fit or batch.
    """

    def __init__(
        self,
        *,
        deletions: float | None = None,
        feature_values: Any = None,
        noise: float = 0.0,
        attacked: str = "both",
        C: float = 1.0,
        gamma: float = 1.0,
        tol: float = 1e-3,
        scale: bool = False,
        solver: str = "auto",
        max_passes: int | None = None,
        step: str = "adagrad",
        columns: Mapping[str | int, str] | None = None,
        pos_label: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.deletions = deletions
        self.feature_values = feature_values
        self.noise = noise
        self.attacked = attacked
        self.C = C
        self.gamma = gamma
        self.tol = tol
        self.scale = scale
        self.solver = solver
        self.max_passes = max_passes
        self.step = step
        self.columns = columns
        self.pos_label = pos_label
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`X` is an array, a sparse matrix, or a pandas or Polars frame."""
        settings = self._settings()
        task = TrainingSet.of(settings, X, y, sample_weight)
        streams = task.solver(settings) == "online"
        stream = online.new_stream(task.cases.rows.shape[1]) if streams else None
        return self._adopt(task.train(settings, stream), stream)

    @available_if(lambda self: self.solver in ("auto", "online"))  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One online pass over these rows, from where the model stands.

        The first batch settles the columns, their scale and the threat. Name both `classes` if
        it holds only one.
        """
        settings = replace(self._settings(), solver="online", max_passes=1)
        if not self.__sklearn_is_fitted__():
            task, before = TrainingSet.of(settings, X, y, sample_weight, classes), 0.0
            stream = online.new_stream(task.cases.rows.shape[1])
        else:
            model = self._fitted
            if classes is not None and np.unique(classes).tolist() != model.classes:
                raise InputError(f"classes differs from the earlier {listed(model.classes)}.")
            task, before = TrainingSet.following(model, X, y, sample_weight), model.rows
            plane, gamma = model.linear.plane, settings.gamma
            start = Hyperplane(plane.weights / gamma, plane.intercept / gamma)
            stream = self._stream or online.resumed_stream(task.program(settings), start, before)
        model = task.train(settings, stream)
        return self._adopt(
            replace(model, settings=self._settings(), rows=before + model.rows), stream
        )

    def decision_function(self, X: Any) -> Floats:
        """Each row's score. A missing cell counts as deleted."""
        linear = fitted_classifier(self).linear
        return linear.plane(linear.features.matrix(linear.schema.rows(X)))

    def predict(self, X: Any) -> NDArray[Any]:
        """`classes_[1]` where the score is above 0, and `classes_[0]` where it is 0 or less."""
        upper = self.decision_function(X) > 0
        return self.classes_[upper.astype(int)]

    def certify(self, X: Any) -> Floats:
        """The least value that must be attacked to change each row's prediction, or infinity."""
        linear = fitted_classifier(self).linear
        return certificates(linear, linear.schema.rows(X))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file for `feint.load`. It holds no code."""
        write_model(path, ModelFile(fitted_classifier(self), self._command_line))

    @property
    def coef_names_(self) -> list[str]:
        return fitted_classifier(self).linear.features.names

    def _settings(self) -> ClassifierSettings:
        names = (entry.name for entry in fields(ClassifierSettings))
        return ClassifierSettings(**{name: getattr(self, name) for name in names})

    def _adopt(
        self, model: FittedClassifier, stream: Stream | None, kept: CommandLine | None = None
    ) -> Self:
        linear = model.linear
        self._fitted: FittedClassifier = model
        self._stream: Stream | None = stream
        self._command_line = kept  # it describes one fit, so a refit drops it
        self.classes_ = np.array(model.classes)
        self.coef_, self.intercept_ = linear.plane.weights[None], np.array([linear.plane.intercept])
        self.deletions_, self.feature_values_ = linear.threat.deletions, linear.threat.values
        self.certificate_ = model.certificate
        self.solver_ = model.solver
        self.n_iter_ = model.passes
        record_inputs(self, linear.schema)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags


def fitted_classifier(model: DeletionRobustClassifier) -> FittedClassifier:
    check_is_fitted(model)
    return model._fitted


def classifier_of(model: FittedClassifier, kept: CommandLine | None) -> DeletionRobustClassifier:
    return DeletionRobustClassifier(**vars(model.settings))._adopt(model, None, kept)
