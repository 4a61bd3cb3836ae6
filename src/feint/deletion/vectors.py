"""Compiling the inner loops of this folder's kernels."""

from typing import cast

import numba

from feint.core.kernels import Function


def vectorized(function: Function) -> Function:
    """For a loop that a kernel calls, and is cached with. Its sums may be taken in any order.

    That lets the compiler use vector instructions. Infinities and NaN keep their meaning.
    """
    compiler = numba.njit(fastmath={"reassoc", "nsz"}, error_model="numpy", forceinline=True)
    return cast(Function, compiler(function))
