"""Weka's ARFF, dense or sparse, in batches of text cells."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO

import polars as pl

from feint.core.errors import InputError
from feint.data.numbers import are_numbers
from feint.io import limits
from feint.io.file_cells import FileCells
from feint.io.streams import open_text, read_line

OPENING = re.compile(rb"(?i)(\xef..)?(\s*+%.*+)*+\s*@relation\s")
_BATCH_CELLS = 1 << 20
_ATTRIBUTE = re.compile(
    r"""(?i)\s*@attribute\s+('(?:[^'\\]|\\.)*+'|"[^"]*"|[^\s{]+)\s*(\{.*\}|relational|\w)"""
)


def arff_cells(path: Path, encoding: str | None) -> Iterator[FileCells]:
    import arff

    with open_text(path, encoding) as text:
        try:
            table = arff.load(_lines(text), return_type=arff.DENSE_GEN)
            names = {name: pl.String for name, _ in table["attributes"]}
            coded = [name for name, kind in table["attributes"] if _are_codes(kind)]
            while rows := list(islice(table["data"], _BATCH_CELLS // max(len(names), 1))):
                frame = pl.DataFrame(rows, names, orient="row")
                frame = frame.select(pl.all().str.strip_chars().replace("", None))
                yield FileCells(frame.cast(dict.fromkeys(coded, pl.Categorical)))
        except InputError:
            raise
        except (arff.ArffException, ValueError, IndexError, TypeError) as error:
            raise InputError(f"The file is not valid ARFF ({_cause(error)}).") from None


def _lines(text: IO[str]) -> Iterator[str]:
    """With every type but the nominal as a string: the library knows no dates, and rounds ids."""
    columns = 0
    while line := read_line(text):
        if line.count(",") > limits.LINE_VALUES:
            limits.require_columns(line.count(","))
        if found := _ATTRIBUTE.match(line):
            columns += 1
            limits.require_columns(columns)
            yield f"@attribute {found[1]} {found[2] if found[2][1:] else 'string'}"
        else:
            yield re.sub(r"(?i)^\s*@relation\s.*", "@relation table", line)


def _are_codes(kind: str | list[str]) -> bool:
    """A nominal attribute of numbers. Two values make a flag or a label."""
    return isinstance(kind, list) and len(kind) > 2 and are_numbers(pl.Series(kind)).any()


def _cause(error: Exception) -> str:
    """The library's message has a place for the line, which it fills only within the header."""
    message = getattr(error, "message", None) or str(error)
    line = getattr(error, "line", -1)
    return re.sub(r",? (at|in) line %d", f" on line {line}" * (line > 0), message)[:200].strip(". ")
