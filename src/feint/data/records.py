"""The values of JSON objects, such as a request's, read as a file's cells are."""

import unicodedata
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from feint.core.errors import CellError, listed
from feint.core.types import Floats
from feint.data.nesting import json_text, parents
from feint.data.numbers import Notation

_ABSENT = object()
_PLAIN = {int, float, bool, type(None)}


def read_records(
    records: Sequence[Mapping[str, Any]], numbers: Sequence[str], texts: Sequence[str]
) -> tuple[Floats, list[list[str | None]]]:
    """The numbers, with a row for each record, and a list for each column of text.

    No record's reading depends on another's. Plain values do without Polars, whose every call
    takes 0.1 ms.
    """
    try:
        rows = [[record[name] for name in numbers] for record in records]
        columns = [[_text(record[name]) for record in records] for name in texts]
    except KeyError:
        flat = [_flat(record, row, (*numbers, *texts)) for row, record in enumerate(records)]
        return read_records(flat, numbers, texts)
    return _numbers(rows, numbers), columns


def _flat(record: Mapping[str, Any], row: int, names: Sequence[str]) -> dict[str, Any]:
    flat = {name: _find(record, name) for name in names}
    for name, value in flat.items():
        if value is _ABSENT:
            used = {*names, *parents(names)}
            spare = [key[:100] for key in record if key not in used]
            hint = f" The model does not use {listed(spare)}." if spare else ""
            raise CellError(
                row, name, f"the feature is missing. Send null if it has no value.{hint}"
            )
    return flat


def _find(record: Mapping[str, Any], name: str) -> Any:
    """Any dot of the name may be part of a key, or lead into an object."""
    if name in record:
        return record[name]
    end = -1
    while (end := name.find(".", end + 1)) >= 0:
        inner = record.get(name[:end], _ABSENT)
        if inner is None:
            return None
        if isinstance(inner, dict) and (value := _find(inner, name[end + 1 :])) is not _ABSENT:
            return value
    return _ABSENT


def _text(value: object) -> str | None:
    """As `as_categories` reads a column. Logs hold hashes of these texts."""
    if isinstance(value, dict | list):
        value = json_text(value)
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value) or None
    if value is None or value != value:
        return None
    return str(value).lower().removesuffix(".0")


def _numbers(rows: list[list[Any]], names: Sequence[str]) -> Floats:
    if _PLAIN.issuperset(map(type, chain.from_iterable(rows))):
        try:
            return np.array(rows, np.float64).reshape(len(rows), len(names))
        except OverflowError:  # as text, so large a number is infinite
            pass
    cells = pl.Series(list(map(_text, chain.from_iterable(rows))), dtype=pl.String)
    numbers, unreadable = Notation().parse(cells)
    if unreadable.any():
        first = unreadable.arg_true()[0]
        row, column = divmod(first, len(names))
        raise CellError(row, names[column], Notation().problem(cells[first]))
    return numbers.to_numpy().reshape(len(rows), len(names))
