"""One-hot groups as parities see them: each is one more column, whose levels are its states."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from feint.core.errors import InputError
from feint.core.types import Ints
from feint.game.joint import JointMove
from feint.game.moves import Moves
from feint.scores.parities import Cells, Parities, distinct


class GroupStates(NamedTuple):
    move: JointMove
    places: Ints  # of the group's columns that the parities read
    cells: Cells  # of each state, at those places
    outcome: Ints  # of the move, which leads to each state; −1 if none does
    first: int  # the level of the first state, after all those of the columns


def require_parity_moves(moves: Moves) -> None:
    named = [f"the move {move.name!r}" for move in moves.joint if not move.one_hot]
    if named or moves.per_unit.any():
        what = named[0] if named else "per_unit"
        raise InputError(
            f"A policy on the parity basis cannot face {what}. Use the score basis, or take that "
            "out of the threat."
        )


def with_groups(
    parities: Parities, moves: Moves, cells: Cells
) -> tuple[Cells, list[GroupStates], bool]:
    """The cells with a column for each group, those groups, and whether that is all of them.

    A group with a locked or one-way column is left out, since what is open to a row then depends on
    cells that the parities do not read.
    """
    groups, states, first, whole = [], [], len(parities.own_levels), True
    for move in moves.joint:
        if not len(places := np.flatnonzero(np.isin(parities.columns, move.columns))):
            continue
        if len(moves.restricted(move)):
            whole = False
            continue
        own, count = move.outcomes, move.outcomes.shape[0]
        parts = own.data, move.columns[own.indices], own.indptr
        led_to = parities.cells(sp.csr_array(parts, (count, moves.schema.width)))
        kinds, which = distinct(np.vstack([led_to[:, places], cells[:, places]]))
        outcome = np.full(len(kinds), -1)
        outcome[which[:count]] = np.arange(count)
        groups.append(GroupStates(move, places, kinds, outcome, first))
        states.append(first + which[count:])
        first += len(kinds)
    return np.column_stack([cells, *states]).astype(np.int32) if groups else cells, groups, whole
