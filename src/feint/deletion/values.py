"""From a user's `feature_values`, `deletions` and `noise` to a threat."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import xlogy

from feint.core.errors import InputError, listed, number_in
from feint.core.types import Bools, Floats, Rows
from feint.data.schema import Kind, Schema
from feint.data.selection import Selector
from feint.deletion.features import Features, number_columns
from feint.game.deletion import DeletionThreat

_DEFAULT_SHARE = 0.05


def threat_for(
    features: Features, values: Floats, deletions: float, noise: float, attacked: str
) -> DeletionThreat:
    """`values` are the columns'."""
    total, schema = float(values.sum()), features.schema
    threat = DeletionThreat(values[features.column], total, deletions, noise, attacked)
    if noise and (schema.categories or schema.texts):
        columns = [*schema.categories, *(text.column for text in schema.texts)]
        raise InputError(
            f"Noise applies to numbers, but {listed(map(schema.name, columns))} holds categories "
            "or text. Leave out such columns, or the noise."
        )
    if features.scale is not None and noise > 1:
        raise InputError(
            f"With scaled columns, noise is on their scale and so at most 1, not {noise:g}. "
            "At 1, an attacked cell may hold any number."
        )
    return threat


def column_values(
    given: Any, features: Features, rows: Rows, upper: Bools | None, weight: Floats
) -> Floats:
    """Each column's value. A text's words have the text's, and its own empty place has none."""
    schema = features.schema
    if isinstance(given, str):
        if given != "mutual_info":
            raise InputError(f"feature_values takes numbers or 'mutual_info', not {given!r}.")
        if upper is None:
            raise InputError("feature_values='mutual_info' needs the labels, y.")
        values = _mutual_information(features, rows, upper, weight)
        values = values / values[schema.kinds != Kind.TEXT].mean() if values.any() else values + 1
    elif given is None or isinstance(given, Mapping):
        values = _named_values(given or {}, schema)
    else:
        values = _listed_values(given, schema)
    return np.where(schema.kinds == Kind.TEXT, 0.0, values)


def default_deletions(values: Floats, matrix: Rows) -> float:
    """5% of the median row's value, and at least one feature's where that leaves another."""
    usual = float(np.median((matrix != 0) @ values))
    one = float(values[values > 0].mean()) if values.any() else 0.0
    return max(_DEFAULT_SHARE * usual, one if usual > one * (1 + 1e-9) else 0.0)


def _named_values(given: Mapping[Any, Any], schema: Schema) -> Floats:
    selector = Selector(schema.inputs, schema.input_width, schema.left_out, schema.texts)
    values = np.ones(schema.width)
    for key in sorted(given, key=selector.precedence):
        value = number_in(f"The feature value of {key!r}", given[key], 0, math.inf, "[)")
        values[selector.find(key, "feature_values")] = value
    return values


def _listed_values(given: Any, schema: Schema) -> Floats:
    try:
        values = np.array(given, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"feature_values must hold numbers ({error}).") from None
    if values.shape != (schema.input_width,):
        raise InputError(
            f"feature_values has shape {values.shape}, but X has {schema.input_width:,} features. "
            "Give one value each."
        )
    if (bad := ~(np.isfinite(values) & (values >= 0))).any():
        column = int(bad.argmax())
        raise InputError(
            f"feature_values must be finite and not negative, but column {schema.name(column)!r} "
            f"has {values[column]:g}."
        )
    words = [np.full(len(text.words), values[text.column]) for text in schema.texts]
    return np.concatenate([values, *words])


def _mutual_information(features: Features, rows: Rows, upper: Bools, weight: Floats) -> Floats:
    """With the label. A number counts by the quartiles of its non-zeros, with zero apart."""
    shares = np.stack([weight * ~upper, weight * upper]) / weight.sum()
    prior, width = shares.sum(axis=1, keepdims=True), features.schema.width

    def information(joint: Any) -> Floats:
        joint = np.maximum(joint, 0.0)
        return (xlogy(joint, joint) - xlogy(joint, joint.sum(axis=0) * prior)).sum(axis=0)

    present = shares @ (features.matrix(rows) != 0)
    found = np.bincount(features.column, information(present), width).astype(np.float64)
    for column, row, cells in number_columns(features.schema, rows):
        quartile = np.searchsorted(np.quantile(cells, [0.25, 0.5, 0.75]), cells)
        joint = np.stack([np.bincount(quartile, own[row], 4) for own in shares])
        found[column] = information(joint).sum()
    absent = prior - np.stack([np.bincount(features.column, own, width) for own in present])
    found += information(absent)
    return np.where(found > 1e-12, found, 0.0)
