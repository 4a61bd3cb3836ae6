"""The parity basis: its exact attacker and its search beside HiGHS, and its fits on Enron-Spam."""

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from benchmarks.harness import report, side_by_side
from experiments.inspection.methods import Table
from feint import Threat
from feint.attacks.measure import measure
from feint.attacks.parity.branch import branch_and_bound
from feint.attacks.parity.problem import ParityRows
from feint.inspection.parity import fourier
from feint.inspection.parity.basis import ParityBasis
from feint.inspection.parity.construction import choose_parities, sampled_target
from feint.inspection.parity.solver import fit_parity
from feint.scores.parities import ParityRule, distinct

MILP_ROWS = 25
MILP_SECONDS = 10


def milp_payoff(rule, moves, row):
    """The best payoff on flags at unit cost, for parities of one or two bits.

    The variables are the flips, each parity's value, and for each count k of flips: whether it is
    the count, and if so `1 − q`. Each parity has the four facets of its convex hull.
    """
    parities, alpha = rule.parities, rule.alpha
    on = parities.values(row[None])[0]
    width, size = len(parities.columns), len(parities)
    decay = moves.decay(np.arange(width + 1.0))
    decay = decay[decay >= 1 - alpha[0] - alpha[1:] @ on - 1e-9]  # the paper's bound
    ends = np.cumsum([width, size, len(decay), len(decay)])
    flips, toggled, count, passing = np.split(np.eye(ends[-1]), ends[:-1])
    rows = [(own - chosen, -np.inf, 0) for own, chosen in zip(passing, count, strict=True)]
    rows.append((count.sum(0), 1, 1))
    rows.append((flips.sum(0) - np.arange(len(decay)) @ count, 0, 0))
    rise = (alpha[1:] * (1 - 2.0 * on)) @ toggled
    rows.append((passing.sum(0) + rise, -np.inf, 1 - alpha[0] - alpha[1:] @ on))
    for j, t in enumerate(toggled):
        a, *others = flips[parities.spans[parities.start[j] : parities.start[j + 1], 0]]
        b = others[0] if others else 0
        rows += [(a + b - t, 0, 2), (t + a - b, 0, 2), (t + b - a, 0, 2), (a + b + t, 0, 2)]
    matrix, low, high = map(np.array, zip(*rows, strict=True))
    result = milp(
        -decay @ passing,
        constraints=LinearConstraint(matrix, low, high),
        integrality=flips.sum(0) + count.sum(0),
        bounds=Bounds(0, 1),
        options={"mip_rel_gap": 1e-7},
    )
    return -result.fun


def attacker(name, rule, game):
    """Per distinct row, with our set-up counted. HiGHS gets an even spread of the same rows."""
    cells, _ = distinct(rule.parities.cells(game.rows[game.weights.attacking]))
    some = np.linspace(0, len(cells) - 1, min(MILP_ROWS, len(cells))).astype(int)
    found = {}

    def ours():
        parity_rows = ParityRows.of(rule.parities, rule.alpha, game.moves, cells)
        found["ours"] = branch_and_bound(parity_rows, n_jobs=1)

    def highs():
        found["highs"] = [milp_payoff(rule, game.moves, row) for row in cells[some]]

    fast, slow = side_by_side(ours, highs, repeats=1)
    assert found["ours"].exact
    assert np.allclose(found["ours"].payoff[some], found["highs"], atol=1e-5)
    per_row = 1e6 * slow / len(some), 1e6 * fast / len(cells)
    return report(f"HiGHS / branch and bound, {name}", *per_row, "µs", 100, at_least=True)


def search(game, levels, rows, words, must_finish):
    target = sampled_target(game, levels, ParityBasis(sample_size=rows))
    search_problem = (
        target.bits[:, :words],
        target.weight * (target.q - target.weight @ target.q),
        1,
    )
    options, found = {"degree": 2, "both_signs": True}, {}
    limit = np.inf if must_finish else MILP_SECONDS / 2  # for each sign
    fast, slow = side_by_side(
        lambda: found.update(ours=fourier.exhaustive(*search_problem, **options)),
        lambda: found.update(highs=fourier.milp(*search_problem, **options, time_limit=limit)),
        repeats=1,
    )
    ours, highs = (abs(found[side][0].coefficient) for side in ("ours", "highs"))
    assert np.isclose(ours, highs) if must_finish else ours >= highs - 1e-9
    name = f"Program 5 / exhaustive, K = {rows}, {words} words{'' if must_finish else ', cut off'}"
    return report(name, 1e3 * slow, 1e3 * fast, "ms", 100, at_least=True)


def fit(table, delta):
    game = table.game(0.3, 1, Threat(delta=delta))
    solved = fit_parity(game, ParityBasis())
    proof, future = solved.certificate, table.future(1, game.moves.threat)
    result, idle = measure(solved.rule, future).after(), measure(table.nothing, future).after()
    met = proof.exact and result.exact and result.utility > idle.utility
    print(
        f"{table.words} words, δ = {delta}: gap {proof.upper - proof.lower:.0e}, "
        f"{'exact' if proof.exact else 'not exact'}; unseen utility {result.utility:.3f}, against "
        f"{idle.utility:.3f} for inspecting nothing{'' if met else '   MISSED'}"
    )
    return met, game, solved.rule


def run() -> list[bool]:
    narrow, wide, met = Table(100), Table(500), []
    for table, delta in (wide, 0.2), (wide, 1), (narrow, 0.2), (narrow, 1):
        good, game, rule = fit(table, delta)
        met += [good, attacker(f"{len(rule.parities)} parities in use", rule, game)]
    parities = choose_parities(game, ParityBasis())
    even = ParityRule(parities, np.append(0, np.full(len(parities), 1 / len(parities))))
    for delta in 1, 0.2:
        name = f"{len(parities)} of equal weight, δ = {delta}"
        met.append(attacker(name, even, narrow.game(0.3, 1, Threat(delta=delta))))
    return [
        *met,
        search(game, parities.levels, 100, 30, must_finish=True),
        search(game, parities.levels, 1000, 100, must_finish=False),
    ]
