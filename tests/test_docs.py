import re
from pathlib import Path

import pytest

import feint
from games import flags

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in blocks(ROOT / "docs" / "python.md", "python"):
        exec(block, names)
    assert names["figures"].exact
    assert names["inspect"].shape == (1000,)


def test_the_readmes_example_runs():
    X, y = flags()
    names = {"X_train": X[:200], "y_train": y[:200], "X_test": X[200:], "y_test": y[200:]}
    names |= {"X_new": X, "ids": range(len(X)), "secret": "key"}
    exec(*blocks(ROOT / "README.md", "python"), names)
    assert names["policy"].certificate_.exact


def test_the_threat_example_loads(tmp_path):
    (tmp_path / "threat.toml").write_text(*blocks(ROOT / "docs" / "threat.md", "toml"))
    assert feint.Threat.from_toml(tmp_path / "threat.toml").costs == {"account_age": 5}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([\w/.]+\.md)#?([\w-]*)\)", page.read_text("utf-8")):
        headings = re.findall(r"^#+ (.*)", (page.parent / name).read_text("utf-8"), re.MULTILINE)
        assert anchor in ["", *(heading.lower().replace(" ", "-") for heading in headings)]
