import numpy as np
import polars as pl
import pytest

from feint import FeintWarning, InputError
from feint.data.table_options import TableOptions
from feint.workflows.labels import read_labels


def read(cells, **options):
    return read_labels(pl.Series("y", cells), TableOptions(label="y", **options))[0]


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        ([1, 0, None], {}, [1, 0, np.nan]),
        ([True, False], {}, [1, 0]),
        (["1.0", "-1"], {}, [1, 0]),
        (["Yes", "no", "SPAM", "?"], {}, [1, 0, 1, np.nan]),
        (["dos", "probe", "normal"], {"negative": ("normal",)}, [1, 1, 0]),
        (["a", "b", "c"], {"positive": ("a", "B")}, [1, 1, 0]),
        ([1, 0], {"positive": ("0",)}, [0, 1]),
        ([1, 0, -1], {"unlabelled": ("-1",)}, [1, 0, np.nan]),
    ],
)
def test_labels_are_read(cells, options, expected):
    np.testing.assert_array_equal(read(cells, **options), expected)


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["a", "b"], {}, "--positive"),
        ([1, 0, -1], {}, "--positive"),
        ([1, 2], {}, "--positive"),
        (["fraud", "ok"], {"positive": ("fruad",)}, "Did you mean 'fraud'"),
        (["a", "b", "c"], {"positive": ("a",), "negative": ("b",)}, "also holds 'c'"),
        (["a", "b"], {"positive": ("a",), "negative": ("a",)}, "both malicious and benign"),
    ],
)
def test_unclear_labels_are_never_guessed(cells, options, message):
    with pytest.raises(InputError, match=message):
        read(cells, **options)


def test_one_absent_label_among_several_is_a_warning():
    with pytest.warns(FeintWarning, match="label 'z'"):
        assert read(["a", "b"], positive=("a", "z")).tolist() == [1, 0]
