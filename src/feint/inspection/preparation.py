"""From a user's arguments to the game that a fit must solve."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.frozen import FrozenEstimator

from feint.columns import inputs
from feint.columns.inference import infer, with_usual
from feint.core.errors import CellError, InputError
from feint.inspection import arguments, wrapped
from feint.inspection.game import Game
from feint.inspection.settings import Settings
from feint.scores import estimators
from feint.threat.moves import Moves


@dataclass(frozen=True)
class Prepared:
    game: Game  # against the first threat
    labels: NDArray[Any] | None
    classes: list[Any]
    positive: int  # the index of the malicious class


def prepare(
    settings: Settings,
    estimator: Any,
    X: Any,
    y: Any,
    values: arguments.RowValues,
    traffic: Any = None,
    n_jobs: int | None = None,
) -> Prepared:
    frozen = estimators.unwrap(estimator) if isinstance(estimator, FrozenEstimator) else None
    if estimator is not None:
        estimators.require_classifier(estimator, sparse=sp.issparse(X))
    source = inputs.read(X, getattr(frozen, "feature_names_in_", None))
    count = source.shape[0]

    # A row of weight 0 is no part of the fit, and so sets no kind or range either.
    used = arguments.as_weights(values.sample_weight, count) > 0
    try:
        schema, rows = infer(source if used.all() else source.take(used), settings.columns)
        if estimator is not None:
            estimators.require_numbers(schema, rows)
    except CellError as error:
        raise CellError(int(np.flatnonzero(used)[error.row]), error.column, error.problem) from None

    labels = None if y is None and frozen is not None else arguments.as_labels(y, count)[used]
    if frozen is not None:
        classes = wrapped.frozen_classes(frozen, schema.width)
    else:
        classes = arguments.two_classes(np.asarray(labels))
    positive = arguments.positive_index(classes, settings.pos_label)
    malicious = np.zeros(count)
    if labels is None:
        malicious[used] = wrapped.malicious_probability(frozen, positive, rows)
    else:
        malicious[used] = arguments.malicious_rows(labels, classes, positive)
    stakes = arguments.as_stakes(settings, malicious, values).take(used)
    schema = with_usual(schema, rows, stakes.benign)
    game = Game(
        schema,
        rows,
        stakes,
        Moves.resolve(settings.threats[0], schema),
        settings.budget,
        settings.floor,
        arguments.as_traffic(traffic, schema),
        settings.random_state,
        _as_jobs(n_jobs),
    )
    return Prepared(game, labels, classes, positive)


def _as_jobs(n_jobs: object) -> int | None:
    if not isinstance(n_jobs, int | None) or n_jobs == 0:
        raise InputError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}.")
    return n_jobs
