"""The stored form of what a fit observed: one-hot groups, decimals and what moves copy."""

import numpy as np
import scipy.sparse as sp

from feint.core.errors import require
from feint.core.types import Ints, Rows
from feint.data.observed import Observed, OneHot
from feint.data.schema import Kind
from feint.model_file.container import State, array


def observed_state(observed: Observed) -> State:
    return {
        "one_hot": [
            {"name": group.name, "columns": group.columns, "complete": group.complete}
            for group in observed.one_hot
        ],
        "decimals": observed.decimals,
        "combinations": [
            {
                "columns": columns,
                "ends": rows.indptr.astype(np.int64),
                "places": rows.indices.astype(np.int32),
                "values": rows.data,
            }
            for columns, rows in observed.combinations.items()
        ],
    }


def read_observed(state: State | None, kinds: Ints) -> Observed:
    """`kinds` are those of the user's own columns."""
    if state is None:
        return Observed()
    groups = tuple(
        OneHot(group["name"], _columns(group, len(kinds)), bool(group["complete"]))
        for group in state["one_hot"]
    )
    flags = [j for group in groups for j in group.columns]
    require(len(set(flags)) == len(flags) and (kinds[flags] == Kind.FLAG).all(), "one_hot")
    require(all(type(group.name) is str for group in groups), "one_hot")
    decimals = None
    if state["decimals"] is not None:
        decimals = array(state, "decimals", np.int32, len(kinds))
        require(((decimals >= 0) & (decimals <= 300)).all(), "decimals")
    combinations = {_columns(own, len(kinds)): _rows(own) for own in state["combinations"]}
    return Observed(groups, decimals, combinations)


def _columns(state: State, width: int) -> tuple[int, ...]:
    columns = state["columns"]
    require(columns and all(type(j) is int and 0 <= j < width for j in columns), "columns")
    require(columns == sorted(set(columns)), "columns")
    return tuple(columns)


def _rows(state: State) -> Rows:
    ends, places = array(state, "ends", np.int64), array(state, "places", np.int32)
    values = array(state, "values", np.float64, len(places))
    require(len(ends) > 1 and ends[-1] == len(places) and not np.isinf(values).any(), "values")
    rows = sp.csr_array((values, places, ends), (len(ends) - 1, len(state["columns"])), copy=True)
    rows.check_format()
    require(rows.has_canonical_format, "places")
    return rows
