"""Packages that only some users install."""

from collections.abc import Iterator
from contextlib import contextmanager

from feint.core.errors import InputError


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Around the imports of an extra's packages."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs the package {error.name!r}. Install feint with its {extra!r} extra, as "
            f"in: pip install '.[{extra}]'"
        ) from None
