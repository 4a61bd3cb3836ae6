"""JSON Lines, in batches of text cells. The fields of an object are columns with dotted names."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from feint.core.errors import InputError
from feint.data.nesting import json_text, parents, twice
from feint.io import limits
from feint.io.file_cells import FileCells
from feint.io.header import folded
from feint.io.options import FileOptions
from feint.io.streams import UNDECODED, open_text, read_block

# Polars' search for keys takes time in their number times that of the lines, so it gets few lines.
_SURVEYED = 1 << 16
_QUICK_CELLS = 1 << 24
_SPARE = 100  # columns that are not wanted, for an error to suggest
_STRING = r'"(?:[^"\\]|\\.)*"'


def json_cells(
    path: Path, options: FileOptions, wanted: Collection[str], only_wanted: bool
) -> Iterator[FileCells]:
    """An object that is wanted by its name is one text, as earlier models know it."""
    names = set(map(folded, wanted))
    reader = _JsonReader(
        names, parents(names), only_wanted and bool(names), options.keep_unreadable
    )
    with open_text(path, options.encoding, options.keep_unreadable) as text:
        line = 1
        while block := read_block(text):
            if block.strip():
                yield reader.quickly(block) or reader.strictly(block, line)
            line += block.count("\n")


class _IrregularError(Exception):
    """Polars might misread the block, or take too long or too much memory."""


@dataclass(frozen=True)
class _JsonReader:
    whole: set[str]
    opened: set[str]
    only_wanted: bool
    keep_unreadable: bool

    def quickly(self, block: str) -> FileCells | None:
        try:
            content = block.encode()
            lines = pl.Series([block]).str.split("\n").explode()
            if not _are_plain(lines):
                return None
            found = list(self._columns(content, ""))
            frame = pl.DataFrame([cells for cells, _ in found])
        except (pl.exceptions.PolarsError, UnicodeError, _IrregularError):
            return None
        numbers = {cells.name: typed for cells, typed in found if typed is not None}
        return FileCells(_stripped(frame), numbers) if frame.width else None

    def strictly(self, block: str, first_line: int) -> FileCells:
        """Slow, but it names a bad line, and takes the NaN that Python writes."""
        columns: dict[str, dict[int, Any]] = {}
        problems: list[str | None] = []
        for number, line in enumerate(block.split("\n"), first_line):
            if not line.strip():
                continue
            try:
                fields, problem = self._fields(_parsed(line), "", {}), None
                if len(fields) > limits.COLUMNS:
                    raise ValueError(
                        f"has over the limit of {limits.COLUMNS:,} columns. {limits.KEYS}"
                    )
            except ValueError as error:
                fields, problem = {}, f"Line {number} {error}"
            if problem is None and UNDECODED.search(line):
                problem = f"Line {number} is not text in the file's encoding."
            if problem and not self.keep_unreadable:
                raise InputError(problem)
            for name, value in fields.items():
                if not self.only_wanted or len(columns) < _SPARE or folded(name) in self.whole:
                    columns.setdefault(name, {})[len(problems)] = value
            problems.append(problem)
            limits.require_cells(len(problems), len(columns), limits.KEYS)
        if not columns and not any(problems):
            raise InputError(f"The objects from line {first_line} on are all empty.")
        return _filled(columns, problems)

    def _opens(self, name: str) -> bool:
        key = folded(name)
        return key in self.opened or not (self.only_wanted or key in self.whole)

    def _columns(self, content: bytes, prefix: str) -> Iterator[tuple[pl.Series, pl.Series | None]]:
        """Each column of lines of objects, and which of its cells are typed as numbers."""
        kinds = _keys(content)
        if not kinds:
            return
        for cells in pl.read_ndjson(content, schema=dict.fromkeys(kinds, pl.String)):
            key, name, typed = cells.name, prefix + cells.name, None
            if prefix and len(name) > limits.NAME_CHARACTERS:
                raise _IrregularError
            objects = cells.str.starts_with("{").fill_null(False)
            if objects.any() and self._opens(name) and _has_object(content, key):
                inner = cells.set(~objects, "{}").str.join("\n").item()
                yield from self._columns(inner.encode(), f"{name}.")
                if folded(name) not in self.whole:
                    cells = cells.set(objects, None)
                    if not cells.count():
                        continue
            if kinds[key] <= {pl.Int64, pl.Float64, pl.Null}:
                typed = pl.repeat(True, len(cells), eager=True)
            elif cells.str.contains(r"^-?[0-9]+\.[0-9]+$").any():
                numbers = pl.read_ndjson(content, schema={key: pl.Float64}, ignore_errors=True)
                typed = numbers.to_series().is_not_null()
            yield cells.alias(name), typed

    def _fields(self, event: dict[str, Any], prefix: str, found: dict[str, Any]) -> dict[str, Any]:
        for key, value in event.items():
            name = f"{prefix}{json_text(key)}"
            if prefix and len(name) > limits.NAME_CHARACTERS:
                raise ValueError(
                    f"has a name over the limit of {limits.NAME_CHARACTERS:,} characters."
                )
            if isinstance(value, dict) and self._opens(name):
                self._fields(value, f"{name}.", found)
                if folded(name) not in self.whole:
                    continue
            if found.get(name) is None:
                found[name] = value
            elif value is not None and found[name] != value:
                raise ValueError(f"is ambiguous: {twice(name)}")
        return found


def _are_plain(lines: pl.Series) -> bool:
    """Whether the lines are surely within the limits. Polars' recursion has none of its own."""
    long = lines.filter(lines.str.len_bytes() > 2 * limits.NESTING)
    if (long.str.len_bytes() > limits.LINE_VALUES).any():
        return False
    deep = long.filter(long.str.count_matches(r"[\[{]") > limits.NESTING)
    return all(_depth(line) <= limits.NESTING for line in deep)


def _depth(line: str) -> int:
    signs = np.frombuffer(_outside_strings(line).encode(), np.uint8) | 0x20  # [ and { alike
    return int(((signs == ord("{")).astype(np.int32) - (signs == ord("}"))).cumsum().max(initial=0))


def _outside_strings(line: str) -> str:
    """The line's commas and opening and closing brackets."""
    return pl.Series([line]).str.replace_all(rf'{_STRING}|[^"\[\]{{}},]+', "").item()


def _keys(content: bytes) -> dict[str, set[Any]]:
    """The keys of lines of objects, each with the types that Polars finds for it."""
    kinds: dict[str, set[Any]] = {}
    start, count = 0, content.count(b"\n") + 1
    while start < len(content):
        end = content.find(b"\n", start + _SURVEYED) + 1 or len(content)
        if (part := content[start:end]).strip():
            for key, kind in (
                pl.scan_ndjson(part, infer_schema_length=None).collect_schema().items()
            ):
                kinds.setdefault(key, set()).add(kind.base_type())
        if len(kinds) * count > _QUICK_CELLS or len(kinds) > limits.COLUMNS:
            raise _IrregularError
        start = end
    return kinds


def _has_object(content: bytes, key: str) -> bool:
    """A string may start with a brace too. A key can be spelt in many ways, unless it is plain."""
    quoted = re.escape(f'"{key}"') if re.fullmatch(r"[\w .@-]+", key, re.ASCII) else '"'
    return re.search(rf"{quoted}\s*:\s*{{".encode(), content) is not None


def _parsed(line: str) -> dict[str, Any]:
    """A ValueError completes a sentence about the line."""
    if line.count("[") + line.count("{") > limits.NESTING or len(line) > limits.LINE_VALUES:
        signs = _outside_strings(line.encode(errors="replace").decode())
        if sum(map(signs.count, ",[{")) > limits.LINE_VALUES:
            raise ValueError(f"holds more than the limit of {limits.LINE_VALUES:,} values.")
        if _depth(signs) > limits.NESTING:
            raise ValueError(f"is nested deeper than the limit of {limits.NESTING} levels.")
    try:
        event = json.loads(line)
        if not isinstance(event, dict):
            raise ValueError("it holds another kind of value")
    except ValueError as error:
        cause = error.msg if isinstance(error, json.JSONDecodeError) else error
        raise ValueError(
            f"is not a JSON object ({cause}). Write one whole object on each line, as "
            "`jq -c '.[]'` does for a list."
        ) from None
    return event


def _filled(columns: dict[str, dict[int, Any]], problems: list[str | None]) -> FileCells:
    """From the values of each column, by row."""
    count, texts, numbers = len(problems), [], {}
    for name, values in (columns or {"": {}}).items():
        cells = pl.Series(name, list(map(json_text, values.values())), pl.String)
        texts.append(
            cells.clear(count).scatter(list(values), cells) if values else cells.clear(count)
        )
        if typed := [row for row, value in values.items() if isinstance(value, float)]:
            numbers[name] = pl.repeat(False, count, eager=True).scatter(typed, True)
    bad = pl.Series(problems, dtype=pl.String) if any(problems) else None
    return FileCells(_stripped(pl.DataFrame(texts)), numbers, bad)


def _stripped(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.select(pl.all().str.strip_chars().replace("", None))
