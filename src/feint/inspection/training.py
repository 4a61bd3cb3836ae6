"""A whole fit: from a user's arguments to a score, and then to its curve."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.frozen import FrozenEstimator

from feint.columns import inputs
from feint.columns.inference import infer
from feint.core.errors import CellError, InputError
from feint.core.progress import task
from feint.inspection import arguments, wrapped
from feint.inspection.bounded import train_bounded_score
from feint.inspection.fitted import Fitted
from feint.inspection.game import Game
from feint.inspection.rule import Rule
from feint.inspection.score_basis import CurveSolver
from feint.inspection.settings import Settings
from feint.scores import estimators
from feint.threat.moves import Moves


@dataclass(frozen=True)
class Training:
    fitted: Fitted
    game: Game
    estimator: Any


def train(
    settings: Settings,
    estimator: Any,
    X: Any,
    y: Any,
    values: arguments.RowValues,
    traffic: Any = None,
    n_jobs: int | None = None,
) -> Training:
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
    game = Game(
        schema,
        rows,
        arguments.as_stakes(settings, malicious, values).take(used),
        Moves.resolve(settings.threat, schema),
        settings.budget,
        settings.floor,
        arguments.as_traffic(traffic, schema),
        settings.random_state,
        _as_jobs(n_jobs),
    )

    with task("Fitting the score"):
        if estimator is None:
            score, standing = train_bounded_score(game)
        elif frozen is not None:
            score = estimators.import_score(frozen, positive, schema, rows)
            standing = game.standing(score)
        else:
            estimator, score, standing = wrapped.train_estimator(
                estimator, game, np.asarray(labels), positive
            )
    with task("Fitting the curve"):
        break_even = wrapped.break_even_score(game, standing.scores) if labels is None else None
        fit = CurveSolver(game, standing, break_even).solve()
    fitted = Fitted(
        settings,
        Rule(score, fit.curve),
        fit.certificate,
        fit.budget_price,
        fit.sufficient_budget,
        classes,
        positive,
    )
    return Training(fitted, game, estimator)


def _as_jobs(n_jobs: object) -> int | None:
    if not isinstance(n_jobs, int | None) or n_jobs == 0:
        raise InputError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}.")
    return n_jobs
