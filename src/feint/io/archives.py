"""The files in a folder or an archive. Nothing is unpacked under its own name."""

import os
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO, TypeAlias

from feint.core.errors import InputError, listed, warn
from feint.io import limits
from feint.io.streams import open_bytes, refusing_damage

# A file's place within the folder or archive, and its bytes until the next is asked for.
Member: TypeAlias = tuple[PurePosixPath, IO[bytes]]

_LITTER = {"__macosx", "thumbs.db", "desktop.ini"}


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
