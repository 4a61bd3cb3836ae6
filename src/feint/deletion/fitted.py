"""What a classifier's fit leaves behind."""

from dataclasses import dataclass
from typing import Any

from feint.core.certificate import Certificate
from feint.core.errors import InputError, listed
from feint.data.row_hashes import RowHashes
from feint.deletion.linear import LinearRule
from feint.deletion.settings import ClassifierSettings
from feint.scores.histogram import ScoreHistogram


@dataclass(frozen=True, eq=False)
class FittedClassifier:
    settings: ClassifierSettings
    linear: LinearRule
    classes: list[Any]
    solver: str  # the one that ran
    passes: int
    rows: float  # how many it has learnt from
    certificate: Certificate
    histogram: ScoreHistogram
    seen: RowHashes

    @property
    def rule(self) -> LinearRule:
        """For deciding, which must know the malicious class."""
        if self.settings.pos_label is None and self.classes not in ([0, 1], [-1, 1]):
            raise InputError(
                f"The model does not say which of {listed(self.classes)} is malicious. Fit it with "
                "pos_label, and save it again."
            )
        return self.linear
