"""A linear classifier of a table's rows, with the threat that it faces."""

from dataclasses import dataclass, replace

import numpy as np

from feint.attacks.deletion.attacker import Cases, Hyperplane
from feint.core.types import Bools, Floats, Rows
from feint.data.schema import Schema
from feint.deletion.features import Features
from feint.deletion.values import threat_for
from feint.game.deletion import DeletionThreat


@dataclass(frozen=True, eq=False)
class LinearRule:
    """As a `Rule`, it inspects the rows that it predicts to be malicious."""

    features: Features
    plane: Hyperplane  # above 0 for the second class, as in scikit-learn
    positive: int  # the malicious class: 0 or 1
    values: Floats  # of the columns
    threat: DeletionThreat

    @property
    def schema(self) -> Schema:
        return self.features.schema

    def score(self, rows: Rows, n_jobs: int | None = None, /) -> Floats:
        scores = self.plane(self.features.matrix(rows))
        return scores if self.positive else 0.0 - scores

    def curve(self, scores: Floats, /) -> Floats:
        return (scores > 0 if self.positive else scores >= 0).astype(np.float64)

    def cases(self, rows: Rows, malicious: Bools, weight: Floats | None = None) -> Cases:
        upper = malicious == bool(self.positive)
        weight = np.ones(len(upper)) if weight is None else weight
        return Cases(self.features.matrix(rows), upper, self.threat.attacks(malicious), weight)

    def under(self, deletions: float | None = None, noise: float | None = None) -> "LinearRule":
        """The same classifier, facing a stronger or a weaker attacker."""
        deletions = self.threat.deletions if deletions is None else deletions
        noise = self.threat.noise if noise is None else noise
        threat = threat_for(self.features, self.values, deletions, noise, self.threat.attacked)
        return replace(self, threat=threat)
