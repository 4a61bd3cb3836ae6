"""The changes that attackers make: by column, and a few rows' in full."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from feint.attacks.evasions import Evasions
from feint.core.types import Floats, Ints, Rows
from feint.data.edits import Edits, change_in_words
from feint.data.schema import Schema
from feint.evaluation.figures import ChangeFigures, EditFigures
from feint.game.moves import Moves
from feint.game.pricing import describe, move_in_words, price

_COLUMNS = 12
_SAMPLES = 6


def unchanged() -> ChangeFigures:
    return {"share_changed": 0.0, "mean_changes": None, "columns": []}


def evasions_in_words(moves: Moves, rows: Rows, edits: Edits, pieces: Ints) -> list[list[str]]:
    """Each row's changes: first what becomes of its amount, and then the others."""
    lowering = edits.column == moves.amount
    described, lowered = describe(moves, rows, edits.take(~lowering)), edits.take(lowering)
    if len(lowered.row):
        amounts = rows[lowered.row, lowered.column]
        for row, amount, size in zip(lowered.row, amounts, lowered.value, strict=True):
            described[row].insert(0, _payments_in_words(amount, size, pieces[row]))
    return described


def _payments_in_words(amount: float, size: float, pieces: int) -> str:
    for decimals in range(2, 17):  # as few as tell the size from the amount, and from nothing
        old, new = (np.format_float_positional(x, decimals, trim="-") for x in (amount, size))
        if new not in (old, "0"):
            break
    return (
        f"{'a payment' if pieces == 1 else f'{pieces} payments'} of {new} in place of one of {old}"
    )


@dataclass(frozen=True, eq=False)
class Changes:
    schema: Schema
    rows: Rows  # those attacked, as they stood
    value: Floats  # each one's share of the attacks
    edits: Edits
    moves: Moves | None = None  # None for deletions
    pieces: Ints | None = None  # in which each row's amount is sent

    @classmethod
    def of_evasions(
        cls, schema: Schema, rows: Rows, value: Floats, evasions: Evasions, moves: Moves
    ) -> "Changes":
        return cls(schema, rows, value, evasions.edits(), moves, evasions.pieces)

    @cached_property
    def _move(self) -> Ints:
        """For each changed cell, its move's place in `Moves.joint`, or −1."""
        if self.moves is None:
            return np.full(len(self.edits.row), -1)
        return price(self.moves, self.rows, self.edits).move

    @cached_property
    def _by_column(self) -> Floats:
        mass = self.value[self.edits.row]
        return np.bincount(self.edits.column, mass, self.schema.width).astype(np.float64)

    @cached_property
    def leading(self) -> list[int]:
        """The columns changed most."""
        order = np.argsort(-self._by_column, kind="stable")[:_COLUMNS]
        return order[self._by_column[order] > 0].tolist()

    @property
    def lockable(self) -> list[int]:
        """The leading columns but the amount, which no team can keep a sender from choosing."""
        return [j for j in self.leading if self.moves is None or j != self.moves.amount]

    def figures(self) -> ChangeFigures:
        row, joint = self.edits.row, self._move >= 0
        made = np.unique([row[joint], self._move[joint]], axis=1)[0]  # a move is one change
        counts = np.bincount(np.append(row[~joint], made), minlength=len(self.value))
        moved = float(self.value @ (counts > 0))
        return {
            "share_changed": moved,
            "mean_changes": float(self.value @ counts) / moved if moved else None,
            "columns": [
                {"column": self.schema.name(j), "share": float(self._by_column[j])}
                for j in self.leading
            ],
        }

    def typical_rows(self) -> Ints:
        """For each of the commonest sets of changed columns, the row that is worth most."""
        marks = np.random.default_rng(0).integers(1, 2**32, self.schema.width)
        sets = np.bincount(self.edits.row, marks[self.edits.column], len(self.value))
        moved = np.flatnonzero(sets)
        moved = moved[np.argsort(-self.value[moved], kind="stable")]
        _, first, which = np.unique(sets[moved], return_index=True, return_inverse=True)
        commonest = np.argsort(-np.bincount(which, self.value[moved]), kind="stable")
        return moved[first[commonest[:_SAMPLES]]]

    def of_row(self, row: int) -> list[EditFigures]:
        """The amount, then each move under its name, and then the cells that change alone."""
        own, old = self.edits.row == row, self.rows[[row]].toarray()[0]
        edits, move, amount = self.edits.take(own), self._move[own], None
        cells = list(zip(edits.column.tolist(), old[edits.column], edits.value, strict=True))
        figures: list[EditFigures] = []
        if self.moves is not None and self.pieces is not None:
            amount = self.moves.amount
            for cell in (cell for cell in cells if cell[0] == amount):
                text = _payments_in_words(cell[1], cell[2], self.pieces[row])
                figures.append({**self._of_cell(*cell), "text": text})
            for place in np.unique(move[move >= 0]).tolist():
                text = move_in_words(self.moves, place, list(compress(cells, move == place)))
                name = self.moves.joint[place].name
                figures.append({"column": name, "from": None, "to": None, "text": text})
        alone = compress(cells, (move < 0) & (edits.column != amount))
        return figures + [self._of_cell(*cell) for cell in alone]

    def _of_cell(self, column: int, old: float, new: float) -> EditFigures:
        return {
            "column": self.schema.name(column),
            "from": self._cell(column, old),
            "to": self._cell(column, new),
            "text": change_in_words(self.schema, column, old, new),
        }

    def _cell(self, column: int, value: float) -> str | float | None:
        if np.isnan(value):
            return None
        if column in self.schema.labels:
            return self.schema.labels[column][int(value)] if value >= 0 else "(unseen)"
        return float(value)
