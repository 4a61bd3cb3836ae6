"""The recordings need the arithmetic that the top `conftest.py` fixes before any import."""

import platform

import numba
import numpy as np
import pytest
import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS)
from threadpoolctl import threadpool_info

on_x86_linux = pytest.mark.skipif(
    (platform.system(), platform.machine()) != ("Linux", "x86_64"), reason="not the recorded system"
)


def test_kernels_check_bounds_and_are_compiled_for_no_particular_processor():
    config = numba.config
    assert (config.BOUNDSCHECK, config.CPU_NAME, config.CPU_FEATURES) == (1, "generic", "")


@on_x86_linux
def test_blas_uses_the_same_routines_on_every_processor():
    pools = [pool for pool in threadpool_info() if pool["internal_api"] == "openblas"]
    assert {pool["architecture"] for pool in pools} == {"Sandybridge"}


@on_x86_linux
@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.4.0", reason="other feature names")
def test_numpy_uses_only_its_baseline_instructions():
    assert not np.show_config("dicts")["SIMD Extensions"].get("found")
