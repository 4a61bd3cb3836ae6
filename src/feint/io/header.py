"""Finding a table's header below any title, and naming its columns."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from unicodedata import normalize

import polars as pl

from feint.core.errors import InputError, warn
from feint.data.numbers import parse_numbers
from feint.io.file_cells import FileCells

OPENING_ROWS = 40  # the filled rows among which the header is sought


def folded(name: str) -> str:
    """One spelling for names that differ in case, spacing or the form of their accents."""
    return " ".join(normalize("NFC", name).casefold().split())


def respelled(present: Sequence[str], wanted: Iterable[str | None]) -> dict[str, str]:
    """The wanted name for each column that is the only one spelled nearly like it."""
    names = {name for name in wanted if name is not None}
    absent = {folded(name): name for name in names.difference(present)}
    spare = {name: folded(name) for name in present if absent and name not in names}
    counts = Counter(spare.values())
    return {name: absent[key] for name, key in spare.items() if key in absent and counts[key] == 1}


def filled(record: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in record)


def named(record: Sequence[str], wanted: Collection[str]) -> int:
    return len(set(map(folded, set(record))) & set(map(folded, wanted)))


def find_header(opening: Sequence[Sequence[str]], wanted: Collection[str]) -> tuple[int, list[str]]:
    """How many of the opening rows come before the data, and the columns' names."""
    if not opening:
        raise InputError("The file is empty.")
    if _has_no_header(opening[0], wanted):
        return 0, [str(place) for place in range(1, len(opening[0]) + 1)]
    fullest = max(map(filled, opening))
    ranks = [(named(row, wanted), 2 * filled(row) > fullest) for row in opening]
    # A title may be one word that is also a column's name, and so may a cell below the header.
    place = max(
        range(len(ranks)), key=lambda row: (ranks[row][0] > 0 and ranks[row][1], *ranks[row])
    )
    names = [cell.strip() for cell in opening[place]]
    if "\0" in "".join(names):
        raise InputError("The file is not text in this encoding. Try --encoding utf-16-le.")
    return place + 1, names


def is_unnamed(name: str) -> bool:
    """Whether `with_names` or pandas made the name up."""
    return re.fullmatch(r"(column|Unnamed:) \d+", name) is not None


def with_names(found: FileCells, header: Sequence[str], wanted: Collection[str]) -> FileCells:
    """Text cells under their names, without outer spaces, or rows and columns that say nothing."""
    frame = found.frame.select(pl.all().str.strip_chars().replace("", None))
    found = FileCells(frame, found.numbers, found.problems)
    if all(cells.has_nulls() for cells in frame):
        has_cell = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
        found = found.take(
            has_cell if found.problems is None else has_cell | found.problems.is_not_null()
        )
    if (repeats := _repeats(found.frame, header)) is not None:
        found = found.take(~repeats)
    columns, numbers = dict[str, pl.Series](), {}
    for place, (given, cells) in enumerate(zip(header, found.frame, strict=True), 1):
        name = given or f"column {place}"
        if name in columns:
            _require_copy(cells, columns[name], max(header.count(name), 2), found.problems)
        elif given or name in wanted or cells.count():
            columns[name] = cells.alias(name)
            if cells.name in found.numbers:
                numbers[name] = found.numbers[cells.name]
    return FileCells(pl.DataFrame(list(columns.values())), numbers, found.problems)


def _repeats(frame: pl.DataFrame, header: Sequence[str]) -> pl.Series | None:
    """The rows that repeat the header, as in files joined by cat. A row of numbers is data."""
    places = [place for place, name in enumerate(header) if name]
    if len(places) < 2 or all(header[place].isdecimal() for place in places):
        return None
    if not (repeats := frame.to_series(places[-1]).eq_missing(header[places[-1]])).any():
        return None
    for place in places[:-1]:
        # A later file's byte-order mark also hides the quotes of its first name.
        repeats &= frame.to_series(place).str.strip_chars('\ufeff"').eq_missing(header[place])
    return repeats


def _require_copy(
    cells: pl.Series, first: pl.Series, count: int, problems: pl.Series | None
) -> None:
    differs = cells.ne_missing(first)
    if (differs if problems is None else differs & problems.is_null()).any():
        raise InputError(
            f"The header has {count} columns named {first.name!r}, and their cells differ. Give "
            "each column a name of its own or, if the file has no header, name columns by number, "
            "as in --label 1."
        )


def _has_no_header(first: Sequence[str], wanted: Collection[str]) -> bool:
    cells = [cell.strip() for cell in first]
    places = {str(place) for place in range(1, len(cells) + 1)}
    if not places.issuperset(wanted):
        return False
    # pandas heads the columns of an array 0, 1, 2 and so on.
    digits = [cell for cell in cells if cell.isdecimal()]
    counted = ([str(start + step) for step in range(len(digits))] for start in (0, 1))
    if len(digits) >= max(2, len(cells) - 2) and digits in counted and set(wanted) <= set(cells):
        warn("The first row counts the columns, so it is read as the header and not as data.")
        return False
    return bool(wanted) or not parse_numbers(pl.Series(cells))[1].any()
