"""The memory in which the branch and bound works."""

from typing import NamedTuple

import numpy as np

from feint.attacks.trees.choices import Prices
from feint.core.types import Bools, Floats, Ints
from feint.scores.trees.score import Forest


class Shares(NamedTuple):
    """Of the trees' gains, as they are handed out among single changes."""

    total: Ints  # each level's, summed over the trees
    parted: Bools  # whether a split within reach parts each level from the one before
    share: Ints  # each level's, in the tree at hand
    load: Ints  # the shares handed to each slot so far
    touched: Ints  # the slots with shares in the tree at hand
    changed: Ints  # the slots changed on the way to the node at hand
    stack: Ints
    stack_cost: Floats
    trail: Ints  # the ranges to restore on the way back up
    open_before: Ints  # how many levels under each one a change can lead to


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
        deepest = len(forest.edges) + len(forest.nodes) + 1
        total, share, bound_of, reluctance = np.zeros((4, levels), np.int64)
        changed, slot, bound_without = np.zeros((3, slots + 1), np.int64)
        load, fixed_at, gain = np.zeros((3, slots), np.int64)
        state, bottom, top = np.zeros((3, slots), np.int32)
        shares = Shares(
            total,
            np.zeros(levels, bool),
            share,
            load,
            np.zeros((slots, 2), np.int64),
            changed,
            np.empty((deepest, 6), np.int64),
            np.empty(deepest),
            np.empty((deepest, 3), np.int64),
            np.append(0, np.cumsum(prices.reluctance >= 0)),
        )
        means, extra = np.zeros(slots + 1), np.zeros(levels)
        return cls(
            shares,
            SearchNode(state, bottom, top, fixed_at, gain, np.zeros(slots, bool)),
            Branches(slot, bound_without, means, bound_of, reluctance, extra),
        )
