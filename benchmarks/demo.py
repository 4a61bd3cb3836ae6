"""The first `feint demo` after an install, which compiles its kernels, beside the second."""

import os
import subprocess
import sys
import tempfile
import time

from benchmarks.harness import report


def run() -> list[bool]:
    seconds = []
    with tempfile.TemporaryDirectory() as cache:
        for _ in range(2):
            start, env = time.perf_counter(), os.environ | {"NUMBA_CACHE_DIR": cache}
            command = [sys.executable, "-m", "feint", "demo"]
            subprocess.run(command, env=env, check=True, stdout=subprocess.DEVNULL)
            seconds.append(time.perf_counter() - start)
    return [report("the first demo, with no compiled kernels / the second", *seconds, "s", 3)]
