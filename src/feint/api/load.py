"""Opening model files."""

import os
from typing import Any

from feint.api.classifier import DeletionRobustClassifier, classifier_of
from feint.api.policy import InspectionPolicy, policy_of
from feint.inspection.fitted import FittedPolicy
from feint.model_file.file import read_model


def load(
    path: str | os.PathLike[str], *, estimator: Any = None
) -> InspectionPolicy | DeletionRobustClassifier:
    """Open a model file that `save`, `feint fit` or `feint harden` wrote. No code from it runs.

    A policy on a model that a file cannot hold needs that fitted model back, as `estimator`.
    """
    file = read_model(path, estimator)
    if isinstance(file.model, FittedPolicy):
        return policy_of(file.model, file.command_line)
    return classifier_of(file.model, file.command_line)
