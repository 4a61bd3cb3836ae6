"""The manual's examples run as they are written. `pytest -s` shows what their commands print."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path

import polars as pl
import pyarrow
import pytest
import typer

import feint
from feint.cli.app import app
from feint.game.actions import read_actions
from games import payments
from serving import serving

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = {"python", "console", "sh"}  # a console block shows commands after "$ ", with output
SETTING_UP = ("pip install ", "make ")
PUBLIC_DATA = "payments.parquet"
FIT = shlex.split(
    "fit payments.csv --label fraud --ignore ref --ignore day --budget 50% --floor 20%"
)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page):
    return re.findall(r"^```(.*?)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def commands(language, block):
    """A command goes on after a backslash, and in a block without output, on an indented line."""
    block = block.replace("\\\n", " ")
    if language == "console":
        return re.findall(r"^\$ (.*)", block, re.MULTILINE)
    return block.replace("\n ", " ").splitlines()


class Terminal:
    """Runs a page's commands. The addresses in them give way to servers of its own, on loopback."""

    def __init__(self, run, monkeypatch, servers):
        self.run, self.monkeypatch, self.servers, self.service = run, monkeypatch, servers, None

    def enter(self, command):
        command = re.sub(r"tcp://\S+", lambda _: self._scheduler(), command)
        program, *arguments = shlex.split(command, comments=True)
        if program == "feint" and arguments[0] == "serve":
            started = serving(*arguments[1:], FEINT_KEY=os.environ["FEINT_KEY"])
            self.service = self.servers.enter_context(started)
            return ""
        if program == "feint":
            done = self.run(*arguments)
            return done.err + done.out
        if program == "export":
            name = arguments[0].partition("=")[0]
            self.monkeypatch.setenv(name, self._shell(f"{command} && printenv {name}").strip())
            return ""
        if not shutil.which(program):
            pytest.skip(f"{program} is not on the PATH")
        if program == "curl":
            command, found = re.subn(r"(?<= )localhost:8000(?=/)", self.service.url, command)
            assert found == 1
            command += " --silent --show-error --fail-with-body --noproxy '*'"
        return self._shell(command)

    def _shell(self, command):
        done = subprocess.run(["bash", "-o", "pipefail", "-c", command], capture_output=True)
        assert done.returncode == 0, (command, done.stdout, done.stderr)
        return done.stdout.decode()

    def _scheduler(self):
        from distributed import LocalCluster

        quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
        cluster = LocalCluster(n_workers=1, host="127.0.0.1", scheduler_kwargs=quiet)
        return self.servers.enter_context(cluster).scheduler_address


def a_model_and_three_tables(run):
    from lightgbm import LGBMClassifier

    for seed, name in enumerate(["past", "later", "today"]):
        payments(seed=seed).drop("ref", "day").write_csv(f"{name}.csv")
    X, y = payments()["amount", "abroad", "age"].to_pandas(), payments()["fraud"] == "yes"
    LGBMClassifier(n_estimators=10, verbose=-1).fit(X, y).booster_.save_model("booster.txt")


def a_reviewed_log(run):
    run(*FIT, "-o", "earlier.feint")
    kept = [f"--keep={name}" for name in ("amount", "abroad", "channel", "age", "fraud")]
    logged = "--id", "ref", "--log", "decisions.sqlite"
    run("decide", "earlier.feint", "payments.csv", *logged, *kept, "-o", "reviewed.csv")


def packed_events(run):
    with pyarrow.CompressedOutputStream("events.jsonl.zst", "zstd") as file:
        file.write(payments().write_ndjson().encode())


def a_policy_and_two_folders(run):
    run(*FIT, "-o", "policy.feint")
    for folder in Path("events"), Path("labelled"):
        folder.mkdir()
        for number, part in enumerate(payments(seed=1).iter_slices(300)):
            part.write_parquet(folder / f"{number}.parquet")


# The files that a page takes its reader to have already.
READERS_FILES = {
    "README.md": a_model_and_three_tables,
    "deployment.md": a_reviewed_log,
    "files.md": packed_events,
    "scale.md": a_policy_and_two_folders,
}


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLES & dict(blocks(page)).keys()], ids=lambda p: p.name
)
def test_the_examples_run_in_order(page, run, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("FEINT_KEY", "a key that is used only for the manual's examples")
    Path("examples").mkdir()
    for folder in ".", "examples":
        shutil.copy(ROOT / "examples" / "payments.csv", folder)
    if page.name in READERS_FILES:
        READERS_FILES[page.name](run)

    with ExitStack() as servers:
        terminal, names = Terminal(run, monkeypatch, servers), {"__name__": "example"}
        for language, text in blocks(page):
            if PUBLIC_DATA in text:
                shutil.copy(request.getfixturevalue("data") / PUBLIC_DATA, ".")
            if language == "python":
                exec(text, names)
            for command in commands(language, text) if language in ("console", "sh") else ():
                if not command.startswith(SETTING_UP):
                    print(f"$ {command}\n{terminal.enter(command)}")


@each_page
def test_every_other_block_is_output_or_a_file_that_loads(page, tmp_path):
    for language, text in blocks(page):
        assert language in {*EXAMPLES, "toml", "text", "json"}
        if language == "toml":
            (tmp_path / "example.toml").write_text(text, "utf-8")
            read = read_actions if "actions" in tomllib.loads(text) else feint.Threat.from_toml
            assert read(tmp_path / "example.toml")


def test_the_example_table_is_the_one_that_the_other_tests_use():
    table = pl.read_csv(ROOT / "examples" / "payments.csv", schema=payments().schema)
    assert table.equals(payments())


def test_the_manual_names_every_option_and_no_other():
    manual = " ".join(page.read_text("utf-8") for page in PAGES)
    named = set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", manual))
    every = typer.main.get_command(app).commands.values()
    spellings = [option.opts for one in every for option in one.params if option.opts[0][0] == "-"]
    assert [names for names in spellings if named.isdisjoint(names)] == []
    known = {"--help", *(name for names in spellings for name in names)}
    assert [name for name in named - known if name.startswith("--")] == []


@each_page
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([\w/.-]*)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
