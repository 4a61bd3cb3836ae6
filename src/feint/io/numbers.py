"""Numbers as people write them: 1.234,50 €, (12), 5%."""

from dataclasses import dataclass

import polars as pl

from feint.core.errors import CellError
from feint.data.cells import as_numbers, parse_numbers

MOSTLY = 0.8  # the share of a column's cells that decides what it holds

_CURRENCY = r"(?:(?:US|[RACS])?\p{Sc}|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|PLN|CZK|kr|zł)"
_SIGN = r"[-+−]"
_ADDRESS = r"^\d{1,3}(\.\d{1,3}){3}$"  # such as 192.168.100.200


def _pattern(mark: str) -> str:
    other = "," if mark == "." else r"\."
    grouped = rf"[1-9]\d{{0,2}}(?:[{other}'’\s]\d{{3}})+|[1-9]\d?(?:{other}\d\d)+{other}\d{{3}}"
    size = rf"(?:(?:{grouped}|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    amount = rf"(?:{_CURRENCY}\s*{size}|{size}\s*(?:{_CURRENCY}|%)?)"
    signed = rf"{_SIGN}?\s?{amount}|{amount}-|\({amount}\)"
    signed += rf"|{_CURRENCY}\s*(?:{_SIGN}{size}|\({size}\))"
    return f"^(?:{signed})$".replace(r"\d", "[0-9]")


_PATTERNS = {mark: _pattern(mark) for mark in ".,"}
_NAMES = {".": "point", ",": "comma"}


@dataclass(frozen=True)
class Notation:
    """What is known of a file's decimal mark."""

    mark: str | None = None
    reason: str = ""  # how it was settled, or why it cannot be
    plain_points: bool = True  # whether, with no mark settled, 1.234 is as a program writes it

    @property
    def is_open(self) -> bool:
        return self.mark is None and not self.reason

    def after(self, frame: pl.DataFrame) -> tuple["Notation", bool]:
        """The notation that the frame's unambiguous cells show, and whether it has others."""
        shown, ambiguous = dict[str, str](), False
        for texts in frame.select(pl.col(pl.String)):
            if not texts.str.contains("[.,]").any():
                continue
            point, comma = (texts.str.contains(_PATTERNS[mark]) for mark in ".,")
            if not (point | comma).any() or not looks_numeric(texts):
                continue
            ambiguous |= bool((point & comma & texts.str.contains("[.,]")).any())
            for mark, only in (".", point & ~comma), (",", comma & ~point):
                if only.any():
                    shown.setdefault(mark, f"{texts.filter(only)[0]!r} in column {texts.name!r}")
        if len(shown) == 2:
            reason = f"the file has both {shown['.']} and {shown[',']}"
            return Notation(None, reason, self.plain_points), ambiguous
        for mark, example in shown.items():
            return Notation(mark, f"as in {example}"), ambiguous
        return self, ambiguous

    def parse(self, texts: pl.Series) -> tuple[pl.Series, pl.Series]:
        """The numbers that the cells spell, and which cells spell neither a number nor a gap."""
        numbers, unreadable = parse_numbers(texts)
        if self.mark == ",":
            unreadable |= texts.str.contains(".", literal=True).fill_null(False)
        elif self.mark is None and not self.plain_points:
            unreadable |= texts.str.contains(r"^[-+]?[1-9]\d?\d?\.\d{3}$").fill_null(False)
        if not unreadable.any():
            return numbers, unreadable
        odd = texts.filter(unreadable).str.strip_chars()
        if self.mark is None:
            unclear = odd.str.contains("," if self.plain_points else r",|\.\d{3}(\D|$)")
            dressed = _undressed(odd.set(unclear, None), ".")
        else:
            dressed = _undressed(odd, self.mark)
        numbers = numbers.scatter(unreadable.arg_true(), dressed)
        return numbers, unreadable & numbers.is_null()

    def numbers(self, cells: pl.Series) -> pl.Series:
        """The cells as numbers, which all of them must be."""
        if cells.dtype != pl.String:
            return as_numbers(cells, cells.name)
        numbers, unreadable = self.parse(cells)
        if unreadable.any():
            row = unreadable.arg_true()[0]
            raise CellError(row, cells.name, self.problem(cells[row]))
        return numbers

    def problem(self, text: str) -> str:
        """Why `parse` could not read a cell."""
        if not _is_dressed(pl.Series([text.strip()])).any():
            return f"{text!r} is not a number. Write it like 1234{self.mark or '.'}5."
        if self.mark is None:
            reason = self.reason or "no cell of the file settles it"
            return (
                f"{text!r} depends on the decimal mark, and {reason}. Name the mark with "
                "--decimal point or --decimal comma."
            )
        return (
            f"{text!r} is not a number where the decimal mark is a {_NAMES[self.mark]} "
            f"({self.reason}). Write every number with one mark, or name it with --decimal."
        )


def looks_numeric(texts: pl.Series) -> bool:
    """Whether most cells are numbers, with either decimal mark."""
    numbers, unreadable = parse_numbers(texts)
    enough = MOSTLY * (numbers.count() + int(unreadable.sum()))
    return bool(_is_dressed(texts).sum() >= enough > texts.str.contains(_ADDRESS).sum())


def _is_dressed(texts: pl.Series) -> pl.Series:
    return texts.str.contains("|".join(_PATTERNS.values()))


def _undressed(texts: pl.Series, mark: str) -> pl.Series:
    """Null where a cell is no number with this decimal mark."""
    cell = pl.col("cell")
    bare = cell.str.replace_all(_CURRENCY, "").str.replace(rf"^[^0-9{mark}]+|-$", "")
    digits = bare.str.replace_all(rf"[^0-9eE+\-{mark}]|-$", "").str.replace(",", ".", literal=True)
    # An exponent keeps 7% the same float as 0.07.
    percent = cell.str.contains("%", literal=True)
    size = pl.when(percent).then(digits + "e-2").otherwise(digits).cast(pl.Float64, strict=False)
    negative = cell.str.contains(r"^[^0-9]*[-−(]|-$")
    number = pl.when(negative).then(-size).otherwise(size)
    readable = cell.str.contains(_PATTERNS[mark])
    return texts.to_frame("cell").select(pl.when(readable).then(number)).to_series()
