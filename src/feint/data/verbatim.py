"""Rows that keep the user's own strings, for a model that must be given them again."""

from typing import Any

import polars as pl
import scipy.sparse as sp

from feint.core.types import Rows


class VerbatimRows(sp.csr_array):  # type: ignore[misc]
    """A text's cell holds `k + 1`, and an unseen category's `−k − 1`, for `strings[k]`."""

    strings: pl.Series

    def __getitem__(self, key: Any) -> Any:
        part = super().__getitem__(key)
        if isinstance(part, VerbatimRows):
            part.strings = self.strings
        return part


def with_strings(rows: Rows, strings: pl.Series | None) -> Rows:
    if strings is None:
        return rows
    kept = VerbatimRows(rows)
    kept.strings = strings
    return kept


def strings_of(rows: Rows) -> pl.Series | None:
    return getattr(rows, "strings", None)
