"""Which attacker meets which kind of score."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from feint.attacks.additive import AdditiveAttacker
from feint.attacks.amounts.frontiers import AmountFrontiers
from feint.attacks.boosted import BoostedAttacker
from feint.attacks.evasions import Evasions
from feint.attacks.frontiers import Attacker, Frontiers
from feint.attacks.gated import gated_attacker
from feint.attacks.opaque.attacker import OpaqueAttacker
from feint.attacks.parity.branch import parity_evasions
from feint.attacks.trees.attacker import TreeAttacker
from feint.core.errors import InputError
from feint.core.types import Ints, Rows
from feint.game.moves import Moves
from feint.scores.parities import ParityRule
from feint.scores.rule import Rule, Score, StepRule

_ATTACKERS: dict[str, Callable[[Any, Moves, int | None], Attacker]] = {
    "additive": AdditiveAttacker,
    "trees": TreeAttacker,
    "estimator": lambda score, moves, n_jobs: OpaqueAttacker(score, moves),
    "boosted": BoostedAttacker,
    "gated": lambda score, moves, n_jobs: gated_attacker(score, moves, n_jobs, attacker_for),
}


def attacker_for(score: Score, moves: Moves, n_jobs: int | None = None) -> Attacker:
    return _ATTACKERS[score.kind](score, moves, n_jobs)


def frontiers_of(score: Score, rows: Rows, moves: Moves, n_jobs: int | None = None) -> Frontiers:
    return frontiers_by_fold([score], np.zeros(rows.shape[0], int), rows, moves, n_jobs)


def frontiers_by_fold(
    scores: Sequence[Score], folds: Ints, rows: Rows, moves: Moves, n_jobs: int | None = None
) -> Frontiers:
    """Row i faces `scores[folds[i]]`."""
    attackers = [attacker_for(score, moves, n_jobs) for score in scores]
    if moves.amount is None:
        return Frontiers(rows, moves, attackers, folds)
    return AmountFrontiers(rows, moves, scores, attackers, folds)


def evasions_of(rule: Rule, rows: Rows, moves: Moves, n_jobs: int | None = None) -> Evasions:
    """Each row's best response to the rule."""
    if isinstance(rule, ParityRule):
        if moves.amount is not None:
            raise InputError(
                "A policy on the parity basis cannot face a threat with an amount. Use the score "
                "basis, or take amount out of the threat."
            )
        return parity_evasions(rule, rows, moves, n_jobs)
    assert isinstance(rule, StepRule)
    if moves.amount is not None:
        return frontiers_of(rule.score, rows, moves, n_jobs).evasions(rule.curve)
    attacker = attacker_for(rule.score, moves, n_jobs)
    if isinstance(attacker, AdditiveAttacker) and attacker.equal_costs and not rule.curve.actions:
        return attacker.evasions(rows, rule.curve)
    return Frontiers(rows, moves, [attacker]).evasions(rule.curve)
