"""Columns of text that spell numbers, which may be amounts or codes."""

import polars as pl

from feint.core.errors import warn
from feint.data.cells import read_numbers
from feint.data.numbers import are_numbers, looks_numeric, parse_numbers

CODE = r"^0\d"  # such as 007 or 02134
_FEW = 20  # so few values lose little as categories
_SAMPLE = 1000


def holds_amounts(texts: pl.Series) -> bool:
    """Whether a column that its table types as text holds numbers all the same.

    Bare digits are how a table marks codes. A currency, a fraction or NA shows why amounts
    would have ended up as text.
    """
    if not _has_numbers(texts) or not looks_numeric(texts) or texts.str.contains(CODE).any():
        return False
    numbers, problems = read_numbers(texts, texts.name)
    if problems is not None:
        return False
    dressed = (parse_numbers(texts)[1] & numbers.is_not_null()).any()
    return dressed or (numbers.n_unique() > _FEW and texts.str.contains(r"\D").any())


def warn_of_numbers(texts: pl.Series, column: str | int, advice: str, few: int = _FEW) -> bool:
    """Warn if these categories are mainly numbers, of more than a `few` values."""
    if not _has_numbers(texts) or not looks_numeric(texts, 0.5):
        return False
    numbers = are_numbers(texts)
    if texts.filter(numbers).n_unique() <= (few if looks_numeric(texts) else _FEW):
        return False
    odd = texts.filter((parse_numbers(texts)[1] & ~numbers) | texts.str.contains(CODE))
    cause = f"it also holds {odd[0][:100]!r}" if len(odd) else "its type is text"
    warn(f"Column {column!r} is mostly numbers, but is read as categories, since {cause}. {advice}")
    return True


def _has_numbers(texts: pl.Series) -> bool:
    """A quick look, which clears most columns of categories."""
    filled = texts.drop_nulls()
    return are_numbers(filled.gather_every(len(filled) // _SAMPLE + 1)).any()
