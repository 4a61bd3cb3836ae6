"""A file's bytes or text, whether it is compressed or comes down a pipe."""

import bz2
import gzip
import io
import lzma
import re
import shutil
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from feint.core.errors import InputError
from feint.io import limits

BLOCK = 1 << 22  # the characters in a batch of text, up to the end of a line

_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\0": lzma.open,
}
_PACKED = (".gz", ".bz2", ".xz")
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile)


def suffix(name: str) -> str:
    """The format that a name declares: ".csv" for "Claims.CSV.gz"."""
    path = Path(name.lower())
    return Path(path.stem).suffix if path.suffix in _PACKED else path.suffix


def is_compressed(opening: bytes) -> bool:
    return any(re.match(magic, opening) for magic in _DECOMPRESSORS)


@contextmanager
def refusing_damage() -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, OSError) as error:
        if isinstance(error, OSError) and error.errno is not None:  # the system's, not the data's
            raise
        raise InputError(f"The file is damaged or cut short ({error}).") from None


@contextmanager
def decompressed(file: IO[bytes]) -> Iterator[IO[bytes]]:
    """Compression is told by the content, since a pipe has no name and browsers rename files."""
    opening = file.read(10)
    file.seek(0)
    with refusing_damage(), ExitStack() as stack:
        for magic, decompressor in _DECOMPRESSORS.items():
            if re.match(magic, opening):
                file = stack.enter_context(decompressor(file))
        yield file


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    with path.open("rb") as file, decompressed(file) as content:
        yield content


@contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[IO[str]]:
    try:
        with open_bytes(path) as file, io.TextIOWrapper(file, encoding or "utf-8") as text:
            if text.read(1) != "\ufeff":
                text.seek(0)
            yield text
    except UnicodeError:
        raise InputError(
            f"The file is not {encoding or 'UTF-8'} text. Name its encoding with --encoding, "
            "such as cp1252 or utf-16."
        ) from None


def read_line(text: IO[str]) -> str:
    line = text.readline(limits.LINE_CHARACTERS + 1)
    if len(line) > limits.LINE_CHARACTERS:
        raise InputError(
            f"A line is longer than the limit of {limits.LINE_CHARACTERS:,} characters."
        )
    return line


def read_block(text: IO[str], size: int | None = None) -> str:
    """Whole lines, or "" at the end of the file."""
    return text.read(size or BLOCK) + read_line(text)


@contextmanager
def copied(file: IO[bytes], name: str = "copy", limit: int | None = None) -> Iterator[Path]:
    """A temporary file with the stream's bytes, for readers that seek or read twice."""
    with tempfile.TemporaryDirectory(prefix="feint-") as folder:
        path = Path(folder, f"copy{suffix(name)}")
        with path.open("wb") as copy:
            if limit is None:
                shutil.copyfileobj(file, copy)
            else:
                while chunk := file.read(BLOCK):
                    limits.require_unpacked(copy.tell() + len(chunk), limit)
                    copy.write(chunk)
        yield path


@contextmanager
def on_disk(path: Path) -> Iterator[Path]:
    """`path` itself, or a copy of what standard input or another pipe holds."""
    with ExitStack() as stack:
        if str(path) == "-":
            if sys.stdin is None or sys.stdin.isatty():
                raise InputError("Nothing is piped in. Name a file, or pipe one to feint.")
            path = stack.enter_context(copied(sys.stdin.buffer))
        elif not (path.is_file() or path.is_dir()):
            path = stack.enter_context(copied(stack.enter_context(path.open("rb")), path.name))
        yield path
