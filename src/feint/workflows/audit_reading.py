"""An audit's rows. Each file of a Parquet folder is encoded alone, here or on a cluster."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from feint.core.errors import InputError
from feint.core.progress import task
from feint.core.types import Rows
from feint.data.stacking import stacked
from feint.data.table_options import TableOptions
from feint.io.options import FileOptions
from feint.io.parquet import parquet_frames, parquet_parts
from feint.io.tables import Table, blaming, joined, read_table
from feint.scores.rule import Rule
from feint.workflows.cluster import Cluster
from feint.workflows.sample import Unseen, model_columns


@dataclass(frozen=True)
class Encoded:
    table: Table  # only its labels, weights, values and segments
    rows: list[Rows]  # as each model reads them
    unseen: list[Unseen]


@dataclass(frozen=True)
class Reader:
    rules: Sequence[Rule]
    options: FileOptions
    table_options: TableOptions
    by: str | None

    def read(self, path: Path, cluster: Cluster | None) -> Encoded:
        files = parquet_parts(path.absolute() if cluster else path) if path.is_dir() else []
        with task("Reading"):
            if not files:
                return self._encode(path)
            found = (cluster.map if cluster else map)(self._encode_part, files)
            parts = [part for part in found if part is not None]
        if not parts:
            raise InputError(f"{path}: Its Parquet files have no rows.")
        for part in parts[1:]:
            for total, own in zip(parts[0].unseen, part.unseen, strict=True):
                total.merge(own)
        rows = [
            stacked([part.rows[k] for part in parts], rule.schema)
            for k, rule in enumerate(self.rules)
        ]
        return Encoded(joined([part.table for part in parts], path), rows, parts[0].unseen)

    def _encode_part(self, path: Path) -> Encoded | None:
        with blaming(path):
            empty = next(parquet_frames(path, [self.table_options.label]), None) is None
        return None if empty else self._encode(path)

    def _encode(self, path: Path) -> Encoded:
        table_options = self.table_options
        inputs = [name for rule in self.rules for name in rule.schema.inputs or ()]
        table = read_table(path, self.options, [table_options.label, self.by, *inputs])
        table = table.spelling([*table_options.columns, *inputs])
        needed = table_options.label, table_options.attack_value, table_options.false_alarm_cost
        with blaming(table.name):
            kept = {name: table.column(name) for name in needed if name is not None}
            if table_options.weight in table.frame.columns:
                kept[table_options.weight] = table.column(table_options.weight)
            if self.by is not None:
                kept[self.by] = table.spelling([self.by]).column(self.by)
            rows, unseen = zip(*(self._rows(rule, table) for rule in self.rules), strict=True)
        return Encoded(replace(table, frame=pl.DataFrame(kept)), list(rows), list(unseen))

    def _rows(self, rule: Rule, table: Table) -> tuple[Rows, Unseen]:
        schema, others = rule.schema, [self.table_options.label, self.table_options.weight]
        if schema.inputs is None and len(set(table.frame.columns) - {*others}) > schema.input_width:
            others.append(self.by)
        features, unseen = model_columns(table, schema, others), Unseen(schema)
        rows = schema.rows(features)
        rule.score(rows)  # so that a bad cell is found while its file and row are known
        unseen.add(features, rows)
        return rows, unseen
