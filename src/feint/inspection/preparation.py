"""From a user's arguments to the game that a fit must solve."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from feint.core.errors import InputError, counting_among, listed, warn
from feint.core.types import Floats, Rows
from feint.data import inputs, targets
from feint.data.cells import holds_dates
from feint.data.inference import infer, with_usual
from feint.data.schema import Schema
from feint.game.game import Game
from feint.game.joint import with_observed
from feint.game.moves import Moves
from feint.inspection.candidates import user_estimator
from feint.inspection.candidates.user_estimator import UserEstimator, classes_of
from feint.inspection.settings import PolicySettings, RowValues, as_traffic, loss_weights
from feint.scores import estimators
from feint.scores.additive import refuse_missing
from feint.scores.models import linear, pipeline_parts
from feint.scores.models.agreement import Witness
from feint.scores.models.forms import Form, take
from feint.scores.models.opaque import QueriedModel
from feint.scores.models.pipeline_parts import known_of
from feint.scores.trees.sources import is_tree_model


@dataclass(frozen=True)
class Prepared:
    game: Game  # against the first threat
    labels: NDArray[Any] | None
    classes: list[Any]
    positive: int  # the index of the malicious class
    model: UserEstimator | None = None


def prepare(
    settings: PolicySettings,
    estimator: Any,
    X: Any,
    y: Any,
    values: RowValues,
    traffic: Any = None,
    n_jobs: int | None = None,
) -> Prepared:
    frozen = model = None
    if estimator is not None:
        estimators.require_classifier(estimator, sparse=sp.issparse(X))
        frozen = user_estimator.frozen_model(estimator)
    source = inputs.read(X) if frozen is None else _source_for(frozen, X, settings)
    count = source.shape[0]

    # A row of weight 0 is no part of the fit, and so sets no kind or range either.
    weight = targets.as_weights(values.sample_weight, count)
    used = weight > 0
    source = source if used.all() else source.take(used)
    with counting_among(np.flatnonzero(used)):
        known = None if frozen is None else known_of(frozen, source.names, source.shape[1])
        # Only our own score can be held to rise with disguise.
        disguise = estimator is None and settings.parity is None
        schema, rows = infer(source, settings.columns, known, disguise=disguise)

    labels = None if y is None and frozen is not None else targets.as_labels(y, count)[used]
    classes = targets.two_classes(np.asarray(labels)) if frozen is None else classes_of(frozen)
    positive = targets.positive_index(classes, settings.pos_label)
    with counting_among(np.flatnonzero(used)):
        if frozen is not None:
            form = estimators.form_for(frozen, Form.of(X, schema), schema, rows)
            witness = Witness.of(take(X, used), schema, rows, form)
            model = UserEstimator(estimator, positive, witness)
        elif estimator is not None:
            assert labels is not None
            own, fit = take(X, used), (labels, weight[used], positive)
            model, schema, rows = _fit(estimator, own, *fit, settings, schema, rows)

    malicious = np.zeros(count)
    if labels is None:
        malicious[used] = estimators.probability(frozen, positive, schema, rows, form)
        if settings.parity is not None:  # any other fit checks the model as it takes its score
            queried = QueriedModel(frozen, positive, schema, form, "predict_proba")
            estimators.require_agreement(queried, witness)
    else:
        malicious[used] = targets.malicious_rows(labels, classes, positive)
    weights = loss_weights(settings, malicious, values).take(used)
    schema = with_usual(schema, rows, weights.benign)
    schema = with_observed(schema, rows, settings.threats)
    game = Game(
        schema,
        rows,
        weights,
        Moves.resolve(settings.threats[0], schema),
        settings.as_budget(),
        as_traffic(traffic, schema),
        settings.random_state,
        _as_jobs(n_jobs),
    )
    return Prepared(game, labels, classes, positive, model)


def _source_for(model: Any, X: Any, settings: PolicySettings) -> inputs.InputTable:
    """The columns that a fitted model reads."""
    names = inputs.column_names(X)
    wanted = pipeline_parts.names_used(model, names)
    if names is not None and len(names) > 1 and pipeline_parts.takes_bare_text(model):
        kinds = settings.columns or {}
        wanted = tuple(name for j, name in enumerate(names) if "text" in map(kinds.get, (name, j)))
        if len(wanted) != 1:
            raise InputError(
                f"The estimator reads one text, but there are the columns {listed(names)}. Say "
                "which it is, with --text or columns={'body': 'text'}."
            )
    source = inputs.read(X, wanted)
    width = pipeline_parts.width_of(model) or source.shape[1]
    if (names is None or wanted is None) and width != source.shape[1]:
        raise InputError(f"X has {source.shape[1]} columns, but the estimator takes {width}.")
    for j, cells in enumerate(source.data if isinstance(source.data, list) else ()):
        if holds_dates(cells):
            raise InputError(
                f"The estimator reads the dates in column {source.name(j)!r}, which are not "
                "features. Derive what it needs of them first, and fit it to those columns."
            )
    read = set(source.names or ())
    return replace(source, left_out=tuple(dict.fromkeys(n for n in names or () if n not in read)))


def _fit(
    estimator: Any,
    X: Any,
    labels: NDArray[Any],
    weight: Floats,
    positive: int,
    settings: PolicySettings,
    schema: Schema,
    rows: Rows,
) -> tuple[UserEstimator, Schema, Rows]:
    """The estimator fitted to every row, and the columns as it then turns out to read them."""
    table, form = user_estimator.training_table(estimator, X, schema, rows)
    refit = user_estimator.refitter(estimator, table, labels, weight, settings.random_state)
    try:
        model = refit(np.ones(len(labels), bool))
    except ValueError as error:
        if "NaN" in str(error):
            refuse_missing(rows, schema)
        if not user_estimator.reads_text(estimator):
            linear.require_numbers(estimator, schema)
        raise InputError(f"The {type(estimator).__name__} could not be fitted: {error}") from error
    if form.container != "sparse":
        known = known_of(model, schema.inputs, schema.input_width, refitted=True)
        if not is_tree_model(model) and (known.categorical or schema.labels or schema.texts):
            source = replace(inputs.read(X, schema.inputs), left_out=schema.left_out)
            schema, rows = infer(source, settings.columns, known)
        form = replace(form, gap=pipeline_parts.gap_of(model, schema.input_width))
    return (
        UserEstimator(model, positive, Witness.of(table, schema, rows, form), refit),
        schema,
        rows,
    )


def _as_jobs(n_jobs: object) -> int | None:
    if not isinstance(n_jobs, int | None) or n_jobs == 0:
        raise InputError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}.")
    return n_jobs


def with_probabilities(prepared: Prepared) -> Prepared:
    """Parities take nothing from a model but its p(x). If it was fitted here, that replaces y."""
    game, model = prepared.game, prepared.model
    if model is None or prepared.labels is None:
        return prepared
    if model.refit is None:
        warn(
            "Parities are fitted to the labels, not to the estimator. Leave y out to use its p(x)."
        )
        return prepared
    if not hasattr(model.estimator, "predict_proba"):
        raise InputError(
            f"Parities are fitted to the estimator's p(x), but a {type(model.estimator).__name__} "
            "has no predict_proba. Calibrate it, or leave it out to fit them to the labels."
        )
    p = estimators.probability(model.estimator, model.positive, game.schema, game.rows, model.form)
    return replace(prepared, game=replace(game, weights=replace(game.weights, malicious=p)))
