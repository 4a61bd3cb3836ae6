"""What a policy would do with another budget, against another attacker, or with a column locked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from feint.attacks.measure import AttackedScores, Measurement, Measuring
from feint.core.progress import track
from feint.evaluation.figures import (
    EvaluationFigures,
    Gains,
    Guess,
    LimitPoint,
    Lock,
    SweepPoint,
    evaluation_figures,
)
from feint.evaluation.tables import gains, shares_with_intervals
from feint.evaluation.two_fold import TwoFoldSplit, best_curve
from feint.game.game import Game
from feint.game.moves import Moves
from feint.inspection.baselines import top_scores
from feint.inspection.candidates.bounded import BoundedTraining
from feint.inspection.solution import with_margin
from feint.inspection.thresholds import threshold_ladder
from feint.scores.rule import Curve, Score, StepRule

_BUDGETS = (0.1, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4)  # all three are multiples of the audited one
_DELTAS = (0.1, 0.2, 0.5, 1, 2, 5)
_GUESSES = (0.2, 0.5, 1, 2, 5)
_NEARLY_FREE = 1e-4  # of the payoff, for all changes together


def at_multiple(moves: Moves, multiple: float) -> Moves:
    delta = moves.threat.delta
    return moves.altered(delta=delta if multiple == 1 else float(f"{delta * multiple:.12g}"))


def truths(moves: Moves) -> list[Moves]:
    """The attackers who may really be out there: other values of δ, and the other decay."""
    other = "polynomial" if moves.decay.exponential else "exponential"
    return [*(at_multiple(moves, multiple) for multiple in _GUESSES), moves.altered(decay=other)]


def limited(
    moves: Moves, limits: Sequence[int], policy: Measuring, usual: Measuring | None
) -> list[LimitPoint]:
    """Against at most k changes: paid for as the threat says, and free, which needs no δ."""
    points: list[LimitPoint] = []
    for limit in track(limits, "Limiting the changes"):
        paid = moves.altered(max_changes=limit)
        free = paid.altered(delta=_NEARLY_FREE / (paid.most_cost or 1.0))
        if not limit:
            paid = free = moves.altered(adaptive_share=0.0)
        ours, if_free = (evaluation_figures(policy(own).after()) for own in (paid, free))
        points.append({"changes": limit, "policy": ours, "free": if_free})
        if usual is not None:
            points[-1]["top_scores"] = evaluation_figures(usual(paid).after())
    return points


class _Retrained(NamedTuple):
    """For each half, from a whole fit to the other."""

    unseen: list[AttackedScores]
    curves: list[Curve]


@dataclass(frozen=True, eq=False)
class Refits:
    """Curves over a fixed score, each fitted to one half and scored on the other."""

    split: TwoFoldSplit
    rule: StepRule
    usual_score: Score  # the one whose top scores are the baseline
    bounded: bool  # whether the score is feint's own, whose box the threat sets

    @cached_property
    def _attacked(self) -> list[AttackedScores]:
        return self.split.attacked(self.rule.score)

    @cached_property
    def _usual(self) -> list[AttackedScores]:
        shared = self.usual_score is self.rule.score
        return self._attacked if shared else self.split.attacked(self.usual_score)

    @cached_property
    def _usual_curves(self) -> list[Curve]:
        return self.split.curves(self._usual, _from_the_top)

    @cached_property
    def _as_audited(self) -> Measurement:
        return self.split.measure(self._attacked)

    @cached_property
    def _trainings(self) -> list[BoundedTraining]:
        return [BoundedTraining(game) for game in self.split.games]

    @cached_property
    def _anew(self) -> _Retrained:
        return self._retrained(self.split)

    def top_scores_facing(self, moves: Moves) -> Measurement:
        split = self.split.facing(moves)
        return split.measure(split.anew(self.usual_score, self._usual), self._usual_curves)

    def by_budget(self) -> list[SweepPoint]:
        audited, points = self.split.whole.budget.share, list[SweepPoint]()
        budgets = {min(float(f"{audited * multiple:.12g}"), 1.0) for multiple in _BUDGETS}
        for budget, curves in self.split.curves_within(self._attacked, sorted(budgets)):
            split = self.split.within(budget)
            ours = split.measure(self._attacked, curves)
            usual = split.measure(self._usual, split.curves(self._usual, _from_the_top))
            points.append({"budget": budget, **_beside(ours, usual)})
        return points

    def by_delta(self) -> list[SweepPoint]:
        points, attacked, usual = list[SweepPoint](), self._attacked, self._usual
        for multiple in track(_DELTAS, "Sweeping delta"):  # the deepest search comes first
            split = self._at_multiple(multiple)
            shared, attacked = usual is attacked, split.reusing(attacked)
            usual = attacked if shared else split.reusing(usual)
            ours = self._as_audited if multiple == 1 else split.measure(attacked)
            both = _beside(ours, split.measure(usual, self._usual_curves))
            points.append({"delta": split.whole.moves.threat.delta, **both})
        return points

    def saved_against_truths(self) -> list[EvaluationFigures]:
        return list(self._against_truths(self._attacked, [self.rule.curve] * 2))

    def wrong_guesses(self) -> list[Guess]:
        """A policy for each δ, against each truth. δ sets a bounded score's box, so it retrains."""
        guesses: list[Guess] = []
        for multiple in track(_GUESSES, "Guessing delta wrong"):
            split = self._at_multiple(multiple)
            if self.bounded:
                anew = self._anew  # trained first, as the start of the others
                unseen, curves = anew if multiple == 1 else self._retrained(split)
            else:
                unseen = split.reusing(self._attacked)
                curves = split.curves(unseen)
            results = list(self._against_truths(unseen, curves))
            guesses.append({"delta": split.whole.moves.threat.delta, "results": results})
        return guesses

    def locking(self, column: int) -> Lock:
        """What a lock gains as things stand, with the curve refitted, and with a wider box."""
        free, locked = self.split, self.split.facing(self.split.whole.moves.locking(column))
        attacked, saved = locked.anew(self.rule.score, self._attacked), [self.rule.curve] * 2
        lock: Lock = {
            "column": self.rule.schema.name(column),
            "as_saved": lock_gains(
                locked.measure(attacked, saved), free.measure(self._attacked, saved)
            ),
            "refitted": lock_gains(locked.measure(attacked), self._as_audited),
            "retrained": None,
        }
        if self.bounded:
            before, after = self._anew, self._retrained(locked)
            lock["retrained"] = lock_gains(
                locked.measure(after.unseen, after.curves),
                free.measure(before.unseen, before.curves),
            )
        return lock

    def _retrained(self, split: TwoFoldSplit) -> _Retrained:
        found = _Retrained([], [])
        for k, own in enumerate(split.games):
            # An override is a value of the saved score alone.
            game = with_margin(split.games[1 - k]).with_budget(override=None)
            candidate = self._trainings[1 - k].against(game)
            found.unseen.append(AttackedScores.of(candidate.score, own))
            found.curves.append(best_curve(game, candidate.attacked(game)))
        return found

    def _at_multiple(self, multiple: float) -> TwoFoldSplit:
        return self.split.facing(at_multiple(self.split.whole.moves, multiple))

    def _against_truths(
        self, attacked: Sequence[AttackedScores], curves: Sequence[Curve]
    ) -> Iterator[EvaluationFigures]:
        for moves in truths(self.split.whole.moves):
            split = self.split.facing(moves)
            attacked = split.reusing(attacked)
            yield evaluation_figures(split.measure(attacked, curves).after())


def _from_the_top(game: Game, attacked: AttackedScores) -> Curve:
    return (threshold_ladder if game.budget.actions else top_scores)(game, attacked)


def lock_gains(locked: Measurement, free: Measurement) -> Gains:
    return {**gains(locked, free), "exact": locked.after().exact and free.after().exact}


def _beside(ours: Measurement, usual: Measurement) -> SweepPoint:
    return {
        "policy": evaluation_figures(ours.after()),
        "intervals": shares_with_intervals(ours)[1],
        "top_scores": evaluation_figures(usual.after()),
    }
