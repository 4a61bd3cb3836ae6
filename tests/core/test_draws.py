import hashlib

import numpy as np
import pandas as pd
import polars as pl
import pytest

import feint
from feint.core.draws import siphash, uniforms
from feint.core.kernels import interpreted
from games import flags

# Key 00 01 .. 0f and message 00 01 .. (length − 1), from vectors.h of SipHash's reference
# implementation. Length 15 is also the example in appendix A of Aumasson and Bernstein (2012).
VECTORS = {
    0: 0x726FDB47DD0E0E31,
    1: 0x74F839C593DC67FD,
    2: 0x0D6C8009D9A94F5A,
    3: 0x85676696D7FB7E2D,
    4: 0xCF2794E0277187B7,
    5: 0x18765564CD99A68D,
    6: 0xCBC9466E58FEE3CE,
    7: 0xAB0200F58B01D137,
    8: 0x93F5F5799A932462,
    9: 0x9E0082DF0BA9E4B0,
    15: 0xA129CA6149BE45E5,
    16: 0x3F2ACC7F57C29BDB,
    63: 0x958A324CEB064572,
}


@pytest.fixture(scope="module")
def fitted():
    X, y = flags()
    return feint.InspectionPolicy(budget=0.3, floor=0.2).fit(X, y), X


def test_siphash_matches_its_published_vectors():
    messages = b"".join(bytes(range(length)) for length in VECTORS)
    hashes = siphash(bytes(range(16)), messages, np.cumsum(list(VECTORS)))
    assert hashes.tolist() == list(VECTORS.values())


def test_draws_are_the_same_without_the_compiler():
    ids = ["é" + "x" * length for length in range(300)]
    compiled = uniforms(len(ids), ids, "key")
    with interpreted():
        np.testing.assert_array_equal(uniforms(len(ids), ids, "key"), compiled)


def test_a_decision_follows_the_documented_draw(fitted):
    policy, X = fitted
    ids = [f"naïve-信-{i}" for i in range(len(X))]
    secret = hashlib.sha256("sécret".encode()).digest()[:16]
    u = [(int(siphash(secret, i.encode(), [len(i.encode())])[0]) >> 11) / 2**53 for i in ids]
    expected = np.array(u) < policy.inspection_probability(X)
    np.testing.assert_array_equal(policy.decide(X, ids=ids, key="sécret"), expected)


@pytest.mark.slow
def test_keyed_decisions_ignore_order_batch_and_reloading(fitted, tmp_path):
    policy, X = fitted
    ids = np.arange(len(X))
    batch = policy.decide(X, ids=ids, key="k")
    order = np.random.default_rng(0).permutation(ids)
    np.testing.assert_array_equal(policy.decide(X[order], ids=order, key="k"), batch[order])
    assert [policy.decide(X[[i]], ids=[i], key="k")[0] for i in ids] == batch.tolist()
    policy.save(tmp_path / "policy.feint")
    reloaded = feint.load(tmp_path / "policy.feint")
    np.testing.assert_array_equal(reloaded.decide(X, ids=ids, key=b"k"), batch)
    assert (policy.decide(X, ids=ids, key="other") != batch).any()


@pytest.mark.parametrize(
    "ids",
    [
        [7, 12],
        [7.0, "12"],
        np.array([7, 12]),
        pd.Series([7, 12], dtype="Int64"),
        pl.Series([7, 12]),
    ],
)
def test_a_number_and_its_text_draw_alike(ids):
    np.testing.assert_array_equal(uniforms(2, ids, "k"), uniforms(2, ["7", "12"], "k"))


def test_without_a_key_draws_are_fresh(fitted):
    policy, X = fitted
    assert (policy.decide(X) != policy.decide(X)).any()
    assert (policy.decide(X, ids=range(400)) != policy.decide(X, ids=range(400))).any()


@pytest.mark.parametrize("key", ["k", None])
def test_draws_are_uniform(key):
    counts = np.histogram(uniforms(100_000, np.arange(100_000), key), 10, (0, 1))[0]
    assert np.abs(counts - 10_000).max() < 700  # over seven standard deviations


def test_no_rows_give_no_decisions(fitted):
    policy, X = fitted
    assert policy.decide(X[:0], ids=[], key="k").shape == (0,)


@pytest.mark.parametrize(
    ("ids", "key", "message"),
    [
        (None, "k", "A key needs ids"),
        ([1], "k", "1 ids for 2 rows"),
        ("ab", "k", "a sequence"),
        (["a", None], "k", "row 1.* empty"),
        (pd.Series([1, None], dtype="Int64"), "k", "row 1"),
        ([1, 2.5], "k", "neither text nor a whole number"),
        ([1, 2], "", "not empty"),
    ],
)
def test_bad_ids_and_keys_are_named(ids, key, message):
    with pytest.raises(feint.InputError, match=message):
        uniforms(2, ids, key)


@pytest.mark.parametrize("form", [list, lambda values: pl.Series(values, dtype=pl.String)])
def test_a_unit_takes_the_place_of_the_id(form):
    ids, units = form(["a", "b", "c", "d", "é"]), form(["ü", None, "", "ü", None])
    expected = uniforms(5, ["ü", "b", "c", "ü", "é"], "key")
    np.testing.assert_array_equal(uniforms(5, ids, "key", units), expected)
    np.testing.assert_array_equal(uniforms(1, None, "key", units[:1]), expected[:1])
    assert len(uniforms(0, ids[:0], "key", units[:0])) == 0
    with pytest.raises(ValueError, match="A key needs ids"):
        uniforms(5, None, "key", units)
    with pytest.raises(ValueError, match="4 units for 5 rows"):
        uniforms(5, ids, "key", units[:4])


def test_without_a_key_a_unit_shares_one_fresh_draw():
    first, second = (uniforms(4, units=np.array([7, np.nan, 7, np.nan])) for _ in range(2))
    assert first[0] == first[2] != second[0]
    assert first[1] != first[3]
