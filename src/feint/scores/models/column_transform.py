"""A function of one of the user's columns, as a pipeline's steps build it up."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from feint.core.types import Floats
from feint.data.texts import Text
from feint.scores.trees.features import Feature

Function = Callable[[Floats], Floats]
RISING_FROM = {np.log: 0.0, np.log10: 0.0, np.log2: 0.0, np.log1p: -1.0, np.sqrt: 0.0}


class OpaqueError(Exception):
    """A step mixes columns, or is of a kind that is not known here."""


@dataclass(frozen=True)
class ColumnTransform(Feature):
    """Between its breaks it has this `slope`, which is NaN for any other monotone function."""

    slope: float = 1.0
    objects: tuple[Any, ...] | None = None  # where its values are codes: what each stands for
    text: Text | None = None
    dtype: str = "float64"  # of its values, which decides the precision of the next step

    def then(self, function: Function, slope: float, jumps: Any = ()) -> "ColumnTransform":
        """`function` of this input. It may jump just above each of the `jumps`."""
        if self.objects is not None or self.text is not None:
            raise OpaqueError
        breaks = np.append(self.breaks, self.cuts(np.asarray(jumps, float)) if len(jumps) else ())
        slope = self.slope * slope if self.slope and slope else 0.0
        return ColumnTransform(self.column, lambda cells: function(self(cells)), breaks, slope)

    def above(self, threshold: float) -> "ColumnTransform":
        return self.then(lambda x: np.heaviside(x - threshold, 0), 0.0, [threshold])

    def times(self, factor: float) -> "ColumnTransform":
        return self if factor == 1 else self.then(lambda x: x * factor, factor)
