"""Sizes well above real use, past which a file is more likely damaged or hostile."""

from feint.core.errors import InputError

CELL_BYTES = 16 << 20
LINE_CHARACTERS = 64 << 20
MESSAGE_BYTES = 128 << 20
MIME_DEPTH = 50
MIME_PARTS = 10_000
UNPACKED_BYTES = 8 << 30
WORKBOOK_BYTES = 2 << 30  # a sheet is unpacked into memory
SHEET_CELLS = 100_000_000  # from A1 to the last row and column in use


def spelled(size: int) -> str:
    for unit, shift in ("GiB", 30), ("MiB", 20):
        if size >> shift:
            return f"{size >> shift} {unit}"
    return f"{size:,} bytes"


def require_unpacked(size: int, limit: int) -> None:
    if size > limit:
        raise InputError(
            f"The file unpacks to more than the limit of {spelled(limit)}. Unpack or split it."
        )
