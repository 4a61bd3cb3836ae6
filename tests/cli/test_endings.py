"""How a command ends when it is stopped from outside."""

import signal
import subprocess
import sys

import polars as pl
import pytest

pytestmark = pytest.mark.slow

DECIDE = [sys.executable, "-m", "feint", "decide", "policy.feint"]


@pytest.fixture
def many_rows(run, table, tmp_path, monkeypatch):
    """More than a pipe holds."""
    monkeypatch.chdir(tmp_path)
    options = "--label", "fraud", "--ignore", "ref", "--ignore", "day", "--budget", "20%"
    run("fit", table, *options, "-o", "policy.feint")
    return pl.concat([pl.read_csv(table)] * 100).write_csv().encode()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_temporary_file(many_rows, tmp_path, number):
    before = set(tmp_path.iterdir())
    with subprocess.Popen([*DECIDE, "-", "-o", "queue.csv"], stdin=subprocess.PIPE) as process:
        process.stdin.write(many_rows)
        process.stdin.flush()
        process.send_signal(number)
        process.stdin.close()  # a signal that comes just before a read is heard just after it
        assert process.wait(120) == 128 + number
    assert set(tmp_path.iterdir()) == before


def test_a_closed_pipe_ends_quietly(many_rows, tmp_path):
    (tmp_path / "many.csv").write_bytes(many_rows)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*DECIDE, "many.csv"], **pipes) as process:
        assert process.stdout.readline().startswith(b"id,")
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 1
