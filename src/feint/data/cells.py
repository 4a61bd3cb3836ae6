"""One column's cells as numbers, as text, or as categories however they are spelt."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from feint.core.errors import CellError, InputError
from feint.core.types import Floats

TRUTHS = {"true": "1", "false": "0", "yes": "1", "no": "0", "y": "1", "n": "0"}
GAPS = ("", "?", "na", "n/a", "#n/a", "nan", "null")
_NO_NUMBER = [*GAPS, "none"]  # which is often a category
UNSEEN = -1.0  # the code of a text category that the fit did not see


def holds_numbers(cells: pl.Series) -> bool:
    return cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null, pl.Duration)


def holds_dates(cells: pl.Series) -> bool:
    return cells.dtype in (pl.Date, pl.Datetime, pl.Time)


def parse_numbers(texts: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The numbers that text cells spell, and which cells spell neither a number nor a gap."""
    numbers = texts.cast(pl.Float64, strict=False)
    if numbers.null_count() == texts.null_count():
        return numbers.fill_nan(None), pl.repeat(False, len(texts), eager=True)
    plain = texts.str.strip_chars().str.to_lowercase().replace(TRUTHS).fill_null("")
    numbers = plain.cast(pl.Float64, strict=False)
    return numbers.fill_nan(None), numbers.is_null() & ~plain.is_in(_NO_NUMBER)


def as_numbers(cells: pl.Series, column: str | int) -> pl.Series:
    if cells.dtype == pl.Duration:
        return cells.dt.total_microseconds() / 1e6
    if holds_numbers(cells):
        return cells.cast(pl.Float64).fill_nan(None)
    texts = as_text(cells, column)
    numbers, unreadable = parse_numbers(texts)
    if unreadable.any():
        row = unreadable.arg_true()[0]
        raise CellError(row, column, f"{texts[row]!r} is not a number. Write it like 1234.5.")
    return numbers


def as_categories(cells: pl.Series, column: str | int) -> pl.Series:
    """Text in one Unicode form, since systems compose accents differently."""
    texts = as_text(cells, column)
    plain = texts.str.len_bytes().equals(texts.str.len_chars())  # ASCII has only one form
    return texts if plain else texts.str.normalize("NFC")


def as_text(cells: pl.Series, column: str | int) -> pl.Series:
    """Text, in which 7, 7.0 and "7" agree and an empty cell is missing."""
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary):
        raise InputError(
            f"Column {column!r} holds {cells.dtype}, not numbers or categories. Leave it out."
        )
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    texts = cells.cast(pl.String)
    return texts.replace("", None) if texts.str.len_bytes().min() == 0 else texts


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
