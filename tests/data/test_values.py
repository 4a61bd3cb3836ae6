"""A cell means the same in a frame, a request and an id as in a file."""

import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from feint import FeintWarning, InputError
from feint.core.draws import uniforms
from feint.data import inputs
from feint.data.cells import as_numbers, as_units
from feint.data.inference import KnownColumns, infer
from feint.data.records import read_records
from feint.data.schema import Kind
from feint.data.targets import as_weights, require_benign_weight

SPELLINGS = {"$12": 12, "5%": 0.05, "1,234.5": 1234.5, "KES 7": 7, "(HK$3)": -3, "0x35": 53}
SPELLINGS |= {
    "PHP 9": 9,
    "\uff11\uff0e\uff15": 1.5,
    "Rs.500": 500,
    "-": np.nan,
    "Infinity": np.inf,
    "-∞": -np.inf,
    "yes": 1,
}


def fitted(X, kinds=None):
    return infer(inputs.read(X), kinds)


def test_a_frame_and_a_request_read_numbers_alike():
    expected = list(SPELLINGS.values())
    np.testing.assert_array_equal(as_numbers(pl.Series(list(SPELLINGS)), "a"), expected)
    numbers, _ = read_records([{"a": text} for text in SPELLINGS], ["a"], [])
    np.testing.assert_array_equal(numbers[:, 0], expected)


@pytest.mark.parametrize("cell", ["INV1001", "TOP10", "1,234", "0x" + "f" * 17, "1.2.3", [1]])
def test_what_is_no_number_or_may_be_two_is_refused(cell):
    with pytest.raises(InputError, match="row 1, column 'a'"):
        read_records([{"a": "1,234.5"}, {"a": cell}], ["a"], [])


def test_a_column_shows_its_decimal_mark_but_a_request_stands_alone():
    cells = ["0,5", "1.234"]
    assert as_numbers(pl.Series(cells), "a").to_list() == [0.5, 1234]
    assert read_records([{"a": cell} for cell in cells], ["a"], [])[0].tolist() == [[0.5], [1.234]]


def test_a_request_s_nested_values():
    events = [{"a": {"b.c": 1, "d": [2.0]}}, {"a.b": {"c": 2}, "a.d": "x"}, {"a": None}]
    numbers, texts = read_records(events, ["a.b.c"], ["a.d"])
    np.testing.assert_array_equal(numbers[:, 0], [1, 2, np.nan])
    assert texts == [["[2]", "x", None]]
    with pytest.raises(InputError, match=r"'a\.b': the feature is missing.*not use 'z'"):
        read_records([{"a": {"c": 1}, "z": 1}], ["a.b"], [])


@pytest.mark.parametrize("form", [pl.DataFrame, pd.DataFrame])
def test_a_frame_s_nested_values(form):
    X = form({"a": [{"b": {"c": 3}, "d": 4}, None], "e": [5, 6]})
    schema, rows = fitted(X)
    assert schema.names == ("a.b.c", "a.d", "e")
    for found in rows, schema.rows(X):
        np.testing.assert_array_equal(found.toarray(), [[3, 4, 5], [np.nan, np.nan, 6]])


def test_numbers_as_text_are_amounts_or_else_named():
    many = list(map(str, range(100, 130)))
    for cells in ["$1", "$2.50"], [*many, "-"], [*many, "0.5"]:
        assert fitted(pl.DataFrame({"a": cells}))[0].kinds[0] == Kind.NUMBER
    for cells, cause in (many, "type is text"), ([*many, "12O"], "holds '12O'"):
        with pytest.warns(FeintWarning, match=f"mostly numbers.*{cause}"):
            assert fitted(pl.DataFrame({"a": cells}))[0].kinds[0] == Kind.CATEGORY
        assert fitted(pl.DataFrame({"a": cells}), {"a": "category"})[0].labels


def test_an_infinite_cell_takes_the_end_of_its_range():
    X = pl.DataFrame({"a": [np.inf, 0, 5, -np.inf]})
    with pytest.warns(FeintWarning, match="infinite in 'a'"):
        schema, rows = fitted(X)
    assert rows.toarray().ravel().tolist() == [5, 0, 5, 0]
    assert schema.rows(pl.DataFrame({"a": ["Infinity"]})).toarray().tolist() == [[5]]
    with pytest.raises(InputError, match="infinite"):
        infer(inputs.read(X), known=KnownColumns())


def test_spellings_of_one_category():
    schema, _ = fitted(
        pl.DataFrame({"a": ["5411", "53", "9.9", "Joe's", "1.1", "1.10", "7"]}), {"a": "category"}
    )
    spellings = {
        "5411.0": "5411",
        "joe's.": "Joe's",
        "0x0035": "53",
        "9.90": "9.9",
        "\uff2aoe\u2019s": "Joe's",
        "1.10": "1.10",
    }
    found = schema.rows(pl.DataFrame({"a": [*spellings, "007"]})).toarray().ravel()
    assert found.tolist() == [*map(schema.labels[0].index, spellings.values()), -1]


LARGE = [2**60, 2**60 + 1, None]


@pytest.mark.parametrize(
    "X",
    [
        pl.DataFrame({"a": LARGE}),
        pl.DataFrame({"a": LARGE}).cast(pl.Decimal(30, 1)),
        pd.DataFrame({"a": pd.array(LARGE, "Int64")}),
        pd.DataFrame({"a": pd.array(LARGE, "Int64")}).astype("category"),
        pd.DataFrame({"a": LARGE}, dtype=object),
        np.array([LARGE[:2]]).T,
    ],
)
def test_large_integer_categories_stay_apart(X):
    schema, rows = fitted(X, {0: "category"})
    assert rows.toarray()[:2, 0].tolist() == [0, 1]
    assert schema.rows(pl.DataFrame({"a": [str(2**60 + 1)]})).toarray().tolist() == [[1]]


def test_typed_ids_draw_as_their_text_and_a_gap_is_no_unit():
    one = uuid.UUID(int=5)
    texts = ["7", "8", str(one), "7.0"]
    draws = uniforms(4, texts, "key")
    assert len(set(draws)) == 4
    assert (uniforms(4, [np.float32(7), Decimal("8.00"), one, "7.0"], "key") == draws).all()
    gaps = ["NA", "Null", "-", None]
    for units in gaps, pl.Series(gaps), as_units(pl.Series(gaps)), [np.nan, pd.NA, "", "?"]:
        assert (uniforms(4, texts, "key", units) == draws).all()


def test_huge_weights_are_refused():
    with pytest.raises(InputError, match=r"row 1.*1e\+308 is over the limit"):
        as_weights([1, 1e308], 2)
    with pytest.raises(InputError, match=r"row 1, column 'w'.*benign rows count for nothing"):
        require_benign_weight("w", np.array([1, 1e18]), np.array([0.0, 1.0]))
