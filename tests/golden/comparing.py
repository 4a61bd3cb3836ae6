"""Comparing transcripts: floats to 1e-9, and all else exactly."""

import math
import re
from itertools import zip_longest

FLOAT = re.compile(r"(?<![\w.])(-?\d+(?:\.\d+(?:e[-+]?\d+)?|e[-+]\d+))(?!\w)")


def same_float(old, new):
    # A figure that was rounded for people must keep its spelling.
    precise = any(len(text) > 10 or "e" in text or text == "-0.0" for text in (old, new))
    return precise and math.isclose(float(old), float(new), rel_tol=1e-9, abs_tol=1e-9)


def same_line(old, new):
    if old == new:
        return True
    olds, news = FLOAT.split(old), FLOAT.split(new)
    return olds[::2] == news[::2] and all(
        a == b or same_float(a, b) for a, b in zip(olds[1::2], news[1::2], strict=True)
    )


def differences(expected, actual):
    """Each line that differs, with its number and its section."""
    section = ""
    pairs = zip_longest(expected.split("\n"), actual.split("\n"), fillvalue="<end of file>")
    for number, (old, new) in enumerate(pairs, 1):
        if old.startswith("## "):
            section = old[3:]
        if not same_line(old, new):
            yield f"line {number}, under {section!r}\n  expected: {old}\n  actual:   {new}"
