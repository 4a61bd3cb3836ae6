"""The capped score, `u = log amount − log cap`, where the cap is a function of the other columns.

Under `q = 1 − cap / amount` every payment above the cap earns just the cap, so sending less gains
nothing. `−log cap` is a multiple of boosted trees of the locked columns, plus a term for each
column, bounded as in the bounded score. It is trained on that policy's own loss. As there, this
only finds a good score: the guarantee comes from the LP and the exact attacker.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq, minimize_scalar

from feint.attacks.measure import AttackedScores
from feint.core.types import Bools, Floats, Ints
from feint.data.levels import quantile_levels
from feint.data.schema import Kind
from feint.game.game import Budgeted, Game
from feint.inspection.boosting.cross_fitting import BoostedFit, Boosting
from feint.inspection.candidates import choice
from feint.inspection.candidates.bounded import box_is_proven
from feint.inspection.candidates.box import box_for
from feint.inspection.candidates.caps.loss import CapLoss
from feint.inspection.candidates.caps.stairs import Stairs
from feint.inspection.candidates.choice import Candidate
from feint.inspection.candidates.logistic import LevelRegression
from feint.inspection.curve_solver import CurveSolver
from feint.inspection.score_choice import ScoreChoice
from feint.scores.additive import AdditiveScore
from feint.scores.gated import GatedScore
from feint.scores.rule import Curve, Score

_PENALTIES = (3.0, 0.5)
_STEPS = 15  # of each of the two descents on the terms
_WIDER = 2.5  # than the box in which no change pays
_FIRST_LEAN, _MOST_LEAN = 0.5, 8.0
_LEAST_LEAN = 0.02  # under this, the trees are left out
_MOST_SHIFT = 1.0
_SLIVER = 1e-4  # of the traffic
_BENIGN_KEPT = 8000  # of the highest scores, and as many of the rest
_CLEAR_MARGIN = 0.003  # of the attacks' value; a later recipe must win by more than noise
# Values of u at which the curve may step. A step of height h wastes about h / 2 of an inspection.
_STEPS_OF_CURVE = tuple(np.append(np.arange(-0.3, 0.6, 0.03), np.geomspace(0.6, 5, 14)).tolist())


class _Recipe(NamedTuple):
    spend: float  # the share of traffic that its curve is expected to take
    adaptive: float  # the share of attackers that it expects to adapt
    penalty: float = _PENALTIES[0]
    width: float = 1.0  # of the box
    expected_loss: bool = False  # whether its trees see the amount too, and have a lean of 1


def train_capped_score(game: Game, boosting: Boosting) -> Candidate:
    trainer, guess = _CapTrainer(game, boosting), min(game.budget.share, 4 * game.weights.live_rate)
    recipe = _Recipe(guess, game.moves.threat.adaptive_share)
    if (folds := boosting.folds) is None:
        score = trainer.learn(recipe, None)
        return _stepped(Candidate(score, partial(AttackedScores.of, score)))

    first = best = choice.choose(game, folds, [partial(trainer.learn, recipe)])
    curve = CurveSolver(game, first.attacked).rough_curve()
    spent = float(game.weights.traffic @ curve(first.attacked.scores))
    for change in _changes(game, guess, spent):
        learner = partial(trainer.learn, changed := recipe._replace(**change))
        best = choice.choose(game, folds, [learner], best, _CLEAR_MARGIN)
        recipe = changed if best.learn is learner else recipe
    if best is not first:
        curve = CurveSolver(game, best.attacked).rough_curve()
    score = _spending_alike(best.learn(None), game, curve, best.attacked.budgeted[0])
    return _stepped(choice.cross_fitted(score, folds, best.models))


def _changes(game: Game, guess: float, spent: float) -> Iterator[dict[str, Any]]:
    """To try on the best recipe so far, one after another."""
    moves, adaptive = game.moves, game.moves.threat.adaptive_share
    if not 0.75 < spent / guess < 1.33:  # as with false alarms, or actions that do not always stop
        yield {"spend": spent}
    yield {"penalty": _PENALTIES[1]}
    if moves.mutable.any():
        yield {"width": _WIDER}
        if not box_is_proven(moves):
            yield {"width": math.inf}
    if adaptive < 1 or game.budget.static is not None:
        yield {"adaptive": adaptive / 4}
        yield {"adaptive": 0.0, "width": math.inf, "expected_loss": True}


def expected_loss_trees(boosting: Boosting, columns: Bools | None = None) -> BoostedFit:
    """Trees whose score is near `log p`, so that with `log amount` it ranks by expected loss."""
    return _with_labels(boosting.fit(columns), 0.0, 0.25)


def _with_labels(fit: BoostedFit, benign: float, malicious: float) -> BoostedFit:
    """The same trees, but fitted to these probabilities in place of 0 and 1."""
    labels = benign + (malicious - benign) * fit.game.weights.malicious
    return replace(fit, table=cache(lambda: fit.table()._replace(labels=labels)))


def _spending_alike(score: Score, game: Game, curve: Curve, crossed: Budgeted) -> Score:
    """Shifted so that the curve spends as much on it as on the cross-fitted scores.

    The budget must hold on both, so a difference between them would go unspent.
    """
    (theirs, shares), own = crossed, game.budgeted(score)[0]

    def excess(shift: float) -> float:
        return float(shares @ (curve(own + shift) - curve(theirs)))

    if not excess(-_MOST_SHIFT) < 0 < excess(_MOST_SHIFT):
        return score
    shift = brentq(excess, -_MOST_SHIFT, _MOST_SHIFT, xtol=1e-4)
    inner = score.inner if isinstance(score, GatedScore) else score
    assert isinstance(inner, AdditiveScore)
    inner = replace(inner, intercept=inner.intercept + shift)
    return replace(score, inner=inner) if isinstance(score, GatedScore) else inner


def _stepped(candidate: Candidate) -> Candidate:
    """A cap needs a smooth curve, and so more steps than the scores alone would be given."""

    def attacked(game: Game) -> AttackedScores:
        return replace(candidate.attacked(game), steps=_STEPS_OF_CURVE)

    return Candidate(candidate.score, attacked, ScoreChoice("capped", {}))


class _CapTrainer:
    def __init__(self, game: Game, boosting: Boosting) -> None:
        column, counts, weights = game.moves.amount, game.counts, game.weights
        assert column is not None
        self._game, self._boosting = game, boosting
        self._stairs = Stairs(game.schema, column, weights.attack_value, counts)
        self._logs = self._stairs(weights.attack_value)
        self._levels = self._stairs.flattened(quantile_levels(game.schema, game.rows, counts))
        risk = 0.0 if self._risk is None else _FIRST_LEAN * self._risk.scores
        self._kept, factor = _thinned(game, self._logs + risk)
        self._weights = replace(weights, weight=counts * factor).take(self._kept)
        self._regression = LevelRegression(
            self._levels, game.rows[self._kept], self._weights.malicious, self._weights.weight
        )

    @cached_property
    def _risk(self) -> BoostedFit | None:
        """Trees of the locked columns, whose score levels off below the usual risk.

        So does the best cap: where attacks are rare, it only has to clear the benign amounts.
        """
        game = self._game
        locked = game.moves.locked & (game.schema.kinds != Kind.TEXT)
        if self._boosting.folds is None or not locked.any():
            return None
        rate = game.weights.sample_rate
        return _with_labels(self._boosting.fit(locked), rate / (1 + rate), 1.0)

    @cached_property
    def _expected_loss(self) -> BoostedFit:
        return expected_loss_trees(self._boosting, ~self._game.moves.mutable)

    def learn(self, recipe: _Recipe, rows: Bools | None) -> Score:
        game, fit = self._game, self._expected_loss if recipe.expected_loss else self._risk
        own = np.ones(len(self._weights.weight), bool) if rows is None else rows[self._kept]
        if not self._weights.value[own].any():  # the one attack that is worth anything is held out
            own = np.ones_like(own)
        spend = min(max(recipe.spend, _SLIVER), 1 - _SLIVER)
        loss = CapLoss(self._weights.take(own), game.moves, recipe.adaptive, spend)
        logs = self._logs[self._kept][own]
        risk = np.zeros(len(logs)) if fit is None else fit.scores[self._kept][own]

        def best_lean(terms: Floats) -> float:
            if fit is None or recipe.expected_loss:
                return 1.0
            found = minimize_scalar(
                lambda lean: loss(logs + math.exp(lean) * risk + terms)[0],
                bounds=(math.log(_LEAST_LEAN / 2), math.log(_MOST_LEAN)),
                options={"xatol": 0.05},
            )
            return math.exp(found.x) if math.exp(found.x) > _LEAST_LEAN else 0.0

        def with_offset(offset: Floats, terms: Floats) -> tuple[float, Floats]:
            return loss(offset + terms)

        box = box_for(self._levels, game.moves, recipe.width)
        theta, terms = np.zeros(len(box.lower)), np.zeros(len(logs))
        for _ in range(2):
            lean = best_lean(terms)
            descent = partial(with_offset, logs + lean * risk), box, own, recipe.penalty
            score, theta, terms = self._regression.minimize(*descent, np.append(theta, 0), _STEPS)

        trees = None if fit is None or not lean else fit.learn(rows)
        if trees is not None and rows is None:
            risk = trees(game.rows[self._kept], game.n_jobs)
        shift = loss.shift(logs + lean * risk + terms)
        inner = self._stairs.added_to(replace(score, intercept=score.intercept + shift))
        return inner if trees is None else GatedScore(trees, inner, lean)


def _thinned(game: Game, scores: Floats) -> tuple[Bools, Floats]:
    """All attacks, the top benign rows and a sample of the rest, and a factor on each weight."""
    benign: Ints = np.flatnonzero(~game.weights.attacking)
    rest = benign[np.argsort(-scores[benign], kind="stable")][_BENIGN_KEPT:]
    size = max(_BENIGN_KEPT, round(200 / game.budget.share))
    factor = np.ones(len(scores))
    if len(rest) > size:
        drawn = np.random.default_rng(game.seed).choice(rest, size, replace=False)
        factor[rest] = 0.0
        factor[drawn] = game.counts[rest].sum() / game.counts[drawn].sum()
    return factor > 0, factor
