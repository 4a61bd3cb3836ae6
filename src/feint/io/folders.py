"""The files that a folder stands for: the parts of one table, or else mail."""

import re
from pathlib import Path, PurePath
from urllib.parse import unquote

from feint.core.errors import listed, warn
from feint.io import mail, streams

PARQUET_SUFFIXES = (".parquet", ".pq")
_TEXT_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".log")
_PART = re.compile(r"part-([mr]-)?\d+(\.gz|\.bz2)?")  # Hadoop gives its parts no suffix
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def table_parts(folder: Path) -> list[Path]:
    """Its Parquet files or else its text tables, in the order in which they are read."""
    files = _visible_files(folder)
    parts = _parts_among(files)
    if 0 < len(parts) < len(files):
        kind = "Parquet files" if is_parquet(parts[0]) else "tables"
        others = sorted(path.name for path in set(files) - set(parts))
        warn(f"Only the {kind} of {folder} are read, and not {listed(others, 3)}.")
    return parts


def parquet_parts(folder: Path) -> list[Path]:
    return table_parts(folder) if any(map(is_parquet, _visible_files(folder))) else []


def reads(data: Path, other: Path) -> bool:
    """Whether reading `data` reads the file `other`, or would once that is written."""
    if not data.is_dir():
        return data.exists() and other.exists() and data.samefile(other)
    parts = _parts_among(_visible_files(data))
    if other.exists():
        files = parts or (path for path in data.rglob("*") if path.is_file())
        return any(map(other.samefile, files))
    folder, other = data.resolve(), other.resolve()
    if not (parts and other.is_relative_to(folder) and _is_visible(other.relative_to(folder))):
        return False
    return is_parquet(other) or (_is_text_part(other) and not is_parquet(parts[0]))


def partition(path: PurePath) -> dict[str, str | None]:
    """The cells that Hive and Spark keep in the names of folders, as in day=3/."""
    pairs = (name.partition("=") for name in path.parent.parts)
    return {
        unquote(key): None if value in ("", _NO_VALUE) else unquote(value)
        for key, sign, value in pairs
        if key and sign
    }


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in PARQUET_SUFFIXES


def _visible_files(folder: Path) -> list[Path]:
    found = (path for path in folder.rglob("*") if _is_visible(path.relative_to(folder)))
    return sorted(filter(Path.is_file, found))


def _is_visible(place: Path) -> bool:
    """Spark keeps its checksums and unfinished parts under other names."""
    return not any(part.startswith((".", "_")) for part in place.parts)


def _parts_among(files: list[Path]) -> list[Path]:
    if parts := list(filter(is_parquet, files)):
        return parts
    parts = list(filter(_is_text_part, files))
    return [] if parts and any(_is_mail(path) for path in files) else parts


def _is_text_part(path: Path) -> bool:
    return streams.suffix(path.name) in _TEXT_SUFFIXES or bool(_PART.fullmatch(path.name))


def _is_mail(path: Path) -> bool:
    if _is_text_part(path):
        return False
    with path.open("rb") as file:
        opening = file.read(1 << 12)
    named = streams.suffix(path.name) in (".eml", *mail.MBOX_SUFFIXES)
    return named or mail.looks_like_mail(opening)
