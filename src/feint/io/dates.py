"""Dates and times of day, as people spell them."""

import polars as pl

from feint.core.errors import CellError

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


def formatted_dates(texts: pl.Series, time_format: str) -> pl.Series:
    """Microseconds since 1970, where a text has the format, with or without a time of day."""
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


def spelt_dates(texts: pl.Series) -> pl.Series:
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
