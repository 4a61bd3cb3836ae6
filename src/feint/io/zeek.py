"""Zeek's logs: delimited text, whose lines that start with # describe it."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice, takewhile
from pathlib import Path

import polars as pl

from feint.core.errors import InputError
from feint.io import limits
from feint.io.delimited import Delimited, Dialect
from feint.io.file_cells import FileCells
from feint.io.header import OPENING_ROWS
from feint.io.options import FileOptions
from feint.io.streams import open_text, read_line

OPENING = re.compile(rb"(\xef..)?(#separator \S+\s|#fields\t)")
_NUMBERS = ("bool", "count", "double", "int", "interval", "port", "time")


def zeek_cells(path: Path, options: FileOptions, wanted: Collection[str]) -> Iterator[FileCells]:
    with open_text(path, options.encoding, options.keep_unreadable) as text:
        lines = islice(iter(lambda: read_line(text).rstrip(), ""), OPENING_ROWS)
        opening = list(takewhile(lambda line: line.startswith("#"), lines))
    declared = re.fullmatch(r"#separator (?:\\x([0-7][0-9a-fA-F])|([!-~]))", opening[0])
    separator = "\t" if not declared else declared[2] or chr(int(declared[1], 16))
    parted = (line.split(separator, limits.COLUMNS + 1) for line in opening)
    said = {key: values for key, *values in parted}
    if not (names := said.get("#fields")):
        raise InputError("The Zeek log has no #fields line to name its columns.")
    limits.require_columns(len(names))
    gaps = [*said.get("#unset_field", ["-"]), *said.get("#empty_field", ["(empty)"])]
    types = dict(zip(names, said.get("#types", ()), strict=False))

    def as_in_json(cells: pl.Series) -> pl.Series:
        kind = types.get(cells.name)
        truths = {"T": "true", "F": "false"} if kind == "bool" else {}
        cells = cells.replace(dict.fromkeys(gaps) | truths)
        # A field that is unset all day would pass for a number, and tomorrow's text be refused.
        return cells if cells.count() or kind in _NUMBERS else cells.cast(pl.Categorical)

    table = Delimited(path, options, Dialect(separator, None), 0, names, wanted, commented=True)
    for cells in table.cells():
        yield replace(cells, frame=pl.DataFrame(list(map(as_in_json, cells.frame))))
