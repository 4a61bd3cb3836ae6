"""Fitting a batch's inspections into a capacity, by priority sampling.

The policy draws a row when `u < q`. Its rank `u / q` is then uniform in [0, 1), and the lowest
ranks are kept. Given all other ranks, a row is kept with a chance that can be read off them, and
weighting by `q` times that chance is unbiased (Duffield, Lund and Thorup, 2007).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from feint.core.draws import uniforms
from feint.core.types import Bools, Floats, Ints
from feint.runtime.decide import DecisionBatch, Limit


class Rationed(NamedTuple):
    kept: Bools
    chance: Floats  # of each drawn row's being kept
    cut: float  # the first rank left out, or 1: the factor on every other row's probability


def ration(ranks: Floats, ties: Floats, capacity: int) -> Rationed:
    """Keep `capacity` of the drawn rows.

    The rows of a unit have one rank, which must be uniform and independent of which rows were
    drawn. `ties` are uniform too, and choose among the rows of the unit that fits only in part.
    """
    count = len(ranks)
    if count <= capacity:
        return Rationed(np.ones(count, bool), np.ones(count), 1.0)
    order = np.lexsort((ties, ranks))
    ranks = ranks[order]
    _, firsts, unit, sizes = np.unique(ranks, True, True, True)
    sizes = sizes[: unit[capacity - 1] + 1]  # of the units that have a row kept

    # A row with m of its own unit ahead of it is kept if fewer than `capacity - m` rows of other
    # units are. Its chance is the rank of the rival that makes them so many, averaged over m.
    owner = np.repeat(np.arange(len(sizes)), np.minimum(sizes, capacity))
    rival = capacity - 1 - (np.arange(len(owner)) - firsts[owner])
    rival += sizes[owner] * (rival >= firsts[owner])
    means = np.bincount(owner, np.append(ranks, 1.0)[np.minimum(rival, count)]) / sizes

    cut = float(ranks[capacity])
    kept, chance = np.zeros(count, bool), np.full(count, cut)
    kept[order[:capacity]], chance[order[:capacity]] = True, means[unit[:capacity]]
    return Rationed(kept, chance, cut)


class Shortlist:
    """Those of any number of drawn rows that can matter to `ration`: the first units by rank."""

    def __init__(self, capacity: int) -> None:
        self.offered = 0
        self._units = capacity + 1
        self._rows = pl.DataFrame(
            schema={"place": pl.Int64, "rank": pl.Float64, "tie": pl.Float64, "event": pl.String}
        )

    def add(self, places: Ints, ranks: Floats, ties: Floats, events: pl.Series | None) -> None:
        """Of rows that name the same one of `events`, only the first counts."""
        self.offered += len(places)
        parts = places, ranks, ties, [None] * len(places) if events is None else events
        rows = pl.concat([self._rows, pl.DataFrame(parts, self._rows.schema, orient="col")])
        if events is not None:
            rows = rows.filter(pl.col("event").is_first_distinct())
        self._rows = rows.filter(pl.col("rank").rank("dense") <= self._units)

    def ration(self, capacity: int) -> tuple[Ints, Rationed]:
        """The rows' places, and their lot within this capacity or a smaller one."""
        places, ranks, ties = (self._rows[name].to_numpy() for name in ("place", "rank", "tie"))
        return places, ration(ranks, ties, capacity)


def rank_rows(
    drawn: DecisionBatch,
    rows: Ints,
    ids: pl.Series | None,
    units: pl.Series | None,
    key: str | None,
) -> tuple[Floats, Floats]:
    """The ranks and ties of these drawn `rows` of a batch."""
    ids = None if ids is None else ids.gather(rows)
    ranks = drawn.draws[rows] / drawn.policy_probability[rows]
    if units is not None:  # a unit's rows differ in u / q, but must share their rank
        ranks = uniforms(len(rows), ids, f"{key}\0rank", units.gather(rows))
    return ranks, uniforms(len(rows), ids, None if ids is None or key is None else f"{key}\0tie")


def priority_limit(places: Ints, rationed: Rationed, first: int) -> Limit:
    """For the batch that starts at the place `first`, once the whole input has been rationed."""

    def limit(drawn: DecisionBatch) -> DecisionBatch:
        count = len(drawn.draws)
        here = rationed.kept & (places >= first) & (places < first + count)
        factor, inspect = np.full(count, rationed.cut), np.zeros(count, bool)
        factor[places[here] - first], inspect[places[here] - first] = rationed.chance[here], True
        used = drawn.policy_probabilities * factor[:, None]
        return replace(drawn, probabilities=used, chosen=1 - inspect)

    return limit
