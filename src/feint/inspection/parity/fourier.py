"""Two searches for the parities with the largest Fourier coefficients.

Both take `bits`, with a row for each sampled event, and a `target` that already holds each row's
weight. The coefficient of a set S of bits is `Σₖ target[k] · (−1)^(number of S set in row k)`.
"""

from typing import NamedTuple

import highspy
import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from feint.core.kernels import kernel
from feint.core.progress import track
from feint.core.types import Bools, Floats, Ints

_ZERO = 1e-9  # of the target's total size


class Terms(NamedTuple):
    """The largest first. The empty set is never among them, since every basis has the constant."""

    sets: list[Ints]
    coefficients: Floats


def exhaustive(bits: Bools, target: Floats, size: int, degree: int, both_signs: bool) -> Terms:
    """Every set of up to `degree` bits, eight rows at a time."""
    packed = np.ascontiguousarray(np.packbits(bits, axis=0).T)
    eights = np.pad(target, (0, -len(target) % 8)).reshape(-1, 8)
    signs = 1.0 - 2.0 * np.unpackbits(np.arange(256, dtype=np.uint8)[None], axis=0)
    least = _ZERO * np.abs(target).sum()
    sets, coefficients = _largest(packed, eights @ signs, size, degree, both_signs, least)
    return _ranked([own[own >= 0] for own in sets], coefficients, size, least)


def milp(
    bits: Bools, target: Floats, size: int, degree: int | None, both_signs: bool, time_limit: float
) -> Terms:
    """Program 5, once for each parity, and as a minimization too for the negative sign."""
    least = _ZERO * np.abs(target).sum()
    if not bits.shape[1] or not least:
        return Terms([], np.empty(0))
    signs = (1, -1) if both_signs else (1,)
    programs = [_Program5(bits, sign * target, degree, time_limit) for sign in signs]
    offers = [program.next() for program in programs]
    sets, coefficients = [], []
    for taken in track(range(size), "Solving program 5"):
        side = int(np.argmax([value for value, _ in offers]))
        value, chosen = offers[side]
        if value <= least:
            break
        sets.append(chosen)
        coefficients.append(signs[side] * value)
        if taken + 1 < size:
            offers[side] = programs[side].next()
    return _ranked(sets, np.array(coefficients), size, least)


def _ranked(sets: list[Ints], coefficients: Floats, size: int, least: float) -> Terms:
    order = np.lexsort((np.array([len(own) for own in sets]), -np.abs(coefficients)))[:size]
    order = order[np.abs(coefficients[order]) > least]
    return Terms([sets[j] for j in order], coefficients[order])


class _Program5:
    """Maximize `Σ target[k] · (1 − 2 h[k])` subject to `S · x[k] = 2 y[k] + h[k]`, in integers."""

    def __init__(self, bits: Bools, target: Floats, degree: int | None, time_limit: float) -> None:
        self._bits, self._target = bits[target != 0], target[target != 0]
        count, width = self._bits.shape
        self._highs = highs = highspy.Highs()
        highs.setOptionValue("output_flag", False)
        highs.setOptionValue("mip_rel_gap", 0.0)
        highs.setOptionValue("time_limit", time_limit)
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

    def next(self) -> tuple[float, Ints]:
        """The best set found in time that was not returned before, or 0 if there is none."""
        highs, width = self._highs, self._bits.shape[1]
        if highs.run() == highspy.HighsStatus.kError:
            raise RuntimeError("HiGHS could not solve program 5.")
        if highs.getInfo().primal_solution_status != highspy.kSolutionStatusFeasible:
            return 0.0, np.empty(0, int)
        chosen = np.array(highs.getSolution().col_value[:width]) > 0.5
        # The cut: any later set differs from this one in at least one bit.
        every = np.arange(width, dtype=np.int32)
        highs.addRow(1 - chosen.sum(), highspy.kHighsInf, width, every, 1.0 - 2.0 * chosen)
        odd = self._bits[:, chosen].sum(axis=1) % 2
        return float(self._target @ (1 - 2 * odd)), np.flatnonzero(chosen)


@kernel
def _largest(
    packed: NDArray[np.uint8], table: Floats, size: int, degree: int, both_signs: bool, least: float
) -> tuple[Ints, Floats]:
    """`table[b, byte]` is what the b-th eight rows add, if `byte` says which of them are odd."""
    width, length = packed.shape
    sets, coefficients = np.full((size, degree), -1), np.zeros(size)
    chosen, odd = np.empty(degree, np.int64), np.zeros((degree + 1, length), np.uint8)
    weakest, bar = 0, least
    for wanted in range(degree):  # low degrees first, so that they win ties
        depth, chosen[0] = 0, -1
        while depth >= 0:
            chosen[depth] += 1
            if chosen[depth] >= width:
                depth -= 1
            elif depth < wanted:
                for b in range(length):
                    odd[depth + 1, b] = odd[depth, b] ^ packed[chosen[depth], b]
                chosen[depth + 1] = chosen[depth]
                depth += 1
            else:
                total, last = 0.0, chosen[depth]
                for b in range(length):
                    total += table[b, odd[depth, b] ^ packed[last, b]]
                if (abs(total) if both_signs else total) > bar:
                    coefficients[weakest] = total
                    for k in range(depth + 1):
                        sets[weakest, k] = chosen[k]
                    for k in range(size):
                        if abs(coefficients[k]) < abs(coefficients[weakest]):
                            weakest = k
                    bar = abs(coefficients[weakest]) + least
    return sets, coefficients
