"""Rows, turned back into the table that a user's model takes."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse as sp
from numpy.typing import NDArray

from feint.core.types import Bools, Floats, Rows
from feint.data import inputs
from feint.data.edits import Edits
from feint.data.rows import strings_of
from feint.data.schema import Kind, Schema
from feint.data.texts import Text

GAPS = {"nan": np.nan, "none": None, "empty": ""}
# scikit-learn computes in single precision where every column has one of these types.
NARROW = "float16", "float32", "int8", "int16", "uint8", "uint16"
_CODES = "bool", "int8", "int16", "int32", "uint8", "uint16", "uint32", "uint64"
TYPES = {"plain", "whole", "truth", "category", *NARROW, *(f"category:{own}" for own in _CODES)}


@dataclass(frozen=True)
class Form:
    container: str
    types: tuple[str, ...] = ()  # of a frame's columns, or the one of a matrix if it is narrow
    gap: str = "nan"  # what stands for a missing category

    @classmethod
    def of(cls, X: Any, schema: Schema) -> "Form":
        """The form in which the user gave `X`."""
        if not inputs.is_frame(X):
            bare = inputs.bare_texts(X) is not None
            narrow = (name,) if (name := str(getattr(X, "dtype", ""))) in NARROW[:2] else ()
            return cls("texts" if bare else "sparse" if sp.issparse(X) else "array", narrow)
        types = list(map(_type, X.dtypes))
        if schema.inputs is not None:
            types = [types[j] for j in inputs.positions(list(map(str, X.columns)), schema.inputs)]
        return cls("pandas" if inputs.is_pandas(X) else "polars", tuple(types))

    @property
    def framed(self) -> bool:
        return self.container in ("pandas", "polars")

    @property
    def categories(self) -> list[int]:
        return [j for j, kind in enumerate(self.types) if kind.startswith("category")]

    def type_of(self, column: int) -> str:
        return self.types[column if self.framed else 0] if self.types else "plain"

    def table(self, rows: Rows, schema: Schema) -> Any:
        if self.container == "sparse":
            matrix = sp.csr_matrix(rows)  # which more libraries take than the array
            matrix.data = _typed(matrix.data, self.type_of(0))
            return matrix
        if self.container == "array" and not schema.labels and not schema.texts:
            return _typed(rows.toarray(), self.type_of(0))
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


def take(table: Any, rows: Bools) -> Any:
    if rows.all():
        return table
    if isinstance(table, pl.DataFrame | pl.Series):
        return table.filter(rows)
    if sp.issparse(table):
        return table.tocsr()[rows]
    if hasattr(table, "iloc"):
        return table.iloc[rows]
    return np.asarray(table, dtype=object if isinstance(table, list | tuple) else None)[rows]


def category_type(values: Any) -> str:
    """The type of a column with these categories."""
    kind = f"category:{np.asarray(values).dtype}"
    return kind if kind in TYPES else "category"


def _type(dtype: Any) -> str:
    if (name := str(dtype).lower()) in NARROW:
        return name
    if isinstance(dtype, pl.DataType):
        if dtype in (pl.Categorical, pl.Enum):
            return "category"
        return "truth" if dtype == pl.Boolean else "whole" if dtype.is_integer() else "plain"
    if dtype.name == "category":
        return category_type(dtype.categories)
    return {"b": "truth", "i": "whole", "u": "whole"}.get(dtype.kind, "plain")


def _typed(cells: NDArray[Any], kind: str) -> NDArray[Any]:
    """Numbers in the type that they came in, where that still holds them."""
    if cells.dtype == object or kind == "plain":
        return cells
    dtype = {"truth": "bool", "whole": "int64", "category": "int64"}.get(kind, kind.split(":")[-1])
    with np.errstate(invalid="ignore", over="ignore"):
        narrow = cells.astype(dtype)
        if narrow.dtype.kind == "f" or (narrow == cells).all():
            return narrow
        return cells.astype(np.float32) if kind in NARROW else cells


def _pandas(columns: list[NDArray[Any]], types: tuple[str, ...], schema: Schema) -> Any:
    import pandas as pd

    made = {}
    for j, (cells, kind) in enumerate(zip(columns, types, strict=True)):
        own = pd.Series(_typed(cells, kind), dtype=object if cells.dtype == object else None)
        if kind.startswith("category") and (j in schema.categories or schema.kinds[j] == Kind.FLAG):
            values = schema.categories.get(j, np.array([0.0, 1.0]))
            seen = schema.labels.get(j, _typed(values, kind))
            codes = pd.Index(schema.labels.get(j, values)).get_indexer(cells)
            own = pd.Series(pd.Categorical.from_codes(codes, seen))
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
