import gzip
import io
import os
import threading
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter

from feint import InputError
from feint.core.errors import FeintWarning
from feint.io import limits
from feint.io.options import FileOptions
from feint.io.tables import read_table
from packing import packed

CLEAN = 'id,note,amount\n007,"a, b",1.5\n008,"say ""hi""",\n009,café,3\n'
EXPECTED = [("007", "a, b", "1.5"), ("008", 'say "hi"', None), ("009", "café", "3")]


def read(tmp_path, content, name="t.csv", wanted=(), **options):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, FileOptions(**options), wanted).frame


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN.replace(',"', ', "'),
        CLEAN.replace(",", "|").replace("a| b", "a, b"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN + ",,\n,,\n",
        "Weekly export,,\n\n" + CLEAN,
        CLEAN.replace("id,note", " id , note").replace("café", " café "),
        CLEAN.replace(",", ";").replace("a; b", "a, b"),
        CLEAN.replace(",", "\t").replace("a\t b", "a, b"),
    ],
)
def test_files_as_people_save_them_read_as_the_clean_one(tmp_path, text):
    frame = read(tmp_path, text)
    assert (frame.columns, frame.rows()) == (["id", "note", "amount"], EXPECTED)


def test_gzip_and_named_encodings(tmp_path):
    assert read(tmp_path, gzip.compress(CLEAN.encode()), "t.csv.gz").rows() == EXPECTED
    for encoding in "cp1252", "utf-16":
        assert read(tmp_path, CLEAN.encode(encoding), encoding=encoding).rows() == EXPECTED


def test_a_stray_quote_loses_no_row(tmp_path):
    assert read(tmp_path, 'a,b\n1,5" disk\n2,x\n3,3" disk\n4,y\n')["a"].to_list() == list("1234")
    assert read(tmp_path, 'a\tb\n1\t"open\n2\tx\n3\ty\n')["a"].to_list() == list("123")


def test_a_path_is_never_a_pattern(tmp_path):
    pl.DataFrame({"a": [1]}).write_parquet(tmp_path / "x.parquet")
    (tmp_path / "x.parquet").rename(tmp_path / "t[1].parquet")
    assert read_table(tmp_path / "t[1].parquet").frame.rows() == [(1,)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "empty"),
        ("t.csv", "a,b\n", "no rows"),
        ("t.csv", "a,b,c\n1,2,3\n4,5\n", "Line 3 has 2 cells"),
        ("t.csv", "a,b,c\n1,2,3\n4,5,6,7\n", "Line 3 has 4 cells"),
        ("t.csv", 'a,b\n1,2\n3,"open\n4,5\n', "Line 3 is not valid CSV"),
        ("t.csv", "a,b,a\n1,2,3\n", "2 columns named 'a'"),
        ("t.csv", CLEAN.encode("cp1252"), "--encoding"),
        ("t.csv", CLEAN.encode("utf-16-le").replace(b"\xe9", b"e"), "--encoding"),
        ("t.csv.gz", gzip.compress(CLEAN.encode())[:-9], "cut short"),
        ("t.parquet", b"", "not Parquet"),
        ("t.xlsx", b"PK", "not a workbook"),
        ("t.csv", b"\x28\xb5\x2f\xfd", "zstd -dc"),
        ("t.feint", packed(b"{}", "zip", "manifest.json"), "a model file"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read(tmp_path, content, name)


ROWS = [("007", 1.5, True), ("b", 1.2345678901234e-07, False), ("café", 1234.0, True)]
FRAME = pl.DataFrame(ROWS, schema=["id", "amount", "new"], orient="row")


def saved_as(form):
    buffer = io.BytesIO()
    if form == "tsv":
        FRAME.write_csv(buffer, separator="\t")
    else:
        getattr(FRAME, f"write_{ {'jsonl': 'ndjson', 'xlsx': 'excel'}.get(form, form) }")(buffer)
    return buffer.getvalue()


def values(table):
    return list(zip(table.column("id"), table.numbers("amount"), table.numbers("new"), strict=True))


@pytest.mark.slow
@pytest.mark.parametrize("form", ["csv", "tsv", "jsonl", "parquet", "xlsx"])
@pytest.mark.parametrize("packing", ["", "gz", "bz2", "xz", "zip", "tar"])
def test_every_form_gives_the_same_values_from_a_file_or_a_pipe(
    tmp_path, monkeypatch, form, packing
):
    content = packed(saved_as(form), packing, f"t.{form}")
    path = tmp_path / f"t.{form}.{packing}".rstrip(".")
    path.write_bytes(content)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert values(read_table(path)) == values(read_table(Path("-"))) == ROWS


def test_a_named_pipe_is_read(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=pipe.write_bytes, args=[saved_as("parquet")])
    writer.start()
    assert values(read_table(pipe)) == ROWS
    writer.join()


@pytest.mark.parametrize(
    "title",
    [
        "Amount\n",
        "Export;of;the;week\nAmount;17\n\n",
        "sep=;\n",
        "Claims, all regions, 2024\n",
        "# made by a tool\n" * 12,
    ],
)
def test_the_header_is_the_row_that_names_the_wanted_columns(tmp_path, title):
    frame = read(tmp_path, title + " ID ;AMOUNT;note\n1;2,5;amount\n", wanted=["id", "amount"])
    assert frame.to_dicts() == [{"id": "1", "amount": "2,5", "note": "amount"}]


def test_columns_without_a_header_are_numbered(tmp_path):
    frame = read(tmp_path, 'ham\t"Hi, she said\nspam\tWin 1\nham\t1\n', "sms", wanted=["1"])
    assert frame.to_dict(as_series=False) == {
        "1": ["ham", "spam", "ham"],
        "2": ['"Hi, she said', "Win 1", "1"],
    }
    assert read(tmp_path, "1,0,0.5\n0,1,2\n", wanted=["1"]).shape == (2, 3)
    assert read(tmp_path, "1,0,0.5\n0,1,2\n").shape == (2, 3)
    assert read(tmp_path, "2023,2024\n5,6\n", wanted=["2024"]).shape == (1, 2)
    with pytest.warns(FeintWarning, match="read as the header"):
        assert read(tmp_path, "0,1,2,y\n5,6,7,1\n", wanted=["1", "2"]).shape == (1, 4)


def test_options_settle_the_separator(tmp_path):
    assert read(tmp_path, "a b\n1,5 2\n", separator="space").rows() == [("1,5", "2")]
    assert read(tmp_path, "a;b\tc\n1;2\t3\n", separator="tab").columns == ["a;b", "c"]
    for option in {"separator": "ab"}, {"decimal": "x"}, {"encoding": "hex"}:
        with pytest.raises(InputError, match=f"--{next(iter(option))}"):
            read(tmp_path, CLEAN, **option)


def test_json_lines_as_programs_write_them(tmp_path):
    lines = ['{"id": 7, "x": 1e-7, "ok": true}', "", '{"ok": null, "id": "007", "new": [1, 2]}']
    expected = [("7", "0.0000001", "true", None), ("007", None, None, "[1, 2]")]
    assert read(tmp_path, "\r\n".join(lines), "t.jsonl").rows() == expected
    python_writes = "\n".join(lines).replace("null", "NaN")
    assert read(tmp_path, python_writes, "t.jsonl").rows() == expected
    for bad in '{"id": 8', "[1]":
        with pytest.raises(InputError, match="Line 4 is not a JSON object"):
            read(tmp_path, "\n".join([*lines, bad]), "t.jsonl")


def test_a_workbooks_table_is_found_below_a_title_and_among_sheets(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        book.add_worksheet("Notes").write_column(0, 0, ["Read me", "first"])
        for name in "May", "June":
            sheet = book.add_worksheet(name)
            rows = [["Claims"], [], ["Id", name], ["007", 1.234], [], [8, "NA"], ["x", "2.5"]]
            for place, row in enumerate(rows):
                sheet.write_row(place + 1, 2, row)
    table = read_table(tmp_path / "t.xlsx", wanted=["id", "june"])
    assert table.column("id").to_list() == ["007", "8", "x"]
    assert table.numbers("june").to_list() == [1.234, None, 2.5]
    assert read_table(tmp_path / "t.xlsx", FileOptions(sheet="may")).frame.columns == ["Id", "May"]
    with pytest.raises(InputError, match=r"'May', 'June'\. Choose with --sheet"):
        read_table(tmp_path / "t.xlsx", wanted=["id"])
    with pytest.raises(InputError, match=r"no sheet 'Jun'\. Did you mean 'June'"):
        read_table(tmp_path / "t.xlsx", FileOptions(sheet="Jun"))


@pytest.mark.parametrize(
    ("limit", "name", "content"),
    [
        ("CELL_BYTES", "t.csv", "a,b\n1," + "x" * 200),
        ("LINE_CHARACTERS", "t.csv", "a,b\n1," + "x" * 100_000),
        ("UNPACKED_BYTES", "t.csv.gz", gzip.compress(b"a,b\n" + b"1,2\n" * 200)),
        ("UNPACKED_BYTES", "t.zip", packed(b"a,b\n" + b"1,2\n" * 200, "zip", "t.csv")),
        ("UNPACKED_BYTES", "t.tar", packed(b"a,b\n" + b"1,2\n" * 200, "tar", "t.csv")),
        ("UNPACKED_BYTES", "t.parquet.gz", gzip.compress(saved_as("parquet"))),
        ("WORKBOOK_BYTES", "t.xlsx", saved_as("xlsx")),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_limits(tmp_path, monkeypatch, limit, name, content):
    assert read(tmp_path, content, name).height
    monkeypatch.setattr(limits, limit, 100)
    with pytest.raises(InputError, match="the limit of 100"):
        read(tmp_path, content, name)


@pytest.mark.slow
def test_a_stray_cell_in_a_sheets_far_corner_is_named(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "id")
        sheet.write("XFD1048576", "x")
    with pytest.raises(InputError, match="column XFD and row 1048576, past the limit"):
        read_table(tmp_path / "t.xlsx")


@pytest.mark.slow
def test_the_public_tables_lose_no_row(data):
    assert read_table(data / "SMSSpamCollection", wanted=["1"]).frame.shape == (5574, 2)
    assert read_table(data / "enron-spam.parquet").frame.shape == (33716, 7)
    assert read_table(data / "carclaims.csv.gz").frame.shape == (15420, 33)
