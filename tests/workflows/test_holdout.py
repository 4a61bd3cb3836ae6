import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp

from feint import InputError
from feint.data.table_options import TableOptions
from feint.io.tables import Table
from feint.workflows.holdout import hold_out
from games import flags

X, y = flags(2000, 9)
DAY = np.random.default_rng(0).integers(0, 20, len(y))
TABLE = Table("t", pl.DataFrame({"day": DAY, "user": DAY * 10 + np.arange(2000) % 30}), typed=True)


def held(seed=0, labels=y, **options):
    return hold_out(TABLE, TableOptions(label="y", **options), sp.csr_array(X), 1.0 * labels, seed)[
        0
    ]


def test_a_sample_is_stratified_and_keeps_identical_rows_together():
    rows = held()
    assert not {*map(tuple, X[rows])} & {*map(tuple, X[~rows])}
    assert rows[y == 1].mean() == pytest.approx(0.25, abs=0.04)
    assert rows[y == 0].mean() == pytest.approx(0.25, abs=0.04)
    assert (rows == held()).all()
    assert (rows != held(seed=1)).any()


def test_time_holds_out_the_latest():
    np.testing.assert_array_equal(held(time="day"), DAY >= 15)


@pytest.mark.parametrize("time", [None, "day"])
def test_groups_stay_whole(time):
    rows, users = held(group="user", time=time), TABLE.column("user").to_numpy()
    assert not set(users[rows]) & set(users[~rows])
    assert rows.mean() == pytest.approx(0.25, abs=0.05)


def test_a_part_with_one_class_is_named():
    with pytest.raises(InputError, match="None of the held-out rows is malicious"):
        held(labels=DAY < 3, time="day")
