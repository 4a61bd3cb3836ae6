"""Names for the arrays that pass between layers."""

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
