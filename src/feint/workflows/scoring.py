"""A file's rows with their scores, a batch at a time. Nothing here is secret or random."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

import numpy as np
import polars as pl

from feint.core.errors import CellError, InputError, warn
from feint.core.kernels import interpreted, interpreting
from feint.core.types import Floats
from feint.data.cells import as_ids, as_numbers, as_text, as_units, holds_numbers, read_numbers
from feint.io.folders import is_parquet, table_parts
from feint.io.options import FileOptions
from feint.io.tables import Table, blaming, read_batches
from feint.runtime.event_fields import INFINITE_AMOUNT, event_seconds
from feint.runtime.ladder import Ladder
from feint.runtime.log_format import unnamed
from feint.scores.reasons import reasons
from feint.scores.rule import Rule, needs_model
from feint.workflows.cluster import Cluster, on_threads
from feint.workflows.sample import Unseen, model_columns, row_problems

OWN_COLUMNS = "id", "score", "probability", "inspect", "reasons"
_EARLY_SECONDS = 1e8
_CHEAP_SCORES = "additive", "trees", "boosted", "gated"
_CELLS_A_DRAW, _MOST_EFFORT = 16, 80_000  # in cells, each of which takes some 5 µs in plain Python


@dataclass(frozen=True)
class Scored:
    """A row that cannot be read has a problem and the score NaN, and is not among the features."""

    file: str
    offset: int  # the rows of that file before these
    ids: pl.Series | None
    units: pl.Series | None
    score: Floats
    probabilities: Floats  # a column for each action
    appended: list[pl.Series]  # the output's further columns
    unseen: Unseen
    problems: pl.Series | None
    features: pl.DataFrame | None  # only for a log, which hashes them
    times: Floats | None
    amounts: Floats | None
    small: bool = (
        False  # whether it is the whole input, and so small that kernels need no compiling
    )


@dataclass(frozen=True)
class _Readable:
    """What comes of the rows that the model can read."""

    score: Floats
    reasons: pl.Series | None
    features: pl.DataFrame | None
    unseen: Unseen


@dataclass(frozen=True)
class Scorer:
    rule: Rule
    ladder: Ladder
    options: FileOptions
    id_column: str | None = None
    unit_column: str | None = None
    time_column: str | None = None
    time_format: str | None = None
    amount_column: str | None = None
    keep: tuple[str, ...] = ()
    reasons: int = 0
    logged: tuple[str, ...] | None = None  # the columns on which a log compares repeated ids

    def batches(self, path: Path, cluster: Cluster | None = None) -> Generator[Scored]:
        """In the rows' order, and the same wherever they are worked out."""
        if cluster is None:
            tables = self._tables(path)
            first = list(islice(tables, 2))
            if len(first) == 1 and self._is_small(first[0]):
                with interpreted():
                    only = self._score(first[0])
                yield replace(only, small=True)
            else:
                tables, first = chain(iter(first), tables), []  # so that those can be freed
                _keep_freed_memory()
                yield from on_threads(self._score, tables)
            return
        parts = table_parts(path.absolute()) if path.is_dir() else [path.absolute()]
        if not parts or not (path.is_dir() or is_parquet(path)):
            raise InputError(f"A cluster reads a folder of Parquet files, and {path} is not one.")
        for batches in cluster.map(self._score_part, parts):
            yield from batches

    @property
    def _beside_features(self) -> list[str | None]:
        return [self.unit_column, self.time_column, self.amount_column, *self.keep]

    def _is_small(self, table: Table) -> bool:
        """Whether plain Python would be done before Numba had loaded."""
        score, frame = self.rule.score, table.frame
        cheap = getattr(score, "kind", None) in _CHEAP_SCORES and not needs_model(score)
        effort = frame.height * (frame.width + _CELLS_A_DRAW) + frame.estimated_size() / 16
        return cheap and not self.reasons and effort <= _MOST_EFFORT

    def _score_part(self, path: Path) -> list[Scored]:
        return list(map(self._score, self._tables(path)))

    def _tables(self, path: Path) -> Iterator[Table]:
        schema = self.rule.schema
        wanted = [self.id_column, *self._beside_features, *(schema.inputs or ())]
        wanted += (schema.inputs and self.logged) or ()
        options = replace(self.options, mail_parts=schema.mail_parts)
        try:
            yield from read_batches(path, options, wanted, only_wanted=schema.inputs is not None)
        except OSError as error:  # or it would pass for a failure to write the output
            raise InputError(f"{error.filename or path}: {error.strerror or error}.") from None

    def _score(self, table: Table) -> Scored:
        with blaming(table.name, table.offset):
            faults = _Faults(table, self.options.keep_unreadable)
            ids = faults.filled(as_ids(table.column(self.id_column))) if self.id_column else None
            units = as_units(table.column(self.unit_column)) if self.unit_column else None
            if units is not None and ids is None:
                units = faults.filled(units, "unit")
            times = self._times(table, faults) if self.time_column else None
            amounts = self._amounts(table, faults) if self.amount_column else None
            appended = [self._carried(table.column(name)) for name in self.keep]
            found = self._read_around(table, faults) if faults.lenient else self._read(table)
        if found.reasons is not None:
            appended.append(found.reasons)
        return Scored(
            file=table.name,
            offset=table.offset,
            ids=ids,
            units=units,
            score=found.score,
            probabilities=self.ladder.probabilities(found.score),
            appended=appended,
            unseen=found.unseen,
            problems=faults.problems if faults.problems.count() else None,
            features=found.features,
            times=times,
            amounts=amounts,
        )

    def _read(self, table: Table) -> _Readable:
        schema, names = self.rule.schema, None
        features = model_columns(table, schema, self._not_features(table))
        rows = schema.rows(features)
        unseen = Unseen(schema)
        unseen.add(features, rows)
        with interpreted(interpreting() and not unseen.gaps):  # trees search a blank's levels
            scores = self.rule.score(rows, 1)
        if self.reasons:
            names = reasons(self.rule.score, schema, rows, self.reasons)
            names = names.list.join("; ").replace("", None)
        compared = None if self.logged is None else self._compared(table, features)
        return _Readable(scores, names, compared, unseen)

    def _read_around(self, table: Table, faults: "_Faults") -> _Readable:
        """Rows with a bad cell are added to the `faults`, and left out of the model's work."""
        schema, count = self.rule.schema, table.frame.height
        faults.problems = faults.problems.fill_null(
            row_problems(table, schema, self._not_features(table))
        )
        found = _Readable(np.empty(0), None, None, Unseen(schema))
        while len(places := faults.problems.is_null().arg_true()):
            try:
                found = self._read(table.take(faults.problems.is_null()))
                break
            except CellError as error:  # a user's model may refuse a gap, say
                faults.add_like(places[error.row], error.column, error.problem)
        scores, names = np.full(count, np.nan), None
        scores[places] = found.score
        if self.reasons:
            names = ("unreadable: " + faults.problems).alias("reasons")
            names = names if found.reasons is None else names.scatter(places, found.reasons)
        return replace(found, score=scores, reasons=names)

    def _times(self, table: Table, faults: "_Faults") -> Floats:
        assert self.time_column
        cells = table.column(self.time_column)
        seconds = event_seconds(cells, self.time_format, table.notation, strict=not faults.lenient)
        if not self.time_format and ((seconds >= 0) & (seconds < _EARLY_SECONDS)).any():
            warn(
                f"Column {cells.name!r} holds times in the early 1970s, since a plain number "
                "counts seconds from 1970. If that is meant, give --time-format %s."
            )
        if faults.lenient:
            unread = pl.Series(np.isnan(seconds)) & as_units(cells).is_not_null()
            faults.add(unread, cells.name, "it is not a time.")
        return seconds

    def _amounts(self, table: Table, faults: "_Faults") -> Floats:
        assert self.amount_column
        cells = table.column(self.amount_column)
        amounts, problems = read_numbers(cells, cells.name, table.notation)
        if problems is not None:
            faults.add(problems.is_not_null(), cells.name, problems.drop_nulls()[0])
        infinite = amounts.is_infinite().fill_null(False)
        faults.add(infinite, cells.name, INFINITE_AMOUNT)
        return amounts.set(infinite, None).to_numpy()

    def _not_features(self, table: Table) -> list[str | None]:
        """Of a model without names, a column that an option names may or may not be a feature."""
        for more in [], [self.unit_column, self.time_column, *self.keep]:
            left = set(table.frame.columns).difference([self.id_column, *more])
            if len(left) == self.rule.schema.input_width:
                return [self.id_column, *more]
        return [self.id_column, *self._beside_features]

    def _compared(self, table: Table, features: pl.DataFrame) -> pl.DataFrame:
        if self.rule.schema.names is None:
            return features.rename(
                dict(zip(features.columns, unnamed(features.width), strict=True))
            )
        older = set(self.logged or ()).intersection(table.frame.columns) - set(features.columns)
        return features.with_columns(map(table.column, older))

    def _carried(self, cells: pl.Series) -> pl.Series:
        name, own = cells.name, (*OWN_COLUMNS, *["action"] * (self.ladder.stops is not None))
        if cells.dtype == pl.Duration:
            cells = as_numbers(cells, name)
        elif not holds_numbers(cells):
            cells = as_text(cells, name)
        return cells.alias(f"data_{name}" if name.casefold() in own else name)


def _keep_freed_memory() -> None:
    """So that a batch reuses the pages of the last one. Fresh pages take a third of its time.

    glibc keeps up to twice the largest block under 32 MiB that has been freed: see mallopt(3).
    """
    np.empty(31 << 20, np.uint8)


class _Faults:
    """A table's bad cells. The first is an error, unless `lenient`."""

    def __init__(self, table: Table, lenient: bool) -> None:
        self._table, self.lenient = table, lenient
        none = pl.Series(dtype=pl.String).clear(table.frame.height if lenient else 0)
        self.problems = none if table.problems is None else table.problems  # each row's first

    def add(self, rows: pl.Series, column: str | int, problem: str) -> None:
        if not rows.any():
            return
        if not self.lenient:
            raise CellError(rows.arg_true()[0], column, problem)
        new = rows & self.problems.is_null()
        self.problems = self.problems.set(new, f"column {column!r}: {problem}")

    def add_like(self, row: int, column: str | int, problem: str) -> None:
        """The row, and all others that have its cell in that column."""
        frame = self._table.frame
        rows = pl.int_range(frame.height, eager=True) == row
        if isinstance(column, str) and column in frame.columns:
            rows |= frame[column].eq_missing(frame[column][row : row + 1])
        self.add(rows, column, problem)

    def filled(self, names: pl.Series, what: str = "id") -> pl.Series:
        """Where an id is empty, the row's place in its file stands in."""
        if not names.has_nulls():
            return names
        self.add(names.is_null(), names.name, f"the {what} is empty. Fill it in.")
        rows = pl.int_range(len(names), eager=True) + self._table.offset + 1
        return names.fill_null("row " + rows.cast(pl.String) + f" of {self._table.name}")
