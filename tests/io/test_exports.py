"""What security and payment tools export reads as the clean table does."""

import gzip
import json
import uuid

import polars as pl
import pytest
import xlsxwriter

from feint import InputError
from feint.core.errors import FeintWarning
from feint.data.cells import as_ids, as_text
from feint.io import folders, streams
from feint.io.cell_types import typed_columns
from feint.io.options import FileOptions
from feint.io.tables import read_batches, read_table

NAMES = ["size", "proto", "local"]
CLEAN = [(120, "tcp", 1), (None, "a b", 0), (0.5, None, 0)]
HEAD, ROWS = "size,proto,local\n", ["120,tcp,1\n", ",a b,0\n", "0.5,,0\n"]
ZEEK = (
    "#separator \\x09\n#unset_field\tNIL\n#fields\tsize\tproto\tlocal\n#types\tdouble\tenum\tbool\n"
)
ARFF = "% Flows\n@RELATION some flows\n@attribute size REAL\n@attribute 'proto' {tcp, 'a b'}\n"
ARFF += "@attribute local{0,1}\n@data\n"
EXPORTS = {
    "joined by cat": HEAD + ROWS[0] + "\ufeff" + HEAD + ROWS[1] + HEAD + ROWS[2],
    "a column twice": "size,proto,size,local\n120,tcp,120,1\n,a b,,0\n0.5,,0.5,0\n",
    "dashes and hexadecimal": HEAD + "0x0078,tcp,1\n-,a b,0\n0.5,-,0\n",
    "currencies": HEAD + "NGN 120.00,tcp,1\n\\N,a b,0\n0.50 ZAR,,0\n",
    "zeek": f"{ZEEK}120\ttcp\tT\n#close\tx\n{ZEEK}NIL\ta b\tF\n0.5\t(empty)\tF\n#close\tx\n",
    "arff": ARFF + "120,tcp,1\n% a remark\n?, 'a b',0\n\n0.5,?,0\n",
    "sparse arff": ARFF + "{0 120, 2 1}\n{0 ?, 1 'a b'}\n{0 0.5, 1 ?}\n",
}


def saved(folder, name, content):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def typed(path, wanted=(), **options):
    table = read_table(path, FileOptions(**options), wanted)
    return typed_columns(table, table.frame.columns, ())


def lines(*events):
    return "".join(json.dumps(event) + "\n" for event in events)


@pytest.mark.parametrize("block", [1, streams.BLOCK])
@pytest.mark.parametrize("export", EXPORTS)
def test_an_export_is_told_by_its_content(tmp_path, monkeypatch, export, block):
    monkeypatch.setattr(streams, "BLOCK", block)
    frame = typed(saved(tmp_path, "day", gzip.compress(EXPORTS[export].encode())), ["local"])
    assert (frame.columns, frame.rows()) == (NAMES, CLEAN)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ZEEK + "1\ttcp\tT\n" + ZEEK.replace("size", "query"), "different #fields"),
        (ZEEK + "1\ttcp\n", "Line 5 has 2 cells"),
        ("#separator \\x09\n1\t2\n", "no #fields"),
        (ARFF + "1,udp,0\n", "not valid ARFF.*udp"),
        (ARFF + "1,tcp\n", "not valid ARFF.*1,tcp"),
        (ARFF.replace("@data\n", ""), "not valid ARFF"),
        ("1 1:2\n0 3:1 2:5\n", "lines 1 to 2.*rising order"),
        (lines({"a.b": 1, "a": {"b": 2}}), "Line 1.*'a.b' is both a key and a nested field"),
    ],
)
def test_a_bad_export_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(tmp_path, "day", content))


def test_arff_keeps_long_ids_dates_and_codes(tmp_path):
    head = "@relation r\n@attribute id integer\n@attribute day date 'yyyy-MM-dd'\n"
    text = head + "@attribute port {22,80,443}\n@data\n1152921504606846977,2024-01-31,80\n"
    path = saved(tmp_path, "t.arff", text)
    assert read_table(path).frame.rows() == [("1152921504606846977", "2024-01-31", "80")]
    assert typed(path)["port"].dtype == pl.Categorical


def test_libsvm_fills_in_zeros(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK", 1)
    path = saved(tmp_path, "week", "# features\n-1\n+1 1:0.5 3:2 # a hash\n-1 qid:4 1:7\n")
    frame = read_table(path).frame
    assert frame.columns == ["label", "1", "2", "3"]
    assert frame.rows() == [(-1, 0, 0, 0), (1, 0.5, 0, 2), (-1, 7, 0, 0)]
    batches = read_batches(path, wanted=["3", "9"], only_wanted=True)
    assert [row for batch in batches for row in batch.frame.rows()] == [(0, 0), (2, 0), (0, 0)]
    hashed = read_table(saved(tmp_path, "hashed", "1 0:1 2000000000:3\n")).frame
    assert hashed.to_dicts() == [{"label": 1, "0": 1, "2000000000": 3}]


EVENTS = [
    {"id": "a", "flow": None},
    {"id": "b", "flow": {"rate": 1.5, "tcp": {"flags": ["S", "é"]}}},
    {"id": "{c}", "flow": {"rate": 2}},
]


@pytest.mark.parametrize("form", ["json", "json by line", "python's json", "parquet"])
def test_nested_values_are_dotted_columns_unless_wanted_whole(tmp_path, monkeypatch, form):
    text = lines(*EVENTS)
    path = saved(tmp_path, "eve", text.replace("null", "NaN") if "python" in form else text)
    if form == "parquet":
        pl.DataFrame(EVENTS).write_parquet(path)
    if form == "json by line":
        monkeypatch.setattr(streams, "BLOCK", 1)

    def read(*wanted):
        frames = [read_table(path, wanted=wanted).frame]
        if wanted:
            batches = read_batches(path, wanted=wanted, only_wanted=True)
            frames = [pl.concat(batch.frame[:, list(wanted)] for batch in batches)]
        return {cells.name: as_text(cells, 0).to_list() for cells in frames[0]}

    rates, flags = [None, "1.5", "2"], [None, '["S", "é"]', None]
    assert read() == {"id": ["a", "b", "{c}"], "flow.rate": rates, "flow.tcp.flags": flags}
    assert read("Flow.Rate") == {"Flow.Rate": rates}
    both = read("flow", "flow.rate")
    assert both["flow.rate"] == rates
    assert both["flow"][:2] == [None, '{"rate": 1.5, "tcp": {"flags": ["S", "é"]}}']


def test_the_fields_of_an_object_that_is_always_null_are_empty(tmp_path):
    (table,) = read_batches(
        saved(tmp_path, "t", lines({"a": None})), wanted=["a.b"], only_wanted=True
    )
    assert table.frame.to_dicts() == [{"a.b": None}]


@pytest.mark.parametrize("content", [ZEEK + "1\tNIL\tT\n", HEAD + "1,-,1\n"])
def test_a_field_that_is_never_set_may_later_hold_text(tmp_path, content):
    assert not typed(saved(tmp_path, "t", content), ["size"])["proto"].dtype.is_numeric()


def test_a_key_may_be_an_object_in_some_lines_only(tmp_path):
    path = saved(tmp_path, "t.json", lines({"a": 3}, {"a": {"b": 1}}, {"a.b": 2}))
    assert read_table(path).frame[:, ["a", "a.b"]].rows() == [("3", None), (None, "1"), (None, "2")]


@pytest.mark.parametrize("form", ["xlsx", "jsonl", "jsonl by line"])
@pytest.mark.parametrize("decimal", [None, "comma"])
def test_a_typed_number_has_no_decimal_mark(tmp_path, monkeypatch, form, decimal):
    rows = [(1.234, 2.5), (0.5, "1.234"), (7, "1.234,5"), (1.234, 1.234)]
    path = saved(tmp_path, "t", lines(*({"a": a, "b": b} for a, b in rows)))
    monkeypatch.setattr(streams, "BLOCK", 1 if "line" in form else streams.BLOCK)
    if form == "xlsx":
        with xlsxwriter.Workbook(path) as book:
            sheet = book.add_worksheet()
            for place, row in enumerate([("a", "b"), *rows]):
                sheet.write_row(place, 0, row)
    expected = [(1.234, 2.5), (0.5, 1234), (7, 1234.5), (1.234, 1.234)]
    assert typed(path, decimal=decimal).rows() == expected
    batches = read_batches(path, FileOptions(decimal=decimal))
    pairs = (zip(one.numbers("a"), one.numbers("b"), strict=True) for one in batches)
    assert [pair for batch in pairs for pair in batch] == expected


def test_parquet_uuids_and_decimals_are_ids(tmp_path):
    one = uuid.UUID(int=77)
    frame = pl.DataFrame({"u": [one.bytes], "d": pl.Series([12]).cast(pl.Decimal(9, 2))})
    frame.write_parquet(tmp_path / "t")
    assert [as_ids(cells)[0] for cells in read_table(tmp_path / "t").frame] == [str(one), "12"]


def test_a_folder_of_text_parts_is_one_table(tmp_path):
    saved(tmp_path, "part-00000", "a;b\n1.234;x\n")
    saved(tmp_path, "part-00001.csv", "")
    saved(tmp_path, "part-00002.csv.gz", gzip.compress(b"B;a\ny;0,5\n"))
    saved(tmp_path, "_SUCCESS", "")
    assert typed(tmp_path, ["a"]).rows() == [(1234, "x"), (0.5, "y")]
    assert [batch.numbers("a")[0] for batch in read_batches(tmp_path, wanted=["a"])] == [1234, 0.5]
    saved(tmp_path, "queue.csv", "a,score\n1,2\n")
    with pytest.raises(InputError, match=r"queue\.csv and .* only one has 'b', 'score'"):
        read_table(tmp_path)
    saved(tmp_path, "spam/1", "Subject: hello\n\ntext")
    assert folders.table_parts(tmp_path) == []


@pytest.mark.parametrize("form", ["parquet", "csv", "ndjson"])
def test_folders_names_are_columns(tmp_path, form):
    places = ["day=1/shop=a%2Fb", "day=__HIVE_DEFAULT_PARTITION__/shop="]
    parts = [saved(tmp_path, f"out/{place}/0.{form}", "") for place in places]
    for part in parts:
        getattr(pl.DataFrame({"x": [5], "y": [6]}), f"write_{form}")(part)
    assert typed(tmp_path / "out").rows() == [(5, 6, 1, "a/b"), (5, 6, None, None)]
    assert read_table(tmp_path / "out").added == ("day", "shop")
    assert typed(parts[0]).columns == ["x", "y"]
    (alone,) = read_batches(parts[0], wanted=["x", "shop"], only_wanted=True)
    assert alone.frame.columns == ["x", "shop"]


def test_the_files_that_a_folder_stands_for(tmp_path):
    text, parquet = saved(tmp_path, "text/a.csv", "x\n1\n"), saved(tmp_path, "pq/a.parquet", "")
    mail = saved(tmp_path, "mail/1", "Subject: a\n\nb")
    (link := tmp_path / "link").symlink_to(text)
    for file in text, parquet, mail:
        assert folders.reads(file.parent, file)
        assert not folders.reads(file.parent, tmp_path / "queue.csv")
    assert folders.reads(text.parent, link)
    assert folders.reads(text.parent, text.parent / "queue.csv")
    assert not folders.reads(parquet.parent, parquet.parent / "queue.csv")


def test_a_last_row_of_totals_is_left_out_only_if_it_adds_up(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK", 1)
    rows = "who;amount;shop\na;1.000,5;x\nTotal;1.000,5;\nb;2;y\n"
    with pytest.warns(FeintWarning, match="left out"):
        table = read_table(saved(tmp_path, "t.csv", rows + "TOTAL:;2.003;\n\n"), wanted=["who"])
    assert table.column("who").to_list() == ["a", "Total", "b"]
    with pytest.warns(FeintWarning, match="no sum of the others"):
        table = read_table(saved(tmp_path, "t.csv", rows + "Total;9;\n"), wanted=["who"])
    assert table.frame.height == 4
