import re
import shlex
from pathlib import Path

import pytest

import feint
from games import payments

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def commands(block):
    lines = re.findall(r"^\$ feint (.*)", block.replace("\\\n", " "), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if {"python", "console"} & dict(blocks(page)).keys()],
    ids=lambda page: page.name,
)
def test_the_examples_run_in_order(page, run, tmp_path, monkeypatch, request):
    """In a folder that holds `payments.csv`, and `spambase.csv` if the page needs it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("FEINT_KEY", "a key that is used only for the manual's examples")
    payments().write_csv("payments.csv")
    examples = [block for block in blocks(page) if block[0] in ("python", "console")]
    if any("spambase.csv" in text for _, text in examples):
        Path("spambase.csv").symlink_to(request.getfixturevalue("data") / "spambase.csv")
    names = {"__name__": "example"}
    for language, text in examples:
        if language == "python":
            exec(text, names)
        for arguments in commands(text):
            run(*arguments)


def test_the_threat_example_loads(tmp_path):
    (tmp_path / "threat.toml").write_text(dict(blocks(ROOT / "docs" / "threat.md"))["toml"])
    assert feint.Threat.from_toml(tmp_path / "threat.toml").costs["account_age"] == 5


@each_page
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([\w/.-]*)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
