"""Program 5: the parity with the largest Fourier coefficient, as an integer program."""

import highspy
import numpy as np
import scipy.sparse as sp

from feint.core.types import Bools, Floats


class Program5:
    """Maximize `Σ target[k] · (1 − 2 h[k])` subject to `S · x[k] = 2 y[k] + h[k]`, in integers."""

    def __init__(self, bits: Bools, target: Floats, degree: int | None, time_limit: float) -> None:
        self._bits, self._target = bits[target != 0], target[target != 0]
        count, width = self._bits.shape
        self._singles = self._target @ (1 - 2.0 * self._bits)
        self._highs = highs = highspy.Highs()
        self._time_limit = time_limit
        highs.setOptionValue("output_flag", False)
        most_set = np.minimum(self._bits.sum(axis=1), degree or width)
        upper = np.concatenate([np.ones(width), most_set // 2, np.ones(count)])
        every = np.arange(len(upper), dtype=np.int32)
        highs.addVars(len(upper), np.zeros(len(upper)), upper)
        highs.changeColsIntegrality(len(upper), every, np.ones(len(upper), np.uint8))
        highs.changeColsCost(count, every[-count:], self._target / np.abs(target).max())
        one = sp.eye_array(count)
        rows = sp.hstack([sp.csr_array(self._bits, dtype=float), -2 * one, -one], format="csr")
        zeros = np.zeros(count)
        highs.addRows(count, zeros, zeros, rows.nnz, rows.indptr, rows.indices, rows.data)
        highs.addRow(1, degree or width, width, every[:width], np.ones(width))

    def rule_out(self, chosen: tuple[int, ...]) -> None:
        """The cut: any later set differs from this one in at least one bit."""
        every = np.arange(self._bits.shape[1], dtype=np.int32)
        signs = np.where(np.isin(every, chosen), -1.0, 1.0)
        self._highs.addRow(1 - len(chosen), highspy.kHighsInf, len(every), every, signs)
        if len(chosen) == 1:
            self._singles[chosen] = -np.inf

    def best(self) -> tuple[tuple[int, ...], float]:
        """The best set found in time, and its coefficient: 0 if there is none."""
        highs, (count, width) = highspy.Highs(), self._bits.shape  # a new one, for a new clock
        highs.setOptionValue("output_flag", False)
        highs.setOptionValue("mip_rel_gap", 0.0)
        highs.setOptionValue("time_limit", self._time_limit)
        highs.passModel(self._highs.getModel())
        single = self._singles.argmax()
        if np.isfinite(self._singles[single]):  # without a start, it may find no set in time
            start = np.hstack([np.arange(width) == single, np.zeros(count), self._bits[:, single]])
            highs.setSolution(len(start), np.arange(len(start), dtype=np.int32), start)
        if highs.run() == highspy.HighsStatus.kError:
            raise RuntimeError("HiGHS could not solve program 5.")
        if highs.getInfo().primal_solution_status != highspy.kSolutionStatusFeasible:
            return (), 0.0
        chosen = np.flatnonzero(np.array(highs.getSolution().col_value[:width]) > 0.5)
        odd = self._bits[:, chosen].sum(axis=1) % 2
        return tuple(chosen.tolist()), float(self._target @ (1 - 2 * odd))
