"""Bad rows that need not stop a run, and files past the limits, which do."""

import json

import polars as pl
import pytest

from feint import InputError
from feint.data import inputs
from feint.data.inference import infer
from feint.io import limits
from feint.io.options import FileOptions
from feint.io.tables import read_batches, read_table
from feint.workflows.sample import model_columns, row_problems

WIDE = range(limits.COLUMNS + 1)
PAST_LIMITS = {
    "a header of commas": (lambda: "a,b" + "," * 2_000_000 + "\n1,2\n", "100,000 columns"),
    "a row of commas": (lambda: "a,b\n" + "1,2\n" * 50 + "," * len(WIDE), "columns. See line 52"),
    "a record of many lines": (lambda: "a,b\n" + ('"\n"' + "," * 999) * 2000, "100,000 columns"),
    "zeek": (lambda: "#fields" + "\ta" * len(WIDE), "100,000 columns"),
    "arff": (lambda: "@relation r\n@attribute a real\n@data\n" + "," * 2_000_000, "columns"),
    "libsvm": (lambda: "1 " + " ".join(f"{j}:1" for j in WIDE), "100,000 columns"),
    "libsvm's zeros": (lambda: "".join(f"1 {j}:1\n" for j in range(10_001)), "100,000,000 cells"),
    "keys": (lambda: json.dumps({"a": dict.fromkeys(WIDE, 1)}), "100,000 columns"),
    "keys by line": (lambda: "".join(f'{{"{j}": 1}}\n' for j in WIDE), "100,000,000 cells"),
    "values": (lambda: '{"a": [' + "[]," * 600_000 + "1]}", "1,000,000 values"),
    "lists": (lambda: '{"a":' + "[" * 100_000 + "]" * 100_000 + "}", "100 levels"),
    "objects": (lambda: '{"a":' * 101 + "1" + "}" * 101, "100 levels"),
    "names": (lambda: json.dumps({"a" * 1000: {"b": 1}}), "1,000 characters"),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", PAST_LIMITS)
def test_a_file_past_a_limit_is_refused(tmp_path, case):
    content, message = PAST_LIMITS[case]
    (tmp_path / "t").write_text(content())
    with pytest.raises(InputError, match=f"limit of .*{message}"):
        read_table(tmp_path / "t", wanted=["b"])


def test_parquet_has_the_same_limits(tmp_path, monkeypatch):
    pl.DataFrame({"a": [{"b": {"c": [1], "d": 2}}]}).write_parquet(tmp_path / "t")
    for limit, most in ("COLUMNS", 1), ("NESTING", 3), ("NAME_CHARACTERS", 2):
        with monkeypatch.context() as patch:
            patch.setattr(limits, limit, most)
            with pytest.raises(InputError, match=f"limit of {most} "):
                read_table(tmp_path / "t")


def test_brackets_and_commas_within_text_count_for_nothing(tmp_path):
    event = {"a": '\\"[{,' * 400_000, "b": [[1]] * 200}
    (tmp_path / "t").write_text(json.dumps(event))
    assert read_table(tmp_path / "t").frame.row(0) == (event["a"], json.dumps(event["b"]))


def test_one_line_s_many_keys_do_not_stop_a_reading_of_few(tmp_path):
    (tmp_path / "t").write_text('{"a": 1}\n' * 20_000 + json.dumps(dict.fromkeys(range(9000))))
    (table,) = read_batches(tmp_path / "t", wanted=["a"], only_wanted=True)
    assert table.frame.shape == (20_001, 1)


BAD = b"x" * 200
UNREADABLE = {
    "csv": b"x,y\n1,a\n12O,a\n2\n3,a,b\n4,\xff\n5," + BAD + b"\n6,a\n",
    "jsonl": b'{"x":1,"y":"a"}\n{"x":"12O"}\n{"x":2\n[3]\n{"x":4,"y":"\xff"}\n{"y":"%s"}\n{"x":6}'
    % BAD,
}


@pytest.mark.parametrize("form", UNREADABLE)
def test_unreadable_rows_are_marked_and_the_others_read(tmp_path, monkeypatch, form):
    monkeypatch.setattr(limits, "CELL_BYTES", 100)
    (path := tmp_path / f"t.{form}").write_bytes(UNREADABLE[form])
    schema, _ = infer(inputs.read(pl.DataFrame({"x": [1, 2], "y": ["a", "b"]})))
    (table,) = read_batches(path, FileOptions(keep_unreadable=True), ["x", "y"], only_wanted=True)
    problems = row_problems(table, schema, [])
    causes = ["'12O' is not a number", "Line", "Line", "encoding", "over the limit"]
    assert all(cause in problem for cause, problem in zip(causes, problems[1:-1], strict=True))
    assert model_columns(table.take(problems.is_null()), schema, [])["x"].to_list() == [1, 6]
    with pytest.raises(InputError):
        list(read_batches(path, wanted=["x", "y"]))
