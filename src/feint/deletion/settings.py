"""The classifier's parameters, checked."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from feint.core.errors import InputError, number_in, suggestion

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
