"""The memory in which the beam search works."""

from typing import NamedTuple

import numpy as np

from feint.attacks.trees.choices import Prices
from feint.attacks.trees.sweeping import Walk
from feint.core.types import Floats, Ints
from feint.scores.trees.score import Forest


class Evasion(NamedTuple):
    """The one at hand, slot by slot."""

    state: Ints
    bottom: Ints  # the lowest level that one more change could give it
    top: Ints
    allowed: Floats  # what a level may cost on top of the slot's cheapest
    best_level: Ints  # other than the row's own, or −1
    best_step: Ints  # the effect of that level on the score


class LevelTable(NamedTuple):
    reluctance: Ints  # as in `Prices`, but for the evasion at hand
    extra: Floats  # as in `Starts`, for the row at hand
    steps: Ints  # the rise of the score from each level's predecessor to that level
    rises: Ints  # for the varying levels, the sum of those


class Layer(NamedTuple):
    """The evasions with the same number of changes."""

    changes: Ints  # their new levels, for this layer and the next in turn
    spent: Floats
    score: Ints
    tag: Ints


class BeamOffers(NamedTuple):
    """The evasions that may enter the next layer: a `parent` in this one, and one more change."""

    parent: Ints
    level: Ints
    tag: Ints
    cost: Floats
    score: Ints
    heap: Ints  # of their places, by score


class BeamMemory(NamedTuple):
    walk: Walk
    evasion: Evasion
    table: LevelTable
    layer: Layer
    offers: BeamOffers

    @classmethod
    def of(cls, forest: Forest, prices: Prices, width: int) -> "BeamMemory":
        slots, levels, room = len(prices.by_distance), len(prices.slot), 4 * width
        most_offers = room * (slots + len(prices.varying))

        def ints(*shape: int) -> Ints:
            return np.empty(shape, np.int64)

        state, bottom, top = np.empty((3, slots), np.int32)
        parent, level, tag, score, heap = ints(5, most_offers)
        return cls(
            Walk.of(forest, slots),
            Evasion(state, bottom, top, np.zeros(slots), ints(slots), ints(slots)),
            LevelTable(
                ints(levels), np.zeros(levels), np.zeros(levels + 1, np.int64), ints(levels)
            ),
            Layer(
                ints(2, room, min(prices.most_changes, slots) + 1), np.empty(room), *ints(2, room)
            ),
            BeamOffers(parent, level, tag, np.empty(most_offers), score, heap),
        )
