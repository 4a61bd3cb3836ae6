import polars as pl
import pytest

from feint import InputError
from feint.io.cell_types import as_times, typed_columns
from feint.io.options import FileOptions
from feint.io.tables import read_table


@pytest.fixture
def typed(tmp_path):
    def read(cells, other="x", separator=";", decimal=None, categories=()):
        frame = pl.DataFrame({"a": cells, "b": other})
        frame.write_csv(tmp_path / "t.csv", separator=separator)
        table = read_table(tmp_path / "t.csv", FileOptions(decimal=decimal), ["a"])
        return typed_columns(table, ["a"], categories)["a"].to_list()

    return read


def test_text_cells_take_their_types(typed):
    assert typed(["1", "2.5", None, "NA", "?"]) == [1, 2.5, None, None, None]
    assert typed(["TRUE", "no", "Yes", "0", "n/a"]) == [1, 0, 1, 0, None]
    assert typed(["web", "none", "?", "NA"]) == ["web", "none", None, None]
    assert typed(["1", "2", "?"], categories=["a"]) == ["1", "2", None]
    for cells in ["10.0.0.1", "192.168.100.200"], [*"YNYNYNYNY", "U"]:
        assert typed(cells) == cells
    for date in "2024-01-31", "2024-01-31 10:00:00", "31.01.2024", "31 Jan 2024", "Jan 3rd, 2024":
        assert typed([date]) == [None]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cell", "number"),
    [
        ("1,234.5", 1234.5),
        ("1,234", 1234),
        ("1.234", 1.234),
        ("12,34,567.5", 1234567.5),
        ("1 234.5", 1234.5),
        ("1\u202f234", 1234),
        ("1'234.5", 1234.5),
        ("$1,200", 1200),
        ("-$3.5", -3.5),
        ("$-3.5", -3.5),
        ("($3.50)", -3.5),
        ("3.5 €", 3.5),
        ("EUR 3.5", 3.5),
        ("3.5-", -3.5),
        ("−3.5", -3.5),
        ("+3.5", 3.5),
        ("7%", 0.07),
        ("-0.5 %", -0.005),
        ("1.5E-03", 0.0015),
        (".5", 0.5),
    ],
)
def test_a_number_reads_alike_with_either_decimal_mark(typed, cell, number):
    assert typed([cell], other="0.5") == [number]
    assert typed([cell.translate(str.maketrans(".,", ",."))], other="0,5") == [number]


def test_an_ambiguous_mark_names_the_option(typed):
    for cell, separator in ("1.234", ";"), ("1,234", ";"), ("1,234", ","):
        with pytest.raises(InputError, match=rf"row 1.*'{cell}'.*--decimal"):
            typed(["7", cell], separator=separator)
    assert typed(["1.234"], separator=",") == typed(["1.234"], decimal="point") == [1.234]
    assert typed(["1.234"], decimal=",") == [1234]


def test_two_marks_in_one_file_are_refused(typed):
    with pytest.raises(InputError, match=r"both '2\.5' in column 'a' and '1,5'.*--decimal"):
        typed(["1,5", "2.5"])
    with pytest.raises(InputError, match=r"'2\.5' is not a number where the decimal mark is a co"):
        typed(["1,5", "2.5"], decimal=",")


def test_dates_addresses_and_prose_do_not_settle_the_mark(typed):
    for other in "31.01.2024", "192.168.100.200", "about 2.5":
        assert typed(["1.234", "0,5"], other=other) == [1234, 0.5]


def test_a_slip_among_numbers_is_not_taken_for_a_category(typed):
    with pytest.raises(InputError, match=r"row 5, column 'a': 'l2' is not a number.*--category"):
        typed(["1", "2", "3", "4", "5", "l2"])


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%Y/%m/%d %H:%M",
        "%Y-%m-%dT%H:%M:%S%.6fZ",
        "%Y-%m-%d %H:%M:%S +0100",
        "%Y%m%d",
        "%Y%m%dT%H%M%S",
        "%d.%m.%Y",
        "%d/%m/%y",
        "%-m/%-d/%Y %-I:%M %p",
        "%d-%b-%y",
        "%d %B %Y",
        "%B %-d, %Y",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%d/%b/%Y:%H:%M:%S +0000",
        "%s",
    ],
)
def test_the_usual_spellings_of_dates_sort_as_the_dates_do(form):
    times = pl.Series(range(0, 90_000_000, 700_001)).shuffle(0) + 1_600_000_000
    times = (times * 1000).cast(pl.Datetime("ms"))
    assert as_times(times.dt.strftime(form)).rank().equals(times.rank())


def test_clocks_and_zones_count():
    ascending = [
        "2024-01-01",
        "2024-01-01 12:30 AM",
        "2024-01-01T10:00:00+05:30",
        "1 Jan 2024 5:00",
    ]
    ascending += ["2024-01-01 12:10 pm", "2024-01-01 1:00 PM", "2024-01-01T10:00:00-04:00"]
    assert as_times(pl.Series(ascending)).rank().to_list() == [1, 2, 3, 4, 5, 6, 7]


def test_ambiguous_dates_take_a_format():
    cells = pl.Series("sent", ["01/02/2024", "02/01/2024 10:30"])
    with pytest.raises(InputError, match="--time-format %d/%m/%Y or --time-format %m/%d/%Y"):
        as_times(cells)
    assert as_times(cells, "%d/%m/%Y").arg_sort().to_list() == [1, 0]
    assert as_times(cells, "%m/%d/%Y").arg_sort().to_list() == [0, 1]
    with pytest.raises(InputError, match="--time-format %y-%m-%d"):
        as_times(pl.Series(["24-01-05", "24-01-31"]))
    for form in "%Y-%m-%d", "%Q":
        with pytest.raises(InputError, match="must match --time-format"):
            as_times(cells, form)


@pytest.mark.parametrize("bad", [None, "soon", "2024-02-30", "01/31/2024", "2024-01-01 25:00"])
def test_a_cell_that_is_no_time_is_named(bad):
    with pytest.raises(InputError, match=r"row 2, column 'sent'.*is not a time"):
        as_times(pl.Series("sent", ["31/01/2024", "30/01/2024", bad]))
