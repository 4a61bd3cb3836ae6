"""An event's own time and amount, which the log keeps beside its decision."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from feint.core.errors import CellError
from feint.core.types import Floats
from feint.data.cells import holds_dates
from feint.data.numbers import Notation
from feint.inspection.fitted import FittedPolicy
from feint.io.cell_types import as_seconds
from feint.runtime.log_format import TIMES, unnamed

if TYPE_CHECKING:
    from feint.deletion.fitted import FittedClassifier

INFINITE_AMOUNT = "the amount is infinite."


def event_seconds(
    cells: pl.Series,
    time_format: str | None = None,
    notation: Notation | None = None,
    strict: bool = True,
) -> Floats:
    """Since 1970 in UTC, or NaN for a gap. Unless `strict`, a bad cell is a gap."""
    given = as_seconds(cells, time_format, notation, strict=strict).to_numpy()
    seconds = given if holds_dates(cells) else in_seconds(given)
    outside = (seconds < TIMES[0]) | (seconds > TIMES[1])
    if strict and outside.any():
        raise CellError(
            int(outside.argmax()), cells.name, "the time is not in the years 1 to 9999."
        )
    return np.where(outside, np.nan, seconds)


def in_seconds(counts: Floats) -> Floats:
    """A count of seconds that would be past the year 9999 is one of ms, µs or ns."""
    return counts / 1e3 ** np.searchsorted(TIMES[1] * np.array([1, 1e3, 1e6]), counts)


def amount_column(model: "FittedPolicy | FittedClassifier") -> str | None:
    """Its name as the log spells it, if the model was fitted with an amount."""
    if not isinstance(model, FittedPolicy):
        return None
    schema, threats = model.rule.schema, model.settings.threats
    places = (model.moves(threat).amount for threat in threats if threat.amount is not None)
    place = next(places, None)
    return None if place is None else (schema.inputs or unnamed(schema.input_width))[place]
