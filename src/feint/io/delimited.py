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
from feint.io.file_cells import FileCells
from feint.io.header import OPENING_ROWS, filled, find_header, named, with_names
from feint.io.options import FileOptions
from feint.io.streams import UNDECODED, open_text, read_block, read_line

_SAMPLE = 1 << 16
_SEARCHED = 1 << 22  # the characters among which a name of the header is sought
_QUICK_CELLS = 1 << 24  # more than a block has, unless Polars pads its lines
_SEPARATORS = ",;\t|"
_DECLARATION = re.compile(r'"?sep=([^\n])"?\n', re.IGNORECASE)  # Excel's first line


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str | None

    def records(self, lines: Iterable[str], before: int = 0) -> Iterator[tuple[int, list[str]]]:
        """Each record with the line that it ends on. Slow, but strict."""
        csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_CHARACTERS))
        separators = 0

        def counted() -> Iterator[str]:
            """The module builds a whole record before its cells can be counted."""
            nonlocal separators
            for text in lines:
                separators += text.count(self.separator)
                if separators > limits.LINE_VALUES:
                    limits.require_columns(separators, f"See line {line + 1}.")
                yield text

        reader = csv.reader(
            counted(),
            delimiter=self.separator,
            quotechar=self.quote,
            skipinitialspace=self.separator != " ",
            strict=True,
        )
        line = before
        try:
            for record in reader:
                line, separators = before + reader.line_num, 0
                limits.require_columns(len(record), f"See line {line}.")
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
    options: FileOptions
    dialect: Dialect
    skipped: int  # the lines of the title and the header
    header: list[str]
    wanted: Collection[str]
    commented: bool = False  # as a Zeek log is

    @classmethod
    def open(cls, path: Path, options: FileOptions, wanted: Collection[str]) -> "Delimited":
        with open_text(path, options.encoding, options.keep_unreadable) as text:
            sample = read_block(text, _SAMPLE)
            declared = _DECLARATION.match(sample)
            sample = sample[declared.end() :] if declared else sample
            separator = options.separator or (declared[1] if declared else None)
            dialect = _sniff(
                sample[:_SEARCHED], FileOptions(separator=separator).checked().separator, wanted
            )
            records = dialect.records(_lines(sample, text), int(bool(declared)))
            opening = list(islice((entry for entry in records if filled(entry[1])), OPENING_ROWS))
        above, header = find_header([_decoded(record) for _, record in opening], wanted)
        skipped = opening[above - 1][0] if above else int(bool(declared))
        return cls(path, options, dialect, skipped, header, wanted)

    def cells(self) -> Iterator[FileCells]:
        with open_text(self.path, self.options.encoding, self.options.keep_unreadable) as text:
            for _ in range(self.skipped):
                read_line(text)
            line = self.skipped
            while block := self._read_records(text):
                rows, last = self._without_comments(block), line + block.count("\n")
                cells = self._parse_quickly(rows, last - line) if rows else None
                if cells is None:
                    cells, last = self._parse_strictly(block, text, line)
                line = last
                yield with_names(cells, self.header, self.wanted)

    def _without_comments(self, block: str) -> str:
        if not self.commented or not (block.startswith("#") or "\n#" in block):
            return block
        for names in re.findall(r"(?m)^#fields.(.*)", block):
            if names.rstrip() != self.dialect.separator.join(self.header):
                raise InputError(
                    "The file joins logs with different #fields. Give one kind of log."
                )
        return re.sub(r"(?m)^#.*\n", "", block)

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

    def _parse_quickly(self, block: str, lines: int) -> FileCells | None:
        """Polars' reading, or None where it may have padded a short row or misread a quote."""
        separator, quote = self.dialect.separator, self.dialect.quote
        try:
            content, separators = block.encode(), block.count(separator)
            most_cells = max(separators, lines * len(self.header))
            if most_cells > _QUICK_CELLS or not self.dialect.is_regular(block):
                return None
            cells = pl.read_csv(
                content,
                has_header=False,
                separator=separator,
                quote_char=quote,
                schema=self._schema,
            )
        except (pl.exceptions.PolarsError, UnicodeError):
            return None
        if quote and quote in block:
            inside = pl.all().str.count_matches(separator, literal=True).sum()
            separators -= sum(cells.select(inside).row(0))
        return FileCells(cells) if separators == cells.height * (len(self.header) - 1) else None

    def _parse_strictly(self, block: str, text: IO[str], before: int) -> tuple[FileCells, int]:
        """The records that start in the block, and the line on which the last one ends."""
        rows, width, last = list[list[str]](), len(self.header), before + block.count("\n")
        problems: dict[int, str] = {}
        for line, record in self.dialect.records(_lines(block, text), before):
            if filled(record) and not (self.commented and record[0].startswith("#")):
                if problem := self._problem(record, line):
                    if not self.options.keep_unreadable:
                        raise InputError(problem)
                    limits.require_cells(len(problems), width, "Most lines are too short.")
                    problems[len(rows)] = problem
                    record = _decoded(record) + [""] * (width - len(record))
                rows.append(record[:width])
            if line >= last:
                break
        frame = pl.DataFrame(rows, schema=self._schema, orient="row")
        if not problems:
            return FileCells(frame), line
        by_row = pl.Series(list(map(problems.get, range(len(rows)))), dtype=pl.String)
        return FileCells(frame, problems=by_row), line

    def _problem(self, record: list[str], line: int) -> str | None:
        width = len(self.header)
        if len(record) < width or filled(record[width:]):
            return (
                f"Line {line} has {len(record)} cells, but the header has {width}. Complete the "
                f"line, put quotes around any cell that holds {self.dialect.separator!r}, or name "
                "another --separator."
            )
        if self.options.keep_unreadable and UNDECODED.search("".join(record)):
            return f"Line {line} is not text in the file's encoding."
        return None


def _decoded(record: list[str]) -> list[str]:
    return [cell if cell.isascii() else UNDECODED.sub("\ufffd", cell) for cell in record]


def _lines(block: str, rest: IO[str]) -> Iterator[str]:
    return chain(io.StringIO(block), iter(lambda: read_line(rest), ""))


def _sniff(sample: str, separator: str | None, wanted: Collection[str]) -> Dialect:
    separator = separator or _naming_separator(sample, wanted)
    if separator not in (None, "\t"):
        return Dialect(separator, '"')
    import clevercsv  # slow to import

    sample = sample[:_SAMPLE].rpartition("\n")[0] or sample[:_SAMPLE]
    choices = list(separator or _SEPARATORS)
    found = clevercsv.Sniffer().sniff(_decoded([sample])[0].replace("\0", ""), delimiters=choices)
    separator = separator or (found.delimiter if found else None) or ","
    # A sample without quotes says little of the rest, but tab files seldom quote at all.
    unquoted = separator == "\t" and not (found and found.quotechar == '"')
    return Dialect(separator, None if unquoted else '"')


def _naming_separator(sample: str, wanted: Collection[str]) -> str | None:
    """The only separator that splits a wanted name off a line, as it does in the header."""
    names = [name for name in wanted if not name.isdecimal()]
    for line in filter(str.strip, sample.replace('"', "").split("\n")[:OPENING_ROWS]):
        found = [mark for mark in _SEPARATORS if mark in line and named(line.split(mark), names)]
        if found:
            return found[0] if len(found) == 1 else None
    return None
