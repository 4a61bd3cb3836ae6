"""Logistic regression on the levels of the columns, inside a box."""

from functools import cache

import numpy as np
import scipy.sparse as sp
from scipy.optimize import Bounds, minimize
from scipy.special import expit
from threadpoolctl import ThreadpoolController

from feint.columns.levels import Levels
from feint.columns.schema import Kind
from feint.core.types import Bools, Floats, Rows
from feint.inspection.box import Box
from feint.scores.additive import AdditiveScore, chunk

_SMOOTHING = 3.0  # the penalty on neighbouring bins' difference, beside 1 on each weight
_TYPICAL_CURVATURE = 0.05  # of a row's loss near the optimum; it only sets step sizes


class LevelRegression:
    """Minimizes `Σ weight · log-loss + penalty · (‖w‖² + 3 Σ (neighbours' difference)²)`."""

    def __init__(self, levels: Levels, rows: Rows, labels: Floats, weight: Floats) -> None:
        self._levels, self._labels, self._weight = levels, labels, weight
        _, columns, values = chunk(rows, 0, rows.shape[0])
        cells = np.ones(len(values)), levels.of(columns, values), rows.indptr
        self._stored = sp.csr_array(cells, shape=(rows.shape[0], levels.count))
        identity = sp.eye_array(levels.count, format="csr")
        # Zeros are not stored, so a cell counts by its weight above that of its column's zero.
        self._over_zero = identity - identity[levels.of_zero[levels.column]]
        ordered = (levels.schema.kinds == Kind.NUMBER)[levels.column] & ~np.isnan(levels.typical)
        neighbours = np.flatnonzero(ordered[:-1] & ordered[1:])
        self._penalized = sp.vstack(
            [identity, _SMOOTHING**0.5 * (identity[neighbours + 1] - identity[neighbours])]
        )

    def fit(self, box: Box, rows: Bools | None = None, penalty: float = 1.0) -> AdditiveScore:
        stored, labels, weight = self._stored, self._labels, self._weight
        if rows is not None:
            stored, labels, weight = stored[rows], labels[rows], weight[rows]
        total, rate = weight.sum(), np.average(labels, weights=weight)
        terms = self._over_zero @ box.expand
        penalized = self._penalized @ box.expand
        quadratic = sp.csr_array(penalty * (penalized.T @ penalized))

        # Centring each parameter, and scaling it by its curvature, makes L-BFGS converge fast.
        stored_mass = weight @ stored
        centre = stored_mass @ terms / total
        spread = stored_mass @ terms.power(2) - total * centre**2
        scale = (
            np.append(
                _TYPICAL_CURVATURE * np.maximum(spread, 0) + 2 * quadratic.diagonal(),
                _TYPICAL_CURVATURE * total,
            )
            ** -0.5
        )

        stored_by_level, terms_by_parameter = stored.T, terms.T

        def objective(scaled: Floats) -> tuple[float, Floats]:
            theta, offset = (scaled * scale)[:-1], scaled[-1] * scale[-1]
            scores = stored @ (terms @ theta) + (offset - centre @ theta)
            residual = weight * (expit(scores) - labels)
            pull = quadratic @ theta
            loss = weight @ (np.logaddexp(0, scores) - labels * scores) + theta @ pull
            gradient = terms_by_parameter @ (stored_by_level @ residual)
            gradient += 2 * pull - residual.sum() * centre
            return loss, np.append(gradient, residual.sum()) * scale

        start = np.append(np.zeros(len(centre)), np.log(rate / (1 - rate)))
        lower, upper = np.append(box.lower, -np.inf), np.append(box.upper, np.inf)
        with _blas().limit(limits=1, user_api="blas"):  # threads only slow its short vectors
            result = minimize(
                objective,
                start / scale,
                jac=True,
                method="L-BFGS-B",
                bounds=Bounds(lower / scale, upper / scale),
                options={"ftol": 1e-7, "maxiter": 1000},
            )
        solution = np.clip(result.x * scale, lower, upper)
        weights = box.expand @ solution[:-1]
        intercept = solution[-1] - centre @ solution[:-1] - weights[self._levels.of_zero].sum()
        return AdditiveScore(self._levels, weights, float(intercept))


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()
