"""What a policy would do with another budget, against another attacker, or with a column locked."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from feint.core.progress import track
from feint.evaluation.figures import EvaluationFigures, evaluation_figures
from feint.evaluation.halves import Halves, best_curve
from feint.evaluation.records import Figures, Record, difference
from feint.game.moves import Moves
from feint.inspection.baselines import top_scores
from feint.inspection.candidates.bounded import train_bounded_score
from feint.inspection.game import Standing
from feint.inspection.rule import Rule, StepRule, Trial
from feint.inspection.score_basis import CurveSolver
from feint.scores.curve import Curve
from feint.scores.protocol import Score

_BUDGETS = (0.1, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4)  # all three are multiples of the audited one
_DELTAS = (0.1, 0.2, 0.5, 1, 2, 5)
_GUESSES = (0.2, 0.5, 1, 2, 5)
_NEARLY_FREE = 1e-4  # of the payoff, for all changes together


def at_multiple(moves: Moves, multiple: float) -> Moves:
    delta = moves.threat.delta
    return moves.altered(delta=delta if multiple == 1 else float(f"{delta * multiple:.12g}"))


def truths(moves: Moves) -> list[Moves]:
    """The attackers who may really be out there: other values of δ, and the other decay."""
    other = "polynomial" if moves.threat.decay == "exponential" else "exponential"
    return [*(at_multiple(moves, multiple) for multiple in _GUESSES), moves.altered(decay=other)]


def as_saved(rule: Rule, trial: Trial, attackers: Sequence[Moves]) -> list[EvaluationFigures]:
    """The rule's figures against each of the attackers, with nothing refitted."""
    return [
        evaluation_figures(Record.of(rule, replace(trial, moves=own)).evaluation)
        for own in attackers
    ]


def limited(
    rule: Rule, trial: Trial, limits: Sequence[int], usual: Callable[[Moves], Record] | None
) -> list[Figures]:
    """Against at most k changes: paid for as the threat says, and free, which needs no δ."""
    points = []
    for limit in track(limits, "Limiting the changes"):
        paid = trial.moves.altered(max_changes=limit)
        free = paid.altered(delta=_NEARLY_FREE / (paid.most_cost or 1.0))
        if not limit:
            paid = free = trial.moves.altered(adaptive_share=0.0)
        point = dict(zip(("policy", "free"), as_saved(rule, trial, [paid, free]), strict=True))
        if usual is not None:
            point["top_scores"] = evaluation_figures(usual(paid).evaluation)
        points.append({"changes": limit, **point})
    return points


@dataclass(frozen=True, eq=False)
class Refits:
    """Curves over a fixed score, each fitted to one half and scored on the other."""

    halves: Halves
    rule: StepRule
    usual_score: Score  # the one whose top scores are the baseline
    bounded: bool  # whether the score is feint's own, whose box the threat sets

    @cached_property
    def _standings(self) -> list[Standing]:
        return self.halves.standings(self.rule.score)

    @cached_property
    def _usual(self) -> list[Standing]:
        shared = self.usual_score is self.rule.score
        return self._standings if shared else self.halves.standings(self.usual_score)

    @cached_property
    def _usual_curves(self) -> list[Curve]:
        return self.halves.curves(self._usual, top_scores)

    @cached_property
    def _as_audited(self) -> Record:
        return self.halves.record(self._standings, self.halves.curves(self._standings))

    @cached_property
    def _anew(self) -> tuple[list[Standing], list[Curve]]:
        return _retrained(self.halves)

    def top_scores_facing(self, moves: Moves) -> Record:
        halves = self.halves.facing(moves)
        return halves.record(halves.standings(self.usual_score), self._usual_curves)

    def by_budget(self) -> list[Figures]:
        game, points = self.halves.games[0], []
        budgets = {min(float(f"{game.budget.share * multiple:.12g}"), 1.0) for multiple in _BUDGETS}
        pairs = zip(self.halves.games, self._standings, strict=True)
        least = min(max(CurveSolver(*pair).least_spend for pair in pairs), game.budget.share)
        for budget in track(sorted(b for b in budgets if b >= least), "Sweeping the budget"):
            halves = self.halves.within(budget)
            ours = halves.record(self._standings, halves.curves(self._standings))
            usual = halves.record(self._usual, halves.curves(self._usual, top_scores))
            points.append({"budget": budget, **_beside(ours, usual)})
        return points

    def by_delta(self) -> list[Figures]:
        points, standings, usual = [], self._standings, self._usual
        for multiple in track(_DELTAS, "Sweeping delta"):  # the deepest search comes first
            halves = self.halves.facing(at_multiple(self.halves.trial.moves, multiple))
            standings, usual = halves.reusing(standings), halves.reusing(usual)
            both = _beside(
                halves.record(standings, halves.curves(standings)),
                halves.record(usual, self._usual_curves),
            )
            points.append({"delta": halves.trial.moves.threat.delta, **both})
        return points

    def saved_against_truths(self) -> list[EvaluationFigures]:
        return list(self._against_truths(self._standings, [self.rule.curve] * 2))

    def wrong_guesses(self) -> list[Figures]:
        """A policy for each δ, against each truth. δ sets a bounded score's box, so it retrains."""
        guesses = []
        for multiple in track(_GUESSES, "Guessing delta wrong"):
            halves = self.halves.facing(at_multiple(self.halves.trial.moves, multiple))
            if self.bounded:
                unseen, curves = self._anew if multiple == 1 else _retrained(halves)
            else:
                unseen = halves.reusing(self._standings)
                curves = halves.curves(unseen)
            results = list(self._against_truths(unseen, curves))
            guesses.append({"delta": halves.trial.moves.threat.delta, "results": results})
        return guesses

    def locking(self, column: int) -> Figures:
        """What a lock gains as things stand, with the curve refitted, and with a wider box."""
        halves = self.halves.facing(self.halves.trial.moves.locking(column))
        standings, saved = halves.standings(self.rule.score), [self.rule.curve] * 2
        return {
            "as_saved": gain(
                halves.record(standings, saved), self.halves.record(self._standings, saved)
            ),
            "refitted": gain(halves.record(standings, halves.curves(standings)), self._as_audited),
            "retrained": gain(halves.record(*_retrained(halves)), self.halves.record(*self._anew))
            if self.bounded
            else None,
        }

    def _against_truths(
        self, standings: Sequence[Standing], curves: Sequence[Curve]
    ) -> Iterator[EvaluationFigures]:
        for moves in truths(self.halves.trial.moves):
            halves = self.halves.facing(moves)
            standings = halves.reusing(standings)
            yield evaluation_figures(halves.record(standings, curves).evaluation)


def _retrained(halves: Halves) -> tuple[list[Standing], list[Curve]]:
    """Each half's standing and curve under a whole fit to the other."""
    standings, curves = [], []
    for own, other in halves.games, halves.games[::-1]:
        game = other.with_budget(override=None)  # which is a value of the saved score alone
        score, stand = train_bounded_score(game)
        curves.append(best_curve(game, stand(game)))
        standings.append(own.standing(score))
    return standings, curves


def gain(after: Record, before: Record) -> Figures:
    return difference(after, before) | {"exact": after.evaluation.exact and before.evaluation.exact}


def _beside(ours: Record, usual: Record) -> Figures:
    return {
        "policy": evaluation_figures(ours.evaluation),
        "intervals": ours.estimates()[1],
        "top_scores": evaluation_figures(usual.evaluation),
    }
