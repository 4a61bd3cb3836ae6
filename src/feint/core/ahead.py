"""Compiling kernels before they are needed, on another core.

Numba compiles one function at a time in a process, so a second process fills its cache.
"""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar

from feint.core.kernels import cores

_start: ContextVar[Callable[[], None]] = ContextVar("feint_ahead", default=lambda: None)


@contextmanager
def compiling_ahead(module: str) -> Iterator[None]:
    """Once the block has to compile anything, run the module beside it, until the block ends.

    That only saves time: the block compiles whatever the module has not yet, or fails to.
    """
    # -P keeps files in the user's folder from being imported.
    waiting = [[sys.executable, "-P", "-m", module]]

    def start() -> None:
        if waiting and cores() > 1:
            with suppress(OSError):
                unseen = subprocess.DEVNULL
                process = subprocess.Popen(
                    waiting.pop(), stdin=unseen, stdout=unseen, stderr=unseen
                )
                stack.enter_context(process)
                stack.callback(process.kill)  # Numba writes each file whole or not at all

    with ExitStack() as stack:
        stack.callback(_start.reset, _start.set(start))
        yield


def note_compiling() -> None:
    _start.get()()
