"""Which attacker meets which kind of score."""

from feint.attacks.additive import AdditiveAttacker
from feint.attacks.frontiers import Attacker, Frontiers
from feint.core.types import Rows
from feint.scores.additive import AdditiveScore
from feint.scores.protocol import Score
from feint.threat.moves import Moves


def attacker_for(score: Score, moves: Moves, n_jobs: int | None = None) -> Attacker:
    assert isinstance(score, AdditiveScore)
    return AdditiveAttacker(score, moves, n_jobs)


def frontiers_of(score: Score, rows: Rows, moves: Moves, n_jobs: int | None = None) -> Frontiers:
    return Frontiers(rows, moves, [attacker_for(score, moves, n_jobs)])
