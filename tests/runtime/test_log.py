import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from feint import InspectionPolicy
from feint.core.errors import CellError, FeintWarning, InputError
from feint.model_file.file import read_model
from feint.runtime.decide import DecisionBatch
from feint.runtime.log import DecisionLog, IdError, LogEvents
from feint.runtime.log_format import Layout, LogBusyError, LogGoneError, table_digests
from games import payments

FIXTURE = Path(__file__).parents[1] / "fixtures" / "log-format-1.sqlite"
EVENTS = pl.DataFrame(
    {"amount": [12.5, 0.0, None], "channel": ["web", "café", None], "abroad": [1, 0, 1]}
)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    path, table, found = tmp_path_factory.mktemp("models") / "policy.feint", payments(), []
    for columns in ["amount", "channel"], ["amount", "abroad"]:
        InspectionPolicy(pos_label="yes").fit(table[columns], table["fraud"]).save(path)
        found.append(read_model(path).model)
    return found


@pytest.fixture
def log(tmp_path, models):
    with DecisionLog(tmp_path / "log.sqlite") as log:
        for name, model in zip("AB", models, strict=True):
            log.register(name, model.rule.schema, model.histogram)
        yield log


def settle(log, ids, events=EVENTS, model="A", score=1.0, units=None):
    def decide(rows):
        ones, column = np.ones(len(rows)), np.ones((len(rows), 1))
        return score * ones, DecisionBatch(ones / 8, column / 2, column / 4, np.array(rows) % 2)

    logged = LogEvents(list(ids), units, 86400.5, partial(table_digests, events))
    return log.settle(model, logged, decide)


def test_decisions_verdicts_and_profiles_are_read_back(log, models, tmp_path):
    settle(log, "abc", units=["u", None, "u"])
    log.add_verdicts(["a", "c"], [True, True], 1.0)
    log.add_verdicts(["c"], [False], 2.0)
    with DecisionLog(tmp_path / "log.sqlite", create=False) as other:
        frame = other.frame()
        assert other.models() == {
            name: (model.histogram, {"inspect": 1})
            for name, model in zip("AB", models, strict=True)
        }
        assert other.columns() == ["amount", "channel", "abroad"]
    time = datetime(1970, 1, 2, 0, 0, 0, 500_000, UTC)
    assert frame.drop("features", "event_time", "amount").rows() == [
        ("a", "u", time, "A", 1.0, 0.5, 0.25, "inspect", True, True),
        ("b", None, time, "A", 1.0, 0.5, 0.25, "allow", None, False),
        ("c", "u", time, "A", 1.0, 0.5, 0.25, "inspect", False, True),
    ]


def test_a_repeat_gets_its_logged_answer_under_a_model_of_other_columns(log):
    first = settle(log, "ab")
    again = settle(log, "abc", model="B", score=2.0)
    assert again[:2] == first
    assert (again[2].model, again[2].score) == ("B", 2.0)
    assert settle(log, "ab", EVENTS.drop("abroad"), model="B") == first


def test_a_repeat_within_a_batch_is_logged_once(log):
    decisions = settle(log, "aab", EVENTS[[0, 0, 1]])
    assert decisions[0] == decisions[1]
    assert log.frame()["id"].to_list() == ["a", "b"]


@pytest.mark.parametrize("ids", ["xya", "xyx"])
def test_other_features_under_one_id_are_refused_and_nothing_is_logged(log, ids):
    settle(log, "a")
    with pytest.raises(IdError, match=f"row 2.*'{ids[2]}' has been seen with other features"):
        settle(log, ids)
    assert log.frame().height == 1


def test_a_bad_cell_is_counted_among_all_rows(log):
    settle(log, "a")
    with pytest.raises(CellError, match="row 2, column 'amount'"):
        settle(log, "abc", EVENTS.with_columns(amount=pl.Series(["12.5", "0", "much"])))


def test_a_verdict_needs_a_decision(log):
    settle(log, "a")
    with pytest.raises(IdError, match="no decision with the id 'z'"):
        log.add_verdicts(["a", "z"], [True, True], 0.0)
    assert log.frame()["verdict"].to_list() == [None]


def test_the_hash_ignores_spelling_and_nothing_else():
    layout = Layout(("amount", "abroad"), ("channel",))
    spelled = {
        "abroad": ["true", "0", "1.0"],
        "channel": ["web", "cafe\u0301", ""],
        "amount": ["12.50", "-0", "NaN"],
        "unused": [1, 2, 3],
    }
    expected = table_digests(EVENTS, layout, range(3))
    assert table_digests(pl.DataFrame(spelled), layout, range(3)) == expected
    split = pl.DataFrame({"a": ["xy", "x", "007", "7"], "b": ["", "y", "", ""]})
    assert len(set(table_digests(split, Layout((), ("a", "b")), range(4)))) == 4


def test_other_files_are_refused_and_left_alone(tmp_path):
    text, foreign, newer = (tmp_path / name for name in ("a.csv", "b.db", "c.db"))
    text.write_text("id,label\n" * 50)
    shutil.copy(FIXTURE, newer)
    for path, statement in (foreign, "CREATE TABLE t (x)"), (newer, "PRAGMA user_version = 99"):
        with closing(sqlite3.connect(path)) as sql:
            sql.execute(statement)
    for path, message in (text, "not a decision"), (foreign, "not a decision"), (newer, "Upgrade"):
        before = path.read_bytes()
        with pytest.raises(InputError, match=message):
            DecisionLog(path)
        assert path.read_bytes() == before
    with pytest.raises(InputError, match="There is no log"):
        DecisionLog(tmp_path / "absent", create=False)
    with pytest.raises(InputError, match="no folder"):
        DecisionLog(tmp_path / "absent" / "log")
    assert not (tmp_path / "absent").exists()


def test_a_log_of_format_1_opens_whole(tmp_path):
    with DecisionLog(Path(shutil.copy(FIXTURE, tmp_path))) as log:
        assert log.frame()["id", "unit", "probability", "action", "verdict"].rows() == [
            ("a", "u", 0.25, "inspect", True),
            ("b", None, 0.25, "allow", None),
            ("c", "u", 0.25, "inspect", False),
        ]
        assert sum(log.models()["A"].histogram.shares) == pytest.approx(1)
        assert [decision.score for decision in settle(log, "abc", score=9.0)] == [1.0] * 3


def stored(path, query):
    with closing(sqlite3.connect(path)) as sql:
        return sql.execute(query).fetchall()


def test_reading_format_1_changes_nothing_and_the_first_write_migrates_it(tmp_path):
    path = Path(shutil.copy(FIXTURE, tmp_path))
    with DecisionLog(path, create=False) as log:
        before = log.frame()
        assert log.labels("outcomes").is_empty()
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (FIXTURE.read_bytes(), [path])
    with DecisionLog(path) as log, DecisionLog(path) as other:
        with pytest.raises(IdError):
            log.add_verdicts(["z"], [True], 0.0)
        assert stored(path, "PRAGMA user_version") == [(1,)]
        assert log.frame().equals(before)
        assert log.add_outcomes(["b", "z"], [True, False], [5.0, 6.0]) == 1
        assert stored(path, "PRAGMA user_version") == [(2,)]
        assert other.frame().equals(before)
        assert other.labels("outcomes").rows() == [("b", 5.0, True), ("z", 6.0, False)]


@pytest.mark.slow
def test_a_kill_during_the_migration_leaves_format_1(tmp_path):
    """The process kills itself with all but the last step done, and its pages spilt to the disk."""
    path = Path(shutil.copy(FIXTURE, tmp_path))
    script = f"""
import os, pathlib
from feint.runtime.log import DecisionLog
log = DecisionLog(pathlib.Path({str(path)!r}))
log.database.connection.execute("PRAGMA cache_size = 1")
log.database.connection.set_trace_callback(
    lambda text: "user_version =" in text and os.kill(os.getpid(), 9))
log.add_outcomes(["b"], [True], [5.0])
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -9
    for query in "PRAGMA user_version", "SELECT sql FROM sqlite_master", "SELECT * FROM decisions":
        assert stored(path, query) == stored(shutil.copy(FIXTURE, tmp_path / "whole"), query)
    with DecisionLog(path) as log:
        assert log.add_outcomes(["b"], [True], [5.0]) == 0
        assert [decision.score for decision in settle(log, "abc", score=9.0)] == [1.0] * 3


def test_a_log_of_format_2_opens_whole(tmp_path):
    with DecisionLog(Path(shutil.copy(FIXTURE.with_stem("log-format-2"), tmp_path))) as log:
        assert log.frame()["id", "action", "amount", "verdict"].rows() == [
            ("a", "review", 12.5, True),
            ("b", "allow", 80.0, None),
            ("c", "challenge", None, None),
        ]
        assert log.frame()["event_time"].dt.epoch("s").to_list() == [1000, 2000, None]
        assert log.labels("outcomes").rows() == [("b", 90_000.0, True)]
        model = log.models()["A"]
        assert model.actions == {"review": 1.0, "challenge": 0.6}
        assert model.histogram.held_out.missed == (0.01, 0.02)
        assert [one.by_action for one in settle(log, "abc")] == [[0.25, 0.5]] * 3
        (asked,) = log.history(0, 0, 3)
        assert asked["asked:review", "asked:challenge"].rows() == [(0.5, 0.25)] * 3


def rotate_by_copy(path, old):
    shutil.copy(path, old)
    path.write_bytes(b"")


def replace_with_another(path, old):
    path.rename(old)
    path.touch()


@pytest.mark.parametrize("mishap", [Path.rename, replace_with_another, rotate_by_copy])
def test_a_log_that_is_taken_away_is_whole_and_refuses_more(log, models, tmp_path, mishap):
    path, old = tmp_path / "log.sqlite", tmp_path / "old.sqlite"
    settle(log, "a")
    if mishap is rotate_by_copy:  # a copy has only what two idle seconds have flushed
        log.tend()
        log.tend()
    mishap(path, old)
    with pytest.raises(LogGoneError, match="moved, deleted or replaced"):
        settle(log, "ab")
    log.close()
    with DecisionLog(path) as new:
        new.register("A", models[0].rule.schema, None)
        settle(new, "b")
    assert [stored(one, "SELECT id FROM decisions") for one in (old, path)] == [[("a",)], [("b",)]]


@pytest.mark.parametrize("name", ["log.sqlite", "log.sqlite-wal"])
def test_a_log_with_a_deleted_file_refuses_more(log, tmp_path, name):
    settle(log, "a")
    (tmp_path / name).unlink()
    with pytest.raises(LogGoneError):
        log.add_outcomes(["a"], [True], [0.0])
    log.close()
    if name.endswith("-wal"):
        assert stored(tmp_path / "log.sqlite", "SELECT id FROM decisions") == [("a",)]


def test_a_log_that_moves_during_a_write_gives_no_answer_until_it_is_back(log, tmp_path):
    path, old = tmp_path / "log.sqlite", tmp_path / "old.sqlite"

    def digests(layout, rows):
        path.rename(old)
        return table_digests(EVENTS, layout, rows)

    batch = DecisionBatch(np.ones(1), np.ones((1, 1)), np.ones((1, 1)), np.zeros(1, int))
    with pytest.raises(LogGoneError):
        log.settle("A", LogEvents(["a"], None, 0.0, digests), lambda _: (np.ones(1), batch))
    old.rename(path)
    assert len(settle(log, "ab")) == log.count() == 2


def test_the_last_commits_of_a_moved_log_are_not_deleted_by_a_new_one(log, tmp_path):
    """As after a kill, when the log's main file alone is then moved away."""
    settle(log, "a")
    (folder := tmp_path / "killed").mkdir()
    shutil.copy(tmp_path / "log.sqlite", folder / "old")
    shutil.copy(tmp_path / "log.sqlite-wal", folder / "log-wal")
    with pytest.warns(FeintWarning, match="NAME-wal"), DecisionLog(folder / "log") as new:
        assert new.count() == 0
    (kept,) = folder.glob("log.*-wal")
    kept.rename(folder / "old-wal")
    assert stored(folder / "old", "SELECT id FROM decisions") == [("a",)]


@pytest.mark.parametrize("in_use", [False, True])
def test_a_log_that_may_not_be_written_is_read_and_gains_no_files(
    log, tmp_path, monkeypatch, in_use
):
    settle(log, "ab")
    if not in_use:
        log.close()
    before = set(tmp_path.iterdir())
    monkeypatch.setattr("os.access", lambda *_: False)  # permissions do not bind the superuser
    with DecisionLog(tmp_path / "log.sqlite", create=False) as reading:
        assert reading.frame().height == 2
        assert set(tmp_path.iterdir()) == before
        with pytest.raises(InputError, match="readonly"):
            reading.add_outcomes(["a"], [True], [0.0])


def test_a_locked_log_need_not_be_waited_for(log, tmp_path):
    with log.database.transaction(write=True), pytest.raises(LogBusyError):
        DecisionLog(tmp_path / "log.sqlite", wait=False)
