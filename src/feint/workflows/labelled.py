"""A table with its labels, as a fit or a user's own model is to read it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from feint.core.types import Rows
from feint.data import inputs
from feint.data.inference import infer
from feint.data.schema import Schema
from feint.data.table_options import LabelValue, TableOptions
from feint.inspection.settings import PolicySettings, RowValues
from feint.io.tables import Table, blaming
from feint.workflows import user_model
from feint.workflows.labels import labels_of
from feint.workflows.sample import Sample, completed, feature_columns, row_values
from feint.workflows.threats import suited


@dataclass(frozen=True)
class LabelledTable:
    table: Table
    options: TableOptions  # with what the table and the model say of themselves
    settings: PolicySettings  # with its threats over these columns
    sample: Sample
    label_values: list[LabelValue]
    classes: list[Any]  # the benign one, and the malicious one
    schema: Schema
    rows: Rows

    def arguments(self, sample: Sample) -> tuple[pl.DataFrame, NDArray[Any], RowValues]:
        """X, y and the values of those rows of a sample that have labels."""
        known = sample.labelled
        return known.features, np.array(self.classes)[known.labels.astype(int)], known.values


def labelled_table(
    table: Table,
    options: TableOptions,
    settings: PolicySettings,
    threat_file: Path | None,
    estimator: Any,
) -> LabelledTable:
    options = completed(options, table)
    table = table.spelling(options.columns)
    frozen, classes = user_model.frozen(estimator), [False, True]
    with blaming(table.name):
        labels, label_values = labels_of(table, options, "malicious", "benign")
        if frozen is None:
            features, told = feature_columns(table, options), None
        else:
            features, options, told = user_model.columns_for(frozen, table, options)
            classes = user_model.classes_in_order(frozen, label_values)
            settings = replace(settings, pos_label=classes[1])
        # A fitted model may take a category as numbers, and the attacker must still know its kind.
        kinds = dict.fromkeys(() if frozen is None else options.category, "category")
        settings = replace(settings, columns=kinds | dict.fromkeys(options.text, "text") or None)
        sample = Sample(features, labels, row_values(table, options, labels))
        schema, rows = infer(inputs.read(features), settings.columns, told)
    threats = [suited(t, schema, options, threat_file or table.name) for t in settings.threats]
    settings = replace(settings, threat=threats)
    return LabelledTable(table, options, settings, sample, label_values, classes, schema, rows)
