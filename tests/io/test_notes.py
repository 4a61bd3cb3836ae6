"""What a fit says of a table that it can use, but perhaps not as was meant."""

import numpy as np
import polars as pl
import pytest

from feint import FeintWarning
from feint.core.errors import InputError
from feint.data import inputs
from feint.data.inference import infer
from feint.data.numbers import Notation
from feint.data.table_options import TableOptions
from feint.io.cell_types import as_seconds
from feint.io.tables import Table, read_table
from feint.workflows.sample import feature_columns, row_values
from feint.workflows.table_warnings import warn_of_columns

MANY = list(map(str, range(100, 130)))


def test_a_refund_counts_as_zero():
    table = Table("t", pl.DataFrame({"amount": ["(25)", "10", "-3"]}), typed=False)
    options = TableOptions(label="y", attack_value="amount")
    with pytest.warns(FeintWarning, match="'amount' is negative in 1 "):
        assert row_values(table, options, np.array([1, 1, 0])).attack_value.tolist() == [0, 10, 0]


def test_three_attacks_are_few():
    schema, rows = infer(inputs.read(np.arange(100.0)[:, None] % 7))
    with pytest.warns(FeintWarning, match="Only 3 of the rows are malicious"):
        warn_of_columns(schema, rows, 1.0 * (np.arange(100) < 3))


@pytest.mark.parametrize(
    ("cells", "typed", "cause"),
    [
        (["02134", "90210"], False, "holds '02134'"),
        (MANY + ["unknown"] * 20, False, "holds 'unknown'"),
        (["22", "80"], True, "type is text"),
    ],
)
def test_numbers_never_become_categories_in_silence(cells, typed, cause):
    table = Table("t", pl.DataFrame({"a": cells, "y": "1"}), typed)
    with pytest.warns(FeintWarning, match=f"'a' is mostly numbers.*{cause}"):
        feature_columns(table, TableOptions(label="y"))


def test_a_named_category_stays_one_whatever_it_spells():
    table = Table("t", pl.DataFrame({"a": ["5%", "10%"], "y": "1"}), typed=False)
    features = feature_columns(table, TableOptions(label="y", category=("a",)))
    assert infer(inputs.read(features))[0].labels == {0: ("10%", "5%")}


def test_stray_cells_under_no_name_are_left_out(tmp_path):
    (tmp_path / "t.csv").write_text("y,a,,\n" + "1,2,,\n" * 9 + "0,3,spilt,\n")
    with pytest.warns(FeintWarning, match="leaves out 'column 3'"):
        features = feature_columns(read_table(tmp_path / "t.csv"), TableOptions(label="y"))
    assert features.columns == ["a"]


def test_times_as_seconds():
    texts = pl.Series(["1970-01-02T01:00:00+01:00", "NA"])
    assert as_seconds(texts).to_list() == [86_400, None]
    assert as_seconds(pl.Series([1]).cast(pl.Date)).to_list() == [86_400]
    assert as_seconds(pl.Series(["02/01/70"]), "%d/%m/%y").to_list() == [86_400]
    assert as_seconds(pl.Series(["5", "soon"]), strict=False).to_list() == [5, None]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [("45721", "spreadsheet"), ("45721.6", "spreadsheet"), ("20250305", "%Y%m%d")],
)
@pytest.mark.parametrize("kind", [pl.String, pl.Float64])
def test_a_files_numbers_that_may_be_days_are_not_taken_for_seconds(cell, cause, kind):
    cells, in_file = pl.Series("at", [None, cell]).cast(kind), Notation(in_file=True)
    for strict in True, False:
        with pytest.raises(InputError, match=f"row 1, column 'at': {cell} is ambiguous.*{cause}"):
            as_seconds(cells, None, in_file, strict=strict)
    assert as_seconds(cells, "%s", in_file).to_list() == [None, float(cell)]
    settled = cells.append(pl.Series(["1741132800"]).cast(kind))
    assert as_seconds(settled, None, in_file).to_list() == [None, float(cell), 1_741_132_800]
