"""Which attacker meets which kind of score."""

from feint.attacks.additive import AdditiveAttacker
from feint.attacks.evasions import Evasions
from feint.attacks.frontiers import Attacker, Frontiers
from feint.attacks.opaque.attacker import OpaqueAttacker
from feint.attacks.trees.attacker import TreeAttacker
from feint.core.types import Rows
from feint.game.moves import Moves
from feint.scores.additive import AdditiveScore
from feint.scores.curve import Curve
from feint.scores.protocol import Opaque, Score
from feint.scores.trees.score import TreeScore


def attacker_for(score: Score, moves: Moves, n_jobs: int | None = None) -> Attacker:
    if isinstance(score, AdditiveScore):
        return AdditiveAttacker(score, moves, n_jobs)
    if isinstance(score, TreeScore):
        return TreeAttacker(score, moves, n_jobs)
    assert isinstance(score, Opaque)
    return OpaqueAttacker(score, moves)


def frontiers_of(score: Score, rows: Rows, moves: Moves, n_jobs: int | None = None) -> Frontiers:
    return Frontiers(rows, moves, [attacker_for(score, moves, n_jobs)])


def evasions_of(
    score: Score, curve: Curve, rows: Rows, moves: Moves, n_jobs: int | None = None
) -> Evasions:
    attacker = attacker_for(score, moves, n_jobs)
    if isinstance(attacker, AdditiveAttacker) and attacker.equal_costs:
        return attacker.evasions(rows, curve)
    return Frontiers(rows, moves, [attacker]).evasions(curve)
