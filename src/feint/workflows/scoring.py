"""A file's rows with their scores, a batch at a time. Nothing here is secret or random."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from feint.core.errors import CellError, InputError
from feint.core.types import Floats
from feint.data.cells import as_numbers, as_text, holds_numbers
from feint.io.options import FileOptions
from feint.io.parquet import parquet_parts
from feint.io.tables import Table, blaming, read_batches
from feint.runtime.log_format import unnamed
from feint.scores.reasons import reasons
from feint.scores.rule import Rule
from feint.workflows.cluster import Cluster, on_threads
from feint.workflows.sample import Unseen, model_columns

OWN_COLUMNS = "id", "score", "probability", "inspect", "reasons"


@dataclass(frozen=True)
class Scored:
    file: str
    offset: int  # the rows of that file before these
    ids: pl.Series | None
    units: pl.Series | None
    score: Floats
    probability: Floats
    appended: list[pl.Series]  # the output's further columns
    features: pl.DataFrame | None  # only for a log, which hashes them
    unseen: Unseen


@dataclass(frozen=True)
class Scorer:
    rule: Rule
    options: FileOptions
    id_column: str | None = None
    unit_column: str | None = None
    keep: tuple[str, ...] = ()
    reasons: int = 0
    logged: tuple[str, ...] | None = None  # the columns on which a log compares repeated ids

    def batches(self, path: Path, cluster: Cluster | None = None) -> Generator[Scored]:
        """In the rows' order, and the same wherever they are worked out."""
        if cluster is None:
            yield from on_threads(self._score, self._tables(path))
            return
        if not path.is_dir() and path.suffix.lower() not in (".parquet", ".pq"):
            raise InputError(f"A cluster reads a folder of Parquet files, and {path} is not one.")
        parts = parquet_parts(path.absolute()) if path.is_dir() else [path.absolute()]
        for batches in cluster.map(self._score_part, parts):
            yield from batches

    def _score_part(self, path: Path) -> list[Scored]:
        return list(map(self._score, self._tables(path)))

    def _tables(self, path: Path) -> Iterator[Table]:
        inputs = self.rule.schema.inputs
        wanted = [self.id_column, self.unit_column, *self.keep, *(inputs or ())]
        wanted += (inputs and self.logged) or ()
        try:
            yield from read_batches(path, self.options, wanted, only_wanted=inputs is not None)
        except OSError as error:  # or it would pass for a failure to write the output
            raise InputError(f"{error.filename or path}: {error.strerror or error}.") from None

    def _score(self, table: Table) -> Scored:
        schema = self.rule.schema
        with blaming(table.name, table.offset):
            ids = _filled(table.column(self.id_column), "id") if self.id_column else None
            units = self._units(table)
            appended = [_carried(table.column(name)) for name in self.keep]
            features = model_columns(table, schema, self._not_features(table))
            rows = schema.rows(features)
            scores = self.rule.score(rows, 1)
        if self.reasons:
            names = reasons(self.rule.score, schema, rows, self.reasons)
            appended.append(names.list.join("; ").replace("", None))
        unseen = Unseen(schema)
        unseen.add(features, rows)
        return Scored(
            file=table.name,
            offset=table.offset,
            ids=ids,
            units=units,
            score=scores,
            probability=self.rule.curve(scores),
            appended=appended,
            features=None if self.logged is None else self._compared(table, features),
            unseen=unseen,
        )

    def _units(self, table: Table) -> pl.Series | None:
        if self.unit_column is None:
            return None
        cells = table.column(self.unit_column)
        return as_text(cells, cells.name) if self.id_column else _filled(cells, "unit")

    def _not_features(self, table: Table) -> list[str | None]:
        """Of a model without names, a unit or a kept column may or may not be a feature."""
        others = [self.id_column]
        fits = table.frame.width - (self.id_column is not None) == self.rule.schema.input_width
        return others if fits else [*others, self.unit_column, *self.keep]

    def _compared(self, table: Table, features: pl.DataFrame) -> pl.DataFrame:
        if self.rule.schema.names is None:
            return features.rename(
                dict(zip(features.columns, unnamed(features.width), strict=True))
            )
        older = set(self.logged or ()).intersection(table.frame.columns) - set(features.columns)
        return features.with_columns(map(table.column, older))


def _filled(cells: pl.Series, what: str) -> pl.Series:
    texts = as_text(cells, cells.name)
    if texts.has_nulls():
        raise CellError(
            texts.is_null().arg_true()[0], cells.name, f"the {what} is empty. Fill it in."
        )
    return texts


def _carried(cells: pl.Series) -> pl.Series:
    name = cells.name
    if cells.dtype == pl.Duration:
        cells = as_numbers(cells, name)
    elif not holds_numbers(cells):
        cells = as_text(cells, name)
    return cells.alias(f"data_{name}" if name.casefold() in OWN_COLUMNS else name)
