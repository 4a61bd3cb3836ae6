"""The score of a user's fitted model, of the kind that gives its attacker the most to go on."""

import importlib.util
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import get_tags

from feint.core.errors import InputError
from feint.core.types import Floats, Rows
from feint.data import inputs
from feint.data.schema import Kind, Schema
from feint.scores.additive import refuse_missing
from feint.scores.models import linear
from feint.scores.models.agreement import Witness
from feint.scores.models.column_transform import OpaqueError
from feint.scores.models.composed import CurvedScore, compose
from feint.scores.models.forms import Form, ask, category_type
from feint.scores.models.opaque import OpaqueScore, QueriedModel
from feint.scores.models.pipeline_parts import (
    gap_of,
    holds_catboost,
    names_read,
    parts_of,
    takes_bare_text,
    trained_types,
    unwrap,
)
from feint.scores.models.precision import in_trained_precision
from feint.scores.models.transforms import trace
from feint.scores.rule import Score
from feint.scores.trees.importing import import_trees
from feint.scores.trees.sources import frame_categories, is_forest, is_tree_model, own_score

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
    """The form in which a fitted model takes these rows: as it was trained, or else as `given`."""
    steps, final = parts_of(model)
    if not steps and (is_tree_model(final) or linear.is_linear(final)):
        if linear.is_linear(final):
            linear.require_numbers(final, schema)
            refuse_missing(rows, schema)
        if given.container == "sparse":
            return given
        types = {j: category_type(own) for j, own in frame_categories(final, schema).items()}
        return numbers_or_frame(_retyped(given, types, schema), schema)
    errors, answers = [], []
    for form in _forms(model, given, schema):
        try:
            answers.append((form, _answers(_queried(model, 1, schema, form), _sample(rows))))
        except InputError as error:
            errors.append(error)
        # Only for a file, and a model that does not say how it was trained, is the form a guess.
        if answers and (given.container != "polars" or names_read(model) is not None):
            break
    if not answers:
        raise errors[0]
    form, first = answers[0]
    for other, own in answers[1:]:
        if _are_rivals(form, other, schema) and not np.allclose(own, first, 1e-4, 1e-4):
            raise InputError(
                f"The {type(model).__name__} takes the rows both as {_spelt(form)} and as "
                f"{_spelt(other)}, and scores them differently. Fit the policy in Python, to a "
                "table like the one that the model was trained on."
            )
    if given.container == "polars" and form.container == "pandas":
        return in_trained_precision(_queried(model, 1, schema, form), _sample(rows))
    return form


def import_score(model: Any, positive: int, schema: Schema, rows: Rows, witness: Witness) -> Score:
    """The model's score for class `classes_[positive]`. It is refused unless the model agrees."""
    steps, final = parts_of(model)
    name, form = type(model).__name__, witness.form
    with suppress(OpaqueError):
        score = _from_within(model, positive, schema, rows, form)
        inner = partial(_inner_score, model, positive)
        if (problem := witness.disagreement(score(witness.rows), inner, name)) is None:
            return score
        if is_tree_model(final) and not steps:
            raise InputError(problem)
    queried = _queried(model, positive, schema, form)
    score = OpaqueScore.of(queried, rows)
    require_agreement(queried, witness)
    return score


def require_agreement(queried: QueriedModel, witness: Witness) -> None:
    """Refuse a model that scores the rows, as feint writes them back, unlike the user's own."""
    name = type(queried.model).__name__
    if problem := witness.disagreement(queried(witness.rows), queried.of_table, name):
        raise InputError(problem)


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
    if not schema.labels and not given.categories:
        return Form("array")
    types = map(given.type_of, range(schema.input_width))
    return Form(
        "pandas", tuple("category" if j in schema.labels else t for j, t in enumerate(types))
    )


def _retyped(given: Form, types: Mapping[int, str], schema: Schema) -> Form:
    """A frame's form with the model's own `types`. Text that is no category stays as it is."""
    if not given.framed:
        return given
    own = list(given.types)
    for j, kind in types.items():
        if j in schema.labels:
            own[j] = "category" if kind.startswith("category") else own[j]
        elif kind.startswith("category") or own[j] != "truth":
            own[j] = kind
    return replace(given, types=tuple(own))


def _forms(model: Any, given: Form, schema: Schema) -> Iterator[Form]:
    """The likeliest first."""
    lone_text = schema.input_width == 1 and schema.kinds[0] == Kind.TEXT
    if lone_text and takes_bare_text(model):
        yield Form("texts")
        return
    given = replace(given, gap=gap_of(model, len(names_read(model) or ()) or schema.input_width))
    trained = _retyped(given, trained_types(model, schema.inputs, schema.input_width), schema)
    forms = [trained, given]
    # Files are read with Polars, but most models were fitted to pandas, whose gaps differ.
    if given.container == "polars" and importlib.util.find_spec("pandas") is not None:
        forms = [replace(own, container="pandas") for own in forms]
        forms += [] if holds_catboost(model) else [given]  # which can crash on a Polars frame
        forms += [numbers_or_frame(trained, schema)] if schema.labels else []
    if given.framed:
        forms.append(Form("texts" if lone_text else "array", gap=given.gap))
    yield from dict.fromkeys(forms)


def _answers(queried: QueriedModel, rows: Rows) -> Floats:
    """The model's scores, unless its booster would take numbers for the codes of categories."""
    steps, final = parts_of(queried.model)
    known = frame_categories(final, None) if steps and is_tree_model(final) else {}
    numbers = [k for k, own in known.items() if not any(isinstance(value, str) for value in own)]
    if numbers and inputs.is_pandas(encoded := queried.encoded(rows)):
        for k in numbers:
            if encoded.dtypes.iloc[k].name != "category":
                raise InputError(
                    f"The {type(final).__name__} was trained on {encoded.columns[k]!r} as a "
                    "category, but would get plain numbers. Fit the policy in Python, to a frame "
                    "in which that column has the type 'category'."
                )
    return queried(rows)


def _are_rivals(first: Form, second: Form, schema: Schema) -> bool:
    """Whether nothing says that the model was trained on the one form rather than the other."""
    other_gaps = second.container == "polars" and schema.missing[list(schema.labels)].any()
    return set(first.categories) <= set(second.categories) and not other_gaps


def _spelt(form: Form) -> str:
    if not form.framed:
        return "an array"
    return f"a {form.container} frame{' with categories' if form.categories else ''}"


def _from_within(model: Any, positive: int, schema: Schema, rows: Rows, form: Form) -> Score:
    """The score that the model's own weights or trees give."""
    steps, final = parts_of(model)
    if is_tree_model(final) and not steps:
        return import_trees(final, positive, schema, rows, sparse=form.container == "sparse")
    if linear.is_linear(final) and not steps:
        return linear.import_linear(final, positive, schema, _sample(rows))
    queried = _queried(model, positive, schema, form)
    if is_tree_model(final):
        features = trace(model, steps, schema, form, rounding=True)
        sparse = sp.issparse(queried.encoded(_sample(rows)))
        return import_trees(final, positive, schema, rows, features, sparse)
    score = compose(queried, _sample(rows))
    if isinstance(score, CurvedScore):
        return replace(score, opaque=OpaqueScore.of(queried, rows))
    return score


def _inner_score(model: Any, positive: int, table: Any) -> Floats:
    """What `_from_within` should give, from the model's own steps."""
    steps, final = parts_of(model)
    for step in steps:
        table = ask(step, "transform", table)
    score = own_score(final, table) if is_tree_model(final) else linear.log_odds(final, table)
    return score if positive == 1 else is_forest(final) - score
