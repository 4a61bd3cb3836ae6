"""The tests' environment. Libraries read it on import, and pytest loads this file first."""

import os
import platform
from pathlib import Path

# Kernels check no bounds, so the tests compile their own that do.
os.environ["NUMBA_BOUNDSCHECK"] = "1"
os.environ["NUMBA_CACHE_DIR"] = str(Path(__file__).parent / ".pytest_cache" / "numba")

# Vector instructions set the order of a sum, and so its last bit, which can choose between equally
# good solutions. With the same instructions on every processor, a seeded test has one result.
os.environ["NUMBA_CPU_NAME"] = "generic"
if platform.machine() in {"x86_64", "AMD64"}:
    os.environ["OPENBLAS_CORETYPE"] = "Sandybridge"
    os.environ["NPY_DISABLE_CPU_FEATURES"] = "X86_V3 X86_V4 AVX512_ICL AVX512_SPR"
