"""The most that one change lowers a policy, beside what that change costs.

Both are in `u = −log(1 − q)`. An attack's payoff is `decay(cost) · exp(−u)`, so a change pays only
if it lowers u by more than `−log decay(cost)`.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from feint.attacks.choice import evasions_of
from feint.core.progress import track
from feint.core.types import Floats, Ints, Rows
from feint.data.edits import column_in_words
from feint.game.game import Game
from feint.game.moves import Moves
from feint.game.pricing import price
from feint.scores.gated import GatedScore
from feint.scores.rule import Rule, additive_form

_ROWS = 300
_COLUMNS = 100
_NEARLY_FREE = 1e-12  # a δ at which the attacker goes as low as it can


class LargestChange(NamedTuple):
    name: str  # of a column, or of a move
    cost: float
    allowed: float  # the fall in u at which the change starts to pay
    fall: float  # infinite if it escapes certain inspection
    exact: bool


def largest_changes(rule: Rule, game: Game) -> list[LargestChange]:
    """For each column or move that lowers the policy at all, with the nearest to paying first.

    It is measured on up to 300 of the game's rows, and for up to 100 columns. An amount stays as
    it is. Where a change costs by its distance, the cost is that of the largest fall.
    """
    scores = rule.score(game.rows, game.n_jobs)
    probability = rule.curve(scores)
    raised = np.flatnonzero(probability > 0)
    if not len(raised) or not game.moves.most_changes:
        return []
    ranks = np.unique(np.linspace(0, len(raised) - 1, _ROWS).round().astype(int))
    kept = raised[np.argsort(scores[raised], kind="stable")[ranks]]
    rows, found = game.rows[kept], []
    for name, moves in track(list(_each_change(rule, game.moves, rows)), "Trying single changes"):
        sent = evasions_of(rule, rows, moves, game.n_jobs)
        lowered = sent.probability < probability[kept]
        if lowered.any():
            costs = price(moves, rows, sent.edits()).cost[lowered]
            falls = _hazard(probability[kept][lowered]) - _hazard(sent.probability[lowered])
            largest = np.lexsort((costs, -falls))[0]
            allowed = -float(game.moves.decay.log(costs[largest]))
            cost, fall = float(costs[largest]), float(falls[largest])
            found.append(LargestChange(name, cost, allowed, fall, sent.exact))
    return sorted(found, key=lambda change: round(change.allowed - change.fall, 9))


def _hazard(probability: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return -np.log1p(-probability)


def _each_change(rule: Rule, moves: Moves, rows: Rows) -> Iterator[tuple[str, Moves]]:
    """Threats that each allow one change."""
    free = replace(moves.altered(delta=_NEARLY_FREE, max_changes=1), amount=None)
    columns = np.arange(len(moves.cost))
    for j in _likeliest(rule, moves, rows).tolist():
        own = columns == j
        cost, per_unit = np.where(own, moves.cost, np.inf), moves.per_unit * own
        alone = replace(free, cost=cost, per_unit=per_unit, mutable=own, joint=())
        yield column_in_words(moves.schema, j), alone
    none = np.full(len(columns), np.inf)
    for move in moves.joint:
        own = moves.mutable & np.isin(columns, move.columns)
        yield (
            move.name,
            replace(free, cost=none, per_unit=0 * free.per_unit, mutable=own, joint=(move,)),
        )


def _likeliest(rule: Rule, moves: Moves, rows: Rows) -> Ints:
    """Of too many columns, those whose terms span most, or else those that most rows hold."""
    columns, score = np.flatnonzero(moves.alone), rule.score
    strength = np.bincount(rows.indices, minlength=rows.shape[1]).astype(float)
    if additive := additive_form(score.inner if isinstance(score, GatedScore) else score):
        terms, first = additive.level_terms, additive.levels.start[:-1]
        spans = np.maximum.reduceat(np.where(np.isfinite(terms), terms, -np.inf), first)
        # A word that no row holds can only be added, which helps only if its term is negative.
        strength = np.where(strength > 0, spans, 0) - additive.lowest_terms
    return np.sort(columns[np.argsort(-strength[columns], kind="stable")[:_COLUMNS]])
