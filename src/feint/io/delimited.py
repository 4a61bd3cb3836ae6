"""Delimited text, in batches of text cells."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO

import polars as pl

from feint.core.errors import InputError
from feint.io import limits
from feint.io.header import OPENING_ROWS, filled, find_header, named, with_names
from feint.io.options import FileOptions
from feint.io.streams import open_text, read_block, read_line

_SAMPLE = 1 << 16
_SEPARATORS = ",;\t|"
_DECLARATION = re.compile(r'"?sep=([^\n])"?\n', re.IGNORECASE)  # Excel's first line


@dataclass(frozen=True)
class _Dialect:
    separator: str
    quote: str | None

    def records(self, lines: Iterable[str], before: int = 0) -> Iterator[tuple[int, list[str]]]:
        """Each record with the line that it ends on. Slow, but strict."""
        csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_BYTES))
        reader = csv.reader(
            lines,
            delimiter=self.separator,
            quotechar=self.quote,
            skipinitialspace=self.separator != " ",
            strict=True,
        )
        line = before
        try:
            for record in reader:
                line = before + reader.line_num
                yield line, record
        except csv.Error as error:
            raise InputError(
                f"Line {line + 1} is not valid CSV ({error}). Check its quotation marks, or name "
                "the separator with --separator."
            ) from None

    def is_regular(self, block: str) -> bool:
        """Whether quotes stand only around whole cells, where every parser reads them alike."""
        if self.quote is None or self.quote not in block:
            return True
        end = rf"\n\x{ord(self.separator):02x}"
        cell = rf'(?:(?:"[^"]*")+|[^"{end}]*)'
        return pl.Series([block]).str.contains(rf"\A{cell}(?:[{end}]{cell})*\z").item()


@dataclass(frozen=True)
class Delimited:
    path: Path
    encoding: str | None
    dialect: _Dialect
    skipped: int  # the lines of the title and the header
    header: list[str]
    wanted: Collection[str]

    @classmethod
    def open(cls, path: Path, options: FileOptions, wanted: Collection[str]) -> "Delimited":
        with open_text(path, options.encoding) as text:
            sample = read_block(text, _SAMPLE)
            declared = _DECLARATION.match(sample)
            sample = sample[declared.end() :] if declared else sample
            separator = options.separator or (declared[1] if declared else None)
            dialect = _sniff(sample, FileOptions(separator=separator).checked().separator, wanted)
            records = dialect.records(_lines(sample, text), int(bool(declared)))
            opening = list(islice((entry for entry in records if filled(entry[1])), OPENING_ROWS))
        above, header = find_header([record for _, record in opening], wanted)
        skipped = opening[above - 1][0] if above else int(bool(declared))
        return cls(path, options.encoding, dialect, skipped, header, wanted)

    def frames(self) -> Iterator[pl.DataFrame]:
        with open_text(self.path, self.encoding) as text:
            for _ in range(self.skipped):
                read_line(text)
            line = self.skipped
            while block := self._read_records(text):
                cells, last = self._parse_quickly(block), line + block.count("\n")
                if cells is None:
                    cells, last = self._parse_strictly(block, text, line)
                line = last
                yield with_names(cells, self.header, self.wanted)

    @property
    def _schema(self) -> pl.Schema:
        return pl.Schema({str(place): pl.String() for place in range(len(self.header))})

    def _read_records(self, text: IO[str]) -> str:
        """A block of lines that, unless a quote is stray, does not end within a quoted cell."""
        lines, quote = [read_block(text)], self.dialect.quote
        if quote and lines[0].count(quote) % 2:
            room = _SAMPLE
            while room > 0 and (line := read_line(text)):
                lines.append(line)
                room = 0 if line.count(quote) % 2 else room - len(line)
        block = "".join(lines)
        return block if not block or block.endswith("\n") else block + "\n"

    def _parse_quickly(self, block: str) -> pl.DataFrame | None:
        """Polars' reading, or None where it may have padded a short row or misread a quote."""
        separator, quote = self.dialect.separator, self.dialect.quote
        if not self.dialect.is_regular(block):
            return None
        try:
            cells = pl.read_csv(
                block.encode(),
                has_header=False,
                separator=separator,
                quote_char=quote,
                schema=self._schema,
            )
        except pl.exceptions.PolarsError:
            return None
        separators = block.count(separator)
        if quote and quote in block:
            inside = pl.all().str.count_matches(separator, literal=True).sum()
            separators -= sum(cells.select(inside).row(0))
        return cells if separators == cells.height * (len(self.header) - 1) else None

    def _parse_strictly(self, block: str, text: IO[str], before: int) -> tuple[pl.DataFrame, int]:
        """The records that start in the block, and the line on which the last one ends."""
        rows, width, last = [], len(self.header), before + block.count("\n")
        for line, record in self.dialect.records(_lines(block, text), before):
            if filled(record):
                if len(record) < width or filled(record[width:]):
                    raise InputError(
                        f"Line {line} has {len(record)} cells, but the header has {width}. "
                        "Complete the line, put quotes around any cell that holds "
                        f"{self.dialect.separator!r}, or name another --separator."
                    )
                rows.append(record[:width])
            if line >= last:
                break
        return pl.DataFrame(rows, schema=self._schema, orient="row"), line


def _lines(block: str, rest: IO[str]) -> Iterator[str]:
    return chain(io.StringIO(block), iter(lambda: read_line(rest), ""))


def _sniff(sample: str, separator: str | None, wanted: Collection[str]) -> _Dialect:
    separator = separator or _naming_separator(sample, wanted)
    if separator not in (None, "\t"):
        return _Dialect(separator, '"')
    import clevercsv  # slow to import

    sample = sample[:_SAMPLE].rpartition("\n")[0] or sample[:_SAMPLE]
    choices = list(separator or _SEPARATORS)
    found = clevercsv.Sniffer().sniff(sample.replace("\0", ""), delimiters=choices)
    separator = separator or (found.delimiter if found else None) or ","
    # A sample without quotes says little of the rest, but tab files seldom quote at all.
    unquoted = separator == "\t" and not (found and found.quotechar == '"')
    return _Dialect(separator, None if unquoted else '"')


def _naming_separator(sample: str, wanted: Collection[str]) -> str | None:
    """The only separator that splits a wanted name off a line, as it does in the header."""
    names = [name for name in wanted if not name.isdecimal()]
    for line in filter(str.strip, sample.replace('"', "").split("\n")[:OPENING_ROWS]):
        found = [mark for mark in _SEPARATORS if mark in line and named(line.split(mark), names)]
        if found:
            return found[0] if len(found) == 1 else None
    return None
