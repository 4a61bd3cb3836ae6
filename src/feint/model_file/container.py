"""A zip of a JSON manifest and plain arrays. Reading one never runs code."""

import hashlib
import io
import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from feint.core.atomic import replacing
from feint.core.errors import InputError, require

FORMAT_VERSION = 3
MAX_UNPACKED_BYTES = 1 << 30

# JSON values, with NumPy arrays anywhere among them.
State: TypeAlias = dict[str, Any]


def write(path: str | os.PathLike[str], state: State) -> None:
    members: dict[str, bytes] = {}

    def store(value: object) -> object:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise InputError(f"A model file cannot hold {value!r}. Use text or a number.")
        name, buffer = f"arrays/{len(members)}.npy", io.BytesIO()
        np.save(buffer, value, allow_pickle=False)
        members[name] = buffer.getvalue()
        return {"$array": name}

    manifest = {"format": "feint", "format_version": FORMAT_VERSION, **state}
    text = json.dumps(manifest, default=store, indent=1, allow_nan=False)
    if len(text) + sum(map(len, members.values())) > MAX_UNPACKED_BYTES:
        raise InputError(
            f"The model is over the limit of {MAX_UNPACKED_BYTES >> 30} GiB for a model file, so "
            "it could not be opened again. Fit it to fewer columns or categories."
        )
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in {"manifest.json": text.encode(), **members}.items():
            # ZipInfo's fixed date makes equal models equal files.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


@contextmanager
def reading(path: str | os.PathLike[str]) -> Iterator[State]:
    """The file's state and "fingerprint". Whatever goes wrong in the block is damage."""
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                state = _unpack(archive)
            file.seek(0)
            state["fingerprint"] = hashlib.file_digest(file, "sha256").hexdigest()[:16]
            yield state
        except _NewerFormatError as error:
            raise InputError(f"{path} {error}") from None
        except ModelNeededError as error:
            raise InputError(f"{path}: {error}") from None
        except Exception as error:  # zipfile, zlib and NumPy each have their own
            cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
            raise InputError(
                f"{path} is damaged, or is not a feint model file ({cause.rstrip('.')}). "
                "Restore it from a copy, or fit the model again."
            ) from error


def array(state: State, name: str, dtype: DTypeLike, length: int | None = None) -> NDArray[Any]:
    """A one-dimensional array of `state`, checked so that a kernel may trust it."""
    found = state[name]
    require(isinstance(found, np.ndarray) and found.dtype == dtype and found.ndim == 1, name)
    require(length is None or len(found) == length, name)
    return np.ascontiguousarray(found)


class ModelNeededError(InputError):
    """The file is sound, but the user's model that goes with it is absent or has changed."""


class _NewerFormatError(Exception):
    pass


def _unpack(archive: zipfile.ZipFile) -> State:
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise ValueError(f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GiB")
    unread = set(archive.namelist())

    def read(name: str) -> bytes:
        unread.remove(name)  # each member once, or the limit would not bound memory
        return archive.read(name)

    def fetch(value: dict[str, Any]) -> object:
        if "$array" not in value:
            return value
        return np.load(io.BytesIO(read(value["$array"])), allow_pickle=False)

    text = read("manifest.json")
    header = json.loads(text)
    version = header["format_version"]
    require(header["format"] == "feint" and type(version) is int and version >= 1, "format")
    if version > FORMAT_VERSION:
        raise _NewerFormatError(
            f"has format version {version}, from a newer feint. This one reads up to version "
            f"{FORMAT_VERSION}: upgrade feint to open it."
        )
    return dict(json.loads(text, object_hook=fetch))
