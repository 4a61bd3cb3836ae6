"""Arrays, sparse matrices and frames, brought to one of two forms."""

import datetime
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse as sp
from numpy.typing import NDArray

from feint.core.errors import InputError, listed, suggestion
from feint.core.types import Bools, Rows
from feint.data.nesting import parents, unnested

EXACT = 2**53  # beyond it, neighbouring integers are one float


@dataclass(frozen=True)
class InputTable:
    """A user's table: a matrix where it was all numbers, and otherwise a series a column."""

    data: Rows | list[pl.Series]
    shape: tuple[int, int]
    names: tuple[str, ...] | None
    categorical: frozenset[int] = frozenset()  # columns whose type marks them so
    bare: bool = False  # whether it was just a sequence of texts
    left_out: tuple[str, ...] = ()  # the table's other columns

    def name(self, column: int) -> str | int:
        return column if self.names is None else self.names[column]

    def take(self, rows: Bools) -> "InputTable":
        data = self.data
        taken = [cells.filter(rows) for cells in data] if isinstance(data, list) else data[rows]
        return replace(self, data=taken, shape=(int(rows.sum()), self.shape[1]))


def is_pandas(X: object) -> bool:
    return "pandas" in sys.modules and isinstance(X, sys.modules["pandas"].DataFrame)


def is_frame(X: object) -> bool:
    return isinstance(X, pl.DataFrame) or is_pandas(X)


def column_names(X: Any) -> tuple[str, ...] | None:
    if is_frame(X) and any(isinstance(name, str) for name in X.columns):
        return tuple(str(name) for name in X.columns)
    return None


def positions(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """Where each wanted column stands among `names`."""
    counts = Counter(names)
    if absent := [name for name in wanted if name not in counts]:
        taken = set(wanted)
        spare = [name for name in names if name not in taken]
        hint = suggestion(absent[0], spare, "The table has instead") if spare else "Add it."
        others = f" Also missing: {listed(absent[1:])}." if absent[1:] else ""
        raise InputError(f"There is no column {absent[0]!r}. {hint}{others}")
    if repeated := [name for name in wanted if counts[name] > 1]:
        raise InputError(f"More than one column is named {repeated[0]!r}. Rename one.")
    place = {name: index for index, name in enumerate(names)}
    return [place[name] for name in wanted]


def read(X: Any, wanted: Sequence[str] | None = None) -> InputTable:
    """`X` as a source. From a frame with names, only the `wanted` columns, in that order."""
    if isinstance(X, pl.LazyFrame):
        raise InputError("X is a LazyFrame. Call .collect() on it first.")
    if (texts := bare_texts(X)) is not None:
        return InputTable([texts], (len(texts), 1), None, bare=True)
    if not is_frame(X):
        return _read_matrix(X)
    X = flat(X, wanted or ())
    names = column_names(X)
    if names is not None:
        wanted = names if wanted is None else tuple(wanted)
        chosen = positions(names, wanted)
        X, names = X.iloc[:, chosen] if is_pandas(X) else X[:, chosen], tuple(wanted)
    if X.shape[1] == 0:
        raise InputError("The table has no columns to learn from.")
    if isinstance(X, pl.DataFrame):
        return InputTable(X.get_columns(), X.shape, names)
    pandas = sys.modules["pandas"]
    if all(isinstance(kind, pandas.SparseDtype) and kind.fill_value == 0 for kind in X.dtypes):
        return InputTable(_canonical(X.sparse.to_coo()), X.shape, names)
    categorical = frozenset(j for j, kind in enumerate(X.dtypes) if kind.name == "category")
    return InputTable([_from_pandas(cells) for _, cells in X.items()], X.shape, names, categorical)


def flat(X: Any, wanted: Sequence[str] = ()) -> Any:
    """A frame with its nested values as dotted columns, but for those that are `wanted` whole."""
    if isinstance(X, pl.DataFrame):
        return unnested(X, set(wanted))
    if column_names(X) is None:
        return X
    pandas, closed = sys.modules["pandas"], set(wanted) - parents(wanted)
    for j, kind in reversed(list(enumerate(X.dtypes))):
        name = str(X.columns[j])
        if kind.kind not in "OV" or name in closed:
            continue
        cells = X.iloc[:, j]
        if len(cells) and isinstance(cells.iloc[cells.notna().argmax()], dict):
            if not all(isinstance(cell, dict) for cell in cells.dropna()):
                continue
            objects = [cell if isinstance(cell, dict) else {} for cell in cells]
            fields = pandas.DataFrame(objects, X.index, dtype=object).add_prefix(f"{name}.")
            before = X.iloc[:, : j + (name in wanted)]
            X = pandas.concat([before, flat(fields, wanted), X.iloc[:, j + 1 :]], axis=1)
    return X


def bare_texts(X: Any) -> pl.Series | None:
    """`X` as a column, if it is a flat sequence of strings, such as a text pipeline takes."""
    if isinstance(X, pl.Series):
        return X if X.dtype == pl.String else None
    if not isinstance(X, list | tuple) and (sp.issparse(X) or getattr(X, "ndim", None) != 1):
        return None
    if not any(isinstance(cell, str) for cell in X):
        return None
    cells = np.fromiter(X, object, len(X))
    return _as_strings(cells, missing_objects(cells))


def _read_matrix(X: Any) -> InputTable:
    from sklearn.utils import check_array  # slow to import, and frames do without it

    if isinstance(X, list | tuple):
        X = np.array(X, dtype=object)  # or one text cell would turn every number into text
    X = check_array(
        X, accept_sparse="csr", dtype=None, ensure_all_finite=False, ensure_min_samples=0
    )
    if X.dtype.kind in "iu" and not sp.issparse(X) and X.size and _are_large(X):
        return InputTable(list(map(pl.Series, X.T)), X.shape, None)
    if X.dtype.kind in "biuf":
        return InputTable(_canonical(X), X.shape, None)
    columns = [_from_objects(cells, missing_objects(cells)) for cells in X.T.astype(object)]
    return InputTable(columns, X.shape, None)


def missing_objects(cells: NDArray[np.object_]) -> Bools:
    return np.fromiter(map(_is_missing, cells), bool, len(cells))


def _is_missing(value: Any) -> bool:
    same = value == value  # False for NaN and NaT, and no boolean at all for pandas' NA
    return value is None or not (isinstance(same, bool | np.bool_) and same)


def _canonical(matrix: Any) -> Rows:
    rows = sp.csr_array(matrix, dtype=np.float64)
    if not rows.has_canonical_format:
        rows = rows.tocsc().tocsr()  # a copy, and sorted by counting, which is faster
        rows.sum_duplicates()
    return rows


def _are_large(numbers: NDArray[Any]) -> bool:
    return bool((numbers >= EXACT).any() or (numbers <= -EXACT).any())


def _from_pandas(cells: Any) -> pl.Series:
    if cells.dtype.kind in "biuf":
        numbers = cells.to_numpy(dtype=np.float64, na_value=np.nan)
        if cells.dtype.kind in "bf" or not _are_large(numbers):
            return pl.Series(numbers)
    if cells.dtype.name == "category":  # whose integers would become floats beside a gap
        cells = cells.cat.rename_categories(cells.cat.categories.astype(object))
    return _from_objects(cells.astype(object).to_numpy(), cells.isna().to_numpy())


def _from_objects(cells: NDArray[np.object_], missing: Bools) -> pl.Series:
    present = cells[~missing]
    if all(isinstance(value, Real | Decimal | np.bool_) for value in present):
        numbers = np.where(missing, np.nan, cells).astype(np.float64)
        if _are_large(numbers) and all(map(_is_whole, present)):
            wholes = [
                None if gap else int(value) for value, gap in zip(cells, missing, strict=True)
            ]
            return pl.Series(wholes, dtype=pl.Int128)
        return pl.Series(numbers)
    if all(isinstance(value, datetime.date | datetime.time) for value in present):
        return pl.Series([None] * len(cells), dtype=pl.Date)  # only its type matters
    return _as_strings(cells, missing)


def _is_whole(value: Any) -> bool:
    exact = isinstance(value, Integral | Decimal)
    return exact and abs(float(value)) < 2.0**127 and value == int(value)


def _as_strings(cells: NDArray[np.object_], missing: Bools) -> pl.Series:
    texts = [None if gap else str(value) for value, gap in zip(cells, missing, strict=True)]
    return pl.Series(texts, dtype=pl.String)
