"""Opening model files."""

import os
from typing import Any

from feint.core import container
from feint.deletion.classifier import DeletionRobustClassifier, classifier_of
from feint.deletion.fitted import KIND, Hardened
from feint.inspection.fitted import Fitted
from feint.inspection.policy import InspectionPolicy, policy_of


def load(
    path: str | os.PathLike[str], *, estimator: Any = None
) -> InspectionPolicy | DeletionRobustClassifier:
    """Open a model file that `save`, `feint fit` or `feint harden` wrote. No code from it runs.

    A policy on a model that a file cannot hold needs that fitted model back, as `estimator`.
    """
    with container.reading(path) as state:
        kept = {"command_line": state["command_line"]} if "command_line" in state else {}
        if state.get("kind") == KIND:
            return classifier_of(Hardened.restore(state), kept)
        return policy_of(Fitted.restore(state, estimator), kept)
