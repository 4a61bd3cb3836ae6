"""AAS (Algorithm 1): the master LP over parities, with greedy cuts and an exact close."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from feint.attacks.measure import measure
from feint.attacks.parity.approximate import approximate
from feint.attacks.parity.branch import branch_and_bound, greedy, seconds_for, tighten
from feint.attacks.parity.problem import Found, ParityRows
from feint.core.errors import InputError
from feint.core.kernels import kernel
from feint.core.progress import task
from feint.core.types import Bools, Certificate, Floats, Ints
from feint.game.game import Game
from feint.inspection.master import Cuts, Master, MasterProgram, Optimum
from feint.inspection.parity.basis import ParityBasis
from feint.inspection.parity.construction import choose_parities
from feint.inspection.regions import Region
from feint.inspection.solution import PolicySolution, with_margin
from feint.scores.parities import Parities, ParityRule, distinct

_GROUPS = 64


def fit_parity(game: Game, basis: ParityBasis) -> PolicySolution:
    with task("Choosing the parities"):
        parities = choose_parities(with_margin(game), basis)
    with task("Weighting the parities"):
        return _best_mixture([game], [parities], basis)


class ParitySolver:
    """Program 4 for one threat, over given parities."""

    def __init__(self, game: Game, parities: Parities, basis: ParityBasis) -> None:
        weights, adaptive = game.weights, game.moves.threat.adaptive_share
        self._game, self._parities, self._basis = game, parities, basis
        self._seconds_left = seconds_for(game.moves)

        adapting = weights.attacking & (adaptive > 0)
        self._cells, which = distinct(parities.cells(game.rows[adapting]))
        self._values = parities.values(self._cells)
        count = len(self._cells)
        self._group = np.arange(count) * min(_GROUPS, count) // max(count, 1)
        value = np.bincount(which, weights.value[adapting], count)
        shares = np.bincount(self._group, value).astype(float)
        self._in_group = value / np.maximum(shares, np.finfo(float).tiny)[self._group]
        self._groups = len(shares)

        masses = np.stack([weights.alarms - (1 - adaptive) * weights.value, weights.traffic])
        cost, spend = parities.totals(game.rows, masses, game.n_jobs)
        if game.traffic is not None:
            live = game.traffic.shape[0]
            (spend,) = parities.totals(game.traffic, np.full((1, live), 1 / live), game.n_jobs)
        self.program = MasterProgram(
            constant=1 - adaptive,
            cost=cost,
            shares=adaptive * shares,
            region=Region(game, spend[None, None]),
            respond=self._respond,
            quick=lambda alpha: self._cuts(greedy(self._parity_rows(alpha))),
        )

    def solve(self) -> PolicySolution:
        master = Master(self.program)
        return self.solution(master, master.solve(self._game.budget.share))

    def solution(self, master: Master, optimum: Optimum) -> PolicySolution:
        prices = tuple((optimum.prices * self._game.weights.total_value).tolist())
        sufficient = master.sufficient_budget(optimum)
        return PolicySolution(
            self.rule(optimum.alpha), self.certificate(optimum), prices, sufficient
        )

    def rule(self, alpha: Floats) -> ParityRule:
        used = alpha[1:] > 0
        return ParityRule(self._parities.take(used), alpha[np.append(True, used)])

    def certificate(self, optimum: Optimum) -> Certificate:
        normalize, reason = self._game.weights.normalize, optimum.reason
        if reason == "time_limit" and self._basis.attacker != "branch_and_bound":
            reason = "stalled"  # the others have no clock: they found nothing new
        return Certificate(
            normalize(optimum.lower), normalize(optimum.upper), optimum.exact, reason
        )

    def _parity_rows(self, alpha: Floats) -> ParityRows:
        return ParityRows.of(self._parities, alpha, self._game.moves, self._cells, self._values)

    def _respond(self, alpha: Floats) -> Cuts:
        parity_rows, basis, began = self._parity_rows(alpha), self._basis, time.monotonic()
        if basis.attacker == "branch_and_bound":
            found = branch_and_bound(parity_rows, self._seconds_left, self._game.n_jobs)
            self._seconds_left -= time.monotonic() - began
        elif basis.attacker == "greedy":
            found = tighten(parity_rows, greedy(parity_rows))
        else:
            found = tighten(parity_rows, approximate(parity_rows, basis.epsilon))
        ceiling = np.bincount(self._group, self._in_group * found.ceiling).astype(float)
        return self._cuts(found)._replace(ceiling=None if found.exact else ceiling)

    def _cuts(self, found: Found) -> Cuts:
        kept = self._in_group * self._game.moves.decay(found.cost)
        exposure = _group_sums(self._parities.values(found.sent), kept, self._group, self._groups)
        return Cuts(exposure[:, 0], exposure)


@kernel
def _group_sums(values: Bools, mass: Floats, group: Ints, groups: int) -> Floats:
    """`Σ mass · φ` in each group, with the constant in front."""
    sums = np.zeros((groups, values.shape[1] + 1))
    for i in range(len(values)):
        own = sums[group[i]]
        own[0] += mass[i]
        for j in range(values.shape[1]):
            own[j + 1] += mass[i] * values[i, j]
    return sums


class ParityLearner:
    """Against one threat, or with the least regret over several."""

    def __init__(self, games: Sequence[Game], basis: ParityBasis) -> None:
        if any(game.moves.amount is not None for game in games):
            raise InputError(
                "The parity basis cannot face a threat with an amount. Use the score basis, or "
                "take amount out of the threat."
            )
        self._games, self._basis = games, basis
        self._learnt: dict[float, PolicySolution] = {}

    def learn(self, budget: float) -> PolicySolution:
        if budget not in self._learnt:
            games, basis = [game.with_budget(share=budget) for game in self._games], self._basis
            if len(games) == 1:
                self._learnt[budget] = fit_parity(games[0], basis)
            else:
                sets = [choose_parities(with_margin(game), basis) for game in games]
                self._learnt[budget] = _best_mixture(games, sets, basis)
        return self._learnt[budget]

    def stopped(self, budget: float) -> float:
        """On the fit's own rows, under the worst of the threats."""
        return min(measure(self.learn(budget).rule, game).after().stopped for game in self._games)


def _best_mixture(
    games: Sequence[Game], sets: Sequence[Parities], basis: ParityBasis
) -> PolicySolution:
    """Each threat's best policy has its own parities, and each of those sets is tried."""
    budget = games[0].budget.share
    masters, solvers, doubt, exact = _masters(list(map(with_margin, games)), sets, basis)
    optima = [master.solve(budget) for master in masters]
    chosen = min(range(len(sets)), key=lambda k: optima[k].upper)
    optimum = optima[chosen]
    solution = solvers[chosen].solution(masters[chosen], optimum)
    if games[0].budget.margin:  # the bounds are those of the stated δ
        masters, _, doubt, exact = _masters(games, sets, basis)
        upper, proven = masters[chosen].loss_of(optimum.alpha)
        lower = min(masters[chosen].solve(budget).lower, upper)
        optimum = replace(optimum, lower=lower, upper=upper, exact=proven)
    optimum = replace(optimum, lower=max(optimum.lower - doubt, 0.0), exact=optimum.exact and exact)
    return replace(solution, certificate=solvers[chosen].certificate(optimum))


def _masters(
    games: Sequence[Game], sets: Sequence[Parities], basis: ParityBasis
) -> tuple[list[Master], list[ParitySolver], float, bool]:
    """For each set of parities, the program of the loss, or with several threats of the regret.

    Then how far a regret may be overstated, and whether the best losses behind it are exact.
    """
    solvers = [[ParitySolver(game, chosen, basis) for game in games] for chosen in sets]
    if len(games) == 1:
        return [Master(solvers[0][0].program)], solvers[0], 0.0, True
    best = [Master(row[k].program).solve(games[0].budget.share) for k, row in enumerate(solvers)]
    masters = []
    for row in solvers:
        pairs = zip((solver.program for solver in row), best, strict=True)
        # Against lower bounds on the best losses, the regret found is never too small.
        masters.append(Master(*(replace(p, constant=p.constant - own.lower) for p, own in pairs)))
    doubt = max(own.upper - own.lower for own in best)
    return masters, [row[0] for row in solvers], doubt, all(own.exact for own in best)
