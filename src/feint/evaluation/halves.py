"""The audit's rows in two halves. Whatever is refitted to one is scored on the other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from feint.attacks.evasions import Evasions
from feint.core.types import Bools, Floats
from feint.data.edits import Edits
from feint.evaluation.records import Record
from feint.game.moves import Moves
from feint.inspection.fitted import Fitted
from feint.inspection.folds import deal, identities
from feint.inspection.game import Game, Standing
from feint.inspection.rule import Trial
from feint.inspection.score_basis import CurveSolver
from feint.scores.curve import Curve
from feint.scores.protocol import Score

FEWEST = 5  # rows of each class, in each half
_GAP = 1e-7  # a rougher curve moves the figures of unseen rows by more than a lock may gain


def best_curve(game: Game, standing: Standing) -> Curve:
    return CurveSolver(game, standing).rough_curve(_GAP)


@dataclass(frozen=True, eq=False)
class Halves:
    trial: Trial
    members: Sequence[Bools]
    games: Sequence[Game]

    @classmethod
    def of(cls, fitted: Fitted, trial: Trial) -> "Halves | None":
        """None if a half would have too few rows of a class. Identical rows stay together."""
        weights, traffic, count = trial.weights, trial.traffic, trial.rows.shape[0]
        rows = trial.rows if traffic is None else sp.vstack([trial.rows, traffic], format="csr")
        # Traffic follows the labelled rows that it repeats, and falls at random otherwise.
        weight, strata = np.full(rows.shape[0], 1e-9), np.zeros(rows.shape[0])
        weight[:count], strata[:count] = 1.0, weights.malicious
        half = deal(identities(rows, weight), strata, weight, 2, fitted.settings.random_state)
        members, games = [half[:count] == k for k in (0, 1)], []
        for k, own in enumerate(members):
            live = None if traffic is None else traffic[half[count:] == k]
            classes = [np.count_nonzero(mass[own]) for mass in (weights.value, weights.benign)]
            if min(classes) < FEWEST or (live is not None and not live.shape[0]):
                return None
            game = fitted.game(trial.rows[own], weights.take(own), trial.moves, live)
            games.append(replace(game, n_jobs=trial.n_jobs))
        return cls(trial, members, games)

    def facing(self, moves: Moves) -> "Halves":
        games = [replace(game, moves=moves) for game in self.games]
        return Halves(replace(self.trial, moves=moves), self.members, games)

    def within(self, budget: float) -> "Halves":
        return replace(self, games=[game.with_budget(share=budget) for game in self.games])

    def standings(self, score: Score) -> list[Standing]:
        return [game.standing(score) for game in self.games]

    def reusing(self, standings: Sequence[Standing]) -> list[Standing]:
        """Standings under another δ or decay, with the frontiers found so far."""
        moves = self.trial.moves
        return [replace(own, frontiers=own.frontiers.under(moves)) for own in standings]

    def curves(
        self, standings: Sequence[Standing], fit: Callable[[Game, Standing], Curve] = best_curve
    ) -> list[Curve]:
        """For each half, the curve that was fitted to the other."""
        return [fit(self.games[k], standings[k]) for k in (1, 0)]

    def record(self, standings: Sequence[Standing], curves: Sequence[Curve]) -> Record:
        weights, share = self.trial.weights, self.trial.moves.threat.adaptive_share
        pairs = list(zip(standings, curves, strict=True))
        before = _joined(self.members, [curve(own.scores) for own, curve in pairs])
        live = None
        if self.trial.traffic is not None:
            live = np.concatenate([curve(own.budgeted[0][0]) for own, curve in pairs])
        if not share:
            return Record(weights, before, live)
        found = [own.frontiers.evasions(curve) for own, curve in pairs]
        attacking = [own[weights.attacking] for own in self.members]
        evasions = Evasions(
            _joined(attacking, [own.decay for own in found]),
            _joined(attacking, [own.probability for own in found]),
            _joined(attacking, [own.least_probability for own in found]),
            all(own.exact for own in found),
            lambda: _joined_edits(attacking, [own.edits() for own in found]),
        )
        return Record(weights, before, live, evasions, share)


def _joined(members: Sequence[Bools], parts: Sequence[Floats]) -> Floats:
    whole = np.empty(len(members[0]))
    for own, part in zip(members, parts, strict=True):
        whole[own] = part
    return whole


def _joined_edits(members: Sequence[Bools], parts: Sequence[Edits]) -> Edits:
    cells = [
        (np.flatnonzero(own)[part.row], part.column, part.value)
        for own, part in zip(members, parts, strict=True)
    ]
    return Edits(*map(np.concatenate, zip(*cells, strict=True)))


def sampled(trial: Trial, attacks: int, others: int, seed: int) -> tuple[Trial, Bools]:
    """At most so many rows of each class, weighted to keep the classes' mix, and which."""
    rng, weights = np.random.default_rng(seed), trial.weights
    kept, weight = np.zeros(len(weights.weight), bool), weights.weight.copy()
    for own, most in (weights.attacking, attacks), (weights.benign > 0, others):
        chosen = rng.permutation(np.flatnonzero(own))[:most]
        kept[chosen] = True
        weight[chosen] *= weight[own].sum() / (weight[chosen].sum() or 1.0)
    traffic = trial.traffic
    if traffic is not None and traffic.shape[0] > others:
        traffic = traffic[np.sort(rng.choice(traffic.shape[0], others, replace=False))]
    weights = replace(weights, weight=weight).take(kept)
    if kept.all() or not weights.total_value > 0:
        return replace(trial, traffic=traffic), np.ones_like(kept)
    return replace(trial, rows=trial.rows[kept], weights=weights, traffic=traffic), kept
