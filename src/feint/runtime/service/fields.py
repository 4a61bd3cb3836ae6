"""The fields of a request's items, read as a file's cells are.

Each function raises a `CellError` that counts among the items, and names the field.
"""

import base64
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import polars as pl

from feint.core.draws import id_text, unit_text
from feint.core.errors import CellError, counting_among
from feint.data.records import read_records
from feint.data.schema import Schema
from feint.io import mail
from feint.io.messages import read_message
from feint.runtime.event_fields import INFINITE_AMOUNT, event_seconds, in_seconds
from feint.runtime.log_format import TIMES
from feint.runtime.service.events import Event, EventFeatures
from feint.runtime.service.messages import A_TIME, AN_ID, EventIn

_ISO = re.compile(r"\d{4}-\d\d-\d\d")


def read_events(sent: Sequence[EventIn], schema: Schema) -> list[Event]:
    events, plain = [], True
    for row, event in enumerate(sent):
        unit = None if event.unit is None else unit_text(read_id(row, event.unit, "unit"))
        events.append(Event(read_id(row, event.id), unit, _features(row, event, schema)))
        plain = plain and event.time is None and event.amount is None
    if plain:
        return events
    times, amounts = read_times([one.time for one in sent]), _amounts([one.amount for one in sent])
    return [Event(*one[:3], *own) for one, *own in zip(events, times, amounts, strict=True)]


def read_id(row: int, value: str | float, field: str = "id") -> str:
    if (text := id_text(value)) is None:
        raise CellError(row, field, f"it {AN_ID}")
    return text


def read_times(values: Sequence[str | float | None]) -> list[float | None]:
    """Seconds since 1970. Numbers and ISO 8601 do without Polars, which takes milliseconds."""
    values = _without_nan(values)
    times: list[float | None] = [None] * len(values)
    for row, value in enumerate(values):
        if isinstance(value, float):
            times[row] = value if value <= TIMES[1] else float(in_seconds(np.array(value)))
        elif value is not None and _ISO.match(value):
            with suppress(ValueError):
                moment = datetime.fromisoformat(value)
                times[row] = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if others := [row for row, value in enumerate(values) if value and times[row] is None]:
        try:
            seconds = event_seconds(pl.Series("time", [values[row] for row in others]))
        except CellError as error:
            raise CellError(others[error.row], "time", f"it {A_TIME}") from None
        for row, read in zip(others, seconds.tolist(), strict=True):
            times[row] = None if math.isnan(read) else read
    for row, time in enumerate(times):
        if time is not None and not TIMES[0] <= time <= TIMES[1]:
            raise CellError(row, "time", f"it {A_TIME}")
    return times


def _amounts(values: Sequence[str | float | None]) -> list[float | None]:
    amounts = [None if isinstance(value, str) else value for value in _without_nan(values)]
    if spelt := [row for row, value in enumerate(values) if isinstance(value, str)]:
        with counting_among(spelt):
            numbers, _ = read_records([{"amount": values[row]} for row in spelt], ["amount"], [])
        for row, number in zip(spelt, numbers[:, 0].tolist(), strict=True):
            amounts[row] = None if math.isnan(number) else number
    for row, amount in enumerate(amounts):
        if amount is not None and math.isinf(amount):
            raise CellError(row, "amount", INFINITE_AMOUNT)
    return amounts


def _without_nan(values: Sequence[str | float | None]) -> list[str | float | None]:
    """Python writes a gap in JSON so."""
    return [value if value == value else None for value in values]


def _features(row: int, event: EventIn, schema: Schema) -> EventFeatures:
    if event.message is None:
        if event.features is None:
            raise CellError(row, "features", "it is missing.")
        return event.features
    if set(mail.TEXT).isdisjoint(schema.inputs or ()):
        raise CellError(row, "message", "the model reads no from, subject or body. Send features.")
    try:  # base64 is often wrapped in lines
        raw = base64.b64decode("".join(event.message.split()), validate=True)
    except ValueError:
        raise CellError(row, "message", "it must be the raw message's bytes in base64.") from None
    return read_message(raw, None, schema.mail_parts).cells() | (event.features or {})
