"""Finding columns by index, by name or by pattern."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

import polars as pl

from feint.core.errors import InputError, suggestion
from feint.data.texts import Text


class Selector:
    """A text column stands for all its words, and "body:free" or "body:http*" for some."""

    def __init__(
        self,
        names: tuple[str, ...] | None,
        width: int,
        left_out: tuple[str, ...],
        texts: Sequence[Text] = (),
    ) -> None:
        self._place = {name: column for column, name in enumerate(names or ())}
        self._width = width
        self._left_out = left_out
        self._words = {text.column: text.span for text in texts}
        self._texts = {f"{names[t.column] if names else t.column}:": t for t in texts}

    def precedence(self, key: str | int) -> int:
        """From a pattern of columns, the weakest, to a single word."""
        if not isinstance(key, str) or key in self._place:
            return 1
        if key.startswith(tuple(self._texts)):
            return 2 if _is_pattern(key.rpartition(":")[2]) else 3
        return 0

    def find(self, key: str | int, option: str) -> list[int]:
        """The columns that `key` names. One that was left out of the model counts as none."""
        if isinstance(key, str) and key not in self._place:
            for prefix, text in self._texts.items():
                if key.startswith(prefix):
                    return _words(text, key.removeprefix(prefix))
        return [k for j in self._columns(key, option) for k in self._words.get(j, [j])]

    def _columns(self, key: str | int, option: str) -> list[int]:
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


def _is_pattern(key: str) -> bool:
    return any(sign in key for sign in "*?[")


def _words(text: Text, key: str) -> list[int]:
    """A word outside the vocabulary is no error, since each fit has a vocabulary of its own."""
    if _is_pattern(key):
        return [column for word, column in text.place.items() if fnmatchcase(word, key)]
    words = text.splitter.spell(text.splitter.tokens(pl.Series([key]))[0])
    return [text.place[word] for word in words if word in text.place]
