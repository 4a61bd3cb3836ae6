"""Values and made-up rows with which to question a model. None is a row of the user's."""

import numpy as np
import scipy.sparse as sp

from feint.core.types import Floats, Rows
from feint.data.levels import Levels
from feint.data.schema import Kind, Schema

_QUANTILES = np.linspace(0, 1, 7)
_PROBES = 128
_ROWS_READ = 4096
_FEW_COLUMNS = 64  # past these, a probe is as sparse as the rows are


def grid_levels(schema: Schema, rows: Rows) -> Levels:
    """For a number: the ends of its range, its usual value, and quantiles of the distinct ones."""
    sample = sp.csc_array(rows[:: max(1, rows.shape[0] // _ROWS_READ)])

    def split(j: int) -> tuple[Floats, Floats]:
        stored = sample.data[sample.indptr[j] : sample.indptr[j + 1]]
        ends = [schema.low[j], schema.high[j]]
        seen = np.unique(np.append(stored, ends))
        seen = seen[~np.isnan(seen)]
        if not len(seen):
            return np.empty(0), np.full(1, np.nan)
        usual = ends[0] if schema.usual is None else np.nan_to_num(schema.usual[j], nan=ends[0])
        values = np.unique([usual, *np.quantile(seen, _QUANTILES, method="nearest")])
        return values[:-1], values

    return Levels.divide(schema, split)


def probe_rows(levels: Levels, rows: Rows) -> Rows:
    """The usual row, and then that row with more and more of its columns set at random."""
    schema, random = levels.schema, np.random.default_rng(0)
    usual = np.zeros(schema.width) if schema.usual is None else schema.usual
    share = np.bincount(rows.indices, minlength=schema.width) / rows.shape[0]
    share = np.maximum(share, min(1.0, _FEW_COLUMNS / schema.width))
    share[schema.kinds == Kind.TEXT] = 0
    open_levels = np.flatnonzero(levels.reachable)
    first = np.searchsorted(open_levels, levels.start)
    probes = []
    for part in np.linspace(0, 1, _PROBES):
        row, columns = usual.copy(), np.flatnonzero(random.random(schema.width) < part * share)
        drawn = random.integers(first[columns], first[columns + 1])
        row[columns] = levels.typical[open_levels[drawn]]
        probes.append(sp.csr_array(row[None]))
    return sp.vstack(probes, format="csr")
