"""Which spellings of a category are the same."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from enum import IntEnum
from functools import lru_cache

from feint.core.gaps import GAPS, WORDS_FOR_GAPS
from feint.data.numbers import HEXADECIMAL, TRUTHS

_Places = dict[str | float | None, float]

_TYPOGRAPHY = str.maketrans(
    "\u2018\u2019\u201a\u201c\u201d\u201e\u2010\u2013\u2014\u2212", "'''\"\"\"----", "\u200b\ufeff"
)
_WHOLE = re.compile(r"(-?[0-9]+)(?:\.0+|,00?)")
_HEXADECIMAL = re.compile(HEXADECIMAL)
_FRACTION = re.compile(r"-?(?:0|[1-9][0-9]*)(?:[.,][0-9]+|(?:\.[0-9]+)?e[-+][0-9]+)")


class Leniency(IntEnum):
    """A stored model keeps that of its fit."""

    NONE = 0
    CASE = 1  # and spaces
    VALUE = 2  # also 5411.0 for 5411, curly quotes, full-width letters and a final full stop


def keys(texts: Iterable[str], lenient: Leniency) -> list[str]:
    """One spelling for each text. Among nothing but truths, "yes" is "1"."""
    found = [_key(text, lenient) for text in texts]
    return [TRUTHS.get(key, key) for key in found] if _are_truths(found, lenient) else found


def places(texts: Iterable[str], labels: Sequence[str], lenient: Leniency) -> list[float | None]:
    """Each text's place among the labels, NaN for a gap, or None."""
    exact, known = _known(tuple(labels), lenient)

    def place(text: str) -> float | None:
        text = unicodedata.normalize("NFC", text)
        if text in exact or not lenient:
            return exact.get(text)
        key = _key(text, lenient)
        return known[key] if key in known else known.get(_fraction(key))

    return list(map(place, texts))


@lru_cache(256)
def _known(labels: tuple[str, ...], lenient: Leniency) -> tuple[dict[str, float], _Places]:
    """The places by label and by key. A service meets the same labels in every request."""
    own = {key: float(place) for place, key in enumerate(keys(labels, lenient))}
    known: _Places = {}
    known.update((gap, math.nan) for gap in _gaps(lenient))
    known.update(own.items())
    if _are_truths(own, lenient):
        known.update((word, own[key]) for word, key in TRUTHS.items() if key in own)
    if lenient == Leniency.VALUE:
        # The versions 1.1 and 1.10 stay apart if the fit saw both, but 9.90 finds 9.9.
        known.update((value, place) for key, place in own.items() if (value := _fraction(key)))
    return {"": math.nan} | {label: float(place) for place, label in enumerate(labels)}, known


def _key(text: str, lenient: Leniency) -> str:
    if lenient < Leniency.VALUE:
        return " ".join(text.lower().split())
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    key = " ".join(text.rstrip("\0").lower().split())
    if key.endswith("."):
        key = key if key[-2:-1] in ("", ".") else key[:-1]
    if whole := _WHOLE.fullmatch(key):
        return whole[1]
    return str(int(key, 16)) if _HEXADECIMAL.fullmatch(key) else key


def _fraction(key: str) -> float | None:
    return float(key.replace(",", ".")) if _FRACTION.fullmatch(key) else None


def _gaps(lenient: Leniency) -> tuple[str, ...]:
    return GAPS if lenient == Leniency.VALUE else WORDS_FOR_GAPS


def _are_truths(found: Iterable[str], lenient: Leniency) -> bool:
    return {*TRUTHS, "0", "1", *_gaps(lenient)}.issuperset(found)
