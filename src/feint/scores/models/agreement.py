"""Comparing a score with what the user's model itself says of the user's own table."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from feint.core.types import Floats, Rows
from feint.data import inputs
from feint.data.schema import Schema
from feint.scores.models.forms import Form, take

_MOST_ROWS, _MOST_CELLS = 100_000, 1 << 24
_TOLERANCE = 1e-4  # XGBoost adds its leaves in single precision


@dataclass(frozen=True, eq=False)
class Witness:
    """Some of the user's rows, both as feint has read them and as the model takes them."""

    schema: Schema
    form: Form
    rows: Rows
    table: Any  # None where the user's own is not one for the model

    @classmethod
    def of(cls, X: Any, schema: Schema, rows: Rows, form: Form) -> "Witness":
        width = 1 if form.container == "sparse" else schema.input_width
        most = np.clip(_MOST_CELLS // width, 100, _MOST_ROWS)
        taken = np.arange(rows.shape[0]) % -(-rows.shape[0] // most) == 0
        rows = rows if taken.all() else rows[np.flatnonzero(taken)]
        return cls(schema, form, rows, _as_trained(take(X, taken), schema, form))

    def disagreement(self, ours: Floats, theirs: Callable[[Any], Floats], name: str) -> str | None:
        """How the scores differ from `theirs`, on the first table that the model takes."""
        for table in self._tables():
            try:
                own = theirs(table)
            except Exception:  # the model is the user's, and may raise anything
                continue
            wrong = ~np.isclose(ours, own, rtol=_TOLERANCE, atol=_TOLERANCE)
            if not wrong.any():
                return None
            return (
                f"feint's reading of the {name} differs from the model's own scores on "
                f"{wrong.sum():,} of {len(own):,} rows, by up to {np.abs(ours - own).max():.2g}, "
                f"so a policy on it would mislead. {_advice(table)}"
            )
        return None

    def _tables(self) -> Iterator[Any]:
        if self.table is not None:
            yield self.table
        with suppress(ImportError):  # a booster's file can be read without pandas
            yield self.form.table(self.rows, self.schema)


def _as_trained(X: Any, schema: Schema, form: Form) -> Any:
    """The model's columns of `X`. Where it was fitted to a frame's categories, they are such."""
    if not inputs.is_frame(X):
        # The order in memory changes how sums round, and so on which side of a split they fall.
        return None if form.framed else np.ascontiguousarray(X) if type(X) is np.ndarray else X
    if not set(schema.inputs or ()) <= set(X.columns):
        return None
    X = X if schema.inputs is None else X[list(schema.inputs)]
    if form.container == "texts":
        return X[X.columns[0]]
    given = Form.of(X, schema)
    if given.container == "polars":  # as files are read; its types and gaps are not pandas'
        return X if form.container == "polars" else None
    plain = [X.columns[j] for j in form.categories if j not in given.categories]
    return X.astype(dict.fromkeys(plain, "category"))


def _advice(table: Any) -> str:
    if sp.issparse(table) and (table.data == 0).any():
        return (
            "The matrix stores zeros, which the model tells from absent cells and feint does not. "
            "Train the model on a dense array, or call eliminate_zeros() first."
        )
    return (
        "Give the columns the types and the gaps that it was trained on, or put their preparation "
        "in a pipeline before it."
    )
