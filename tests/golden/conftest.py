import os
import sys
from pathlib import Path

import pytest

from golden import comparing, versions
from golden.transcript import Transcript

EXPECTED = Path(__file__).parent / "expected"
RECORDING = os.environ.get("FEINT_RECORD_GOLDEN") == "1"


@pytest.fixture
def golden(tmp_path, monkeypatch):
    """A transcript, in an empty working folder. It is compared once the test has run."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))  # --model adds the working folder
    return Transcript()


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem):
    result = yield
    if transcript := pyfuncitem.funcargs.get("golden"):
        check(pyfuncitem.name.removeprefix("test_"), str(transcript))
    return result


def check(name, actual):
    file = EXPECTED / f"{name}.txt"
    found = ["Nothing is recorded."]
    if file.exists():
        found = list(comparing.differences(file.read_bytes().decode(), actual))
    if RECORDING:
        versions.record()
        if found:
            file.write_bytes(actual.encode())
    elif found and (changed := versions.differences()):
        pytest.skip(f"{file.name} differs, but so does the set-up: {'; '.join(changed)}")
    elif found:
        (copy := Path(file.name).resolve()).write_bytes(actual.encode())
        advice = f"For all of it: diff {file} {copy}\nIf it is meant, set FEINT_RECORD_GOLDEN=1."
        pytest.fail("\n".join([f"{file.name} differs:", *found[:5], advice]), pytrace=False)
