"""A classifier's parameters, and what its fit leaves behind."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from feint.core.errors import InputError, listed, number_in, suggestion
from feint.core.types import Bools, Certificate, Floats, Rows
from feint.data.row_hashes import RowHashes
from feint.data.schema import Schema
from feint.deletion.features import Features, threat_for
from feint.game.deletion import Cases, DeletionThreat, Hyperplane
from feint.scores.histogram import ScoreHistogram

_CHOICES = {"solver": ("auto", "dual", "highs", "online"), "step": ("adagrad", "constant")}


@dataclass(frozen=True, kw_only=True, eq=False)
class ClassifierSettings:
    """`DeletionRobustClassifier` describes them. The threat checks its own."""

    deletions: float | None = None
    feature_values: Any = None
    noise: float = 0.0
    attacked: str = "both"
    C: float = 1.0
    gamma: float = 1.0
    tol: float = 1e-3
    scale: bool = False
    solver: str = "auto"
    max_passes: int | None = None
    step: str = "adagrad"
    columns: Mapping[str | int, str] | None = None
    pos_label: Any = None
    random_state: Any = 0

    def __post_init__(self) -> None:
        for name in "C", "gamma", "tol":
            number_in(name, getattr(self, name), 0, math.inf, "()")
        number_in("noise", self.noise, 0, math.inf, "[)")
        for name, choices in _CHOICES.items():
            if (chosen := getattr(self, name)) not in choices:
                raise InputError(
                    f"There is no {name} {chosen!r}. {suggestion(str(chosen), choices)}"
                )
        passes = self.max_passes
        if passes is not None and not (isinstance(passes, Integral) and passes > 0):
            raise InputError(f"max_passes must be a whole number above 0, not {passes!r}.")
        if not isinstance(self.scale, bool | np.bool_):
            raise InputError(f"scale must be True or False, not {self.scale!r}.")
        if not isinstance(self.columns, Mapping | None):
            raise InputError("columns maps names to kinds, as in {'zip': 'category'}.")
        if self.solver == "dual" and self.noise:
            raise InputError(
                "The 'dual' solver cannot train against noise. Use 'highs' or 'online'."
            )


@dataclass(frozen=True, eq=False)
class LinearRule:
    """A linear classifier with its threat. It inspects the rows that it takes to be malicious."""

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
