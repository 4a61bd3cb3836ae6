"""Finding the flags that together stand for one category."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from feint.core.types import Floats, Ints, Rows
from feint.data.observed import OneHot
from feint.data.schema import Kind, Schema

_SEPARATOR = re.compile(r"[_=:.\- ]")
_FEWEST_ROWS = 10
_FEWEST_CLASHES = 10  # that independent flags would have had, if a row may also have none set


def one_hot_groups(schema: Schema, rows: Rows) -> tuple[OneHot, ...]:
    """Flags of which every row has exactly one, and which are neighbours or start alike.

    For flags whose names start alike, at most one will do, since encoders often drop a category.
    """
    count, width = rows.shape[0], schema.input_width
    flags = np.flatnonzero(((schema.kinds == Kind.FLAG) & ~schema.missing)[:width])
    if len(flags) < 2 or count < _FEWEST_ROWS:
        return ()
    # A set of flags that covers each row once has the sum of all the rows' marks.
    marks = np.random.default_rng(0).integers(1, 2**52 // count, count).astype(np.float64)
    ones, marked = (np.nan_to_num(weight @ rows) for weight in (np.ones(count), marks))
    families = list(_families(schema, flags))
    runs = _runs(flags[ones[flags] > 0], marked, marks.sum())
    complete = [own for own in families if marked[own].sum() == marks.sum()] + runs
    partial = [own for own in families if _clashes(ones[own], count) >= _FEWEST_CLASHES]
    groups, taken = [], np.zeros(width, bool)
    for own in complete + partial:
        total = ones[own].sum()
        possible = total <= count and np.count_nonzero(ones[own]) > 1 and not taken[own].any()
        if possible and np.diff(rows[:, own].indptr).max() == 1:
            groups.append(OneHot(_name(schema, own), tuple(own.tolist()), bool(total == count)))
            taken[own] = True
    return tuple(sorted(groups, key=lambda group: group.columns))


def _families(schema: Schema, flags: Ints) -> Iterator[Ints]:
    """Flags whose names agree up to a separator, the largest families first."""
    members = defaultdict(list)
    for j in flags.tolist() if schema.names else ():
        for prefix in _prefixes(str(schema.name(j))):
            members[prefix].append(j)
    for own in sorted(members.values(), key=len, reverse=True):
        if len(own) > 1:
            yield np.array(own)


def _runs(flags: Ints, marked: Floats, total: float) -> list[Ints]:
    """Neighbouring flags whose marks add up to the total."""
    sums = np.append(np.uint64(0), marked[flags].astype(np.uint64).cumsum())  # which may wrap
    _, stops, firsts = np.intersect1d(sums, sums + np.uint64(total), return_indices=True)
    return [flags[first:stop] for first, stop in sorted(zip(firsts, stops, strict=True))]


def _clashes(ones: Floats, count: int) -> float:
    """How many pairs of the flags would be set together, if they were independent."""
    return float(ones.sum() ** 2 - ones @ ones) / 2 / count


def _name(schema: Schema, columns: Ints) -> str:
    first, last = schema.name(columns[0]), schema.name(columns[-1])
    if schema.names is None:
        return f"columns {first} to {last}"
    names = [schema.names[j] for j in columns]
    shared = [own for own in _prefixes(names[0]) if all(name.startswith(own) for name in names)]
    return shared[-1][:-1] if shared else f"{first} to {last}"


def _prefixes(name: str) -> list[str]:
    return [name[: separator.end()] for separator in _SEPARATOR.finditer(name, 1)]
