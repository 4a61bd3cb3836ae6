"""Logistic regression in a box, by a projected Newton method, for wide tables such as words.

Conjugate gradients find each step. They read only a sample of the rows, drawn by curvature: once
a row is far on its own side, it has almost none. The loss and the gradient are always those of
all rows, so the sample changes the path and not the optimum.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from feint.core.kernels import kernel, one_blas_thread
from feint.core.types import Bools, Floats, Ints
from feint.inspection.candidates.softplus import softplus

_TOLERANCE = 1e-7  # on the gain that a step promises, relative to the loss
_MOST_STEPS, _MOST_PRODUCTS, _MOST_HALVINGS = 200, 100, 40
_RESIDUAL = 0.5  # the share of it that conjugate gradients may leave
_ALWAYS_SAMPLED = 0.35  # from this curvature on, times the row's norm, over the penalty
# Rows that share many columns make the Hessian's own diagonal a poor preconditioner.
_DIAGONAL_SHARE = 0.1


class RegressionPoint(NamedTuple):
    theta: Floats
    intercept: float
    scores: Floats
    loss: float
    chance: Floats  # of each row's being malicious


class BoxedRegression:
    """The log loss of `stored @ terms @ θ + intercept`, plus `θ · quadratic · θ`.

    Every cell of `stored` is 1, and no two of a row's cells have a parameter in common.
    """

    def __init__(
        self,
        stored: sp.csr_array,
        terms: sp.csr_array,
        quadratic: sp.csr_array,
        labels: Floats,
        weight: Floats,
    ) -> None:
        # Most levels have no term. Without them, what a row reads is likelier to be in the cache.
        used = np.diff(terms.indptr) > 0
        place = np.where(used, np.cumsum(used), 0).astype(np.uint32)
        self._cells = stored.indptr.astype(np.uint64), place[stored.indices]
        self._terms = sp.vstack([sp.csr_array((1, terms.shape[1])), terms[used]], format="csr")
        self._by_parameter, self._squares = self._terms.T, self._terms.power(2).T
        self._quadratic, self._labels, self._weight = quadratic, labels, weight
        self._penalty, self._all = quadratic.diagonal(), np.arange(len(labels))
        self._leverage = np.sqrt(np.diff(stored.indptr) + 1) / self._penalty.min()

    @one_blas_thread()
    def minimize(self, lower: Floats, upper: Floats, start: Floats) -> RegressionPoint:
        """`start` is θ, and then the intercept."""
        point = self._at(np.clip(start[:-1], lower, upper), float(start[-1]))
        for _ in range(_MOST_STEPS):
            gradient = self._gradient(point)
            step, centre = self._step(point, gradient, point.theta > lower, point.theta < upper)
            if -gradient @ step <= _TOLERANCE * point.loss:
                break
            for length in 0.5 ** np.arange(_MOST_HALVINGS):
                wanted = point.theta + length * step[:-1]
                theta = np.clip(wanted, lower, upper)
                shift = length * step[-1] + centre @ (wanted - theta)  # makes up for the clipping
                trial = self._at(theta, point.intercept + shift)
                slope = gradient @ np.append(theta - point.theta, shift)
                if trial.loss < point.loss + 1e-4 * min(slope, 0.0):
                    break
            else:
                break
            point = trial
        return point

    def _at(self, theta: Floats, intercept: float) -> RegressionPoint:
        scores = _row_sums(*self._cells, self._all, self._terms @ theta) + intercept
        bent, chance = softplus(scores)
        loss = self._weight @ (bent - self._labels * scores) + theta @ (self._quadratic @ theta)
        return RegressionPoint(theta, intercept, scores, float(loss), chance)

    def _gradient(self, point: RegressionPoint) -> Floats:
        """The intercept's is last."""
        slope = self._weight * (point.chance - self._labels)
        of_loss = self._by_parameter @ self._by_level(self._all, slope)
        return np.append(of_loss + 2 * (self._quadratic @ point.theta), slope.sum())

    def _step(
        self, point: RegressionPoint, gradient: Floats, may_fall: Bools, may_rise: Bools
    ) -> tuple[Floats, Floats]:
        """Newton's step, and the mean row about which the intercept is independent of θ."""
        rows, curvature = self._sample(self._weight * point.chance * (1 - point.chance))
        mass, total = self._by_level(rows, curvature), curvature.sum() + np.finfo(float).eps
        centre = self._by_parameter @ mass / total
        spread = np.maximum(self._squares @ mass - total * centre**2, 0)

        def hessian(vector: Floats) -> Floats:
            change = _row_sums(*self._cells, rows, self._terms @ vector) - centre @ vector
            of_loss = self._by_parameter @ self._by_level(rows, curvature * change)
            return of_loss + 2 * (self._quadratic @ vector)

        downhill = gradient[-1] * centre - gradient[:-1]
        free = np.where(downhill > 0, may_rise, may_fall)
        diagonal = _DIAGONAL_SHARE * spread + 2 * self._penalty
        step = _conjugate_gradients(hessian, downhill, free / diagonal)
        return np.append(step, -gradient[-1] / total - centre @ step), centre

    def _sample(self, curvature: Floats) -> tuple[Ints, Floats]:
        """A systematic sample of the rows, each with the curvature of those that it stands for."""
        chance = np.minimum(curvature * self._leverage / _ALWAYS_SAMPLED, 1)
        drawn = np.flatnonzero(np.diff(np.ceil(np.cumsum(chance)), prepend=0))
        return drawn, curvature[drawn] / chance[drawn]

    def _by_level(self, rows: Ints, amounts: Floats) -> Floats:
        return _level_sums(*self._cells, rows, amounts, np.zeros(self._terms.shape[0]))


def _conjugate_gradients(
    matrix: Callable[[Floats], Floats], target: Floats, preconditioner: Floats
) -> Floats:
    """Roughly solves `matrix(x) = target`, with x held at 0 where the `preconditioner` is 0."""
    solution, residual, direction = np.zeros(len(target)), target.copy(), preconditioner * target
    size = residual @ direction
    enough = _RESIDUAL**2 * size
    for _ in range(_MOST_PRODUCTS):
        if size <= enough:
            break
        image = matrix(direction)
        length = size / (direction @ image)
        solution += length * direction
        residual -= length * image
        scaled = preconditioner * residual
        before, size = size, residual @ scaled
        direction = scaled + size / before * direction
    return solution


# SciPy's products would read the cells' ones as well, and need a copy of each sample.
@kernel
def _row_sums(indptr: Ints, levels: Ints, rows: Ints, table: Floats) -> Floats:
    sums = np.empty(len(rows))
    for k, i in enumerate(rows):
        cell, stop, even, odd = indptr[i], indptr[i + 1], 0.0, 0.0
        while cell + np.uint64(1) < stop:  # two sums, so that neither waits for the other
            even, odd = even + table[levels[cell]], odd + table[levels[cell + np.uint64(1)]]
            cell += np.uint64(2)
        sums[k] = even + odd + (table[levels[cell]] if cell < stop else 0.0)
    return sums


@kernel
def _level_sums(indptr: Ints, levels: Ints, rows: Ints, amounts: Floats, sums: Floats) -> Floats:
    for k, i in enumerate(rows):
        amount = amounts[k]
        for cell in range(indptr[i], indptr[i + 1]):
            sums[levels[cell]] += amount
    return sums
