"""The audit's rows in two halves. Whatever is refitted to one is scored on the other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from feint.attacks.measure import AttackedScores, Measurement
from feint.core.progress import track
from feint.core.types import Bools
from feint.game.game import Game
from feint.game.moves import Moves
from feint.inspection.baselines import Baseline
from feint.inspection.curve_solver import CurveSolver
from feint.inspection.folds import deal, identities
from feint.scores.rule import Curve, Score

FEWEST = 5  # rows of each class, in each half
_GAP = 1e-7  # a rougher curve moves the figures of unseen rows by more than a lock may gain


def best_curve(game: Game, attacked: AttackedScores) -> Curve:
    """As a fit would plan it, with the margin."""
    return CurveSolver(game, attacked).rough_curve(_GAP)


@dataclass(frozen=True, eq=False)
class TwoFoldSplit:
    whole: Game
    members: Sequence[Bools]  # of each half
    games: Sequence[Game]

    @classmethod
    def of(cls, game: Game) -> "TwoFoldSplit | None":
        """None if a half would have too few rows of a class. Identical rows stay together."""
        weights, traffic, count = game.weights, game.traffic, game.rows.shape[0]
        rows = game.rows if traffic is None else sp.vstack([game.rows, traffic], format="csr")
        # Traffic follows the labelled rows that it repeats, and falls at random otherwise.
        weight, strata = np.full(rows.shape[0], 1e-9), np.zeros(rows.shape[0])
        weight[:count], strata[:count] = 1.0, weights.malicious
        half = deal(identities(rows, weight), strata, weight, 2, game.seed)
        members, games = [half[:count] == k for k in (0, 1)], []
        for k, own in enumerate(members):
            live = None if traffic is None else traffic[half[count:] == k]
            classes = [np.count_nonzero(mass[own]) for mass in (weights.value, weights.benign)]
            if min(classes) < FEWEST or (live is not None and not live.shape[0]):
                return None
            games.append(replace(game.take(own), traffic=live))
        return cls(game, members, games)

    def facing(self, moves: Moves) -> "TwoFoldSplit":
        games = [game.facing(moves) for game in self.games]
        return TwoFoldSplit(self.whole.facing(moves), self.members, games)

    def within(self, budget: float) -> "TwoFoldSplit":
        return replace(self, games=[game.with_budget(share=budget) for game in self.games])

    def reweighted(self, game: Game) -> "TwoFoldSplit":
        """The same halves of a game whose rows have other weights."""
        halves = zip(self.games, self.members, strict=True)
        games = [replace(half, weights=game.weights.take(own)) for half, own in halves]
        return TwoFoldSplit(game, self.members, games)

    def attacked(self, score: Score) -> list[AttackedScores]:
        return [AttackedScores.of(score, game) for game in self.games]

    def anew(self, score: Score, attacked: Sequence[AttackedScores]) -> list[AttackedScores]:
        """For other moves, with the scores that are known."""
        return [own.anew(score, game) for own, game in zip(attacked, self.games, strict=True)]

    def reusing(self, attacked: Sequence[AttackedScores]) -> list[AttackedScores]:
        """For another δ or decay, with the frontiers found so far."""
        return [own.under(self.whole.moves) for own in attacked]

    def curves(self, attacked: Sequence[AttackedScores], fit: Baseline = best_curve) -> list[Curve]:
        """For each half, the curve that was fitted to the other."""
        return [fit(self.games[k], attacked[k]) for k in (1, 0)]

    def curves_within(
        self, attacked: Sequence[AttackedScores], budgets: Sequence[float]
    ) -> Iterator[tuple[float, list[Curve]]]:
        """As `curves`, at each of these rising budgets that can pay for the floor and override."""
        games = self.within(budgets[-1]).games
        solvers = [CurveSolver(games[k], attacked[k], smaller=budgets[:-1]) for k in (1, 0)]
        least = min(max(solver.least_spend for solver in solvers), self.whole.budget.share)
        for budget in track([own for own in budgets if own >= least], "Sweeping the budget"):
            yield budget, [solver.rough_curve(_GAP, budget) for solver in solvers]

    def measure(
        self, attacked: Sequence[AttackedScores], curves: Sequence[Curve] | None = None
    ) -> Measurement:
        """Of all rows, with each half under its own curve: by default, the best on the other."""
        curves = curves or self.curves(attacked)
        return self.joined(list(map(AttackedScores.measure, attacked, curves, self.games)))

    def joined(self, halves: Sequence[Measurement]) -> Measurement:
        return Measurement.joined(self.whole.weights, self.members, halves)


def sampled(game: Game, attacks: int, others: int) -> tuple[Game, Bools]:
    """At most so many rows of each class, weighted to keep the classes' mix, and which."""
    rng, weights = np.random.default_rng(game.seed), game.weights
    kept, weight = np.zeros(len(weights.weight), bool), weights.weight.copy()
    for own, most in (weights.attacking, attacks), (weights.benign > 0, others):
        chosen = rng.permutation(np.flatnonzero(own))[:most]
        kept[chosen] = True
        weight[chosen] *= weight[own].sum() / (weight[chosen].sum() or 1.0)
    traffic = game.traffic
    if traffic is not None and traffic.shape[0] > others:
        traffic = traffic[np.sort(rng.choice(traffic.shape[0], others, replace=False))]
    weights = replace(weights, weight=weight).take(kept)
    if kept.all() or not weights.total_value > 0:
        return replace(game, traffic=traffic), np.ones_like(kept)
    return replace(game, rows=game.rows[kept], weights=weights, traffic=traffic), kept
