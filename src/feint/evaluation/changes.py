"""The changes that attackers make: by column, and a few rows' in full."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from feint.core.types import Floats, Ints, Rows
from feint.data.edits import Edits, change_in_words
from feint.data.schema import Schema
from feint.evaluation.figures import ChangeFigures, EditFigures

_COLUMNS = 12
_SAMPLES = 6


def unchanged() -> ChangeFigures:
    return {"share_changed": 0.0, "mean_changes": None, "columns": []}


@dataclass(frozen=True, eq=False)
class Changes:
    schema: Schema
    rows: Rows  # those attacked, as they stood
    value: Floats  # each one's share of the attacks
    edits: Edits

    @cached_property
    def _by_column(self) -> Floats:
        mass = self.value[self.edits.row]
        return np.bincount(self.edits.column, mass, self.schema.width).astype(np.float64)

    @cached_property
    def leading(self) -> list[int]:
        """The columns changed most."""
        order = np.argsort(-self._by_column, kind="stable")[:_COLUMNS]
        return order[self._by_column[order] > 0].tolist()

    def figures(self) -> ChangeFigures:
        counts = np.bincount(self.edits.row, minlength=len(self.value))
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
        own, old = self.edits.row == row, self.rows[[row]].toarray()[0]
        cells = zip(self.edits.column[own].tolist(), self.edits.value[own].tolist(), strict=True)
        return [
            {
                "column": self.schema.name(j),
                "from": self._cell(j, old[j]),
                "to": self._cell(j, new),
                "text": change_in_words(self.schema, j, old[j], new),
            }
            for j, new in cells
        ]

    def _cell(self, column: int, value: float) -> str | float | None:
        if np.isnan(value):
            return None
        if column in self.schema.labels:
            return self.schema.labels[column][int(value)] if value >= 0 else "(unseen)"
        return float(value)
