"""Giving a file's text columns their types, with dates and times as people spell them."""

from collections.abc import Collection

import polars as pl

from feint.core.errors import CellError, InputError
from feint.core.gaps import GAPS
from feint.data.cells import as_numbers, as_text, holds_dates, holds_numbers
from feint.data.inputs import positions
from feint.data.numbers import MOSTLY, Notation, looks_numeric, parse_numbers
from feint.data.spelt_numbers import CODE, holds_amounts, warn_of_numbers
from feint.io.tables import Table

_SOME_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(st|nd|rd|th|\.)?"
_DATE_LIKE = (
    r"^([A-Z][a-z]+, )?(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d)"
    rf"|{_DAY}[-/ ]{_SOME_MONTH}[-/ ]\d{{2,4}}|{_SOME_MONTH} {_DAY},? \d{{4}})([ T,:].*)?$"
)
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_PART = rf"[0-9]{{1,4}}|{_MONTH}"
_GAP = r"(?:st|nd|rd|th)?(?: of |[-/.,] ?| |\., |[年月])"
_DATE = (
    rf"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]* )?"
    rf"(?<first>{_PART}){_GAP}(?<second>{_PART}){_GAP}(?<third>[0-9]{{1,4}})[.日]?"
    r"(?:(?:t|,? |:| at )(?<hour>[0-9]{1,2}):(?<minute>[0-5][0-9])"
    r"(?::(?<seconds>[0-6][0-9](?:[.,][0-9]+)?))? ?(?:(?<half>[ap])\.?m\.?)?)?"
    r" ?(?:z|utc|gmt)?(?:(?<sign>[-+])(?<zone>[0-9]{2}):?(?<zone_minutes>[0-9]{2})?)?(?: \(\w+\))?$"
)
# Where the year, month and day stand.
_ORDERS = {
    "%d/%m/%Y": ("third", "second", "first"),
    "%m/%d/%Y": ("third", "first", "second"),
    "%Y/%m/%d": ("first", "second", "third"),
}
_ADVICE = "Use numbers or dates such as 2024-01-31, or give their form with --time-format."


def typed_columns(
    table: Table, names: list[str], categories: Collection[str], texts: Collection[str] = ()
) -> pl.DataFrame:
    """The named columns as numbers, dates, categories or texts."""

    def typed(cells: pl.Series) -> pl.Series:
        if cells.name in texts:
            return as_text(cells, cells.name)
        if cells.name in categories:
            return _categories(own := as_text(cells, cells.name), looks_numeric(own, 0.5))
        return _typed(table, cells)

    return pl.DataFrame(list(map(typed, table.frame[:, positions(table.frame.columns, names)])))


def _typed(table: Table, cells: pl.Series) -> pl.Series:
    name = cells.name
    if cells.dtype.is_nested():  # a list, as in JSON Lines
        return as_text(cells, name)
    if cells.dtype != pl.String:
        return cells
    plain, odd = parse_numbers(cells)
    filled = plain.count() + int(odd.sum())
    if odd.any() and cells.str.contains(_DATE_LIKE).sum() >= MOSTLY * filled:
        return pl.Series(name, dtype=pl.Date).clear(len(cells))  # only its type matters
    if table.typed and holds_amounts(cells):
        return as_numbers(cells, name, table.notation)
    if table.typed or (odd.any() and not looks_numeric(cells)):
        return _unnamed_categories(cells)
    if not filled and (cells == "-").any():  # a later file may have text here
        return _without_gaps(cells)
    numbers, unreadable = table.notation.parse(cells)
    if unreadable.any():
        row = unreadable.arg_true()[0]
        advice = "If the column holds no amounts, name it with --category or --ignore."
        raise CellError(row, name, f"{table.notation.problem(cells[row])} {advice}")
    return _unnamed_categories(cells) if cells.str.contains(CODE).any() else numbers


def _unnamed_categories(cells: pl.Series) -> pl.Series:
    advice = "If that is meant, name it with --category."
    return _categories(cells, warn_of_numbers(cells, cells.name, advice, few=0))


def _categories(texts: pl.Series, numeric: bool) -> pl.Series:
    """With NA and the like as empty cells. Its type keeps a fit from reading it as numbers."""
    texts = _without_gaps(texts)
    return texts.cast(pl.Categorical) if numeric else texts


def _without_gaps(texts: pl.Series) -> pl.Series:
    return texts.set(texts.str.to_lowercase().is_in(GAPS).fill_null(False), None)


def as_times(
    cells: pl.Series, time_format: str | None = None, notation: Notation | None = None
) -> pl.Series:
    """Values that sort as the times do."""
    times = _times(cells, time_format, notation)
    _require_times(cells, times.is_null(), time_format)
    return times.to_physical()


def as_seconds(
    cells: pl.Series,
    time_format: str | None = None,
    notation: Notation | None = None,
    *,
    strict: bool = True,
) -> pl.Series:
    """Seconds since 1970 in UTC, which a plain number already is.

    A gap is null, and so is a cell that is no time, unless `strict`.
    """
    times = _times(cells, time_format, notation)
    if strict and times.has_nulls():
        filled = _without_gaps(as_text(cells, cells.name)).is_not_null()
        _require_times(cells, filled & times.is_null(), time_format)
    if times.dtype == pl.Time:
        raise InputError(f"Column {cells.name!r} holds times of day without their dates.")
    if holds_dates(times):
        return times.dt.epoch("us") / 1e6
    return as_numbers(times, cells.name)


def _times(cells: pl.Series, time_format: str | None, notation: Notation | None) -> pl.Series:
    times = cells
    if time_format and not holds_dates(cells):
        times = _formatted(as_text(cells, cells.name), time_format).cast(pl.Datetime("us"))
    elif not (holds_dates(cells) or holds_numbers(cells)):
        texts = as_text(cells, cells.name)
        times, unreadable = (notation or Notation()).parse(texts)
        if unreadable.sum() > times.count():
            times = _dates(texts)
    return times.set(~times.is_finite().fill_null(True), None) if times.dtype.is_float() else times


def _require_times(cells: pl.Series, bad: pl.Series, time_format: str | None) -> None:
    if bad.any():
        row = bad.arg_true()[0]
        found = "an empty cell" if cells[row] is None else repr(cells[row])
        advice = f"It must match --time-format {time_format}." if time_format else _ADVICE
        raise CellError(row, cells.name, f"{found} is not a time. {advice}")


def _formatted(texts: pl.Series, time_format: str) -> pl.Series:
    # Python's %f is a fraction of a second, where Polars' counts nanoseconds.
    time_format = time_format.replace(".%f", "%.f")
    forms = [time_format, *(f"{time_format} {clock}" for clock in ("%H:%M:%S", "%H:%M"))]
    times = pl.Series(dtype=pl.Int64).clear(len(texts))
    for form in forms:
        try:
            read = texts.str.to_datetime(form, strict=False, time_unit="us")
        except pl.exceptions.PolarsError:
            continue
        times = times.fill_null(read.to_physical())
    return times


def _dates(texts: pl.Series) -> pl.Series:
    """Seconds, in the one order of day, month and year that reads the most cells."""
    plain = texts.str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_chars()
    # 2024-01 and 20240131T0930 become dates of three parts.
    plain = plain.str.replace(r"^(\d{4})[-/](\d\d)$", "$1-$2-01")
    plain = plain.str.replace(r"^(\d{4})(\d\d)(\d\d)t(\d\d)(\d\d)(\d\d)", "$1-$2-$3 $4:$5:$6")
    parts = plain.str.extract_groups(_DATE).struct.unnest()
    # A cell that starts with a whole year, or names its month, reads alike in any column.
    named = parts.select(pl.any_horizontal(pl.col("first", "second").str.contains("[a-z]")))
    clear = named.to_series() | (parts["first"].str.len_bytes() == 4)
    days = {form: parts.select(_day(*order)).to_series() for form, order in _ORDERS.items()}
    certain = pl.select(pl.coalesce(*days.values())).to_series()
    days = {form: certain.zip_with(clear.fill_null(False), day) for form, day in days.items()}

    most = max(day.count() for day in days.values())
    fitting = {form: day for form, day in days.items() if day.count() == most}
    # 31/01/24 could be in 2031, but days that are read as years scatter over decades.
    spans = {form: len((day // 365).unique()) for form, day in fitting.items()}
    if any(span <= spans.get("%Y/%m/%d", 0) for form, span in spans.items() if form[1] != "Y"):
        fitting.pop("%Y/%m/%d", None)
    (_, day), *others = fitting.items()
    for _, other in others:
        if (differs := day != other).any():
            row = differs.arg_true()[0]
            gap = texts[row].lstrip("0123456789")[:1]
            year = "%Y" if len(parts["third"][row]) == 4 else "%y"
            forms = (form.replace("/", gap).replace("%Y", year) for form in fitting)
            raise CellError(
                row,
                texts.name,
                f"{texts[row]!r} is ambiguous, and no other date settles which part is the day. "
                f"Give {' or '.join(f'--time-format {form}' for form in forms)}.",
            )
    return day.cast(pl.Float64) * 86_400 + parts.select(_seconds()).to_series()


def _day(year: str, month: str, day: str) -> pl.Expr:
    """Days since 1970, or null where the parts make no date in this order."""
    digits, number = pl.col(year).str.len_bytes(), pl.col(year).cast(pl.Int32, strict=False)
    century = pl.when(digits == 4).then(0).when(digits == 2).then(1900 + 100 * (number < 69))
    months = {name: str(place) for place, name in enumerate(_MONTHS, 1)}
    spelled = pl.concat_str(
        (number + century).cast(pl.String).str.zfill(4),
        pl.when(pl.col(month).str.len_bytes() < 3)
        .then(pl.col(month))
        .otherwise(pl.col(month).str.head(3).replace_strict(months, default=None))
        .str.zfill(2),
        pl.col(day).str.zfill(2),
        separator="-",
    )
    return spelled.str.to_date("%Y-%m-%d", strict=False).to_physical()


def _seconds() -> pl.Expr:
    def number(part: str) -> pl.Expr:
        return pl.col(part).str.replace(",", ".").cast(pl.Float64).fill_null(0)

    on_dial = number("hour") % 12 + 12 * (pl.col("half") == "p")
    hour = pl.when(number("hour") <= 24).then(on_dial.fill_null(number("hour")))
    zone = (number("zone") * 60 + number("zone_minutes")) * (
        pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    )
    return (hour * 60 + number("minute") - zone) * 60 + number("seconds")
