"""Opening model files."""

import os

from feint.core import container
from feint.inspection.fitted import Fitted
from feint.inspection.policy import InspectionPolicy, policy_of


def load(path: str | os.PathLike[str]) -> InspectionPolicy:
    """Open a model file that `save` or `feint fit` wrote. This never runs code from the file."""
    with container.reading(path) as state:
        return policy_of(Fitted.restore(state))
