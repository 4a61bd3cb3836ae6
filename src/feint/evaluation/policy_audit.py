"""A policy's whole audit, against each of its threats."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from feint.attacks.choice import evasions_of
from feint.attacks.measure import Attack, Measurement, measure
from feint.core.errors import InputError
from feint.core.progress import track
from feint.core.types import Bools, Ints, Rows
from feint.data.schema import Schema
from feint.evaluation import sweeps
from feint.evaluation.changes import Changes, unchanged
from feint.evaluation.comparison import measure_each, results_of
from feint.evaluation.figures import (
    EvaluationFigures,
    Lock,
    PolicyFigures,
    PolicyUnderThreat,
    ThreatDetails,
    certificate_figures,
    threat_figures,
)
from feint.evaluation.score_summary import leading_columns, score_histogram
from feint.evaluation.tables import Segments, gains, share_table
from feint.evaluation.two_fold import TwoFoldSplit, sampled
from feint.game.game import Game
from feint.game.moves import Moves
from feint.game.threat import Threat, only_columns
from feint.inspection.baselines import BASELINES, at_random
from feint.inspection.fitted import FittedPolicy
from feint.scores.rule import Rule, StepRule, additive_form

# Attacks, and other rows, in the sweeps. Only an additive score is attacked in microseconds.
_MANY, _FEW = (25_000, 100_000), (200, 20_000)
_LIMITS = (0, 1, 2, 3, 4, 6, 8)
_SLOW_LIMIT = 3
_LOCKS = 5
# A good policy leaves attackers indifferent, and the cheapest of their best responses is to change
# nothing. A hair off δ tips them into evading. If even that shows nothing, stronger ones are met.
_EAGER = (0.999, 0.5, 0.1)


@dataclass(frozen=True)
class OtherPolicy:
    """A policy to compare with, and the audit's rows as it reads them."""

    fitted: FittedPolicy
    rows: Rows
    traffic: Rows | None

    def meeting(self, game: Game) -> tuple[Rule, Game]:
        schema = self.fitted.rule.schema
        moves = Moves.resolve(only_columns(game.moves.threat, partial(_has_column, schema)), schema)
        own = replace(game, schema=schema, rows=self.rows, moves=moves, traffic=self.traffic)
        return self.fitted.rule, own


def audit_policy(
    fitted: FittedPolicy,
    baselines: Sequence[Mapping[str, Rule]],
    games: Sequence[Game],
    row_numbers: Ints,
    segments: Segments | None,
    other: OtherPolicy | None,
    detailed: bool = True,
    attack: Attack = evasions_of,
) -> PolicyFigures:
    """The games differ only in their threat. Without `detailed`, only the tables are made."""
    settings, rule, rows, weights = fitted.settings, fitted.rule, games[0].rows, games[0].weights
    figures: PolicyFigures = {
        "kind": "policy",
        "budget": settings.budget,
        "base_rate": settings.base_rate,
        "floor": settings.floor,
        "override": settings.override,
        "override_cost": fitted.override_cost,
        "budget_confidence": settings.budget_confidence,
        "rows": (rows if games[0].traffic is None else games[0].traffic).shape[0],
        "attacks": int(weights.malicious.sum()),
        "counts_attacks": bool(np.ptp(weights.attack_value[weights.attacking]) == 0),
        "certificate": certificate_figures(fitted.certificate),
        "budget_price": fitted.budget_price,
        "sufficient_budget": fitted.sufficient_budget,
        "overlap": fitted.overlap(rows),
        "against_overlap": other.fitted.overlap(other.rows) if other else None,
        "baselines_saved": bool(baselines[0]),
        "by": segments.column if segments else None,
        "threats": [],
    }
    for game, rivals in zip(games, baselines, strict=True):
        audit = ThreatAudit(fitted, rivals, game)
        tables = audit.tables(segments, other, attack)
        figures["threats"].append({**tables, **audit.details(row_numbers)} if detailed else tables)
    if detailed:
        additive = additive_form(rule.score)
        figures["scores"] = score_histogram(rule, rule.score(rows), weights)
        figures["weights"] = leading_columns(additive, rows) if additive else None
    return figures


@dataclass(frozen=True, eq=False)
class ThreatAudit:
    """Every figure of a policy's audit against one threat."""

    fitted: FittedPolicy
    baselines: Mapping[str, Rule]
    game: Game

    def tables(
        self, segments: Segments | None, other: OtherPolicy | None, attack: Attack
    ) -> PolicyUnderThreat:
        game, weights = self.game, self.game.weights
        methods = {"policy": (self.fitted.rule, game)}
        methods |= {"against": other.meeting(game)} if other else {}
        methods |= {name: (rule, game) for name, rule in self.baselines.items()}
        measured = measure_each(methods, attack)
        measured |= {} if self.baselines else self._own_baselines()
        parts = segments.split(weights.value, weights.malicious) if segments else ()
        return {
            "threat": threat_figures(game.moves.threat),
            "results": results_of(measured),
            "intervals": share_table(measured)["intervals"],
            "against": gains(measured["policy"], measured["against"]) if other else None,
            "segments": [{**own, **share_table(measured, rows)} for own, rows in parts] or None,
        }

    def details(self, row_numbers: Ints) -> ThreatDetails:
        """`row_numbers` are as the user counts the rows."""
        rule, game, refits = self.fitted.rule, self._sample[0], self._refits
        truths = sweeps.truths(game.moves)
        most = _LIMITS[-1] if additive_form(rule.score) else _SLOW_LIMIT
        limits = sorted({min(limit, most, game.moves.most_changes) for limit in _LIMITS})
        usual: Callable[[Moves], EvaluationFigures] | None
        usual = refits.top_scores_facing if refits else None
        if "top_scores" in self.baselines:
            usual = partial(sweeps.as_saved, self.baselines["top_scores"], game)
        return {
            "swept_rows": game.rows.shape[0],
            "swept_attacks": int(game.weights.attacking.sum()),
            "by_budget": refits.by_budget() if refits else None,
            "by_delta": refits.by_delta() if refits else None,
            "wrong_guess": {
                "truths": [{"delta": m.threat.delta, "decay": m.threat.decay} for m in truths],
                "saved": refits.saved_against_truths()
                if refits
                else [sweeps.as_saved(rule, game, moves) for moves in truths],
                "retrained": bool(refits and refits.bounded),
                "fitted": refits.wrong_guesses() if refits else None,
            },
            "by_changes": sweeps.limited(rule, game, limits, usual),
            **self._evasions(row_numbers),
        }

    def _own_baselines(self) -> dict[str, Measurement]:
        """For a model file that holds none: the usual curves, over the policy's own score."""
        rule, game = self.fitted.rule, self.game
        if isinstance(rule, StepRule) and (split := TwoFoldSplit.of(game)):
            attacked = split.attacked(rule.score)
            return {
                name: split.measure(attacked, split.curves(attacked, baseline))
                for name, baseline in BASELINES.items()
            }
        flat = at_random(game)
        live = None if game.traffic is None else flat(np.zeros(game.traffic.shape[0]))
        return {"at_random": Measurement(game.weights, flat(game.weights.weight), live)}

    @cached_property
    def _sample(self) -> tuple[Game, Bools]:
        return sampled(self.game, *_MANY if additive_form(self.fitted.rule.score) else _FEW)

    @cached_property
    def _refits(self) -> sweeps.Refits | None:
        """None where the policy has no curve over a score, or the rows are too few."""
        rule, usual = self.fitted.rule, self.baselines.get("top_scores")
        if not isinstance(rule, StepRule) or not (split := TwoFoldSplit.of(self._sample[0])):
            return None
        usual_score = (usual if isinstance(usual, StepRule) else rule).score
        return sweeps.Refits(split, rule, usual_score, self.fitted.own_score)

    def _evasions(self, row_numbers: Ints) -> ThreatDetails:
        game, kept = self._sample
        for multiple in _EAGER:
            moves = sweeps.at_multiple(game.moves, multiple)
            measured = measure(self.fitted.rule, game.facing(moves))
            if (sent := measured.evasions) is None or len((edits := sent.edits()).row):
                break
        if sent is None:
            return {"changes": unchanged(), "locks": [], "evasions": []}

        own = np.flatnonzero(game.weights.attacking)
        value, numbers = measured.adaptive_share * game.weights.value[own], row_numbers[kept][own]
        changes = Changes(game.schema, game.rows[own], value, edits)
        delta = (game.moves if multiple == _EAGER[0] else moves).threat.delta
        return {
            "changes": {**changes.figures(), "delta": delta, "exact": sent.exact},
            "locks": list(map(self._locking, track(changes.leading[:_LOCKS], "Locking columns"))),
            "evasions": [
                {
                    "row": int(numbers[k]),
                    "probability_before": float(measured.probability[own[k]]),
                    "probability_after": float(sent.probability[k]),
                    "value_kept": float(sent.decay[k]),
                    "edits": changes.of_row(k),
                }
                for k in changes.typical_rows().tolist()
            ],
        }

    def _locking(self, column: int) -> Lock:
        if self._refits:
            return self._refits.locking(column)
        game = self._sample[0]
        locked = measure(self.fitted.rule, game.facing(game.moves.locking(column)))
        name, gained = game.schema.name(column), sweeps.lock_gains(locked, self._unlocked)
        return {"column": name, "as_saved": gained, "refitted": None, "retrained": None}

    @cached_property
    def _unlocked(self) -> Measurement:
        return measure(self.fitted.rule, self._sample[0])


def _has_column(schema: Schema, key: str | int) -> bool:
    try:
        Moves.resolve(Threat(immutable=[key]), schema)
    except InputError:
        return False
    return True
