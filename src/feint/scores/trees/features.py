"""A model's inputs as functions of the user's columns, and thresholds traced back through them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from feint.core.types import Floats, Ints
from feint.data.cells import as_categories
from feint.data.numbers import parse_numbers
from feint.data.schema import Schema

_FAR = 1e300
_MAGNITUDE = np.int64(2**63 - 1)


@dataclass(frozen=True)
class Feature:
    """One input of a model: `transform` of one column's cells, or the cells themselves.

    On a text category the transform may be any function of the codes. Otherwise it must be
    monotone between the isolated values in `breaks`. NaN stands for missing, in and out.
    """

    column: int
    transform: Callable[[Floats], Floats] | None = None
    breaks: Sequence[float] | Floats = ()

    def __call__(self, values: Floats) -> Floats:
        if self.transform is None:
            return values
        with np.errstate(all="ignore"):
            return np.asarray(self.transform(values), dtype=np.float64)

    def cuts(self, thresholds: Floats) -> Floats:
        """Values of the column between which the input stays on one side of every threshold."""
        if self.transform is None:
            return thresholds
        points = np.unique(np.asarray(self.breaks, dtype=np.float64))
        points = points[np.isfinite(points)]
        low = np.append(-_FAR, np.nextafter(points, np.inf))
        high = np.append(np.nextafter(points, -np.inf), _FAR)
        at_low, at_high = self(low)[:, None] <= thresholds, self(high)[:, None] <= thresholds
        piece, crossed = np.nonzero(at_low != at_high)
        inner = _crossings(self, thresholds[crossed], low[piece], high[piece])
        return np.concatenate([points, high[:-1], inner])


def single(values: Floats) -> Floats:
    """The values as single precision holds them."""
    with np.errstate(over="ignore"):
        return values.astype(np.float32).astype(np.float64)


def uncast(cast: Callable[[Floats], Floats], thresholds: Floats) -> Floats:
    """The greatest value that the rising `cast` keeps within each threshold; NaN if all or none."""
    low, high = np.full(len(thresholds), -_FAR), np.full(len(thresholds), _FAR)
    crossed = (cast(low) <= thresholds) & (thresholds < cast(high))
    return np.where(crossed, _crossings(cast, thresholds, low, high), np.nan)


def coded(column: int, categories: Sequence[Any], schema: Schema) -> Feature:
    """The place of each cell among a model's `categories`. Any other counts as missing."""
    texts = category_texts(categories)
    if column in schema.labels:
        place = {text: code for code, text in enumerate(schema.labels[column])}
        values = np.array([place.get(text, np.nan) for text in texts], dtype=np.float64)
    else:
        numbers, unreadable = parse_numbers(pl.Series(texts, dtype=pl.String))
        if unreadable.any():  # numbers in place of the model's texts can only be its own codes
            return Feature(column)
        values = numbers.to_numpy()
    return Feature(column, _places(values), values)


def recoded(feature: Feature, categories: Sequence[float]) -> Feature:
    """The place of the feature's value among a model's `categories`."""
    values = np.array(categories, dtype=np.float64)
    places = _places(values)
    breaks = feature.cuts(np.append(values, np.nextafter(values, -np.inf)))
    return Feature(feature.column, lambda cells: places(feature(cells)), breaks)


def _places(values: Floats) -> Callable[[Floats], Floats]:
    order = np.argsort(values)
    known, places = np.append(values[order], np.nan), np.append(order, np.nan)

    def transform(cells: Floats) -> Floats:
        nearest = np.searchsorted(known, cells)
        return np.where(known[nearest] == cells, places[nearest], np.nan)

    return transform


def category_texts(categories: Sequence[Any]) -> list[str]:
    return as_categories(
        pl.Series([str(value) for value in categories], dtype=pl.String), 0
    ).to_list()


def _crossings(
    function: Callable[[Floats], Floats], thresholds: Floats, low: Floats, high: Floats
) -> Floats:
    """The last float64 from `low` up at which a monotone function is on `low`'s side."""
    side = function(low) <= thresholds
    below, above = _in_order(low.view(np.int64)), _in_order(high.view(np.int64))
    for _ in range(64 if len(low) else 0):
        middle = (below >> 1) + (above >> 1) + (below & above & 1)
        same = (function(_in_order(middle).view(np.float64)) <= thresholds) == side
        below, above = np.where(same, middle, below), np.where(same, above, middle)
    return _in_order(below).view(np.float64) + 0.0  # + 0.0 merges −0 with 0


def _in_order(bits: Ints) -> Ints:
    """Integers that ascend as the floats with these bits do, and back again."""
    return bits ^ ((bits >> 63) & _MAGNITUDE)
