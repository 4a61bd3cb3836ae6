"""Opening model files."""

import os
from typing import Any

from feint.core import container
from feint.inspection.fitted import Fitted
from feint.inspection.policy import InspectionPolicy, policy_of


def load(path: str | os.PathLike[str], *, estimator: Any = None) -> InspectionPolicy:
    """Open a model file that `save` or `feint fit` wrote. This never runs code from the file.

    A policy on a model that a file cannot hold needs that fitted model back, as `estimator`.
    """
    with container.reading(path) as state:
        return policy_of(Fitted.restore(state, estimator))
