import numpy as np
import pytest
import scipy.sparse as sp

from feint.data.row_hashes import RowHashes
from feint.model_file.common import read_row_hashes, row_hashes_state


def numbers(count, seed):
    values = np.random.default_rng(seed).normal(size=(count, 3))
    values[::7, 0] = np.nan
    return sp.csr_array(values)


@pytest.mark.parametrize("fitted", [3000, 200_000])
@pytest.mark.parametrize("share", [0, 0.15, 0.5, 1])
def test_the_share_of_rows_in_common_is_estimated(fitted, share):
    fit, common = numbers(fitted, 0), int(3000 * share)
    audit = sp.vstack([numbers(3000 - common, 1), fit[:common]], format="csr")
    hashes = read_row_hashes(row_hashes_state(RowHashes.of(fit)))
    assert hashes.shared(audit) == pytest.approx(share, abs=0.05 if share else 0)
    assert hashes.bits.nbytes <= 32 << 10


@pytest.mark.parametrize("width", [4, 10, 12, 14, 20])
def test_rows_that_recur_by_chance_are_no_overlap(width):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        fit, new = (sp.csr_array(1.0 * (rng.random((2000, width)) < 0.3)) for _ in range(2))
        assert not RowHashes.of(fit).shared(new)
    if width >= 14:
        assert RowHashes.of(fit).shared(fit[:1000]) > 0.7


def test_one_guess_in_five_at_a_row_is_confirmed():
    assert 0.2 < np.unpackbits(RowHashes.of(numbers(5000, 0)).bits).mean() < 0.24
