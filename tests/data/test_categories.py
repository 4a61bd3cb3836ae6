from dataclasses import replace

import numpy as np
import polars as pl

from feint.data import inputs
from feint.data.inference import infer
from feint.data.spellings import Leniency
from feint.model_file.common import read_schema, schema_state


def fitted(cells, kinds=None):
    return infer(inputs.read(pl.DataFrame({"a": cells})), kinds)


def read(schema, cells):
    return schema.rows(pl.DataFrame({"a": cells})).toarray().ravel()


def test_spellings_of_a_category_merge_into_the_commonest():
    schema, rows = fitted(["New York", "new  york ", "New York", " PARIS", "  "])
    assert schema.labels[0] == ("New York", " PARIS")
    np.testing.assert_array_equal(rows.toarray().ravel(), [0, 0, 0, 1, np.nan])
    np.testing.assert_array_equal(
        read(schema, ["paris", "Rome", "?", "NA"]), [1, -1, *[np.nan] * 2]
    )


def test_na_is_a_gap_unless_a_categorical_type_lists_it():
    np.testing.assert_array_equal(read(fitted(["EU", "NA", "-"])[0], ["na", "-"]), [np.nan] * 2)
    assert read(fitted(pl.Series(["EU", "NA"], dtype=pl.Categorical))[0], ["na"]) == [1]


def test_yes_true_and_one_agree():
    for schema, _ in fitted(["no", "Yes", "TRUE"]), fitted([0, 1]):
        assert read(schema, ["YES", "true ", "1", "No", "FALSE", "0"]).tolist() == [1] * 3 + [0] * 3
    assert read(fitted(["1", "2", "many"])[0], ["yes"]) == [-1]


def test_a_version_1_schema_matches_exactly():
    schema, _ = fitted(["tcp", "udp"])
    state = {**schema_state(schema), "names": ["a"], "left_out": []}
    state["categories"] = [{"column": 0, "labels": ["tcp", "udp"]}]
    del state["lenient"]
    assert read(read_schema(state), ["TCP", "?", "udp"]).tolist() == [-1, -1, 1]
    assert read(replace(schema, lenient=Leniency.CASE), ["TCP"]) == [0]
