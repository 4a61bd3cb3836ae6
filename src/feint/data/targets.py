"""Checks on the labels and weights that come with rows."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feint.core.errors import CellError, InputError, listed, number_in
from feint.core.types import Floats
from feint.data.inputs import missing_objects

_LARGEST = 1e150  # so that sums and products stay finite
_LEAST_SHARE = 1e-13  # a smaller share of a sum is lost in its rounding


def as_labels(y: Any, count: int) -> NDArray[Any]:
    if y is None:
        raise InputError(
            "feint requires y to be passed, but the target y is None. Only a policy's fit, and "
            "only with a FrozenEstimator, can do without labels."
        )
    labels = np.asarray(y)
    if labels.shape not in ((count,), (count, 1)):
        raise InputError(
            f"y has shape {labels.shape}, but X has {count:,} rows. Give a label each."
        )
    labels = labels.reshape(count)
    if labels.dtype.kind == "O":
        missing = missing_objects(labels)
    else:
        missing = ~np.isfinite(labels) if labels.dtype.kind == "f" else np.zeros(count, bool)
    if missing.any():
        problem = (
            "the label is missing, NaN or infinity. Leave the row out, or pass it to a policy as "
            "traffic."
        )
        raise CellError(int(missing.argmax()), "y", problem)
    return np.array(labels.tolist()) if labels.dtype.kind == "O" else labels


def two_classes(labels: NDArray[Any]) -> list[Any]:
    classes: list[Any] = np.unique(labels).tolist()
    if len(classes) < 2:
        raise InputError(
            f"y has only one class, {listed(classes)}. A fit needs malicious and benign rows."
        )
    if len(classes) > 2:
        kind = "continuous values: " if labels.dtype.kind == "f" and (labels % 1).any() else ""
        raise InputError(
            f"Only binary classification is supported, but y holds {kind}{listed(classes)}. Pass "
            "whether each row is malicious, as in y != 'normal'."
        )
    return classes


def positive_index(classes: list[Any], pos_label: Any) -> int:
    if pos_label is None:
        if classes not in ([0, 1], [-1, 1]):
            raise InputError(
                f"The labels are {listed(classes)}. Say which is malicious with pos_label."
            )
        return 1
    if pos_label not in classes:
        raise InputError(f"pos_label is {pos_label!r}, but the labels are {listed(classes)}.")
    return classes.index(pos_label)


def malicious_rows(labels: NDArray[Any], classes: list[Any], positive: int) -> Floats:
    if strangers := [label for label in np.unique(labels).tolist() if label not in classes]:
        raise InputError(f"y holds {listed(strangers)}, but the classes are {listed(classes)}.")
    return np.asarray(labels == classes[positive], dtype=np.float64)


def per_row(name: str, values: Any, count: int) -> Floats:
    """A number, or one for each row, as an array of finite numbers of at least 0."""
    if np.isscalar(values):
        return np.full(count, number_in(name, values, 0, math.inf, "[)"))
    try:
        numbers = np.array(np.asarray(values), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers ({error}).") from None
    if numbers.shape != (count,):
        raise InputError(f"{name} has shape {numbers.shape}, but X has {count:,} rows.")
    bad = ~(np.isfinite(numbers) & (numbers >= 0))
    if bad.any():
        row = int(bad.argmax())
        found = "a missing value" if np.isnan(numbers[row]) else f"{numbers[row]:g}"
        raise CellError(row, name, f"expected a finite number of at least 0, not {found}.")
    if (large := numbers > _LARGEST).any():
        row = int(large.argmax())
        raise CellError(row, name, f"{numbers[row]:g} is over the limit of {_LARGEST:g}.")
    return numbers


def require_benign_weight(name: str, weight: Floats, malicious: Floats) -> None:
    """The benign rows' share is what the attacks leave, which rounding can make 0."""
    if 0 < weight @ (1 - malicious) < _LEAST_SHARE * weight.sum():
        row = int((weight * malicious).argmax())
        problem = f"beside weights such as {weight[row]:g}, the benign rows count for nothing."
        raise CellError(row, name, f"{problem} Check the weights.")


def as_weights(sample_weight: Any, count: int) -> Floats:
    if not count:
        raise InputError("X has no rows.")
    weight = per_row("sample_weight", 1.0 if sample_weight is None else sample_weight, count)
    if not weight.any():
        raise InputError("Every sample weight is zero.")
    return weight
