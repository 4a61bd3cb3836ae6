"""Nested values: as dotted columns, or whole, as one text."""

import json
from collections.abc import Collection, Iterable, Iterator
from decimal import Decimal

import polars as pl

from feint.core.errors import InputError


def json_text(value: object) -> str | None:
    """A value of JSON as a cell, spelt as Polars spells it. Stored models hold such texts."""
    if value is None or value != value:
        return None
    if isinstance(value, float):
        return format(Decimal(repr(value)), "f").removesuffix(".0")
    text = _spelt(value) if isinstance(value, dict | list | bool) else str(value)
    return text.encode(errors="replace").decode()  # JSON can spell half a character


def _spelt(value: object) -> str:
    if isinstance(value, dict):
        return (
            "{" + ", ".join([f"{_spelt(key)}: {_spelt(own)}" for key, own in value.items()]) + "}"
        )
    if isinstance(value, list):
        return "[" + ", ".join([_spelt(own) for own in value]) + "]"
    if isinstance(value, bool):
        return str(value).lower()
    if value is None or isinstance(value, int | float | Decimal):
        return json_text(value) or "null"
    return json.dumps(str(value), ensure_ascii=False)


def parents(names: Iterable[str]) -> set[str]:
    """What a dotted name may lie within: "a" and "a.b" for "a.b.c"."""
    return {name[:end] for name in names for end, sign in enumerate(name) if sign == "."}


def unnested(frame: pl.DataFrame, wanted: Collection[str] = ()) -> pl.DataFrame:
    """Each field of a struct as a column. A struct that is `wanted` by its name stays whole."""
    if not any(isinstance(kind, pl.Struct) for kind in frame.dtypes):
        return frame
    opened = parents(wanted)

    def columns(cells: pl.Series) -> Iterator[pl.Series]:
        nested = isinstance(cells.dtype, pl.Struct)
        if not nested or cells.name in wanted:
            yield cells
        if nested and (cells.name not in wanted or cells.name in opened):
            for field in cells.struct.fields:
                yield from columns(cells.struct.field(field).alias(f"{cells.name}.{field}"))

    return side_by_side(own for cells in frame for own in columns(cells))


def side_by_side(columns: Iterable[pl.Series]) -> pl.DataFrame:
    """One frame, in which the key "a.b" and the field "b" of "a" are one column."""
    found: dict[str, pl.Series] = {}
    for cells in columns:
        if (other := found.get(cells.name)) is not None:
            if other.dtype != cells.dtype or (other != cells).any():
                raise InputError(twice(cells.name))
            cells = other.fill_null(cells)
        found[cells.name] = cells
    return pl.DataFrame(list(found.values()))


def twice(name: str) -> str:
    return f"{name!r} is both a key and a nested field, and their values differ. Rename one."
