"""The uniform number in [0, 1) that decides each event."""

import hashlib
import os
import uuid
from decimal import Decimal
from itertools import product
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from feint.core.errors import CellError, InputError
from feint.core.gaps import GAPS
from feint.core.kernels import interpreting, kernel
from feint.core.types import Floats, Ints

_Word: TypeAlias = np.uint64
_State: TypeAlias = tuple[_Word, _Word, _Word, _Word]
_SHORT = 1024  # bytes; `_hash_together` pads every message to the longest
_START = np.frombuffer(b"somepseudorandomlygeneratedbytes", ">u8").astype(np.uint64)
# In every case, which is quicker to look up than each cell is to lower.
_GAPS = frozenset(
    "".join(letters) for gap in GAPS for letters in product(*zip(gap, gap.upper(), strict=True))
)


class _Texts(NamedTuple):
    cells: pl.Series | list[str]  # a list spares a few events the overhead of Polars
    lengths: Ints  # in bytes; 0 for a gap


def uniforms(
    count: int, ids: Any = None, key: str | bytes | None = None, units: Any = None
) -> Floats:
    """One draw for each event: a function of `key` and its id, or fresh without a key.

    An event's unit, unless it is empty, NA or the like, takes the place of its id. The events of
    a unit share their draw even without a key.
    """
    ids = None if ids is None else _ids(ids, count)
    units = None if units is None else _texts(units, count, "unit")
    if key is None:
        fresh = _top_bits(np.frombuffer(os.urandom(8 * count), dtype=np.uint64))
        if units is None:
            return fresh
        return np.where(units.lengths > 0, _keyed(units, os.urandom(16)), fresh)
    if not isinstance(key, str | bytes) or not key:
        raise InputError("The key must be text or bytes, and not empty.")
    if units is not None and (given := units.lengths > 0).all():
        return _keyed(units, key)
    if ids is None:
        raise InputError("A key needs ids: each draw is a function of the key and the row's id.")
    draws = _keyed(ids, key)
    return draws if units is None else np.where(given, _keyed(units, key), draws)


def id_text(value: object) -> str | None:
    """None for a value with no one spelling, for which another program would draw differently."""
    if isinstance(value, str):
        return value
    if isinstance(value, Integral):
        return str(int(value))
    if isinstance(value, float | np.floating):
        exact = 2.0 ** (np.finfo(type(value)).nmant + 1)  # beyond it, ids have been rounded
        return str(int(value)) if float(value).is_integer() and abs(float(value)) < exact else None
    if isinstance(value, Decimal) and value.is_finite() and value == int(value):
        return str(int(value))
    return str(value) if isinstance(value, uuid.UUID) else None


def unit_text(value: object) -> str | None:
    """None also for a gap."""
    text = id_text(value)
    return None if text in _GAPS else text


def without_gaps(texts: pl.Series) -> pl.Series:
    """With NA, ? and the like as nulls."""
    gaps = texts.is_in(list(_GAPS))
    return texts.set(gaps, None) if gaps.any() else texts


def _keyed(texts: _Texts, key: str | bytes) -> Floats:
    secret = hashlib.sha256(key.encode() if isinstance(key, str) else key).digest()[:16]
    if isinstance(texts.cells, list):
        joined = "".join(texts.cells).encode()
    else:
        joined = texts.cells.str.join("").cast(pl.Binary).item()
    return _top_bits(siphash(secret, joined, texts.lengths.cumsum(dtype=np.int64)))


def _top_bits(words: NDArray[np.uint64]) -> Floats:
    return (words >> 11).astype(np.float64) * 2.0**-53


def _ids(values: Any, count: int) -> _Texts:
    texts = _texts(values, count, "id")
    if np.count_nonzero(texts.lengths) < count:
        row = int(texts.lengths.argmin())
        raise CellError(row, "ids", "the id is empty. Give every row an id.")
    return texts


def _texts(values: Any, count: int, what: str) -> _Texts:
    if isinstance(values, str | bytes) or not np.iterable(values):
        raise InputError(f"{what}s must be a sequence with one for each row, even for one row.")
    if getattr(getattr(values, "dtype", None), "kind", None) in ("i", "u"):
        whole = np.asarray(values)
        if whole.ndim == 1 and whole.dtype.kind in "iu":
            values = pl.Series(whole)
    if isinstance(values, pl.Series) and (values.dtype == pl.String or values.dtype.is_integer()):
        cells = without_gaps(values.cast(pl.String)) if what == "unit" else values.cast(pl.String)
        texts = _Texts(cells, cells.str.len_bytes().fill_null(0).to_numpy())
    else:
        spelt = [_text(row, value, what) for row, value in enumerate(values)]
        texts = _Texts(spelt, np.array([len(text.encode()) for text in spelt], np.int64))
    if (given := len(texts.lengths)) != count:
        raise InputError(f"There are {given:,} {what}s for {count:,} rows. Give one for each.")
    return texts


def _text(row: int, value: object, what: str) -> str:
    text = id_text(value)
    if value is None or (what == "unit" and (text or str(value)) in _GAPS):  # NaN and <NA> too
        return ""
    if text is not None:
        return text
    raise CellError(row, f"{what}s", f"the {what} {value!r} is neither text nor a whole number.")


def siphash(key: bytes, messages: bytes, ends: Ints) -> NDArray[np.uint64]:
    """SipHash-2-4 (Aumasson and Bernstein, 2012) of many short messages, under a 16-byte key.

    Message i stops at byte `ends[i]`.
    """
    start = _START ^ np.frombuffer(2 * key, "<u8")
    data, ends = np.frombuffer(messages, dtype=np.uint8), np.asarray(ends, np.int64)
    if interpreting() and (lengths := np.diff(ends, prepend=0)).max(initial=0) <= _SHORT:
        return _hash_together(start, data, lengths)
    return _hash_all(start, data, ends)


def _hash_together(
    start: NDArray[np.uint64], data: NDArray[np.uint8], lengths: Ints
) -> NDArray[np.uint64]:
    """`_hash_all` on whole arrays, which is quicker while kernels run as plain Python."""
    words = np.zeros((len(lengths), 8 * (lengths.max(initial=0) // 8 + 1)), np.uint8)
    words[np.arange(words.shape[1]) < lengths[:, None]] = data
    words[np.arange(len(lengths)), lengths | 7] = lengths & 0xFF
    state: Any = np.repeat(start[:, None], len(lengths), axis=1)
    for k, word in enumerate(words.view("<u8").T):
        state = np.where(k <= lengths // 8, _absorb(tuple(state), word), state)
    a, b, c, d = state
    a, b, c, d = _round(_round(_round(_round((a, b, c ^ np.uint64(0xFF), d)))))
    return np.asarray(a ^ b ^ c ^ d)


@kernel
def _rotate(word: _Word, bits: int) -> _Word:
    return (word << np.uint64(bits)) | (word >> np.uint64(64 - bits))


@kernel
def _round(state: _State) -> _State:
    a, b, c, d = state
    a, c = a + b, c + d
    b, d = _rotate(b, 13) ^ a, _rotate(d, 16) ^ c
    a, c = _rotate(a, 32) + d, c + b
    b, d = _rotate(b, 17) ^ c, _rotate(d, 21) ^ a
    return a, b, _rotate(c, 32), d


@kernel
def _absorb(state: _State, word: _Word) -> _State:
    a, b, c, d = state
    a, b, c, d = _round(_round((a, b, c, d ^ word)))
    return a ^ word, b, c, d


@kernel
def _hash_all(start: NDArray[np.uint64], data: NDArray[np.uint8], ends: Ints) -> NDArray[np.uint64]:
    hashes = np.empty(len(ends), np.uint64)
    first = 0
    for i in range(len(ends)):
        state, at = (start[0], start[1], start[2], start[3]), first
        while ends[i] - at >= 8:
            word = np.uint64(0)
            for offset in range(8):
                word |= np.uint64(data[np.uint64(at + offset)]) << np.uint64(8 * offset)
            state, at = _absorb(state, word), at + 8
        word = np.uint64(ends[i] - first) << np.uint64(56)  # the last block carries the length
        for offset in range(7):  # a fixed count compiles to straight code
            if at + offset < ends[i]:
                word |= np.uint64(data[np.uint64(at + offset)]) << np.uint64(8 * offset)
        a, b, c, d = _absorb(state, word)
        a, b, c, d = _round(_round(_round(_round((a, b, c ^ np.uint64(0xFF), d)))))
        hashes[i], first = a ^ b ^ c ^ d, ends[i]
    return hashes
