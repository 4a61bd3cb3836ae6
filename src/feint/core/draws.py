"""The uniform number in [0, 1) that decides each event."""

import hashlib
import os
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from feint.core.errors import CellError, InputError
from feint.core.siphash import siphash
from feint.core.types import Floats, Ints

_Texts = pl.Series | list[str]  # a list spares a few events the overhead of Polars


def uniforms(
    count: int, ids: Any = None, key: str | bytes | None = None, units: Any = None
) -> Floats:
    """One draw for each event: a function of `key` and its id, or fresh without a key.

    An event's unit, unless it is missing or empty, takes the place of its id. The events of a unit
    share their draw even without a key.
    """
    ids = None if ids is None else _ids(ids, count)
    units = None if units is None else _texts(units, count, "unit")
    if key is None:
        fresh = _top_bits(np.frombuffer(os.urandom(8 * count), dtype=np.uint64))
        if units is None:
            return fresh
        return np.where(_lengths(units) > 0, _keyed(units, os.urandom(16)), fresh)
    if not isinstance(key, str | bytes) or not key:
        raise InputError("The key must be text or bytes, and not empty.")
    if units is not None and (given := _lengths(units) > 0).all():
        return _keyed(units, key)
    if ids is None:
        raise InputError("A key needs ids: each draw is a function of the key and the row's id.")
    draws = _keyed(ids, key)
    return draws if units is None else np.where(given, _keyed(units, key), draws)


def _keyed(texts: _Texts, key: str | bytes) -> Floats:
    secret = hashlib.sha256(key.encode() if isinstance(key, str) else key).digest()[:16]
    if isinstance(texts, list):
        joined = "".join(texts).encode()
    else:
        joined = texts.rechunk().str.join("").cast(pl.Binary).item()
    return _top_bits(siphash(secret, joined, _lengths(texts).cumsum(dtype=np.int64)))


def _lengths(texts: _Texts) -> Ints:
    if isinstance(texts, list):
        return np.array([len(text.encode()) for text in texts], np.int64)
    return texts.str.len_bytes().fill_null(0).to_numpy()


def _top_bits(words: NDArray[np.uint64]) -> Floats:
    return np.multiply((words >> np.uint64(11)).view(np.int64), 2.0**-53, dtype=np.float64)


def _ids(values: Any, count: int) -> _Texts:
    texts = _texts(values, count, "id")
    if not (lengths := _lengths(texts)).all():
        raise CellError(int(lengths.argmin()), "ids", "the id is empty. Give every row an id.")
    return texts


def _texts(values: Any, count: int, what: str) -> _Texts:
    if isinstance(values, str | bytes) or not np.iterable(values):
        raise InputError(f"{what}s must be a sequence with one for each row, even for one row.")
    if getattr(getattr(values, "dtype", None), "kind", None) in ("i", "u"):
        whole = np.asarray(values)
        if whole.ndim == 1 and whole.dtype.kind in "iu":
            values = pl.Series(whole)
    texts: _Texts
    if isinstance(values, pl.Series) and (values.dtype == pl.String or values.dtype.is_integer()):
        texts = values.cast(pl.String)
    else:
        texts = [_text(row, value, what) for row, value in enumerate(values)]
    if len(texts) != count:
        raise InputError(f"There are {len(texts):,} {what}s for {count:,} rows. Give one for each.")
    return texts


def _text(row: int, value: object, what: str) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, Integral):
        return str(int(value))
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    if value is None or (what == "unit" and str(value) in ("nan", "<NA>")):  # as pandas marks gaps
        return ""
    # Other values have no one spelling, so another program would draw differently.
    raise CellError(row, f"{what}s", f"the {what} {value!r} is neither text nor a whole number.")
