"""Errors and warnings, and the checks on single values that raise them."""

import difflib
import math
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any


class InputError(ValueError):
    """Data, an option or a file that feint cannot use. The message names the cause."""


class CellError(InputError):
    """One bad cell. It keeps its position, so that a file's reader can count rows from 1."""

    def __init__(self, row: int, column: str | int, problem: str) -> None:
        super().__init__(row, column, problem)
        self.row, self.column, self.problem = row, column, problem

    def describe(self, first_row: int) -> str:
        return f"row {self.row + first_row}, column {self.column!r}: {self.problem}"

    def __str__(self) -> str:
        return self.describe(first_row=0)


class FeintWarning(UserWarning):
    """The work went on, but its result may not be what was meant."""


def warn(message: str) -> None:
    warnings.warn(message, FeintWarning, stacklevel=2)


def listed(items: Iterable[object], most: int = 6) -> str:
    shown = [repr(item) for item in items]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def counted(count: int, one: str, several: str | None = None) -> str:
    """As in "1 event" and "2 events", or with both forms given, "1 has" and "2 have"."""
    return f"{count:,} {one if count == 1 else several or one + 's'}"


def suggestion(name: str, known: Iterable[str], otherwise: str = "Choose from") -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    by_fold = {option.casefold(): option for option in known}
    nearest = difflib.get_close_matches(name.casefold(), by_fold, n=1)
    if nearest:
        return f"Did you mean {by_fold[nearest[0]]!r}?"
    return f"{otherwise} {listed(by_fold.values())}."


def number_in(name: str, value: object, low: float, high: float, ends: str = "[]") -> float:
    """`value` as a float, if it lies in the interval whose brackets are `ends`."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        above = number >= low if ends[0] == "[" else number > low
        below = number <= high if ends[1] == "]" else number < high
        if above and below:
            return number
        value = number
    if math.isinf(high):
        wanted = f"of at least {low:g}" if ends[0] == "[" else f"above {low:g}"
    else:
        wanted = f"in {ends[0]}{low:g}, {high:g}{ends[1]}"
    finite = "finite " if value == high == math.inf else ""
    raise InputError(f"{name} must be a {finite}number {wanted}, not {value!r}.")


def require(condition: object, part: str) -> None:
    """For a part of a stored file. The file's reader reports the error as damage."""
    if not condition:
        raise ValueError(f"{part!r} is malformed")


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Around the imports of an extra's packages."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs the package {error.name!r}. Install feint with its {extra!r} extra, as "
            f"in: pip install '.[{extra}]'"
        ) from None


@contextmanager
def counting_among(rows: Any) -> Iterator[None]:
    """Turn a bad cell's place among `rows` into its row."""
    try:
        yield
    except CellError as error:
        raise type(error)(int(rows[error.row]), error.column, error.problem) from None
