"""A user's own linear classifier, read as a hyperplane over its columns."""

from typing import Any

import numpy as np
import polars as pl
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from feint.core.errors import InputError, listed
from feint.core.types import Floats, Rows
from feint.data import inputs
from feint.data.inference import infer
from feint.data.schema import Schema
from feint.game.deletion import Hyperplane
from feint.scores.models import forms

_CELLS_ASKED = 1 << 22  # at a time


def read_linear(model: Any, X: Any) -> tuple[Schema, Hyperplane, list[Any]]:
    """The columns, the hyperplane and the classes. It is checked on rows of `X`, thinned or not."""
    name = type(model).__name__
    if not hasattr(model, "decision_function"):
        raise InputError(
            f"Expected a fitted InspectionPolicy or a linear classifier, not a {name}. To attack "
            "another model, fit InspectionPolicy(FrozenEstimator(model)) first."
        )
    check_is_fitted(model)
    classes = np.asarray(model.classes_).tolist()
    if len(classes) != 2:
        raise InputError(
            f"Only binary classification is supported, but the {name} has {listed(classes)}."
        )
    names = getattr(model, "feature_names_in_", None)
    source = inputs.read(X, None if names is None else tuple(names))
    width = getattr(model, "n_features_in_", source.shape[1])
    if source.shape[1] != width:
        raise InputError(f"X has {source.shape[1]} features, but the {name} takes {width}.")
    schema, rows = infer(source, {"*": "number"})

    def ask(rows: Rows) -> Floats:
        table = rows if sp.issparse(X) else rows.toarray()
        named = names is not None and not hasattr(model, "coef_") and not sp.issparse(X)
        table = _frame(table, names, X) if named else table
        return np.ravel(forms.ask(model, "decision_function", table))

    batch, intercept = max(_CELLS_ASKED // width, 1), float(ask(sp.csr_array((1, width)))[0])
    if hasattr(model, "coef_"):
        weights = model.coef_.toarray() if sp.issparse(model.coef_) else model.coef_
    else:  # a pipeline that only rescales is linear too
        units = sp.eye_array(width, format="csr")
        answers = [ask(units[first : first + batch]) for first in range(0, width, batch)]
        weights = np.concatenate(answers) - intercept
    plane = Hyperplane(np.ravel(weights).astype(np.float64), intercept)

    sample = rows[: min(batch, 256)]
    sample.data = np.nan_to_num(sample.data)
    thinned = sample.copy()
    thinned.data[::2] = 0
    for probe in sample, thinned:
        if probe.shape[0] and not np.allclose(plane(probe), ask(probe), rtol=1e-4, atol=1e-4):
            raise InputError(
                f"The {name}'s score is not linear in its columns, so an attack by deletion would "
                "not be exact. Give a linear model, with the columns as it receives them."
            )
    return schema, plane, classes


def _frame(table: Floats, names: Any, like: Any) -> Any:
    if inputs.is_pandas(like):
        return type(like)(table, columns=names)
    return pl.DataFrame(table, list(names), orient="row")
