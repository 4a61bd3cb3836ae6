"""Two searches for the parities with the largest Fourier coefficients.

Both take `bits`, with a row for each sampled event, and a `target` that already holds each row's
weight. The coefficient of a set S of bits is `Σₖ target[k] · (−1)^(number of S set in row k)`.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import highspy
import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from feint.core.kernels import kernel
from feint.core.types import Bools, Floats, Ints

_ZERO = 1e-9  # of the target's total size


class Term(NamedTuple):
    """Never the empty set, since every basis has the constant."""

    bits: tuple[int, ...]
    coefficient: float

    @property
    def function(self) -> tuple[tuple[int, ...], bool]:
        """The set, and whether it enters in its odd form."""
        return self.bits, self.coefficient < 0


def exhaustive(
    bits: Bools,
    target: Floats,
    size: int,
    known: Sequence[Term] = (),
    *,
    degree: int,
    both_signs: bool,
) -> list[Term]:
    """The `size` largest terms that are not `known`, from every set of up to `degree` bits."""
    packed = np.packbits(np.ascontiguousarray(bits.T), axis=1)
    eights = np.pad(target, (0, -len(target) % 8)).reshape(-1, 8)
    signs = 1.0 - 2.0 * np.unpackbits(np.arange(256, dtype=np.uint8)[None], axis=0)
    least, taken = _ZERO * np.abs(target).sum(), {term.function for term in known}
    sets, values = _largest(packed, eights @ signs, size + len(known), degree, both_signs, least)
    terms = (
        Term(tuple(bit for bit in own if bit >= 0), value)
        for own, value in zip(sets.tolist(), values.tolist(), strict=True)
    )
    return _ranked(term for term in terms if term.bits and term.function not in taken)[:size]


def milp(
    bits: Bools,
    target: Floats,
    size: int,
    known: Sequence[Term] = (),
    *,
    degree: int | None,
    both_signs: bool,
    time_limit: float,
) -> list[Term]:
    """The same by program 5, once for each term, and as a minimization for the negative sign."""
    least = _ZERO * np.abs(target).sum()
    if not bits.shape[1] or not least:
        return []
    signs = (1, -1) if both_signs else (1,)
    programs = {sign: Program5(bits, sign * target, degree, time_limit) for sign in signs}
    for term in known:
        programs[-1 if term.coefficient < 0 else 1].rule_out(term.bits)
    offers = {sign: program.best() for sign, program in programs.items()}
    terms: list[Term] = []
    while len(terms) < size:
        sign = max(offers, key=lambda side: offers[side][1])
        chosen, value = offers[sign]
        if value <= least:
            break
        terms.append(Term(chosen, sign * value))
        if len(terms) < size:
            programs[sign].rule_out(chosen)
            offers[sign] = programs[sign].best()
    return _ranked(terms)


def _ranked(terms: Iterable[Term]) -> list[Term]:
    return sorted(terms, key=lambda term: (-abs(term.coefficient), len(term.bits)))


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


class Program5:
    """The parity with the largest Fourier coefficient, as an integer program.

    Maximize `Σ target[k] · (1 − 2 h[k])` subject to `S · x[k] = 2 y[k] + h[k]`, in integers.
    """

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
