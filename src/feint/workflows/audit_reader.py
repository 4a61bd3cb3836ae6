"""An audit's table, as the rows of each model that it compares."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from feint.core.errors import InputError
from feint.core.progress import task
from feint.core.types import Rows
from feint.data.rows import stacked
from feint.data.schema import Schema
from feint.data.table_options import TableOptions
from feint.io.folders import parquet_parts
from feint.io.options import FileOptions
from feint.io.parquet import parquet_frames
from feint.io.tables import Table, blaming, joined, read_table
from feint.scores.rule import Rule
from feint.workflows.cluster import Cluster
from feint.workflows.sample import Unseen, model_columns


@dataclass(frozen=True)
class EncodedTable:
    table: Table  # only its labels, weights, values and segments
    rows: list[Rows]  # as each model reads them
    unseen: list[Unseen]


@dataclass(frozen=True)
class AuditReader:
    """Each file of a Parquet folder is encoded alone, here or on a cluster."""

    rules: Sequence[Rule]
    file_options: FileOptions
    options: TableOptions
    by: str | None

    def read(self, path: Path, cluster: Cluster | None) -> EncodedTable:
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
        return EncodedTable(joined([part.table for part in parts], path), rows, parts[0].unseen)

    def _encode_part(self, path: Path) -> EncodedTable | None:
        with blaming(path):
            empty = next(parquet_frames(path, [self.options.label]), None) is None
        return None if empty else self._encode(path)

    def _encode(self, path: Path) -> EncodedTable:
        options = self.options
        inputs = [name for rule in self.rules for name in rule.schema.inputs or ()]
        given = replace(self.file_options, mail_parts=self.rules[0].schema.mail_parts)
        table = read_table(path, given, [options.label, self.by, *inputs])
        table = table.spelling([*options.columns, *inputs])
        tables = [table_for(rule.schema, table, path, given) for rule in self.rules]
        needed = options.label, options.attack_value, options.false_alarm_cost
        with blaming(table.name):
            kept = {name: table.column(name) for name in needed if name is not None}
            if options.weight in table.frame.columns:
                kept[options.weight] = table.column(options.weight)
            if self.by is not None:
                kept[self.by] = table.spelling([self.by]).column(self.by)
            rows, unseen = zip(*map(self._rows, self.rules, tables), strict=True)
        return EncodedTable(replace(table, frame=pl.DataFrame(kept)), list(rows), list(unseen))

    def _rows(self, rule: Rule, table: Table) -> tuple[Rows, Unseen]:
        schema, others = rule.schema, [self.options.label, self.options.weight]
        if schema.inputs is None and len(set(table.frame.columns) - {*others}) > schema.input_width:
            others.append(self.by)
        features, unseen = model_columns(table, schema, others), Unseen(schema)
        rows = schema.rows(features)
        rule.score(rows)  # so that a bad cell is found while its file and row are known
        unseen.add(features, rows)
        return rows, unseen


def table_for(schema: Schema, table: Table, path: Path, options: FileOptions) -> Table:
    """The table that `options` gave, or its mail again, with the parts that this model reads."""
    if table.mail and schema.mail_parts != options.mail_parts:
        if not (path.is_file() or path.is_dir()):
            raise InputError(
                "The two models read different parts of a message, and a pipe can be read only "
                "once. Save the mail, and name its file."
            )
        table = read_table(path, replace(options, mail_parts=schema.mail_parts))
    return table.spelling(schema.inputs or ())
