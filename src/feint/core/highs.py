"""A linear program that grows by rows and stays warm between solves."""

from dataclasses import dataclass

import highspy
import numpy as np
import scipy.sparse as sp

from feint.core.types import Floats

TOLERANCE = 1e-9


@dataclass(frozen=True)
class LinearSolution:
    x: Floats
    reduced_cost: Floats
    bound: float  # no feasible point costs less, whatever the solver's tolerances


class LinearProgram:
    """Minimize `cost · x` subject to `A x ≥ b` and finite bounds on `x`."""

    def __init__(self, cost: Floats, lower: Floats, upper: Floats) -> None:
        self._cost, self._lower, self._upper = cost, lower.copy(), upper.copy()
        self._row, self._column, self._value = np.empty(0, int), np.empty(0, int), np.empty(0)  # A
        self._limits = np.empty(0)
        self._highs = highspy.Highs()
        self._highs.setOptionValue("output_flag", False)
        self._highs.setOptionValue("primal_feasibility_tolerance", TOLERANCE)
        self._highs.setOptionValue("dual_feasibility_tolerance", TOLERANCE)
        _require_finite(cost, lower, upper)
        _require_ok(self._highs.addVars(len(cost), lower, upper))
        columns = np.arange(len(cost), dtype=np.int32)
        _require_ok(self._highs.changeColsCost(len(cost), columns, cost))

    def add_rows(self, matrix: Floats | sp.csr_array, at_least: Floats) -> None:
        row, columns = matrix.nonzero()  # row by row
        values = matrix[row, columns] if len(row) else np.empty(0)
        starts = row.searchsorted(np.arange(len(at_least)))
        _require_finite(values, at_least)
        unlimited = np.full(len(at_least), highspy.kHighsInf)
        _require_ok(
            self._highs.addRows(
                len(at_least), at_least, unlimited, len(values), starts, columns, values
            )
        )
        self._row = np.append(self._row, len(self._limits) + row)
        self._column = np.append(self._column, columns)
        self._value = np.append(self._value, values)
        self._limits = np.concatenate([self._limits, at_least])

    def set_lower(self, column: int, lower: float) -> None:
        self._lower[column] = lower
        _require_ok(self._highs.changeColBounds(column, lower, self._upper[column]))

    def set_upper(self, column: int, upper: float) -> None:
        self._upper[column] = upper
        _require_ok(self._highs.changeColBounds(column, self._lower[column], upper))

    def solve(self) -> LinearSolution:
        self._highs.run()
        if self._highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            self._highs.clearSolver()  # a warm basis can be too ill-conditioned to repair
            self._highs.run()
        status = self._highs.getModelStatus()
        if status != highspy.HighsModelStatus.kOptimal:
            raise RuntimeError(f"HiGHS stopped with: {self._highs.modelStatusToString(status)}")
        solution = self._highs.getSolution()
        # Weak duality: any multipliers y ≥ 0 give y·b + the least (cost − Aᵀy)·x over the box.
        y = np.maximum(solution.row_dual, 0.0)
        pulled = np.bincount(self._column, y[self._row] * self._value, len(self._cost))
        reduced = self._cost - pulled
        bound = y @ self._limits + np.minimum(reduced * self._lower, reduced * self._upper).sum()
        x = np.clip(solution.col_value, self._lower, self._upper)
        return LinearSolution(x, reduced, float(bound))


def _require_finite(*arrays: Floats) -> None:
    if not all(np.isfinite(array).all() for array in arrays):  # HiGHS accepts NaN silently
        raise RuntimeError("A coefficient of the linear program is not finite.")


def _require_ok(status: highspy.HighsStatus) -> None:
    if status == highspy.HighsStatus.kError:
        raise RuntimeError("HiGHS refused a change to the linear program.")
