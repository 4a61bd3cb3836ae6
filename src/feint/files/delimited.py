"""Delimited text, as a header and columns of text."""

import csv
import gzip
import io
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import clevercsv
import polars as pl

from feint.core.errors import InputError

_SAMPLE = 1 << 16
_TITLE_ROWS = 20  # at most, above the header


@dataclass(frozen=True)
class _Dialect:
    separator: str
    quote: str | None

    def records(self, text: str) -> Iterator[tuple[int, list[str]]]:
        """Each record with the line that it ends on. Slow, but strict."""
        csv.field_size_limit(2**31 - 1)
        reader = csv.reader(
            io.StringIO(text), delimiter=self.separator, quotechar=self.quote, strict=True
        )
        line = 0
        try:
            for record in reader:
                line = reader.line_num
                yield line, record
        except csv.Error as error:
            raise InputError(
                f"Line {line + 1} is not valid CSV ({error}). Check its quotation marks."
            ) from None


def read_delimited(path: Path, encoding: str | None) -> tuple[list[str], pl.DataFrame]:
    text = _decode(path, encoding)
    if not text.strip():
        raise InputError("The file is empty.")
    dialect = _sniff(text)
    header_line, header = _find_header(dialect, text)
    if "\0" in "".join(header):
        raise InputError("The file is not text in this encoding. Try --encoding utf-16-le.")
    body = "".join(text.split("\n", header_line)[header_line:])
    cells = _parse_quickly(dialect, body, len(header))
    if cells is None:
        cells = _parse_strictly(dialect, text, header_line, len(header))
    cells = cells.select(pl.all().str.strip_chars().replace("", None))
    return [name.strip() for name in header], cells.filter(
        pl.any_horizontal(pl.all().is_not_null())
    )


def _decode(path: Path, encoding: str | None) -> str:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding or "utf-8-sig") as file:
            return str(file.read()).removeprefix("\ufeff")
    except UnicodeError:
        raise InputError(
            f"The file is not {encoding or 'UTF-8'} text. Name its encoding with --encoding, "
            "such as cp1252 or utf-16."
        ) from None
    except LookupError:
        raise InputError(f"--encoding {encoding} is not a known text encoding.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"The file is damaged, cut short or not gzip ({error}).") from None


def _sniff(text: str) -> _Dialect:
    sample = text if len(text) <= _SAMPLE else text[:_SAMPLE].rpartition("\n")[0] or text[:_SAMPLE]
    found = clevercsv.Sniffer().sniff(sample.replace("\0", ""), delimiters=[",", ";", "\t", "|"])
    if found is None or not found.delimiter:
        return _Dialect(",", '"')
    # A sample without quotes says little of the rest, but tab files seldom quote at all.
    unquoted = found.delimiter == "\t" and found.quotechar != '"'
    return _Dialect(found.delimiter, None if unquoted else '"')


def _find_header(dialect: _Dialect, text: str) -> tuple[int, list[str]]:
    """The first record that is more than half full. Any above it are a title."""
    opening = list(islice((r for r in dialect.records(text) if _filled(r[1])), _TITLE_ROWS))
    if not opening:
        raise InputError("The file is empty: it has only separators.")
    fullest = max(_filled(record) for _, record in opening)
    return next(entry for entry in opening if 2 * _filled(entry[1]) > fullest)


def _filled(record: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in record)


def _text_columns(width: int) -> pl.Schema:
    return pl.Schema({str(place): pl.String() for place in range(width)})


def _parse_quickly(dialect: _Dialect, body: str, width: int) -> pl.DataFrame | None:
    """Polars' reading, or None where it may have padded a short row or misread a quote."""
    try:
        cells = pl.read_csv(
            body.encode(),
            has_header=False,
            separator=dialect.separator,
            quote_char=dialect.quote,
            schema=_text_columns(width),
        )
    except pl.exceptions.PolarsError:
        return None
    separators = body.count(dialect.separator)
    if dialect.quote and dialect.quote in body:
        inside = pl.all().str.count_matches(dialect.separator, literal=True).sum()
        separators -= sum(cells.select(inside).row(0))
    return cells if separators == cells.height * (width - 1) else None


def _parse_strictly(dialect: _Dialect, text: str, header_line: int, width: int) -> pl.DataFrame:
    rows = []
    for line, record in dialect.records(text):
        if line > header_line and _filled(record):
            if len(record) < width or _filled(record[width:]):
                raise InputError(
                    f"Line {line} has {len(record)} cells, but the header has {width}. Complete "
                    f"the line, and put quotes around any cell that holds {dialect.separator!r}."
                )
            rows.append(record[:width])
    return pl.DataFrame(rows, schema=_text_columns(width), orient="row")
