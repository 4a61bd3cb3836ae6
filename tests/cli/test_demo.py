import json
import re
import shlex
import textwrap

import pytest

pytestmark = pytest.mark.slow


def test_the_demo_fits_one_screen_and_its_files_give_the_same_figures(run, tmp_path):
    out = run("demo", "--write", tmp_path / "my demo").out
    assert "synthetic" in out.splitlines()[0]
    *shown, _, command = out.splitlines()
    assert sum(len(textwrap.wrap(line, 80)) or 1 for line in shown) < 24

    figures = json.loads(run(*shlex.split(command)[1:], "--json").out)
    ours, compared = (
        figures["results"]["policy"],
        map(figures["losses"].get, ["thresholds", "policy"]),
    )
    cost, won, price = map(float, re.findall(r"(-?[\d.]+) points", out))
    losses = [100 * own[moment] for own in compared for moment in ("before", "after")]
    assert cost == pytest.approx(losses[1] - losses[0], abs=0.051)
    assert won == pytest.approx(losses[1] - losses[3], abs=0.051)
    assert price == pytest.approx(losses[2] - losses[0], abs=0.051)
    assert cost > won > 0
    assert ours["after"]["caught"] - ours["after"]["caught_worst"] < 0.03
    assert list(ours["after"]["by_action"]) == ["block", "review", "challenge"]


def test_the_demo_keeps_a_file_that_the_user_edited(run, tmp_path):
    (tmp_path / "threat.toml").write_text("delta = 0.3")
    assert "threat.toml is already there" in run("demo", "--write", tmp_path, code=2).err
    assert [file.name for file in tmp_path.iterdir()] == ["threat.toml"]
    assert (tmp_path / "threat.toml").read_text() == "delta = 0.3"
