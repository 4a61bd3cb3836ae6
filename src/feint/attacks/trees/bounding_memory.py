"""The memory in which the branch and bound works."""

from typing import NamedTuple

import numpy as np

from feint.attacks.trees.choices import Prices
from feint.attacks.trees.sharing import Shares
from feint.core.types import Bools, Floats, Ints
from feint.scores.trees.score import Forest


class SearchNode(NamedTuple):
    """The one at hand, slot by slot."""

    state: Ints
    bottom: Ints  # the lowest level that it may still take
    top: Ints
    fixed_at: Ints  # the depth at which it was settled, or −1
    gain: Ints  # the greatest share of its levels
    taken: Bools  # by the knapsack


class Branches(NamedTuple):
    """The way from the root to the node at hand. The first three have an entry for each depth."""

    slot: Ints  # that is branched on
    bound_without: Ints  # of the child that leaves it as it is
    means: Floats  # what is left to spend
    bound_of: Ints  # of the child that takes each level
    reluctance: Ints  # as in `Prices`, and
    extra: Floats  # as in `Starts`, for each level in the row at hand


class BoundingMemory(NamedTuple):
    shares: Shares
    node: SearchNode
    branches: Branches

    @classmethod
    def of(cls, forest: Forest, prices: Prices) -> "BoundingMemory":
        levels, slots = len(prices.slot) + 1, len(prices.by_distance)
        bound_of, reluctance = np.zeros((2, levels), np.int64)
        slot, bound_without = np.zeros((2, slots + 1), np.int64)
        fixed_at, gain = np.zeros((2, slots), np.int64)
        state, bottom, top = np.zeros((3, slots), np.int32)
        means, extra = np.zeros(slots + 1), np.zeros(levels)
        return cls(
            Shares.of(forest, prices),
            SearchNode(state, bottom, top, fixed_at, gain, np.zeros(slots, bool)),
            Branches(slot, bound_without, means, bound_of, reluctance, extra),
        )
