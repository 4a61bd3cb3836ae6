"""JSON Lines, in batches of text cells."""

import json
from collections.abc import Collection, Iterator
from decimal import Decimal
from pathlib import Path

import polars as pl

from feint.core.errors import InputError
from feint.io.header import respelled
from feint.io.streams import open_text, read_block

_DEEP = 500  # brackets in a line, past which Polars' recursion could overflow its stack


def json_frames(
    path: Path, encoding: str | None, wanted: Collection[str]
) -> Iterator[pl.DataFrame]:
    """A key that a line lacks is an empty cell, even if no line of the batch has it."""
    keys = dict[str, None]()
    for frame in _frames(path, encoding):
        keys |= dict.fromkeys(frame.columns)
        if {*keys, *respelled(list(keys), wanted).values()}.issuperset(wanted):
            break
    for frame in _frames(path, encoding):
        keys |= dict.fromkeys(frame.columns)
        absent = (pl.lit(None, pl.String).alias(key) for key in keys if key not in frame.schema)
        yield frame.with_columns(absent)[:, list(keys)]


def _frames(path: Path, encoding: str | None) -> Iterator[pl.DataFrame]:
    with open_text(path, encoding) as text:
        line = 1
        while block := read_block(text):
            if block.strip():
                frame = _parse_quickly(block)
                frame = _parse_strictly(block, line) if frame is None else frame
                yield frame.select(pl.all().str.strip_chars().replace("", None))
            line += block.count("\n")


def _parse_quickly(block: str) -> pl.DataFrame | None:
    lines = pl.Series([block]).str.split("\n").explode()
    long = lines.filter(lines.str.len_bytes() > _DEEP)
    if (long.str.count_matches(r"[\[{]") > _DEEP).any():
        return None
    content = block.encode()
    try:
        keys = pl.scan_ndjson(content, infer_schema_length=None).collect_schema()
        frame = pl.read_ndjson(content, schema=dict.fromkeys(keys, pl.String))
    except pl.exceptions.PolarsError:
        return None
    return frame if frame.width else None


def _parse_strictly(block: str, first_line: int) -> pl.DataFrame:
    """Slow, but it names a bad line, and takes the NaN that Python writes."""
    events = []
    for number, line in enumerate(block.split("\n"), first_line):
        if not line.strip():
            continue
        try:
            event = json.loads(line)
            if not isinstance(event, dict):
                raise ValueError("it holds another kind of value")
            events.append({_as_text(key): _as_text(value) for key, value in event.items()})
        except (ValueError, RecursionError) as error:
            cause = error.msg if isinstance(error, json.JSONDecodeError) else error
            raise InputError(
                f"Line {number} is not a JSON object ({cause}). Write one whole object on each "
                "line, as `jq -c '.[]'` does for a list."
            ) from None
    keys = {str(key): pl.String for event in events for key in event}
    if not keys:
        raise InputError(f"The objects from line {first_line} on are all empty.")
    return pl.DataFrame({key: [event.get(key) for event in events] for key in keys}, schema=keys)


def _as_text(value: object) -> str | None:
    """As Polars spells it."""
    if value is None or value != value:
        return None
    if isinstance(value, float):
        return format(Decimal(repr(value)), "f").removesuffix(".0")
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.encode(errors="replace").decode()  # JSON can spell half a character
