"""A policy on the parity basis, against one threat or with the least regret over several."""

from collections.abc import Sequence
from dataclasses import replace

from feint.core.errors import InputError, warn
from feint.game.game import Game
from feint.inspection.master import Master
from feint.inspection.parity.basis import ParityBasis
from feint.inspection.parity.construction import choose_parities
from feint.inspection.parity.solver import ParitySolver, fit_parity
from feint.inspection.preparation import Prepared
from feint.inspection.solution import PolicySolution
from feint.scores.estimators import probability


def with_probabilities(prepared: Prepared) -> Prepared:
    """Parities take nothing from a model but its p(x). If it was fitted here, that replaces y."""
    game, model = prepared.game, prepared.model
    if model is None or prepared.labels is None:
        return prepared
    if model.refit is None:
        warn(
            "Parities are fitted to the labels, not to the estimator. Leave y out to use its p(x)."
        )
        return prepared
    if not hasattr(model.estimator, "predict_proba"):
        raise InputError(
            f"Parities are fitted to the estimator's p(x), but a {type(model.estimator).__name__} "
            "has no predict_proba. Calibrate it, or leave it out to fit them to the labels."
        )
    p = probability(model.estimator, model.positive, game.schema, game.rows, model.form)
    return replace(prepared, game=replace(game, weights=replace(game.weights, malicious=p)))


class ParityLearner:
    def __init__(self, games: Sequence[Game], basis: ParityBasis) -> None:
        self._games, self._basis = games, basis

    def learn(self, budget: float) -> PolicySolution:
        games = [game.with_budget(share=budget) for game in self._games]
        return fit_parity(games[0], self._basis) if len(games) == 1 else self._least_regret(games)

    def _least_regret(self, games: Sequence[Game]) -> PolicySolution:
        """Each threat's best policy has its own parities, and each of those sets is tried."""
        sets = [choose_parities(game, self._basis) for game in games]
        solvers = [[ParitySolver(game, chosen, self._basis) for game in games] for chosen in sets]
        budget, weights = games[0].budget.share, games[0].weights
        best = [Master(row[k].program).solve(budget) for k, row in enumerate(solvers)]
        tried = []
        for row in solvers:
            pairs = zip((solver.program for solver in row), best, strict=True)
            # Against lower bounds on the best losses, the regret found is never too small.
            master = Master(*(replace(p, constant=p.constant - own.lower) for p, own in pairs))
            tried.append((master.solve(budget), master, row[0]))
        optimum, master, solver = min(tried, key=lambda entry: entry[0].upper)
        proven = replace(
            optimum,
            lower=max(optimum.lower - max(own.upper - own.lower for own in best), 0.0),
            exact=optimum.exact and all(own.exact for own in best),
        )
        return PolicySolution(
            solver.rule(optimum.alpha),
            solver.certificate(proven),
            optimum.price * weights.total_value,
            master.sufficient_budget(optimum),
        )
