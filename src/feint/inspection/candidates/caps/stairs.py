"""The logarithm of the amount, as the weights of a fine staircase of levels.

That keeps the score additive, so it is stored, explained and attacked like any other.
"""

import math
from dataclasses import replace

import numpy as np

from feint.core.types import Floats
from feint.data.levels import Levels
from feint.data.schema import Schema
from feint.scores.additive import AdditiveScore

# Round sizes, 1% to 2.5% apart, in hundredths of a power of ten.
_DIGITS = [*range(100, 200, 2), *range(200, 500, 5), *range(500, 1000, 10)]
_SMALLEST = 0.002  # this share of the payments is too small to be told apart
_MOST_DECADES = 12
_DOUBLINGS = 16  # past the largest amount seen
_WORTHLESS = 10.0  # how far a refund scores under the smallest payment


class Stairs:
    def __init__(self, schema: Schema, column: int, amounts: Floats, weight: Floats) -> None:
        self._schema, self._column, paid = schema, column, amounts > 0
        high = float(amounts.max())
        small = np.quantile(amounts[paid], _SMALLEST, method="inverted_cdf", weights=weight[paid])
        low = max(float(small) / 2, high / 10.0**_MOST_DECADES)
        powers = range(math.floor(math.log10(low)) - 2, math.floor(math.log10(high)))
        sizes = np.array([float(f"{digits}e{power}") for power in powers for digits in _DIGITS])
        sizes = sizes[np.searchsorted(sizes, low) : np.searchsorted(sizes, high) + 1]
        sizes = np.append(sizes, sizes[-1] * 2.0 ** np.arange(1, _DOUBLINGS + 1))
        self._top = np.concatenate([[0.0], sizes[:-1], [np.inf]])
        # A level counts as its largest size, which is the one that an attacker would send.
        self._logs = np.append(math.log(sizes[0]) - _WORTHLESS, np.log(sizes))

    def __call__(self, amounts: Floats) -> Floats:
        return self._logs[np.searchsorted(self._top, amounts)]

    def flattened(self, levels: Levels) -> Levels:
        """With one level for every amount, so that a regression learns nothing from it."""
        return self._with_tops(levels, np.full(1, np.inf))

    def added_to(self, score: AdditiveScore) -> AdditiveScore:
        """The score, which is over `flattened` levels, plus the logarithm of the amount."""
        first = score.levels.start[self._column]
        # A missing amount is worth nothing. But if the fit saw none, a blank is the most suspect.
        logs = np.append(self._logs, self._logs[0 if self._schema.missing[self._column] else -1])
        before, own, after = np.split(score.weights, [first, first + 2])
        weights = np.concatenate([before, own[0] + logs, after])
        return replace(score, levels=self._with_tops(score.levels, self._top), weights=weights)

    def _with_tops(self, levels: Levels, top: Floats) -> Levels:
        column, start = self._column, levels.start.copy()
        low, high = self._schema.low[column], self._schema.high[column]
        seen = (top >= low) & (np.append(-np.inf, top[:-1]) < high)
        typical = np.where(seen, np.minimum(top, high), np.nan)
        first, stop = start[column : column + 2].tolist()
        start[column + 1 :] += len(top) + 1 - (stop - first)
        return replace(
            levels,
            start=start,
            top=np.concatenate([levels.top[:first], top, [np.inf], levels.top[stop:]]),
            typical=np.concatenate(
                [levels.typical[:first], typical, [np.nan], levels.typical[stop:]]
            ),
        )
