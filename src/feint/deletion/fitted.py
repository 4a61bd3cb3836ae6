"""What a classifier's fit leaves behind."""

from dataclasses import dataclass
from typing import Any

from feint.core.certificate import Certificate
from feint.core.errors import InputError, listed
from feint.data.sketch import Sketch
from feint.deletion.linear import Linear
from feint.deletion.settings import Settings
from feint.scores.profile import Profile


@dataclass(frozen=True, eq=False)
class FittedClassifier:
    settings: Settings
    linear: Linear
    classes: list[Any]
    solver: str  # the one that ran
    passes: int
    rows: float  # how many it has learnt from
    certificate: Certificate
    profile: Profile
    seen: Sketch

    @property
    def rule(self) -> Linear:
        """For deciding, which must know the malicious class."""
        if self.settings.pos_label is None and self.classes not in ([0, 1], [-1, 1]):
            raise InputError(
                f"The model does not say which of {listed(self.classes)} is malicious. Fit it with "
                "pos_label, and save it again."
            )
        return self.linear
