"""A dense table as rows, several times as fast as SciPy's way through coordinates."""

import numpy as np
import scipy.sparse as sp

from feint.core.kernels import kernel
from feint.core.types import Floats, Ints, Rows


def compressed(values: Floats) -> Rows:
    if values.size >= 2**31 - 1:
        return sp.csr_array(values)
    return sp.csr_array(_compress(values.T), values.shape)


@kernel
def _compress(by_column: Floats) -> tuple[Floats, Ints, Ints]:
    width, count = by_column.shape
    stored = 0
    for value in by_column.ravel():
        stored += value != 0
    data, columns = np.empty(stored + 1), np.empty(stored + 1, np.int32)
    indptr, end = np.zeros(count + 1, np.int32), np.uint64(0)
    for i in range(count):
        for j in range(width):  # each cell is written, and the next overwrites it if it is zero
            data[end], columns[end] = by_column[j, i], j
            end += np.uint64(by_column[j, i] != 0)
        indptr[i + 1] = end
    return data[:stored], columns[:stored], indptr
