"""Every figure of an audit against one threat."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

from feint.attacks.measure import Attack, Measurement, Measuring, measuring
from feint.core.errors import InputError
from feint.core.progress import track
from feint.core.types import Bools, Ints, Rows
from feint.data.schema import Schema
from feint.evaluation import sweeps
from feint.evaluation.changes import Changes, unchanged
from feint.evaluation.comparison import affordable, baseline_models, comparison_of, measure_each
from feint.evaluation.figures import Lock, PolicyUnderThreat, ThreatDetails, evaluation_figures
from feint.evaluation.one_change import largest_changes
from feint.evaluation.tables import Segments, gains, retries, share_table
from feint.evaluation.two_fold import TwoFoldSplit, sampled
from feint.evaluation.unsaved_baselines import unsaved_baselines
from feint.game.game import Game
from feint.game.moves import Moves
from feint.game.threat import Threat, only_columns
from feint.inspection.fitted import FittedPolicy
from feint.scores.rule import Rule, StepRule, additive_form

# Attacks, and other rows, in the sweeps. Only an additive score is attacked in microseconds.
_MANY, _FEW = (25_000, 100_000), (200, 20_000)
_LIMITS = (0, 1, 2, 3, 4, 6, 8)
_SLOW_LIMIT = 3
_LOCKS = 5
# A good policy leaves attackers indifferent at the δ that it was planned for, where they change
# nothing. A hair lower tips them into evading. If even that shows nothing, stronger ones are met.
_HAIR, _STRONGER = 0.999, (0.5, 0.1)


@dataclass(frozen=True)
class OtherPolicy:
    """A policy to compare with, and the audit's rows as it reads them."""

    fitted: FittedPolicy
    rows: Rows
    traffic: Rows | None

    def meeting(self, game: Game) -> tuple[Rule, Game]:
        schema = self.fitted.rule.schema
        threat = only_columns(game.moves.threat, partial(_has_column, schema))
        budget, weights = self.fitted.settings.as_budget(), game.weights.as_stated()
        if threat.amount is not None and not _has_column(schema, threat.amount):
            # Against a model that is blind to the amount, all of it is sent at once.
            threat = replace(threat, amount=None, max_split=1)
            weights = replace(weights, attack_value=game.weights.attack_value)
        weights = replace(weights, actions=budget.actions)
        moves = Moves.resolve(threat, schema, self.rows)
        own = Game(schema, self.rows, weights, moves, budget, self.traffic, game.seed, game.n_jobs)
        return self.fitted.rule, own


@dataclass(frozen=True, eq=False)
class ThreatAudit:
    rule: Rule
    fitted: FittedPolicy | None  # None for a user's own threshold
    baselines: Mapping[str, Rule]
    game: Game

    def tables(
        self, segments: Segments | None, other: OtherPolicy | None, attack: Attack
    ) -> PolicyUnderThreat:
        game, weights = self.game, self.game.weights
        methods = {"policy": (self.rule, game)}
        methods |= {"against": other.meeting(game)} if other else {}
        methods |= {
            name: (rule, affordable(game, rule, self.rule)) for name, rule in self.baselines.items()
        }
        measured = measure_each(methods, attack)
        own_score = self.fitted is not None and self.fitted.own_score
        models = baseline_models(self.baselines, self.rule, own_score)
        if not self.baselines:
            found, models = unsaved_baselines(self.rule, game, own_score, self.fitted is not None)
            measured |= found
        parts = segments.split(weights.value, weights.malicious) if segments else ()
        compared = comparison_of(game, measured, models)
        return {
            "threat": compared["threat"],
            "results": compared["results"],
            "losses": compared["losses"],
            "models": compared["models"],
            "money": compared["money"],
            "retries": retries(measured["policy"]),
            "intervals": share_table(measured)["intervals"],
            "against": gains(measured["policy"], measured["against"]) if other else None,
            "segments": [{**own, **share_table(measured, rows)} for own, rows in parts] or None,
        }

    def details(self, row_numbers: Ints) -> ThreatDetails:
        """`row_numbers` are as the user counts the rows."""
        rule, game, refits = self.rule, self._sample[0], self._refits
        truths = sweeps.truths(game.moves)
        most = _LIMITS[-1] if self._quick else _SLOW_LIMIT
        limits = sorted({min(limit, most, game.moves.most_changes) for limit in _LIMITS})
        usual: Measuring | None = refits.top_scores_facing if refits else None
        if self._usual is not None:
            usual = measuring(self._usual, game)
        return {
            "swept_rows": game.rows.shape[0],
            "swept_attacks": int(game.weights.attacking.sum()),
            "by_budget": refits.by_budget() if refits else None,
            "by_delta": refits.by_delta() if refits else None,
            "wrong_guess": {
                "truths": [{"delta": m.threat.delta, "decay": m.threat.decay} for m in truths],
                "saved": refits.saved_against_truths()
                if refits
                else [evaluation_figures(self._as_saved(moves).after()) for moves in truths],
                "retrained": bool(refits and refits.bounded),
                "fitted": refits.wrong_guesses() if refits else None,
            },
            "by_changes": sweeps.limited(game.moves, limits, self._as_saved, usual),
            "one_change": [
                {
                    "column": own.name,
                    "cost": own.cost,
                    "allowed": own.allowed,
                    "fall": None if math.isinf(own.fall) else own.fall,
                    "exact": own.exact,
                }
                for own in largest_changes(rule, game)
            ],
            **self._evasions(row_numbers),
        }

    @cached_property
    def _usual(self) -> Rule | None:
        """The saved baseline that the sweeps show."""
        return self.baselines.get("top_scores") or self.baselines.get("thresholds")

    @cached_property
    def _quick(self) -> bool:
        return all(additive_form(rule.score) for rule in (self.rule, self._usual or self.rule))

    @cached_property
    def _sample(self) -> tuple[Game, Bools]:
        return sampled(self.game, *_MANY if self._quick else _FEW)

    @cached_property
    def _as_saved(self) -> Measuring:
        return measuring(self.rule, self._sample[0])

    @cached_property
    def _refits(self) -> sweeps.Refits | None:
        """None where the policy has no curve over a score, or the rows are too few."""
        rule, usual = self.rule, self._usual
        if not isinstance(rule, StepRule) or not (split := TwoFoldSplit.of(self._sample[0])):
            return None
        usual_score = (usual if isinstance(usual, StepRule) else rule).score
        bounded = (
            self.fitted is not None and self.fitted.own_score and self.game.moves.amount is None
        )
        return sweeps.Refits(split, rule, usual_score, bounded and bool(additive_form(rule.score)))

    def _evasions(self, row_numbers: Ints) -> ThreatDetails:
        game, kept = self._sample
        edge = (1 - game.budget.margin) * _HAIR
        for multiple in edge, *(multiple for multiple in _STRONGER if multiple < edge):
            moves = sweeps.at_multiple(game.moves, multiple)
            measured = self._as_saved(moves)
            if (sent := measured.evasions) is None or len(sent.edits().row):
                break
        if sent is None:
            return {"changes": unchanged(), "locks": [], "evasions": []}

        own = game.weights.attack_places
        value, numbers = measured.adaptive_share * game.weights.value[own], row_numbers[kept][own]
        changes = Changes.of_evasions(game.schema, game.attack_rows, value, sent, moves)
        delta = (game.moves if multiple == _HAIR else moves).threat.delta
        return {
            "changes": {**changes.figures(), "delta": delta, "exact": sent.exact},
            "locks": list(map(self._locking, track(changes.lockable[:_LOCKS], "Locking columns"))),
            "evasions": [
                {
                    "row": int(numbers[k]),
                    "probability_before": float(measured.probability[own[k]]),
                    "probability_after": float(sent.probability[k]),
                    "value_kept": float(sent.kept[k]),
                    "edits": changes.of_row(k),
                }
                for k in changes.typical_rows().tolist()
            ],
        }

    def _locking(self, column: int) -> Lock:
        if self._refits:
            return self._refits.locking(column)
        game = self._sample[0]
        locked = self._as_saved(game.moves.locking(column))
        name, gained = game.schema.name(column), sweeps.lock_gains(locked, self._unlocked)
        return {"column": name, "as_saved": gained, "refitted": None, "retrained": None}

    @cached_property
    def _unlocked(self) -> Measurement:
        return self._as_saved(self.game.moves)


def _has_column(schema: Schema, key: str | int) -> bool:
    try:
        Moves.resolve(Threat(immutable=[key]), schema)
    except InputError:
        return False
    return True
