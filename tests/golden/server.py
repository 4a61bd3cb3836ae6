"""`feint serve` in a process of its own, on a free loopback port."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

from golden.transcript import KEY


@contextmanager
def serving(golden, arguments, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "FEINT_TOKEN"}
    command = [sys.executable, "-m", "feint", "serve", *arguments.split(), "--port", "0"]
    output, deadline = Path("server.out"), time.monotonic() + 300
    with output.open("wb") as file:
        settings = inherited | {"FEINT_KEY": KEY} | environment
        process = subprocess.Popen(command, stdout=file, stderr=file, env=settings)
    try:
        while not (found := re.search(r"http://127\.0\.0\.1:\d+(?=\n)", output.read_text())):
            assert process.poll() is None, output.read_text()
            assert time.monotonic() < deadline, output.read_text()
            time.sleep(0.02)
        golden.masks[found[0]] = "<address>"
        with httpx.Client(base_url=found[0], timeout=120, trust_env=False) as http:
            yield http
    finally:
        process.terminate()
        process.wait()
    golden.text(f"$ feint serve {arguments}", f"[exit {process.returncode}]\n{output.read_text()}")
