import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

PROGRAM = """
from feint.core.kernels import kernel

@kernel
def added(x, y):
    return x + y

@kernel
def doubled(x):
    return added(x, x)

print(doubled(21), len(doubled.compiled().stats.cache_hits))
"""


@pytest.mark.parametrize(("pattern", "content"), [("*.nb?", b""), ("*.nbc", b"\x80\x04junk")])
def test_a_damaged_cache_is_compiled_again_and_mended(tmp_path, pattern, content):
    (tmp_path / "program.py").write_text(PROGRAM)

    def answer_and_hits():
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, tmp_path / "program.py"], env=env).split()

    assert answer_and_hits() == [b"42", b"0"]
    for file in (tmp_path / "cache").rglob(pattern):
        file.write_bytes(content)
    assert answer_and_hits() == [b"42", b"0"]
    assert answer_and_hits() == [b"42", b"1"]


def test_a_change_to_a_kernel_of_another_file_is_noticed(tmp_path):
    callee, caller = PROGRAM.split("@kernel\ndef doubled")
    caller = f"from callee import added, kernel\n@kernel\ndef doubled{caller}"
    (tmp_path / "program.py").write_text(caller)
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    for operator, expected in ("+", b"42 0"), ("+", b"42 1"), ("*", b"441 0"):
        (tmp_path / "callee.py").write_text(callee.replace("+", operator))
        command = [sys.executable, "-B", tmp_path / "program.py"]
        assert subprocess.check_output(command, env=env).strip() == expected


AHEAD = """
from feint.core import ahead
from feint.core.kernels import kernel

@kernel
def added(x, y):
    return x + y

ahead.cores = lambda: 2
started = []
popen = ahead.subprocess.Popen
ahead.subprocess.Popen = lambda *a, **k: started.append(popen(*a, **k)) or started[-1]
with ahead.compiling_ahead("endless"):
    added(1, 2), added(1.0, 2.0)
    running = [process.poll() is None for process in started]
print(running, [process.poll() is None for process in started])
"""


def test_one_process_compiles_ahead_only_while_the_cache_lacks_something(tmp_path):
    (tmp_path / "program.py").write_text(AHEAD)
    (tmp_path / "endless.py").write_text("import time; time.sleep(600)")
    path = os.pathsep.join([str(tmp_path), *sys.path])
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": path}
    for expected in "[True] [False]\n", "[] []\n":
        command = [sys.executable, tmp_path / "program.py"]
        assert subprocess.check_output(command, env=env, text=True) == expected
