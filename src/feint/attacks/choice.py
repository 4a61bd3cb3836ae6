"""Which attacker meets which kind of score."""

from feint.attacks.additive import AdditiveAttacker
from feint.attacks.frontiers import Attacker, Frontiers
from feint.attacks.opaque.attacker import OpaqueAttacker
from feint.attacks.trees.attacker import TreeAttacker
from feint.core.types import Rows
from feint.scores.additive import AdditiveScore
from feint.scores.protocol import Opaque, Score
from feint.scores.trees.score import TreeScore
from feint.threat.moves import Moves


def attacker_for(score: Score, moves: Moves, n_jobs: int | None = None) -> Attacker:
    if isinstance(score, AdditiveScore):
        return AdditiveAttacker(score, moves, n_jobs)
    if isinstance(score, TreeScore):
        return TreeAttacker(score, moves, n_jobs)
    assert isinstance(score, Opaque)
    return OpaqueAttacker(score, moves)


def frontiers_of(score: Score, rows: Rows, moves: Moves, n_jobs: int | None = None) -> Frontiers:
    return Frontiers(rows, moves, [attacker_for(score, moves, n_jobs)])
