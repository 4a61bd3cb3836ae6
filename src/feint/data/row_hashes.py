"""Hashes of a fit's rows, which tell an audit how many of its own were among them.

Each row that the fit saw exactly once sets one bit, chosen by a hash of its cells. About one bit
in five is set, so one guess in five at a row is confirmed whatever it holds: the bits count
shared rows, and give away none. Rows also recur by chance. Good and Turing's estimate says how
often a new row repeats one seen once: twice the number of rows seen twice, over all rows.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from feint.core.kernels import kernel
from feint.core.types import Bools, Floats, Ints, Rows
from feint.data.schema import Schema

_BITS_PER_ROW = 4
_MOST_BITS = 1 << 18  # a larger fit keeps only the rows whose bit is among these
_SIGMAS = 4.0


@dataclass(frozen=True, eq=False)
class RowHashes:
    rows: int
    once: float  # the share of the rows that are unlike every other
    twice: float  # the share that have exactly one copy
    bits: NDArray[np.uint8]
    skipped: Ints  # a text's own cell, which only says where its string is kept

    @classmethod
    def of(cls, rows: Rows, schema: Schema | None = None) -> "RowHashes":
        count = rows.shape[0]
        skipped = np.array([text.column for text in schema.texts] if schema else [], np.int64)
        places, copies = _places(rows, count, skipped)
        bits = np.zeros(bit_count(count), bool)
        bits[places[copies == 1]] = True
        once, twice = (float(copies[copies == k].sum() / max(copies.sum(), 1)) for k in (1, 2))
        return cls(count, once, twice, np.packbits(bits), skipped)

    def shared(self, rows: Rows) -> float | None:
        """About what share of `rows` the fit saw: 0 unless chance cannot explain the matches.

        None if the rows are too few, or too much alike, for even a whole overlap to show.
        """
        places, copies = _places(rows, self.rows, self.skipped)
        bits, count = np.unpackbits(self.bits), int(copies.sum())
        full = float(bits.mean())
        if not count or full == 1:
            return None
        matches = (int(bits[places].sum()) - full * len(places)) / (1 - full)
        by_chance = count * self.twice
        fitted = self.rows * len(bits) / _span(self.rows)
        variance = len(places) * full / (1 - full) + by_chance + 2 * count * by_chance / fitted
        noise, whole = _SIGMAS * math.sqrt(variance + 1), count * self.once - by_chance
        if whole <= noise:
            return None
        return min((matches - by_chance) / whole, 1.0) if matches - by_chance > noise else 0.0


def bit_count(rows: int) -> int:
    """How many bits are kept for a fit to so many rows."""
    return min(_span(rows), _MOST_BITS)


def _span(count: int) -> int:
    return 8 * math.ceil(count * _BITS_PER_ROW / 8)


def _places(rows: Rows, fitted: int, skipped: Ints) -> tuple[Ints, Ints]:
    """The bit of each distinct row that has one, and how often that row occurs."""
    span = np.uint64(_span(fitted))
    counted = ~np.isin(np.arange(rows.shape[1]), skipped)
    hashes = _hashes(rows.indptr, rows.indices, rows.data, rows.data.view(np.uint64), counted)
    distinct, copies = np.unique(hashes[hashes % span < _MOST_BITS], return_counts=True)
    return (distinct % span).astype(np.int64), copies


@kernel
def _hashes(
    indptr: Ints, columns: Ints, values: Floats, bits: NDArray[np.uint64], counted: Bools
) -> NDArray[np.uint64]:
    """The sum of SplitMix64 over each row's cells. Model files rely on it never changing."""
    hashes = np.empty(len(indptr) - 1, np.uint64)
    for i in range(len(hashes)):
        total = np.uint64(0)
        for cell in range(indptr[i], indptr[i + 1]):
            if values[cell] != 0 and counted[columns[cell]]:
                z = np.uint64(1) if np.isnan(values[cell]) else bits[cell]
                z += np.uint64(columns[cell] + 1) * np.uint64(0x9E3779B97F4A7C15)
                z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
                z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
                total += z ^ (z >> np.uint64(31))
        hashes[i] = total
    return hashes
