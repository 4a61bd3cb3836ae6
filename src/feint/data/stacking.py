"""Rows that were encoded apart, as one table."""

from collections.abc import Sequence

import numpy as np
import polars as pl
import scipy.sparse as sp

from feint.core.types import Rows
from feint.data.schema import Kind, Schema
from feint.data.verbatim import strings_of, with_strings


def stacked(parts: Sequence[Rows], schema: Schema) -> Rows:
    """Of the user's strings, it keeps those that its cells name, each once."""
    rows, kept = sp.vstack(parts, format="csr"), list(map(strings_of, parts))
    if not (strings := [own for own in kept if own is not None]):
        return rows
    firsts = np.cumsum([0, *(0 if own is None else len(own) for own in kept[:-1])])
    named = schema.kinds[rows.indices] == Kind.TEXT
    named |= np.isin(rows.indices, list(schema.labels)) & (rows.data < 0)
    places = np.abs(rows.data[named]) - 1 + firsts.repeat([part.nnz for part in parts])[named]
    used = pl.concat(strings).gather(places.astype(np.int64))
    rows.data[named] = np.sign(rows.data[named]) * used.rank("dense").to_numpy()
    return with_strings(rows, used.unique().sort())
