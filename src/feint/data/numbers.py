"""Numbers as people and programs write them: 1.234,50 €, (12), 5%, 0x35."""

from dataclasses import dataclass, replace

import polars as pl

from feint.core.gaps import GAPS
from feint.data.currencies import CURRENCY, NAME

MOSTLY = 0.8  # the share of a column's cells that decides what it holds
TRUTHS = {"true": "1", "false": "0", "yes": "1", "no": "0", "y": "1", "n": "0"}

_NO_NUMBER = [*GAPS, "none"]  # which is often a category
_SIGN = r"[-+−]"
_ADDRESS = r"^\d{1,3}(\.\d{1,3}){3}$"  # such as 192.168.100.200
HEXADECIMAL = r"^0[xX]([0-9a-fA-F]{1,16})$"  # a longer one is a hash or an address
_FULL_WIDTH = "[\uff01-\uff5e]"
_NARROW = {chr(code + 0xFEE0): chr(code) for code in range(0x21, 0x7F)}
_INFINITY = r"^[-+]?(?:(?i:inf|infinity)|∞)$"


def _pattern(mark: str) -> str:
    """For cells whose currency is written as a sign."""
    other = "," if mark == "." else r"\."
    grouped = rf"[1-9]\d{{0,2}}(?:[{other}'’\s]\d{{3}})+|[1-9]\d?(?:{other}\d\d)+{other}\d{{3}}"
    size = rf"(?:(?:{grouped}|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    amount = rf"(?:¤\s*{size}|{size}\s*[¤%]?)"
    signed = rf"{_SIGN}?\s?{amount}|{amount}-|\({amount}\)|¤\s*(?:{_SIGN}{size}|\({size}\))"
    return f"^(?:{signed})$".replace(r"\d", "[0-9]")


_PATTERNS = {mark: _pattern(mark) for mark in ".,"}
_ANY_NUMBER = "|".join([*_PATTERNS.values(), HEXADECIMAL, _INFINITY])
_ROUGHLY = r"^[^0-9]{0,8}[0-9][0-9.,'’\s]*(?:[eE][-+]?[0-9]+)?[^0-9]{0,8}$"  # a quicker test
_NAMES = {".": "point", ",": "comma"}


def parse_numbers(texts: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The numbers that cells spell plainly, and which cells are neither that nor a gap."""
    numbers = texts.cast(pl.Float64, strict=False)
    if numbers.null_count() == texts.null_count():
        return numbers.fill_nan(None), pl.repeat(False, len(texts), eager=True)
    plain = texts.str.strip_chars().str.to_lowercase().replace(TRUTHS).fill_null("")
    numbers = plain.cast(pl.Float64, strict=False)
    return numbers.fill_nan(None), numbers.is_null() & ~plain.is_in(_NO_NUMBER)


@dataclass(frozen=True)
class Notation:
    """What is known of a table's decimal mark."""

    mark: str | None = None
    reason: str = ""  # how it was settled, or why it cannot be
    plain_points: bool = True  # whether, with no mark settled, 1.234 is as a program writes it
    in_file: bool = False  # where --decimal can settle it

    @property
    def is_open(self) -> bool:
        return self.mark is None and not self.reason

    @property
    def reads_plainly(self) -> bool:
        """Whether every number that a program writes means what it does to the program."""
        return self.mark == "." or (self.mark is None and self.plain_points)

    def after(self, frame: pl.DataFrame) -> tuple["Notation", bool]:
        """The notation that the frame's unambiguous cells show, and whether it has others."""
        shown, ambiguous = dict[str, str](), False
        for texts in frame.select(pl.col(pl.String)):
            if not (texts.str.contains("[.,]").any() and texts.str.contains(_ROUGHLY).any()):
                continue
            signed = _with_signs(texts)
            point, comma = (signed.str.contains(_PATTERNS[mark]) for mark in ".,")
            if not (point | comma).any() or not looks_numeric(texts):
                continue
            ambiguous |= bool((point & comma & signed.str.contains("[.,]")).any())
            for mark, only in (".", point & ~comma), (",", comma & ~point):
                if only.any():
                    shown.setdefault(mark, f"{texts.filter(only)[0]!r} in column {texts.name!r}")
        if len(shown) == 2:
            whole = "file" if self.in_file else "column"
            return replace(self, reason=f"the {whole} has both {shown['.']} and {shown[',']}"), True
        for mark, example in shown.items():
            return replace(self, mark=mark, reason=f"as in {example}"), ambiguous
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
        odd = _with_signs(texts.filter(unreadable).str.strip_chars())
        dressed = _undressed(odd, self.mark) if self.mark else self._self_evident(odd)
        numbers = numbers.scatter(unreadable.arg_true(), dressed)
        return numbers, unreadable & numbers.is_null()

    def _self_evident(self, texts: pl.Series) -> pl.Series:
        """Null where a cell's value depends on the mark."""
        point, has_comma = _undressed(texts, "."), texts.str.contains(",", literal=True)
        if self.plain_points and not has_comma.any():
            return point
        comma = _undressed(texts, ",")
        unclear = (point != comma).fill_null(False) & (has_comma | (not self.plain_points))
        if not self.is_open:  # the table has both marks
            return point.set(unclear | has_comma, None)
        return point.fill_null(comma.set(~has_comma, None)).set(unclear, None)

    def problem(self, text: str) -> str:
        """Why `parse` could not read a cell."""
        shown = repr(text) if len(text) <= 100 else f"{text[:100]!r}..."
        if not are_numbers(pl.Series([text])).any():
            return f"{shown} is not a number. Write it like 1234{self.mark or '.'}5."
        if self.mark is None:
            reason = (
                self.reason or f"no{' cell of the file' if self.in_file else 'thing'} settles it"
            )
            advice = "Name the mark with --decimal point or --decimal comma."
            return (
                f"{shown} depends on the decimal mark, and {reason}. "
                f"{advice if self.in_file else 'Write it like 1234.5.'}"
            )
        return (
            f"{shown} is not a number where the decimal mark is a {_NAMES[self.mark]} "
            f"({self.reason}). Write every number with one mark"
            f"{', or name it with --decimal' if self.in_file else ''}."
        )


def are_numbers(texts: pl.Series) -> pl.Series:
    """Which cells spell a number, with either decimal mark."""
    return _with_signs(texts.str.strip_chars()).str.contains(_ANY_NUMBER).fill_null(False)


def looks_numeric(texts: pl.Series, share: float = MOSTLY) -> bool:
    """Whether this share of the filled cells are numbers."""
    if not (count := are_numbers(texts).sum()):
        return False
    numbers, unreadable = parse_numbers(texts)
    enough = share * (numbers.count() + int(unreadable.sum()))
    return bool(count >= enough > texts.str.contains(_ADDRESS).sum())


def _with_signs(texts: pl.Series) -> pl.Series:
    """The cells with ¤ for their currency, and ASCII for full-width digits and signs."""
    if not texts.str.contains(r"[^0-9.,\-]").any():
        return texts
    if texts.str.contains(_FULL_WIDTH).any():
        texts = texts.str.replace_many(_NARROW)
    return texts.zip_with(
        texts.str.contains(NAME).fill_null(True), texts.str.replace(CURRENCY, "¤")
    )


def _undressed(texts: pl.Series, mark: str) -> pl.Series:
    """Null where a cell, with ¤ for its currency, is no number with this decimal mark."""
    cell = pl.col("cell")
    bare = cell.str.replace(rf"^[^0-9{mark}]+|-$", "")
    digits = bare.str.replace_all(rf"[^0-9eE+\-{mark}]|-$", "").str.replace(",", ".", literal=True)
    # An exponent keeps 7% the same float as 0.07.
    percent = cell.str.contains("%", literal=True)
    size = pl.when(percent).then(digits + "e-2").otherwise(digits).cast(pl.Float64, strict=False)
    size = pl.when(cell.str.contains(_PATTERNS[mark])).then(size)
    size = size.when(cell.str.contains(_INFINITY)).then(float("inf"))
    number = pl.when(cell.str.contains(r"^[^0-9]*[-−(]|-$")).then(-size).otherwise(size)
    numbers = texts.to_frame("cell").select(number).to_series()
    whole = texts.str.extract(HEXADECIMAL).str.to_integer(base=16, dtype=pl.UInt64)
    return numbers.fill_null(whole.cast(pl.Float64))
