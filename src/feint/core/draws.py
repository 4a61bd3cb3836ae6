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
from feint.core.types import Floats


def uniforms(count: int, ids: Any = None, key: str | bytes | None = None) -> Floats:
    """One draw for each event: a function of `key` and its id, or fresh without a key."""
    if ids is not None:
        ids = _id_texts(ids)
        if len(ids) != count:
            raise InputError(f"There are {len(ids):,} ids for {count:,} rows. Give one for each.")
    if key is None:
        return _top_bits(np.frombuffer(os.urandom(8 * count), dtype=np.uint64))
    if ids is None:
        raise InputError("A key needs ids: each draw is a function of the key and the row's id.")
    if not isinstance(key, str | bytes) or not key:
        raise InputError("The key must be text or bytes, and not empty.")
    secret = hashlib.sha256(key.encode() if isinstance(key, str) else key).digest()[:16]
    ends = ids.str.len_bytes().cast(pl.Int64).cum_sum().to_numpy()
    return _top_bits(siphash(secret, ids.str.join("").item().encode(), ends))


def _top_bits(words: NDArray[np.uint64]) -> Floats:
    return (words >> np.uint64(11)).astype(np.float64) / 2.0**53


def _id_texts(ids: Any) -> pl.Series:
    if isinstance(ids, str | bytes) or not np.iterable(ids):
        raise InputError("ids must be a sequence with an id for each row, even for one row.")
    if getattr(getattr(ids, "dtype", None), "kind", None) in ("i", "u"):
        ids = np.asarray(ids)
        if ids.ndim == 1 and ids.dtype.kind in "iu":
            ids = pl.Series(ids)
    if isinstance(ids, pl.Series) and (ids.dtype == pl.String or ids.dtype.is_integer()):
        texts = ids.cast(pl.String)
    else:
        texts = pl.Series([_id_text(row, value) for row, value in enumerate(ids)], dtype=pl.String)
    empty = (texts.fill_null("") == "").arg_true()
    if len(empty):
        raise CellError(empty[0], "ids", "the id is empty. Give every row an id.")
    return texts


def _id_text(row: int, value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, Integral):
        return str(int(value))
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    # Other values have no one spelling, so another program would draw differently.
    raise CellError(row, "ids", f"the id {value!r} is neither text nor a whole number.")
