"""The score of a user's fitted model, of the kind that gives its attacker the most to go on."""

import importlib.util
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import get_tags

from feint.core.errors import InputError
from feint.core.types import Floats, Rows
from feint.data.schema import Kind, Schema
from feint.scores.additive import refuse_missing
from feint.scores.models import linear
from feint.scores.models.composed import CurvedScore, compose
from feint.scores.models.forms import Form, ask
from feint.scores.models.opaque import OpaqueScore, QueriedModel
from feint.scores.models.pipeline_parts import gap_of, names_read, parts_of, takes_bare_text, unwrap
from feint.scores.models.transforms import OpaqueError, trace
from feint.scores.rule import Score
from feint.scores.trees.importing import import_trees
from feint.scores.trees.sources import is_forest, is_tree_model

_ROWS_COMPARED = 512
_METHODS = "decision_function", "predict_proba"


def require_classifier(estimator: Any, sparse: bool) -> None:
    model = unwrap(estimator)
    if isinstance(model, BaseEstimator) and is_classifier(model):
        if sparse and not takes_sparse(model):
            raise InputError(f"A {type(model).__name__} takes no sparse input. Pass a dense array.")
    elif isinstance(model, type) or not any(hasattr(model, method) for method in _METHODS):
        raise InputError(
            "estimator must be a classifier with predict_proba or decision_function, or None, "
            f"not {model!r}."
        )


def takes_sparse(estimator: Any) -> bool:
    """A model that is not scikit-learn's own, or is made of parts, must speak for itself."""
    steps, final = parts_of(estimator)
    own = not steps and type(final).__module__.startswith("sklearn.")
    return not own or bool(get_tags(final).input_tags.sparse)


def form_for(model: Any, given: Form, schema: Schema, rows: Rows) -> Form:
    """The form in which a fitted model takes these rows: if it can, the one `given`."""
    steps, final = parts_of(model)
    if not steps and (is_tree_model(final) or linear.is_linear(final)):
        if linear.is_linear(final):
            linear.require_numbers(final, schema)
            refuse_missing(rows, schema)
        return given if given.container == "sparse" else numbers_or_frame(given, schema)
    errors = []
    for form in _forms(model, given, schema):
        try:
            _queried(model, 1, schema, form)(_sample(rows))
            return form
        except InputError as error:
            errors.append(error)
    raise errors[0]


def import_score(model: Any, positive: int, schema: Schema, rows: Rows, form: Form) -> Score:
    """The model's score for class `classes_[positive]`, checked against the model on `rows`."""
    steps, final = parts_of(model)
    try:
        if is_tree_model(final):
            return _trees(model, positive, schema, rows, form)
        if linear.is_linear(final) and not steps:
            return linear.import_linear(final, positive, schema, _sample(rows))
        score = compose(_queried(model, positive, schema, form), _sample(rows))
        if not isinstance(score, CurvedScore):
            return score
    except OpaqueError:
        return OpaqueScore.of(_queried(model, positive, schema, form), rows)
    return replace(score, opaque=OpaqueScore.of(_queried(model, positive, schema, form), rows))


def probability(model: Any, positive: int, schema: Schema, rows: Rows, form: Form) -> Floats:
    if not hasattr(model, "predict_proba"):
        raise InputError(
            f"Without labels the estimator must give p(x), but a {type(model).__name__} has no "
            "predict_proba. Pass y."
        )
    return QueriedModel(model, positive, schema, form, "predict_proba")(rows)


def _sample(rows: Rows) -> Rows:
    return rows[:: max(1, rows.shape[0] // _ROWS_COMPARED)]


def _queried(model: Any, positive: int, schema: Schema, form: Form) -> QueriedModel:
    method = next((method for method in _METHODS if hasattr(model, method)), None)
    if method is None:
        raise InputError(f"A {type(model).__name__} has no predict_proba or decision_function.")
    return QueriedModel(model, positive, schema, form, method)


def numbers_or_frame(given: Form, schema: Schema) -> Form:
    """Boosted trees take categories in a pandas frame, and only so."""
    if not schema.labels and "category" not in given.types:
        return Form("array")
    types = given.types or ("plain",) * schema.input_width
    return Form(
        "pandas", tuple("category" if j in schema.labels else t for j, t in enumerate(types))
    )


def _forms(model: Any, given: Form, schema: Schema) -> Iterator[Form]:
    lone_text = schema.input_width == 1 and schema.kinds[0] == Kind.TEXT
    if lone_text and takes_bare_text(model):
        yield Form("texts")
        return
    given = replace(given, gap=gap_of(model, len(names_read(model) or ()) or schema.input_width))
    # Files are read with Polars, but most models were fitted to pandas, whose gaps differ.
    as_pandas = given.container == "polars" and importlib.util.find_spec("pandas") is not None
    if as_pandas:
        yield replace(given, container="pandas")
    yield given
    if as_pandas and schema.labels:
        yield numbers_or_frame(given, schema)
    if given.types:
        yield Form("texts" if lone_text else "array", gap=given.gap)


def _trees(model: Any, positive: int, schema: Schema, rows: Rows, form: Form) -> Score:
    steps, final = parts_of(model)
    if not steps:
        return import_trees(final, positive, schema, rows, sparse=form.container == "sparse")
    features, sample = trace(model, steps, schema, form), _sample(rows)
    encoded = _queried(model, positive, schema, form).encoded(sample)
    score = import_trees(final, positive, schema, rows, features, sp.issparse(encoded))
    answers = ask(final, "predict_proba", encoded)[:, positive]
    # A margin's link is the library's own affair, so only the order is compared here.
    ours = score(sample)
    falls = np.diff(answers[np.argsort(ours)]).min(initial=0) < -1e-5
    if falls or (is_forest(final) and not np.allclose(ours, answers)):
        raise OpaqueError
    return score
