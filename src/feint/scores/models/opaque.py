"""The score of a model that can only be queried, and made-up rows with which to query it.

None of those is a row of the user's.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import normalize

from feint.core.errors import CellError, InputError
from feint.core.types import Floats, Rows
from feint.data.levels import Levels
from feint.data.schema import Kind, Schema
from feint.scores.models.forms import Form, ask
from feint.scores.models.pipeline_parts import parts_of, splitting_of

_CELLS_PER_CALL = 1 << 22
_TOLERANCE = 1e-5  # float32 models round differently from one batch or machine to the next
_QUANTILES = np.linspace(0, 1, 7)
_PROBES = 128
_ROWS_READ = 4096
_FEW_COLUMNS = 64  # past these, a probe is as sparse as the rows are


@dataclass(frozen=True, eq=False)
class QueriedModel:
    """A model, and how to ask it for the score of class `classes_[positive]`."""

    model: Any
    positive: int
    schema: Schema
    form: Form
    method: str

    def __call__(self, rows: Rows) -> Floats:
        width = 1 if self.form.container == "sparse" else self.schema.input_width
        size = max(1, _CELLS_PER_CALL // (width + rows.nnz // max(rows.shape[0], 1)))
        batches = (rows[first : first + size] for first in range(0, rows.shape[0], size))
        return np.concatenate([np.empty(0), *map(self._batch, batches)])

    def encoded(self, rows: Rows) -> Any:
        """The rows as the model's last step gets them."""
        table = self.form.table(rows, self.schema)
        try:
            for step in parts_of(self.model).steps:
                table = ask(step, "transform", table)
        except Exception as error:
            raise self._refusal(error) from error
        return table

    def of_table(self, table: Any) -> Floats:
        """The scores of a table that the model takes as it is."""
        return self._scores(
            self.model, lambda: table, table.shape[0] if sp.issparse(table) else len(table)
        )

    def _batch(self, rows: Rows) -> Floats:
        model, table_of = self._entry
        return self._scores(model, partial(table_of, rows), rows.shape[0])

    def _scores(self, model: Any, table: Callable[[], Any], count: int) -> Floats:
        try:
            answer = np.asarray(ask(model, self.method, table()), dtype=np.float64)
            answer = answer.reshape(count, -1)
        except Exception as error:  # the model is the user's, and may raise anything
            raise self._refusal(error) from error
        if answer.shape[1] > 2 or not np.isfinite(answer).all():
            raise InputError(
                f"The {type(self.model).__name__}'s {self.method} must give each row a finite "
                "score, or one for each of two classes."
            )
        if answer.shape[1] == 2:
            return answer[:, self.positive]
        return answer[:, 0] if self.positive else (self.method == "predict_proba") - answer[:, 0]

    def _refusal(self, error: Exception) -> InputError:
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0][:300].rstrip(".")
        advice = " Fill in the missing cells." if "NaN" in cause else ""
        return InputError(
            f"The {type(self.model).__name__} cannot score the rows: {cause}.{advice}"
        )

    @cached_property
    def _entry(self) -> tuple[Any, Callable[[Rows], Any]]:
        """Rows already hold a plain vectorizer's counts, so it need not split each text again."""
        model, texts = self.model, self.schema.texts
        plain = type(model) is Pipeline and type(model[0]) in (CountVectorizer, TfidfVectorizer)
        if plain and texts and texts[0].splitting == splitting_of(model[0]) != "any_script":
            places = [texts[0].place.get(word) for word in model[0].get_feature_names_out()]
            if None not in places:
                return model[1:], partial(_vectorized, model[0], np.array(places))
        return model, partial(self.form.table, schema=self.schema)


def _vectorized(vectorizer: Any, places: Any, rows: Rows) -> Any:
    counts = sp.csr_matrix(rows)[:, places]
    if vectorizer.binary:
        counts.data[:] = 1
    if getattr(vectorizer, "sublinear_tf", False):
        counts.data = 1 + np.log(counts.data)
    if getattr(vectorizer, "use_idf", False):
        counts.data *= vectorizer.idf_[counts.indices]
    norm = getattr(vectorizer, "norm", None)
    return normalize(counts, norm, copy=False) if norm else counts


@dataclass(frozen=True, eq=False)
class OpaqueScore:
    """A file holds only its scores of some made-up rows, by which to know the model again."""

    kind: ClassVar[str] = "estimator"

    queried: QueriedModel
    levels: Levels  # the values that an attacker tries
    probes: Rows  # made-up rows of such values; the first is like a benign one
    probe_scores: Floats

    @classmethod
    def of(cls, queried: QueriedModel, rows: Rows) -> "OpaqueScore":
        levels = grid_levels(queried.schema, rows)
        probes = probe_rows(levels, rows)
        score = cls(queried, levels, probes, queried(probes))
        if not score.scores_as_before():
            raise InputError(
                f"The {type(queried.model).__name__} gives the same rows other scores each time, "
                "so no policy can hold on it. Turn off its randomness."
            )
        return score

    @property
    def schema(self) -> Schema:
        return self.levels.schema

    @property
    def opaque(self) -> "OpaqueScore":
        return self

    @property
    def least(self) -> float:
        """No row scores less."""
        return 0.0 if self.queried.method == "predict_proba" else -np.inf

    def __call__(self, rows: Rows, n_jobs: int | None = None) -> Floats:
        try:
            return self.queried(rows)
        except InputError as error:
            raise self._blamed(rows, error) from error.__cause__

    def require_scorable(self, rows: Rows) -> None:
        self(rows)

    def _blamed(self, rows: Rows, error: InputError) -> InputError:
        """The error of the first row with a cell unlike the fit's, if that row alone fails."""
        schema, column = self.schema, rows.indices
        odd = np.isnan(rows.data) & ~schema.missing[column]
        odd |= (rows.data < 0) & (schema.kinds[column] == Kind.CATEGORY)
        for cell in np.flatnonzero(odd)[np.sort(np.unique(column[odd], return_index=True)[1])]:
            row = int(np.searchsorted(rows.indptr, cell, "right")) - 1
            try:
                self.queried(rows[[row]])
            except InputError as own:
                return CellError(row, schema.name(column[cell]), "t" + str(own)[1:])
        return error

    def scores_as_before(self) -> bool:
        now = self.queried(self.probes)
        return bool(np.allclose(now, self.probe_scores, rtol=_TOLERANCE, atol=_TOLERANCE))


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
