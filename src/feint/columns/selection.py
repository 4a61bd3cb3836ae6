"""Finding columns by index, by name or by pattern."""

from fnmatch import fnmatchcase
from numbers import Integral

from feint.core.errors import InputError, suggestion


class Selector:
    def __init__(self, names: tuple[str, ...] | None, width: int, left_out: tuple[str, ...]):
        self._place = {name: column for column, name in enumerate(names or ())}
        self._width = width
        self._left_out = left_out

    def is_exact(self, key: str | int) -> bool:
        return isinstance(key, Integral) or key in self._place

    def find(self, key: str | int, option: str) -> list[int]:
        """The columns that `key` names. One that was left out of the model counts as none."""
        if not isinstance(key, str):
            if not 0 <= key < self._width:
                raise InputError(
                    f"{option} names column {key}, but the indices run from 0 to {self._width - 1}."
                )
            return [key]
        if key in self._place:  # a name may hold * or [ itself
            return [self._place[key]]
        if key == "*":
            return list(range(self._width))
        if not self._place:
            raise InputError(f"{option} names {key!r}, but X has no column names. Use an index.")
        found = [column for name, column in self._place.items() if fnmatchcase(name, key)]
        if found or any(name == key or fnmatchcase(name, key) for name in self._left_out):
            return found
        raise InputError(
            f"{option} names {key!r}, which matches no column. {suggestion(key, self._place)}"
        )
