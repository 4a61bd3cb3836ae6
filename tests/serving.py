"""`feint serve` in a process of its own, on a free loopback port."""

import multiprocessing
import os
import re
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

KEY = "a-secret-for-tests"

# Servers fork from one process that has done the imports, which take most of a start's time.
_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(
    [
        "feint.cli.app",
        "feint.model_file.policy",
        "feint.runtime.service.routes",
        "feint.runtime.service.server",
        "httpx",
    ]
)


def three_actions():
    from feint import Action

    return [
        Action("block", false_alarm_cost=1.0, false_alarm_share=2.0),
        Action("review", budget=0.1),
        Action("challenge", budget=0.2, stops=0.6),
    ]


def _command(arguments, environment, output):
    from feint.cli.app import app

    with output.open("ab") as file:
        for stream in sys.stdout, sys.stderr:
            os.dup2(file.fileno(), stream.fileno())
    os.environ.pop("FEINT_TOKEN", None)
    os.environ.update(environment)
    app(["serve", *arguments, "--port", "0"])


@dataclass
class Server:
    process: multiprocessing.Process
    url: str
    http: httpx.Client
    output: Path

    def post(self, events):
        return self.http.post("/v1/decide", json={"events": events})

    def decide(self, events):
        response = self.post(events)
        assert response.status_code == 200, response.text
        return response.json()["decisions"]


@contextmanager
def serving(*arguments, **environment):
    with TemporaryDirectory() as folder:
        output = Path(folder, "output")
        output.touch()
        settings = list(map(str, arguments)), {"FEINT_KEY": KEY} | environment, output
        process = _processes.Process(target=_command, args=settings)
        process.start()
        try:
            while not (found := re.search(r"http://127\.0\.0\.1:\d+(?=\n)", output.read_text())):
                assert process.is_alive(), output.read_text()
                time.sleep(0.02)
            with httpx.Client(base_url=found[0], timeout=60, trust_env=False, verify=False) as http:
                http.get("/healthz").raise_for_status()
                yield Server(process, found[0], http, output)
        finally:
            process.terminate()
            process.join()
            process.close()
