"""A file's bytes or text, whether it is compressed, comes down a pipe or lies in an archive.

Nothing is unpacked under its own name.
"""

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any, TypeAlias

from feint.core.errors import InputError, listed, warn
from feint.io import limits

BLOCK = 1 << 22  # the characters in a batch of text, up to the end of a line

_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\0": lzma.open,
}
_PACKED = (".gz", ".bz2", ".xz")
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile)
# A file's place within the folder or archive, and its bytes until the next is asked for.
Member: TypeAlias = tuple[PurePosixPath, IO[bytes]]

UNDECODED = re.compile("[\udc80-\udcff]")  # a byte that `open_text` could not decode
_LITTER = {"__macosx", "thumbs.db", "desktop.ini"}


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
def open_text(path: Path, encoding: str | None, keep_undecoded: bool = False) -> Iterator[IO[str]]:
    errors = "surrogateescape" if keep_undecoded else "strict"
    try:
        with open_bytes(path) as file, io.TextIOWrapper(file, encoding or "utf-8", errors) as text:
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
            # `read` would wait for a whole block, even past a signal to stop.
            while chunk := getattr(file, "read1", file.read)(BLOCK):
                if limit is not None:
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


def folder_members(folder: Path) -> Iterator[Member]:
    def fail(error: OSError) -> None:
        raise error

    links = []
    for parent, folders, files in os.walk(folder, onerror=fail):
        folders.sort()
        linked = (name for name in folders if Path(parent, name).is_symlink())
        for path in (Path(parent, name) for name in (*sorted(files), *linked)):
            place = _place(path.relative_to(folder).as_posix())
            if _is_litter(place):
                continue
            if path.is_file():
                with path.open("rb") as file:
                    yield place, file
            else:
                links.append(str(place))
    _warn_of(links)


def tar_members(path: Path) -> Iterator[Member]:
    links, size = [], 0
    with open_bytes(path) as file, tarfile.open(fileobj=file, mode="r|") as archive:
        for member in archive:
            size += member.size + tarfile.BLOCKSIZE
            limits.require_unpacked(size, limits.UNPACKED_BYTES)
            place = _place(member.name)
            if member.isdir() or _is_litter(place):
                continue
            if member.isfile() and (content := archive.extractfile(member)):
                yield place, content
            else:
                links.append(str(place))
        # tarfile takes a cut or damaged header for the end, and stops before the checksum.
        if archive.fileobj.tell() < archive.offset + tarfile.BLOCKSIZE:
            raise InputError("The file is damaged or cut short: the archive has no end mark.")
        while rest := archive.fileobj.read(1 << 20):
            size += len(rest)
            limits.require_unpacked(size, limits.UNPACKED_BYTES)
            if rest.strip(b"\0"):
                raise InputError("The file is damaged: more follows the archive's last member.")
    _warn_of(links)


def zip_names(path: Path) -> set[str]:
    with _open_zip(path) as archive:
        return set(archive.namelist())


def zip_members(path: Path) -> Iterator[Member]:
    with _open_zip(path) as archive:
        # zipfile reads no more of a member than the size that it declares.
        size = sum(member.file_size for member in archive.infolist())
        limits.require_unpacked(size, limits.UNPACKED_BYTES)
        for member in archive.infolist():
            place = _place(member.filename)
            if member.filename.endswith(("/", "\\")) or _is_litter(place):
                continue
            try:
                content = archive.open(member)
            except (RuntimeError, ValueError, OSError, zipfile.BadZipFile):
                raise InputError(
                    f"{str(place)!r} is damaged, has a password or is packed in an unknown way. "
                    "Unpack the archive first."
                ) from None
            with content:
                yield place, content


def _open_zip(path: Path) -> zipfile.ZipFile:
    with refusing_damage():
        try:
            return zipfile.ZipFile(path)
        except (NotImplementedError, ValueError) as error:
            raise zipfile.BadZipFile(error) from None


def _place(name: str) -> PurePosixPath:
    text = name.encode(errors="backslashreplace").decode()
    return PurePosixPath(text.replace("\\", "/") if "/" not in name and text == name else text)


def _is_litter(place: PurePosixPath) -> bool:
    """What file managers and tools leave. A Maildir's subfolders also start with a dot."""
    in_maildir = place.parent.name in ("cur", "new")
    hidden = (place.name,) if in_maildir else place.parts
    return any(part.lower() in _LITTER for part in place.parts) or any(
        part.startswith(".") and part != ".." for part in hidden
    )


def _warn_of(links: list[str]) -> None:
    if links:
        warn(f"Links and special files are not read: {listed(links, 3)}.")
