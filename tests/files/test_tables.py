import gzip

import polars as pl
import pytest

from feint import InputError
from feint.files.cell_types import typed_columns
from feint.files.tables import FileOptions, Table, read_table
from feint.files.times import as_times

CLEAN = 'id,note,amount\n007,"a, b",1.5\n008,"say ""hi""",\n009,café,3\n'
EXPECTED = [("007", "a, b", "1.5"), ("008", 'say "hi"', None), ("009", "café", "3")]


def read(tmp_path, content, name="t.csv", encoding=None):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, FileOptions(encoding)).frame


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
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
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read(tmp_path, content, name)


def typed(cells, categories=()):
    table = Table("t.csv", pl.DataFrame({"a": cells}), typed=False)
    return typed_columns(table, ["a"], categories)["a"]


def test_text_cells_take_their_types():
    assert typed(["1", "2.5", None, "NA", "?"]).to_list() == [1, 2.5, None, None, None]
    assert typed(["TRUE", "false"]).to_list() == [1, 0]
    assert typed(["02134", "90210"]).to_list() == ["02134", "90210"]
    assert typed(["1", "2"], ["a"]).to_list() == ["1", "2"]
    assert typed(["10.0.0.1", "10.0.0.2"]).dtype == pl.String
    for date in "2024-01-31", "2024-01-31 10:00:00", "31/01/2024", "31 Jan 2024":
        assert typed([date]).dtype == pl.Date


@pytest.mark.parametrize("odd", ["1,500", "l2"])
def test_a_number_in_another_form_is_not_taken_for_a_category(odd):
    with pytest.raises(InputError, match=r"row 5, column 'a'.*--category"):
        typed(["1", "2", "3", "4", "5", odd])


def test_times_sort_as_times_and_ambiguous_dates_are_refused():
    assert as_times(pl.Series(["10", "9"])).arg_sort().to_list() == [1, 0]
    zoned = pl.Series(["2024-01-01T10:00:00+05:00", "2024-01-01T08:00:00+00:00"])
    assert as_times(zoned).arg_sort().to_list() == [0, 1]
    for cells in ["01/02/2024", "03/02/2024"], ["2024-01-31", None], ["2024-01-31", "soon"]:
        with pytest.raises(InputError, match="--time-format"):
            as_times(pl.Series("sent", cells))
