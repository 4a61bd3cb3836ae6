"""Fitting the rows that drew an action into its capacity, by priority sampling.

Each drawn row has a *luck*, uniform in [0, 1): the place of its draw within the action's part. Its
rank rises with its luck, and the lowest ranks are kept. Given all other ranks, a row is kept with a
chance that can be read off them, and weighting by its probability times that chance is unbiased
(Duffield, Lund and Thorup, 2007).

A row's *firmness* is the share of its probability that a smaller policy would keep. Luck below that
ranks in [−1, 0), and the rest in [0, 1). The override's rows rank below −1.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from feint.core.types import Bools, Floats, Ints

OVERRIDDEN = 2.0  # the firmness of a row at or above the override


class Rationed(NamedTuple):
    kept: Bools
    chance: Floats  # of each drawn row's being kept
    cut: float  # the first rank left out, or 1. It gives every other row's chance


def rank_of(luck: Floats, firmness: Floats) -> Floats:
    firm = luck < firmness
    ranks = (luck - firmness) / np.where(firm, firmness, 1 - firmness)
    return np.where(firmness == OVERRIDDEN, luck - 2, ranks)


def chance_below(rank: Floats | float, firmness: Floats) -> Floats:
    """That a drawn row ranks below `rank`."""
    share = firmness + np.maximum(rank, -1) * np.where(rank < 0, firmness, 1 - firmness)
    share = np.where(firmness == OVERRIDDEN, np.minimum(rank + 2, 1), share)
    return np.where(rank < 1, share, 1.0)


def ration(luck: Floats, firmness: Floats, ties: Floats, capacity: int) -> Rationed:
    """Keep `capacity` of the drawn rows.

    The rows of a unit have one luck, which must be independent of which rows were drawn. Whatever
    it is, they rank in order of firmness. `ties` are uniform too, and order those of one firmness.
    """
    count = len(luck)
    if count <= capacity:
        return Rationed(np.ones(count, bool), np.ones(count), 1.0)
    ranks = rank_of(luck, firmness)
    order = np.lexsort((ties, ranks))
    ranks, firmness = ranks[order], firmness[order]

    # Each row's count of its own unit's rows ahead of it, and of other units' rows.
    unit = np.unique(luck[order], return_inverse=True)[1]
    places = np.argsort(unit, kind="stable")
    starts = np.searchsorted(unit[places], unit)
    own = np.argsort(places) - starts
    others = np.arange(count) - own

    # A row with m of its own unit ahead of it is kept if fewer than `capacity - m` rows of other
    # units are. Its chance is that of ranking below the rival that makes them so many.
    rival = capacity - 1 - own
    ends = np.searchsorted((unit * count + others)[places], unit * count + rival, "right")
    rival_ranks = np.append(ranks, 1.0)[np.clip(rival + ends - starts, 0, count)]
    chances = np.where(rival < 0, 0.0, chance_below(rival_ranks, firmness))
    tied = np.unique(ranks, return_inverse=True)[1]  # their m is left to chance
    chances = (np.bincount(tied, chances) / np.bincount(tied))[tied]

    cut = float(ranks[capacity])
    if ranks[capacity - 1] < -1:  # the override's rows leave no place, whatever the others' luck
        cut = min(cut, -1.0)
    chances[capacity:] = chance_below(cut, firmness[capacity:])
    back = np.argsort(order)
    return Rationed(back < capacity, chances[back], cut)


class Shortlist:
    """Those of any number of drawn rows that can matter to `ration`: the first units by rank."""

    def __init__(self, capacity: int) -> None:
        self.offered = 0
        self._capacity = capacity
        figures = dict.fromkeys(("luck", "firmness", "tie", "rank"), pl.Float64)
        self._rows = pl.DataFrame(schema={"place": pl.Int64} | figures)

    def add(self, places: Ints, luck: Floats, firmness: Floats, ties: Floats) -> None:
        self.offered += len(places)
        parts = places, luck, firmness, ties, rank_of(luck, firmness)
        rows = pl.concat([self._rows, pl.DataFrame(parts, self._rows.schema, orient="col")])
        firsts = rows.group_by("luck").agg(pl.col("rank").min())["rank"].sort()
        if len(firsts) > self._capacity:
            rows = rows.filter(pl.col("rank") <= firsts[self._capacity])
        self._rows = rows

    def ration(self) -> tuple[Ints, Rationed]:
        """The rows' places, and their lot."""
        places, luck, firmness, ties, _ = (column.to_numpy() for column in self._rows)
        return places, ration(luck, firmness, ties, self._capacity)
