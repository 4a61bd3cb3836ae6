import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from typer.testing import CliRunner

from feint.cli.app import app
from games import payments


def pytest_make_parametrize_id(val, argname):
    # Packed files hold the time, and parallel processes must agree on each test's name.
    return argname if isinstance(val, bytes) else None


@pytest.fixture
def data():
    folder = os.environ.get("FEINT_DATA")
    if not folder:
        pytest.skip("FEINT_DATA does not name the folder of public data sets")
    return Path(folder)


@dataclass
class Run:
    out: str
    err: str


@pytest.fixture
def run(monkeypatch):
    """Run a command and require its exit code."""
    monkeypatch.delenv("FEINT_KEY", raising=False)

    def invoke(*arguments, code=0):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == code, result.stderr
        return Run(result.stdout, result.stderr)

    return invoke


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "payments.csv"
    payments().write_csv(path)
    return path
