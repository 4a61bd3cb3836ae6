import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

SCRIPT = Path(__file__).parents[2] / "examples" / "replay_enron.py"


def test_the_replay_shows_evasion_and_the_log_agrees(data):
    result = subprocess.run(
        [sys.executable, SCRIPT, "--every", "6"], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    rows = [line.split() for line in result.stdout.splitlines()[1:7]]
    assert [row[0] for row in rows] == ["static"] * 3 + ["adapting"] * 3
    mail, inspected, _, caught, *_ = zip(*(map(int, row[1:]) for row in rows), strict=True)
    assert f"The log has {sum(mail):,} events" in result.stdout
    assert f"{sum(inspected):,} have a verdict, and {sum(caught):,} of those" in result.stdout
