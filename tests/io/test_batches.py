import csv
import io
import json
import random

import polars as pl
import pytest

from feint import InputError
from feint.core.errors import FeintWarning
from feint.io import delimited, parquet, streams
from feint.io.options import FileOptions
from feint.io.tables import blaming, read_batches, read_table


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(streams, "BLOCK", 50)
    monkeypatch.setattr(parquet, "BATCH_ROWS", 7)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(30))
def test_batches_equal_the_csv_modules_reading_wherever_they_are_cut(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(delimited, "_SAMPLE", rng.choice([5, 1000]))
    cells = ["x", "", "é", '"a,b"', '"two\nlines"', '"""q"""', '""', '"\n\n,\n"', "#", "\0", "\\"]
    cells += ['5" disk'] * (seed % 2)
    lines = [",".join([str(row), *rng.choices(cells, k=2)]) for row in range(40)]
    lines.insert(rng.randrange(40), "")
    text = "\n".join(lines)
    (tmp_path / "t.csv").write_text("a,b,c\n" + text, encoding="utf-8")
    expected = [
        tuple(cell.strip() or None for cell in row) for row in csv.reader(io.StringIO(text)) if row
    ]
    batches = list(read_batches(tmp_path / "t.csv", wanted=["a"]))
    assert len(batches) > 1
    assert [row for batch in batches for row in batch.frame.rows()] == expected
    assert [batch.offset for batch in batches] == [int(batch.frame[0, 0]) for batch in batches]
    assert read_table(tmp_path / "t.csv", wanted=["a"]).frame.rows() == expected


@pytest.mark.parametrize("form", ["csv", "ndjson", "parquet"])
def test_a_bad_cell_is_numbered_within_the_whole_file(tmp_path, form):
    frame = pl.DataFrame({"ID": range(60), "x": ["1"] * 41 + ["one"] + ["1"] * 18, "spare": "s"})
    getattr(frame, f"write_{form}")(path := tmp_path / f"t.{form}")
    batches = list(read_batches(path, wanted=["id", "x"], only_wanted=True))
    assert {tuple(batch.frame.columns) for batch in batches} == {("id", "x")}
    bad = next(batch for batch in batches if "one" in batch.column("x"))
    assert bad.offset
    with pytest.raises(InputError, match="row 42, column 'x'"), blaming(bad.name, bad.offset):
        bad.numbers("x")


def test_a_bad_line_is_numbered_within_the_whole_file(tmp_path):
    (tmp_path / "t.csv").write_text("Title\n\na,b\n" + '1,"x\ny"\n\n' * 30 + "1\n")
    with pytest.raises(InputError, match="Line 94 has 1 cells"):
        list(read_batches(tmp_path / "t.csv", FileOptions(separator=","), ["a"]))


def test_a_late_cell_settles_the_decimal_mark_of_the_first_batch(tmp_path):
    (tmp_path / "t.csv").write_text("a;b\n" + "1;5\n" * 30 + "1;1.234\n" * 30 + "0,5;1\n")
    found = [x for batch in read_batches(tmp_path / "t.csv") for x in batch.numbers("b")]
    assert found == read_table(tmp_path / "t.csv").numbers("b").to_list()
    assert found == [5] * 30 + [1234] * 30 + [1]


def test_a_key_that_only_late_lines_have_is_empty_before_them(tmp_path):
    events = [{"a": 1}] * 30 + [{"a": 2, "B": 3}] + [{"a": 1}] * 30
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, events)))
    batches = read_batches(tmp_path / "t.jsonl", wanted=["a", "b"])
    assert [x for batch in batches for x in batch.numbers("b")] == [None] * 30 + [3] + [None] * 30


def test_a_folder_of_parquet_files_is_one_table(tmp_path):
    for name, rows in ("b", range(10, 20)), ("a", range(10)), ("_temporary", range(3)):
        pl.DataFrame({"x": rows}).write_parquet(tmp_path / f"{name}.parquet")
    pl.DataFrame(schema={"x": pl.Int64}).write_parquet(tmp_path / "c.parquet")
    assert read_table(tmp_path).column("x").to_list() == list(range(20))
    places = [(batch.name[-9:], batch.offset) for batch in read_batches(tmp_path)]
    assert places == [("a.parquet", 0), ("a.parquet", 7), ("b.parquet", 0), ("b.parquet", 7)]
    (tmp_path / "more.csv").write_text("x\n1\n")
    with pytest.warns(FeintWarning, match=r"not 'more\.csv'"):
        read_table(tmp_path)
