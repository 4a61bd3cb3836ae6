"""The compact LP, for HiGHS.

Dualizing each row's knapsack gives it a multiplier λ, and each of its cells a slack α:

    ξᵢ + yᵢ b + zᵢ·w − N λᵢ − Σⱼ αᵢⱼ ≥ c₀            (multiplier uᵢ)
    αᵢⱼ − zᵢⱼ wⱼ − B tⱼ + vⱼ λᵢ ≥ −cⱼ                 (multiplier pᵢⱼ)
    tⱼ ≥ |wⱼ|,   ξ, λ, α ≥ 0

Without noise nobody deletes a zero, so only the non-zeros need a slack.
"""

from typing import NamedTuple

import highspy
import numpy as np
import scipy.sparse as sp

from feint.core.types import Certificate, Floats, Ints, Rows
from feint.deletion.losses import shortfalls
from feint.deletion.program import (
    DeletionProgram,
    DeletionSolution,
    DualTotals,
    mean_loss,
    relative_gap,
)
from feint.game.deletion import Hyperplane

# Why the gap is open, if it is.
_REASONS = {"kOptimal": "stalled", "kUnknown": "stalled", "kTimeLimit": "time_limit"}


class _Cells(NamedTuple):
    """The cells that an attack can use."""

    row: Ints
    feature: Ints
    z: Floats


def solve_compact(
    program: DeletionProgram, tol: float, method: str = "ipm", **options: float | str
) -> DeletionSolution:
    """`method` and `options` are HiGHS's. The certificate trusts neither of its solutions."""
    count, width = len(program.y), len(program.values)
    stored = program.data, program.indices.view(np.int32), program.indptr.astype(np.int64)
    signed = sp.csr_array(sp.diags_array(program.y) @ sp.csr_array(stored, (count, width)))
    cells = _cells(program, signed)
    highs = highspy.Highs()
    for name, value in {"output_flag": False, "solver": method, **options}.items():
        highs.setOptionValue(name, value)
    _state(highs, program, signed, cells)
    highs.run()
    status, solution = highs.getModelStatus(), highs.getSolution()
    if status.name not in _REASONS:
        raise RuntimeError(f"HiGHS stopped with: {highs.modelStatusToString(status)}")

    point, multipliers = np.array(solution.col_value), np.array(solution.row_dual)
    if not (solution.value_valid and solution.dual_valid):
        point, multipliers = np.zeros(highs.getNumCol()), np.zeros(highs.getNumRow())
    plane = Hyperplane(np.clip(point[:width], -program.limits, program.limits), point[width].item())
    upper = mean_loss(program, shortfalls(program, plane.weights, np.nan), plane.intercept)
    lower = min(_tally(program, signed, cells, multipliers).bound(program), upper)
    reason = "converged" if relative_gap(lower, upper) <= tol else _REASONS[status.name]
    return DeletionSolution(plane, Certificate(lower, upper, True, reason), 1)


def _cells(program: DeletionProgram, signed: Rows) -> _Cells:
    attacking, width = np.flatnonzero(program.attacking), signed.shape[1]
    if program.noise:
        row, feature = np.repeat(attacking, width), np.tile(np.arange(width), len(attacking))
        return _Cells(row, feature, signed[attacking].toarray().ravel())
    stored = signed[attacking].tocoo()
    return _Cells(attacking[stored.row], stored.col, stored.data)


def _state(highs: highspy.Highs, program: DeletionProgram, signed: Rows, cells: _Cells) -> None:
    """The variables are w, b, ξ, λ, α and, with noise, t."""
    (count, width), size = signed.shape, len(cells.row)

    def by_cell(entries: Floats, columns: Ints, length: int) -> Rows:
        return sp.csr_array((entries, (np.arange(size), columns)), (size, length))

    value, ones, each = program.values[cells.feature], np.ones(size), sp.eye_array(count)
    y, slacks = sp.csr_array(program.y[:, None]), by_cell(ones, cells.row, count).T
    gains, prices = by_cell(cells.z, cells.feature, width), by_cell(value, cells.row, count)
    blocks = [
        [signed, y, each, -program.deletions * each, -slacks],
        [-gains, None, None, prices, sp.eye_array(size)],
    ]
    at_least = [np.full(count, program.margin), -program.rate * value]
    if program.noise:
        same = sp.eye_array(width)
        blocks[0].append(None)
        blocks[1].append(by_cell(-program.noise * ones, cells.feature, width))
        blocks += [[sign * same, None, None, None, None, same] for sign in (1, -1)]
        at_least.append(np.zeros(2 * width))
    matrix = sp.block_array(blocks, format="csr")
    height, length = matrix.shape

    # A feature that no row has would get any weight at all.
    limits = program.limits * (np.bincount(signed.indices, minlength=width) > 0)
    lower, upper = np.zeros(length), np.full(length, np.inf)
    lower[:width], upper[:width], lower[width] = -limits, limits, -np.inf
    losses = np.arange(count, dtype=np.int32) + width + 1
    rows = matrix.nnz, matrix.indptr, matrix.indices, matrix.data
    statuses = (
        highs.addVars(length, lower, upper),
        highs.changeColsCost(count, losses, program.weight),
        highs.addRows(height, np.concatenate(at_least), np.full(height, np.inf), *rows),
    )
    if highspy.HighsStatus.kError in statuses:
        raise RuntimeError("HiGHS refused the linear program. Its numbers may be too large.")


def _tally(
    program: DeletionProgram, signed: Rows, cells: _Cells, multipliers: Floats
) -> DualTotals:
    """The multipliers, repaired so that `0 ≤ p ≤ u ≤ weight` and `v·p ≤ N u` hold in each row."""
    count, width = signed.shape
    mass = np.clip(multipliers[:count], 0, program.weight)
    struck = np.clip(multipliers[count : count + len(cells.row)], 0, mass[cells.row])
    value = program.values[cells.feature]
    spent, allowed = np.bincount(cells.row, value * struck, count), program.deletions * mass
    shrink = np.divide(allowed, spent, out=np.ones(count), where=spent > allowed)
    struck *= np.where(value > 0, shrink[cells.row], 1.0)

    tally = DualTotals.zero(width)
    for side, own in enumerate((program.y < 0, program.y > 0)):
        u, p = mass * own, struck * own[cells.row]
        tally.mass[side] = u.sum()
        tally.credit[side] = program.margin * u.sum() - program.rate * (value @ p)
        tally.pull[side] = u @ signed - np.bincount(cells.feature, cells.z * p, width)
        tally.struck[side] = np.bincount(cells.feature, p, width)
    return tally
