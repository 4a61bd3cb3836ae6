import csv
import io
import os

import polars as pl
import pytest

from feint.io.writing import as_typed, csv_bytes, write_csv

RISKY = ["=1+1", "+cmd", "-2+3", "@x", "\tx", " =1", "'=1", '=A1,"b"']
SAFE = ["-5", "+1.5", "007", "a=b", "'quoted"]


def records(content):
    return list(csv.reader(io.StringIO(content.decode(), newline="")))


def test_formulas_in_cells_and_headings_stay_text():
    frame = pl.DataFrame({"=name": RISKY + SAFE}).with_columns(
        kind=pl.col("=name").cast(pl.Categorical), number=-1.5
    )
    written = ["'" + text for text in RISKY] + SAFE
    rows = [[text, text, "-1.5"] for text in written]
    assert records(csv_bytes(frame)) == [["'=name", "kind", "number"], *rows]
    assert as_typed(pl.Series([*written, None])).to_list() == [*RISKY, *SAFE, None]


def test_frames_reach_a_file_in_order_under_one_heading(tmp_path):
    frame = pl.DataFrame({"name": RISKY + SAFE})
    with (tmp_path / "table.csv").open("wb") as file:
        write_csv(frame.iter_slices(3), file, to_disk=True)
    assert (tmp_path / "table.csv").read_bytes() == csv_bytes(frame)


def test_a_failure_that_only_an_early_sync_sees_is_raised(tmp_path, monkeypatch):
    failures = [OSError("No space left on device")]

    def sync(_):
        if failures:
            raise failures.pop()

    monkeypatch.setattr(os, "fsync", sync)
    with (tmp_path / "table.csv").open("wb") as file, pytest.raises(OSError, match="No space"):
        write_csv(pl.DataFrame({"name": SAFE}).iter_slices(1), file, to_disk=True)


@pytest.mark.parametrize("bad", range(3))
def test_a_frame_that_cannot_be_written_is_an_error_and_the_last(bad):
    frames, file = [pl.DataFrame({"a": [k]}) for k in range(3)], io.BytesIO()
    frames[bad] = pl.DataFrame({"a": [[1, 2]]})
    with pytest.raises(pl.exceptions.PolarsError, match="nested"):
        write_csv(frames, file)
    assert records(file.getvalue()) == [["a"], ["0"], ["1"]][: bad + 1]


def test_harmless_frames_are_written_as_they_are():
    for frame in pl.DataFrame({"a": [1, 2]}), pl.DataFrame({"a, b": ["x", None], "c": True}):
        assert csv_bytes(frame) == frame.write_csv().encode()
        assert csv_bytes(frame.clear()) == frame.clear().write_csv().encode()
