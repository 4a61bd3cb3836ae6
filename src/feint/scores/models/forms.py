"""Rows, turned back into the table that a user's model takes."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse as sp
from numpy.typing import NDArray

from feint.core.types import Floats, Rows
from feint.data import inputs
from feint.data.edits import Edits
from feint.data.rows import strings_of
from feint.data.schema import Schema
from feint.data.texts import Text

GAPS = {"nan": np.nan, "none": None, "empty": ""}


@dataclass(frozen=True)
class Form:
    container: str
    types: tuple[str, ...] = ()  # of a frame's columns
    gap: str = "nan"  # what stands for a missing category

    @classmethod
    def of(cls, X: Any, schema: Schema) -> "Form":
        """The form in which the user gave `X`."""
        if not inputs.is_frame(X):
            bare = inputs.bare_texts(X) is not None
            return cls("texts" if bare else "sparse" if sp.issparse(X) else "array")
        types = list(map(_type, X.dtypes))
        if schema.inputs is not None:
            types = [types[j] for j in inputs.positions(list(map(str, X.columns)), schema.inputs)]
        return cls("pandas" if inputs.is_pandas(X) else "polars", tuple(types))

    def table(self, rows: Rows, schema: Schema) -> Any:
        if self.container == "sparse":
            return sp.csr_matrix(rows)  # which more libraries take than the array
        if self.container == "array" and not schema.labels and not schema.texts:
            return rows.toarray()
        columns = self._columns(rows, schema)
        if self.container == "texts":
            return columns[0]
        if self.container == "array":
            return np.column_stack([cells.astype(object) for cells in columns])
        frame = _pandas if self.container == "pandas" else _polars
        return frame(columns, self.types, schema)

    def _columns(self, rows: Rows, schema: Schema) -> list[NDArray[Any]]:
        cells, strings = rows[:, : schema.input_width].toarray(order="F"), strings_of(rows)
        strings = pl.Series(dtype=pl.String) if strings is None else strings
        columns = list(cells.T)
        for j, labels in schema.labels.items():
            codes = np.nan_to_num(cells[:, j], nan=len(labels)).astype(int)
            columns[j] = np.array([*labels, GAPS[self.gap]], dtype=object)[np.maximum(codes, 0)]
            columns[j][codes < 0] = strings.gather(-codes[codes < 0] - 1).to_list()
        for text in schema.texts:
            columns[text.column] = _texts(text, rows, cells[:, text.column], strings)
        return columns


def ask(model: Any, method: str, table: Any) -> Any:
    with warnings.catch_warnings():  # the columns were already matched by name
        warnings.filterwarnings("ignore", "X (does not have valid|has) feature names")
        warnings.filterwarnings("ignore", "Found unknown categories")
        return getattr(model, method)(table)


def _type(dtype: Any) -> str:
    if isinstance(dtype, pl.DataType):
        if dtype in (pl.Categorical, pl.Enum):
            return "category"
        return "truth" if dtype == pl.Boolean else "whole" if dtype.is_integer() else "plain"
    if dtype.name == "category":
        return "category"
    return {"b": "truth", "i": "whole", "u": "whole"}.get(dtype.kind, "plain")


def _typed(cells: NDArray[Any], kind: str) -> NDArray[Any]:
    """Numbers in the type that they came in, where that still holds them."""
    if cells.dtype == object or kind == "plain":
        return cells
    with np.errstate(invalid="ignore"):
        narrow = cells.astype(bool if kind == "truth" else np.int64)
    return narrow if (narrow == cells).all() else cells


def _pandas(columns: list[NDArray[Any]], types: tuple[str, ...], schema: Schema) -> Any:
    import pandas as pd

    made = {}
    for j, (cells, kind) in enumerate(zip(columns, types, strict=True)):
        own = pd.Series(_typed(cells, kind), dtype=object if cells.dtype == object else None)
        if kind == "category" and j in schema.categories:
            seen = schema.labels.get(j, _typed(schema.categories[j], kind))
            own = own.where(own.isin(seen)).astype(pd.CategoricalDtype(seen))
        made[schema.name(j)] = own
    return pd.DataFrame(made, copy=False)


def _polars(columns: list[NDArray[Any]], types: tuple[str, ...], schema: Schema) -> pl.DataFrame:
    made = []
    for j, (cells, kind) in enumerate(zip(columns, types, strict=True)):
        name = str(schema.name(j))
        if cells.dtype == object:
            texts = [cell if isinstance(cell, str) else None for cell in cells]
            made.append(pl.Series(name, texts, pl.Categorical if kind == "category" else pl.String))
        else:
            made.append(pl.Series(name, _typed(cells, kind), nan_to_null=True))
    return pl.DataFrame(made)


def _texts(text: Text, rows: Rows, places: Floats, strings: pl.Series) -> NDArray[Any]:
    """Each row's own text, rewritten where its words have changed."""
    used, which = np.unique(places.astype(int), return_inverse=True)
    distinct = strings.gather(pl.Series(used - 1).replace(-1, None)).fill_null("")
    words = sp.csr_array(rows[:, text.first : text.span.stop])
    changed = (words.sign() - text.rows(distinct)[which].sign()).tocoo()
    edits = Edits(changed.row, changed.col + text.first, np.maximum(changed.data, 0))
    texts = np.array(distinct.to_list(), dtype=object)[which]
    edited, new = edits.rewritten(text, distinct.gather(which))
    texts[edited] = new
    return texts
