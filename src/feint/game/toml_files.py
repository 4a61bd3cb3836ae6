"""The TOML files in which users describe a threat or their actions."""

import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from feint.core.errors import InputError


@contextmanager
def toml_text(path: str | os.PathLike[str]) -> Iterator[str]:
    """The file's text. Whatever the block finds wrong with it is reported under the file's name."""
    try:
        yield Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8, as TOML must be. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
