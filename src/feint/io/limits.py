"""Sizes well above real use, past which a file is more likely damaged or hostile."""

from feint.core.errors import InputError

CELL_BYTES = 16 << 20
LINE_CHARACTERS = 64 << 20
LINE_VALUES = 1_000_000  # in the lists and objects of a line of JSON
COLUMNS = 100_000
NAME_CHARACTERS = 1_000  # of a dotted name, which each nested field repeats
NESTING = 100
MESSAGE_BYTES = 128 << 20
MIME_DEPTH = 50
MIME_PARTS = 10_000
UNPACKED_BYTES = 8 << 30
WORKBOOK_BYTES = 2 << 30  # a sheet is unpacked into memory
SHEET_CELLS = 100_000_000  # from A1 to the last row and column in use
SPARSE_CELLS = 100_000_000  # once the cells that a file leaves out are filled in
KEYS = "If an object's keys are data, keep it whole by naming it with --ignore or --text."


def spelled(size: int) -> str:
    for unit, shift in ("GiB", 30), ("MiB", 20):
        if size >> shift:
            return f"{size >> shift} {unit}"
    return f"{size:,} bytes"


def require_columns(count: int, advice: str = "") -> None:
    if count > COLUMNS:
        raise InputError(
            f"The table has more than the limit of {COLUMNS:,} columns. {advice}".strip()
        )


def require_cells(rows: int, columns: int, advice: str) -> None:
    require_columns(columns, advice)
    if rows * columns > SPARSE_CELLS:
        raise InputError(
            f"{rows:,} rows of {columns:,} columns are over the limit of {SPARSE_CELLS:,} cells. "
            f"{advice}"
        )


def require_unpacked(size: int, limit: int) -> None:
    if size > limit:
        raise InputError(
            f"The file unpacks to more than the limit of {spelled(limit)}. Unpack or split it."
        )
