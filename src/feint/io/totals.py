"""Leaving out the row of totals that a spreadsheet puts below its data."""

import math
import re
from collections.abc import Callable, Iterator

import polars as pl

from feint.core.errors import warn
from feint.data.numbers import Notation, are_numbers
from feint.io.file_cells import FileCells

_TOTAL = re.compile(r"(?i)(grand |sub-?)?(totals?|sum|summe|gesamt|totale|totaal|suma)( ?:)?")


def without_totals(batches: Callable[[], Iterator[FileCells]]) -> Iterator[FileCells]:
    """The last row must add up, or a sender called Total could escape a decision."""
    held = None
    for cells in batches():
        if not cells.frame.height:
            continue
        if held is not None:
            yield held
        held = cells if _is_titled(cells.frame.row(-1)) else None
        if held is None:
            yield cells
    if held is None:
        return
    if _adds_up(held.frame[-1], batches):
        warn("The last row holds the totals of the others, so it is left out.")
        held = held.take(pl.int_range(held.frame.height, 0, -1, eager=True) > 1)
    else:
        warn(
            "The last row is headed like a total, but is no sum of the others. It is read as a row."
        )
    yield held


def _is_titled(row: tuple[str | None, ...]) -> bool:
    filled = [cell for cell in row if cell is not None]
    if not any(map(_TOTAL.fullmatch, filled)):
        return False
    return len(filled) == 1 + are_numbers(pl.Series(filled)).sum() > 1


def _adds_up(last: pl.DataFrame, batches: Callable[[], Iterator[FileCells]]) -> bool:
    """Whether at least half of its numbers are sums, since others may be means or counts."""
    stated = [cells for cells in last if are_numbers(cells).item()]
    readings = [(cells, Notation(mark)) for cells in stated for mark in ".,"]
    sums, count = [0.0] * len(readings), 0
    for frame in (cells.frame for cells in batches()):
        count += frame.height
        for k, (cells, notation) in enumerate(readings):
            if cells.name in frame.schema:
                sums[k] += float(notation.parse(frame.get_column(cells.name))[0].sum())
    agreeing = {
        cells.name
        for (cells, notation), whole in zip(readings, sums, strict=True)
        if (own := notation.parse(cells)[0].item()) and math.isclose(whole, 2 * own, rel_tol=1e-4)
    }
    return count > 2 and 2 * len(agreeing) >= len(stated)
