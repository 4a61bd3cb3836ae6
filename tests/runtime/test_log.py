import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from feint import InspectionPolicy
from feint.core.errors import CellError, InputError
from feint.model_file.file import read_model
from feint.runtime.decide import DecisionBatch
from feint.runtime.log import DecisionLog, IdError, LogEvents
from feint.runtime.log_format import Layout, table_digests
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
