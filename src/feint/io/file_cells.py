"""What each format's reader gives: a batch of rows, with what only that reader knows of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import polars as pl


@dataclass(frozen=True)
class FileCells:
    frame: pl.DataFrame
    # By column, the text cells that the file holds as numbers. They have a point in any notation.
    numbers: Mapping[str, pl.Series] = field(default_factory=dict)
    problems: pl.Series | None = None  # why a row could not be read, where that is no error

    def take(self, rows: pl.Series) -> "FileCells":
        numbers = {name: typed.filter(rows) for name, typed in self.numbers.items()}
        problems = None if self.problems is None else self.problems.filter(rows)
        return FileCells(self.frame.filter(rows), numbers, problems)

    def written(self) -> pl.DataFrame:
        """The cells that were written as text, which alone can show a decimal mark."""
        typed = {name for name, cells in self.numbers.items() if cells.all()}
        frame = self.frame[:, [name for name in self.frame.columns if name not in typed]]
        mixed = (cells for cells in frame if cells.name in self.numbers)
        return _with(frame, [cells.set(self.numbers[cells.name], None) for cells in mixed])

    def with_decimal_commas(self) -> "FileCells":
        """The typed numbers, written as the text around them is."""
        columns = []
        for name, typed in self.numbers.items():
            cells = self.frame.get_column(name)
            columns.append(cells.str.replace(".", ",", literal=True).zip_with(typed, cells))
        return replace(self, frame=_with(self.frame, columns))


def _with(frame: pl.DataFrame, columns: list[pl.Series]) -> pl.DataFrame:
    return frame.with_columns(columns) if columns else frame
