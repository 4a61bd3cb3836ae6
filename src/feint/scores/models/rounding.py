"""Steps that compute in single precision, since their inputs are narrow."""

import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn import preprocessing as pre
from sklearn.impute import SimpleImputer

from feint.core.types import Floats
from feint.scores.models.column_transform import RISING_FROM, ColumnTransform
from feint.scores.trees.features import single, uncast

_SCALERS = pre.StandardScaler, pre.RobustScaler, pre.MaxAbsScaler, pre.MinMaxScaler
_ROUNDING = *_SCALERS, pre.FunctionTransformer, SimpleImputer
_LARGEST_SINGLE = float(np.finfo(np.float32).max)


def in_single_precision(step: Any, features: list[ColumnTransform]) -> bool:
    if type(step) not in _ROUNDING or getattr(step, "func", True) is None:
        return False
    return np.result_type(*{feature.dtype for feature in features}) == np.float32


def rounded(
    step: Any, features: list[ColumnTransform], outputs: list[ColumnTransform]
) -> list[ColumnTransform]:
    """The outputs of a step that works in single precision, with its own rounding."""
    if isinstance(step, SimpleImputer):  # which computes nothing
        return [replace(own, dtype="float32") for own in outputs]

    def answer(k: int, cells: Floats) -> Any:
        values = features[k](cells).clip(-_LARGEST_SINGLE, _LARGEST_SINGLE).astype(np.float32)
        if isinstance(step, pre.FunctionTransformer):
            return np.where(np.isinf(values := step.func(values)), np.nan, values)
        return alone[k].transform(values[:, None])[:, 0] if len(values) else values

    if isinstance(step, pre.FunctionTransformer):  # whose domain ends where the rounding says
        edge = RISING_FROM[step.func]
        edges = uncast(single, np.array([np.nextafter(edge, -np.inf), edge]))
        outputs = [
            replace(own, breaks=np.append(own.breaks, feature.cuts(edges)))
            for own, feature in zip(outputs, features, strict=True)
        ]
    alone = [_for_one_column(step, k) for k in range(len(features))]
    return [
        replace(own, transform=partial(answer, k), dtype="float32") for k, own in enumerate(outputs)
    ]


def _for_one_column(scaler: Any, k: int) -> Any:
    own = copy.copy(scaler)
    vars(own).pop("feature_names_in_", None)
    arrays = {name: value for name, value in vars(own).items() if isinstance(value, np.ndarray)}
    vars(own).update({name: value[k : k + 1] for name, value in arrays.items() if value.ndim})
    own.n_features_in_, own._sklearn_output_config = 1, {"transform": "default"}
    return own
