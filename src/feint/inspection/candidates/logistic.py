"""Regression on the levels of the columns, in a box that bounds what one change can do."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
import scipy.sparse as sp
from scipy.optimize import Bounds, minimize
from scipy.special import logit

from feint.core.kernels import one_blas_thread
from feint.core.types import Bools, Floats, Rows
from feint.data.levels import Levels
from feint.data.rows import chunk
from feint.data.schema import Kind
from feint.inspection.candidates.box import Box
from feint.inspection.candidates.newton import BoxedRegression
from feint.inspection.candidates.softplus import softplus
from feint.scores.additive import AdditiveScore, with_suspect_blanks

_SMOOTHING = 3.0  # the penalty on neighbouring bins' difference, beside 1 on each weight
_TYPICAL_CURVATURE = 0.05  # of a row's loss near the optimum; it only sets step sizes
_MANY_COLUMNS = 200  # past this, Newton's method takes the place of L-BFGS-B

# From the rows' scores to their summed loss, and its slope in each score.
RowLoss: TypeAlias = Callable[[Floats], tuple[float, Floats]]


class RegressionSolution(NamedTuple):
    score: AdditiveScore
    theta: Floats  # in the box
    scores: Floats  # of the rows that it was fitted to


class LevelRegression:
    """Minimizes `loss + penalty · (‖w‖² + 3 Σ (neighbours' difference)²)`."""

    def __init__(self, levels: Levels, rows: Rows, labels: Floats, weight: Floats) -> None:
        self._levels, self._labels, self._weight = levels, labels, weight
        _, columns, values = chunk(rows, 0, rows.shape[0])
        cells = np.ones(len(values)), levels.of(columns, values), rows.indptr
        self._stored = sp.csr_array(cells, shape=(rows.shape[0], levels.count))
        identity = sp.eye_array(levels.count, format="csr")
        # Zeros are not stored, so a cell counts by its weight above that of its column's zero.
        self._over_zero = identity - identity[levels.zero_beside]
        ordered = (levels.schema.kinds == Kind.NUMBER)[levels.column] & ~np.isnan(levels.typical)
        neighbours = np.flatnonzero(ordered[:-1] & ordered[1:])
        self._penalized = sp.vstack(
            [identity, _SMOOTHING**0.5 * (identity[neighbours + 1] - identity[neighbours])]
        )

    def separation(self) -> Floats:
        """How far apart the classes lie over each column's levels: from 0 to 1."""
        levels, attacks = self._levels, self._weight * self._labels
        benign = self._weight - attacks
        shares = [own / max(own.sum(), np.finfo(float).tiny) for own in (attacks, benign)]
        gaps = (shares[0] - shares[1]) @ self._stored
        gaps[levels.of_zero] -= np.add.reduceat(gaps, levels.start[:-1])
        return np.add.reduceat(np.abs(gaps), levels.start[:-1]) / 2

    def fit(
        self,
        box: Box,
        rows: Bools | None = None,
        penalty: float = 1.0,
        near: RegressionSolution | None = None,
    ) -> RegressionSolution:
        """One `near` the answer, as for the same rows in another box, saves steps."""
        own = slice(None) if rows is None else rows
        labels, weight = self._labels[own], self._weight[own]
        start = np.append(np.zeros(len(box.lower)), logit(np.average(labels, weights=weight)))
        wide = self._levels.schema.width > _MANY_COLUMNS and len(box.lower)
        if near is not None and len(near.theta) == len(box.lower):
            level = near.score.of_zeros if wide else np.average(near.scores, weights=weight)
            start = np.append(near.theta, level)
        if wide:
            regression = BoxedRegression(*self._matrices(box, rows, penalty), labels, weight)
            theta, intercept, scores, *_ = regression.minimize(box.lower, box.upper, start)
            return RegressionSolution(self._score(box, theta, intercept), theta, scores)

        def log_loss(scores: Floats) -> tuple[float, Floats]:
            bent, chance = softplus(scores)
            return float(weight @ (bent - labels * scores)), weight * (chance - labels)

        return self.minimize(log_loss, box, rows, penalty, start, 1000)

    def minimize(
        self, loss: RowLoss, box: Box, rows: Bools | None, penalty: float, start: Floats, steps: int
    ) -> RegressionSolution:
        """`start` is the box's parameters, and then the rows' mean score."""
        stored, terms, quadratic = self._matrices(box, rows, penalty)
        weight = self._weight if rows is None else self._weight[rows]
        total = weight.sum()

        # Centring each parameter, and scaling it by its curvature, makes L-BFGS converge fast.
        stored_mass = weight @ stored
        centre = stored_mass @ terms / total
        spread = stored_mass @ terms.power(2) - total * centre**2
        curvature = _TYPICAL_CURVATURE * np.maximum(spread, 0) + 2 * quadratic.diagonal()
        scale = np.append(curvature, _TYPICAL_CURVATURE * total) ** -0.5
        stored_by_level, terms_by_parameter = stored.T, terms.T

        def scores_at(theta: Floats, mean: float) -> Floats:
            return stored @ (terms @ theta) + (mean - centre @ theta)

        def objective(scaled: Floats) -> tuple[float, Floats]:
            theta = (scaled * scale)[:-1]
            value, slope = loss(scores_at(theta, scaled[-1] * scale[-1]))
            pull = quadratic @ theta
            gradient = terms_by_parameter @ (stored_by_level @ slope)
            gradient += 2 * pull - slope.sum() * centre
            return value + theta @ pull, np.append(gradient, slope.sum()) * scale

        lower, upper = np.append(box.lower, -np.inf), np.append(box.upper, np.inf)
        with one_blas_thread():
            result = minimize(
                objective,
                np.clip(start, lower, upper) / scale,
                jac=True,
                method="L-BFGS-B",
                bounds=Bounds(lower / scale, upper / scale),
                options={"ftol": 1e-7, "maxiter": steps},
            )
        solution = np.clip(result.x * scale, lower, upper)
        theta, mean = solution[:-1], solution[-1]
        score = self._score(box, theta, mean - centre @ theta)
        return RegressionSolution(score, theta, scores_at(theta, mean))

    def _matrices(
        self, box: Box, rows: Bools | None, penalty: float
    ) -> tuple[sp.csr_array, sp.csr_array, sp.csr_array]:
        """The rows' levels, each level's term in the parameters, and the penalty on those."""
        penalized = self._penalized @ box.expand
        return (
            self._stored if rows is None else self._stored[rows],
            self._over_zero @ box.expand,
            sp.csr_array(penalty * (penalized.T @ penalized)),
        )

    def _score(self, box: Box, theta: Floats, of_zeros: float) -> AdditiveScore:
        """`of_zeros` is the score of a row of zeros."""
        weights = with_suspect_blanks(self._levels, box.expand @ theta)
        intercept = of_zeros - weights[self._levels.of_zero].sum()
        return AdditiveScore(self._levels, weights, float(intercept))
