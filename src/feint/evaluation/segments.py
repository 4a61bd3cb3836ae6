"""Rows grouped by a column's values, since totals hide attacks that are never inspected."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from feint.core.types import Bools, Floats, Ints
from feint.data.cells import as_text
from feint.evaluation.figures import Segment

MOST_SEGMENTS = 60


@dataclass(frozen=True)
class Segments:
    column: str
    cells: pl.Series

    def split(self, value: Floats, malicious: Floats | Bools) -> Iterator[tuple[Segment, Ints]]:
        """Each with its rows, by falling share of `value`. Past the most, the last are pooled."""
        frame = pl.DataFrame({"name": as_text(self.cells, self.column), "value": value})
        groups = (
            frame.with_row_index("rows")
            .group_by("name")
            .agg("rows", pl.col("value").sum(), pl.len())
            .sort(pl.col("value").round(12), "len", "name", descending=[True, True, False])
        )
        kept = groups.height if groups.height <= MOST_SEGMENTS else MOST_SEGMENTS - 1
        parts = [(groups["name"][k], 1, groups["rows"][k].to_numpy()) for k in range(kept)]
        if rest := groups.height - kept:
            parts.append((None, rest, np.concatenate(groups["rows"][kept:].to_numpy())))
        for name, count, rows in parts:
            segment: Segment = {
                "value": name,
                "values": count,
                "rows": len(rows),
                "share_of_value": float(value[rows].sum()),
                "attacks": int(malicious[rows].sum()),
            }
            yield segment, rows
