"""Choosing among ways to train a score, by the policy's loss on rows that each did not see."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from feint.attacks.measure import AttackedScores
from feint.core.progress import track
from feint.core.types import Bools, Ints
from feint.game.game import Game
from feint.inspection.curve_solver import CurveSolver
from feint.inspection.folds import budgets_of, cross_fitted_scores, identities
from feint.inspection.score_choice import ScoreChoice
from feint.scores.gated import gate_entry
from feint.scores.rule import Score

_MISLED = 0.02  # of the attacks' value; cross-fitted scores must shape a clearly better curve
_FEW_ATTACKS = 200
_AMPLE = 2.0  # a budget over the attacks' share of the traffic
_SHORT, _SHORT_WEIGHT = 0.25, 0.25  # a capacity over the budget, and how much it counts

# Trains a score on some of a game's rows, or with None on all of them.
Learner: TypeAlias = Callable[[Bools | None], Score]


class Candidate(NamedTuple):
    """A trained score, and the scores that its curve is to be fitted to under any threat."""

    score: Score
    attacked: Callable[[Game], AttackedScores]
    choice: ScoreChoice | None = None
    models: Sequence[Score] = ()  # one for each fold, if they shape the curve
    ungated: "Candidate | None" = None  # a user's model, without the gate that was put around it


class Contender(NamedTuple):
    """A kind of score, tried on the folds. Only the one of least loss is trained on all rows."""

    name: str
    loss: float
    finish: Callable[[], Candidate]


class CrossFit(NamedTuple):
    learn: Learner
    models: list[Score]  # one for each fold, which it did not see
    attacked: AttackedScores
    loss: float  # the `contest_loss` of those scores


def budget_is_ample(game: Game) -> bool:
    """Several actions make up for each other, and a cap on amounts shrinks well as it is."""
    budget = game.budget
    plain = budget.static is None and len(budget.actions) < 2 and game.moves.amount is None
    return plain and budget.share > _AMPLE * game.weights.live_rate


def over_budgets(game: Game, figure_at: Callable[[float], float]) -> float:
    """The figure by which scores are compared: at the budget, and if that is ample, below it too.

    Most of an ample budget goes to long shots, and a score that gains a little on those may have
    given up the order of its top rows. The smaller curves that a capacity falls back on need that.
    """
    budget = game.budget
    figure = figure_at(budget.share)
    if not budget_is_ample(game):
        return figure
    short = figure_at(budget.floor + _SHORT * (budget.share - budget.floor))
    return figure + _SHORT_WEIGHT * (short - figure)


def contest_loss(game: Game, attacked: AttackedScores) -> float:
    return over_budgets(game, CurveSolver(game, attacked).rough_loss)


def choose(
    game: Game,
    folds: Ints,
    learners: Sequence[Learner],
    best: CrossFit | None = None,
    margin: float = 0.0,
) -> CrossFit:
    """The learner of least cross-fitted loss. A later one must beat the `best` by the `margin`.

    A margin also says that the learners are in order, so the search ends once one loses by as much.
    """
    for learn in track(learners, "Cross-fitting the score"):
        models = [learn(folds != fold) for fold in range(folds.max() + 1)]
        attacked = cross_fitted_scores(game, folds, models)
        loss = contest_loss(game, attacked)
        if best is None or loss < best.loss - margin:
            best = CrossFit(learn, models, attacked, loss)
        elif margin and loss > best.loss + margin:
            break
    assert best is not None
    return best


def trained_on_all(game: Game, folds: Ints, chosen: CrossFit) -> Candidate:
    """Its own scores shape the curve, unless cross-fitting shows that they would mislead it."""
    score = chosen.learn(None)

    def own(against: Game) -> AttackedScores:
        final = AttackedScores.of(score, against)
        budgeted = game.budgets(final.budgeted[0], chosen.attacked.budgeted)
        return replace(final, budgeted=budgeted, in_sample=True, unseen=chosen.attacked.scores)

    if has_few_attacks(game):  # which the score may have learnt by heart
        curve = CurveSolver(game, own(game)).rough_curve()
        least = CurveSolver(game, chosen.attacked).rough_loss(game.budget.share)
        if chosen.attacked.measure(curve, game).loss() > least + _MISLED:
            return cross_fitted(score, folds, chosen.models)
    return Candidate(score, own)


def cross_fitted(score: Score, folds: Ints, models: Sequence[Score]) -> Candidate:
    """Cross-fitted scores shape the curve, and the budget holds on the final score's as well."""
    steps = (entry,) if math.isfinite(entry := gate_entry(score)) else ()

    def attacked(game: Game) -> AttackedScores:
        crossed = cross_fitted_scores(game, folds, models)
        others = crossed.budgeted if game.traffic is None else ()
        return replace(crossed, budgeted=(game.budgeted(score), *others), steps=steps)

    return Candidate(score, attacked, models=models)


def rescaled(
    game: Game, folds: Ints, score: Score, models: Sequence[Score], known: AttackedScores
) -> Candidate:
    """As `cross_fitted`, with the budgets of `budgets_of`. `known` serves the game's own threat."""
    budgeted = budgets_of(game, score, models, known.scores)

    def attacked(against: Game) -> AttackedScores:
        same = against.moves is game.moves and against.budget.override is None
        found = known if same else cross_fitted_scores(against, folds, models)
        return replace(found, budgeted=budgeted, steps=known.steps)

    return Candidate(score, attacked, models=models)


def has_few_attacks(game: Game) -> bool:
    """By Kish's effective count, in which the copies of a row are one heavy row."""
    value = game.weights.value[game.weights.attack_places]
    shares = np.bincount(identities(game.attack_rows, value), value)
    return bool(1 / (shares @ shares) < _FEW_ATTACKS)
