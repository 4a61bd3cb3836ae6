"""The types that pass between layers: arrays, and what a solver has proved."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]

# Canonical CSR with float64 values: flags and numbers as given, text categories as codes, and
# NaN for a missing cell. Every input takes this one form, so sparse input stays sparse.
Rows: TypeAlias = sp.csr_array


@dataclass(frozen=True)
class Certificate:
    """Bounds on the optimum of the program that was solved, on that program's own rows.

    Attributes
    ----------
    lower, upper
        The optimum lies between them, and the fitted model does no worse than `upper`.
    exact
        Whether the attacker behind the bounds was exact.
    reason
        Why the solver stopped: "converged" (the gap closed), "stalled" (no new constraint
        was found), "round_limit" or "time_limit".
    """

    lower: float
    upper: float
    exact: bool
    reason: str
