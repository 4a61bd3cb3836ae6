"""The columns that a fit saw: their kinds, ranges and categories, and finding them by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse as sp

from feint.core.errors import CellError, InputError, suggestion
from feint.core.types import Bools, Floats, Ints, Rows
from feint.data import inputs as tables
from feint.data.cells import UNSEEN, as_numbers, as_text, codes
from feint.data.observed import Observed
from feint.data.rows import compressed, with_strings
from feint.data.spellings import Leniency
from feint.data.texts import Text


class Kind(IntEnum):
    FLAG = 0
    NUMBER = 1
    CATEGORY = 2
    TEXT = 3  # never changes, and has no weight: its words do


INFINITE = "the value is infinite. Cap it, or blank it."
KINDS = {"flag": Kind.FLAG, "number": Kind.NUMBER, "category": Kind.CATEGORY, "text": Kind.TEXT}


@dataclass(frozen=True, eq=False)
class Schema:
    """An array for each property, since a table can have a million columns.

    The user's columns come first, each in its own place. The words of its texts follow as flags,
    with names such as "body:free".
    """

    names: tuple[str, ...] | None
    kinds: Ints
    low: Floats  # the range seen; NaN for a column that was always missing
    high: Floats
    missing: Bools  # whether the fit saw a missing cell
    categories: Mapping[int, Floats]  # the values of each category column, ascending
    labels: Mapping[int, Sequence[str]]  # where categories are text: the text of each code
    left_out: tuple[str, ...] = ()
    texts: tuple[Text, ...] = ()
    lenient: Leniency = Leniency.VALUE
    verbatim: bool = False  # whether rows keep their strings, for a user's model
    usual: Floats | None = None  # each column's cell in a benign row, where the fit noted it
    mail_parts: str = "all"  # which parts of a message make its body
    observed: Observed = field(default_factory=Observed)  # one-hot groups, and what moves copy

    @property
    def width(self) -> int:
        return len(self.kinds)

    @property
    def input_width(self) -> int:
        return self.texts[0].first if self.texts else self.width

    @property
    def inputs(self) -> tuple[str, ...] | None:
        """The user's columns that `rows` reads."""
        return None if self.names is None else self.names[: self.input_width]

    def text_of(self, column: int | np.integer[Any]) -> Text | None:
        """The text of which this column is a word."""
        return next((text for text in self.texts if int(column) in text.span), None)

    def name(self, column: int | np.integer[Any]) -> str | int:
        if self.names is not None:
            return self.names[column]
        text = self.text_of(column)
        return int(column) if text is None else f"{text.column}:{text.words[column - text.first]}"

    def rows(self, X: Any) -> Rows:
        """A user's table as rows. Frames are matched by name, and anything else by position."""
        source = tables.read(X, self.inputs)
        if source.shape[1] != self.input_width:
            raise InputError(
                f"X has {source.shape[1]} features, but feint is expecting "
                f"{self.input_width} features as input."
            )
        rows = encode(source, self.labels, self.names, self.texts, self.lenient, self.verbatim)
        return self.finite(rows)

    def finite(self, rows: Rows) -> Rows:
        """The rows, changed in place: an infinite cell takes that end of its column's range."""
        infinite = np.isinf(rows.data)
        if not np.count_nonzero(infinite):
            return rows
        if self.verbatim:  # only the user knows what their model was given instead
            refuse_cells(rows, infinite, self.names, INFINITE)
        columns = rows.indices[infinite]
        ends = np.where(rows.data[infinite] > 0, self.high[columns], self.low[columns])
        rows.data[infinite] = np.where(self.kinds[columns] == Kind.CATEGORY, np.nan, ends)
        rows.eliminate_zeros()
        return rows


def encode(
    source: tables.InputTable,
    labels: Mapping[int, Sequence[str]],
    names: Sequence[str] | None,
    texts: Sequence[Text] = (),
    lenient: Leniency = Leniency.VALUE,
    verbatim: bool = False,
) -> Rows:
    """The source as rows, with the columns in `labels` as codes, and then the texts' words.

    A frame's cells may be infinite. A matrix's may not, as in scikit-learn.
    """
    if not isinstance(source.data, list):
        if labels or texts:
            raise InputError("The fit saw text, so X must be a frame or hold that text.")
        refuse_cells(source.data, np.isinf(source.data.data), names, INFINITE)
        return source.data
    values, words, strings = np.empty(source.shape, order="F"), [], pl.Series(dtype=pl.String)
    text_in = {text.column: text for text in texts}

    def keep(cells: pl.Series) -> Floats:
        places = (cells.rank("dense").cast(pl.Float64) + len(strings)).fill_null(0).to_numpy()
        strings.append(cells.drop_nulls().unique().sort())
        return places

    for j, cells in enumerate(source.data):
        name = j if names is None else names[j]
        if j in text_in:
            words.append(text_in[j].rows(as_text(cells, name)))
            values[:, j] = keep(as_text(cells, name)) if verbatim else 0
        elif j in labels:
            spelt = cells if cells.dtype == pl.String else as_text(cells, name)
            values[:, j] = codes(spelt, labels[j], lenient)
            if verbatim and (unseen := values[:, j] == UNSEEN).any():
                values[unseen, j] = -keep(as_text(cells, name).filter(unseen))
        else:
            plain = cells.dtype.is_integer() or cells.dtype.is_float()
            plain |= cells.dtype == pl.Boolean and not cells.has_nulls()
            values[:, j] = (cells if plain else as_numbers(cells, name)).to_numpy()
    rows = compressed(values)
    if words:
        rows = sp.hstack([rows, *words], format="csr")
    return with_strings(rows, strings if len(strings) else None)


def with_words(names: tuple[str, ...] | None, texts: Sequence[Text]) -> tuple[str, ...] | None:
    if names is None:
        return None
    return names + tuple(f"{names[text.column]}:{word}" for text in texts for word in text.words)


def refuse_cells(rows: Rows, bad: Bools, names: Sequence[str] | None, problem: str) -> None:
    """Raise for the first stored cell that is `bad`."""
    if bad.any():
        cell = int(bad.argmax())
        row, column = int(np.searchsorted(rows.indptr, cell, "right")) - 1, int(rows.indices[cell])
        raise CellError(row, column if names is None else names[column], problem)


class Selector:
    """Finds columns by index, by name or by pattern.

    A text column stands for all its words, and "body:free" or "body:http*" for some.
    """

    def __init__(
        self,
        names: tuple[str, ...] | None,
        width: int,
        left_out: tuple[str, ...],
        texts: Sequence[Text] = (),
    ) -> None:
        self._place = {name: column for column, name in enumerate(names or ())}
        self._width = width
        self._left_out = left_out
        self._words = {text.column: text.span for text in texts}
        self._texts = {f"{names[t.column] if names else t.column}:": t for t in texts}

    def precedence(self, key: str | int) -> int:
        """From a pattern of columns, the weakest, to a single word."""
        if not isinstance(key, str) or key in self._place:
            return 1
        if key.startswith(tuple(self._texts)):
            return 2 if _is_pattern(key.rpartition(":")[2]) else 3
        return 0

    def find(self, key: str | int, option: str) -> list[int]:
        """The columns that `key` names. One that was left out of the model counts as none."""
        if isinstance(key, str) and key not in self._place:
            for prefix, text in self._texts.items():
                if key.startswith(prefix):
                    return _words(text, key.removeprefix(prefix))
        return [k for j in self._columns(key, option) for k in self._words.get(j, [j])]

    def _columns(self, key: str | int, option: str) -> list[int]:
        if not isinstance(key, str):
            if not 0 <= key < self._width:
                raise InputError(
                    f"{option} names column {key}, but the indices run from 0 to {self._width - 1}."
                )
            return [key]
        if key in self._place:  # a name may hold * or [ itself
            return [self._place[key]]
        if key == "*":
            return list(range(self._width))
        if not self._place:
            raise InputError(f"{option} names {key!r}, but X has no column names. Use an index.")
        found = [column for name, column in self._place.items() if fnmatchcase(name, key)]
        if found or any(name == key or fnmatchcase(name, key) for name in self._left_out):
            return found
        raise InputError(
            f"{option} names {key!r}, which matches no column. {suggestion(key, self._place)}"
        )


def _is_pattern(key: str) -> bool:
    return any(sign in key for sign in "*?[")


def _words(text: Text, key: str) -> list[int]:
    """A word outside the vocabulary is no error, since each fit has a vocabulary of its own."""
    if key in text.place:
        return [text.place[key]]
    if _is_pattern(key):
        return [column for word, column in text.place.items() if fnmatchcase(word, key)]
    return text.columns_of(key)


def record_inputs(estimator: Any, schema: Schema) -> None:
    """Set the attributes in which scikit-learn expects the columns of a fit."""
    estimator.n_features_in_ = schema.input_width
    if schema.inputs is not None:
        estimator.feature_names_in_ = np.array(schema.inputs, dtype=object)
    elif hasattr(estimator, "feature_names_in_"):
        del estimator.feature_names_in_
