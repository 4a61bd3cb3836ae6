"""Text categories, however they are spelt."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from feint.core.types import Floats
from feint.data.cells import GAPS, TRUTHS

UNSEEN = -1.0  # the code of a text category that the fit did not see


def merged_labels(texts: pl.Series) -> tuple[str, ...]:
    """The categories among `texts`, each in its commonest spelling."""
    counted = texts.drop_nulls().rename("label").value_counts()
    keys = _keys(counted["label"])
    ranked = counted.with_columns(key=_as_truths(keys) if _are_truths(keys) else keys).sort(
        ["key", "count", "label"], descending=[False, True, False]
    )
    return tuple(ranked.filter(pl.col("key").is_first_distinct(), pl.col("key") != "")["label"])


def extended_labels(texts: pl.Series, known: Sequence[str]) -> tuple[str, ...]:
    """For a user's model, which may tell spellings apart: what it knows, and what is new to it."""
    distinct = texts.drop_nulls().unique()
    if known:
        distinct = distinct.filter(codes(distinct, known, lenient=True) == UNSEEN)
    return tuple(sorted({*known, *distinct}))


def codes(texts: pl.Series, labels: Sequence[str], lenient: bool) -> Floats:
    """Each text's place among the labels. If `lenient`, another spelling of a label will do."""
    exact = texts.cast(pl.Enum(labels), strict=False).to_physical()
    found = exact.to_numpy().astype(np.float64)
    strange = (exact.is_null() & texts.is_not_null()).arg_true().to_numpy()
    found[strange] = UNSEEN
    if lenient and len(strange):
        keys, known = _keys(texts.gather(strange)), _keys(pl.Series(labels, dtype=pl.String))
        if _are_truths(known):
            keys, known = _as_truths(keys), _as_truths(known)
        place = dict.fromkeys(GAPS, np.nan) | {key: float(k) for k, key in enumerate(known)}
        found[strange] = keys.replace_strict(place, default=UNSEEN).to_numpy()
    return found


def _keys(texts: pl.Series) -> pl.Series:
    return texts.str.replace_all(r"\s+", " ").str.strip_chars().str.to_lowercase()


def _are_truths(keys: pl.Series) -> bool:
    return bool(_as_truths(keys).is_in(["0", "1", *GAPS]).all())


def _as_truths(keys: pl.Series) -> pl.Series:
    return keys.replace(TRUTHS)
