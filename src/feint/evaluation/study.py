"""Every figure of a policy's audit against one threat."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from feint.core.progress import track
from feint.core.types import Bools, Ints
from feint.evaluation import sweeps
from feint.evaluation.changes import Changes, unchanged
from feint.evaluation.figures import threat_figures
from feint.evaluation.halves import Halves, sampled
from feint.evaluation.records import Figures, Record, Spread, difference, table
from feint.evaluation.segments import Segments
from feint.game.moves import Moves
from feint.inspection.baselines import TUNED, at_random
from feint.inspection.fitted import Fitted
from feint.inspection.rule import Rule, StepRule, Trial
from feint.scores.additive import AdditiveScore

# Attacks, and other rows, in the sweeps. Only an additive score is attacked in microseconds.
_MANY, _FEW = (25_000, 100_000), (200, 20_000)
_LIMITS = (0, 1, 2, 3, 4, 6, 8)
_SLOW_LIMIT = 3
_LOCKS = 5
# A good policy leaves attackers indifferent, and the cheapest of their best responses is to change
# nothing. A hair off δ tips them into evading. If even that shows nothing, stronger ones are met.
_EAGER = (0.999, 0.5, 0.1)


@dataclass(frozen=True, eq=False)
class Study:
    fitted: Fitted
    baselines: Mapping[str, Rule]
    trial: Trial
    row_numbers: Ints  # as the user counts them
    segments: Segments | None = None
    against: tuple[Rule, Trial] | None = None  # another policy, on the same rows and weights
    spread: Spread | None = None

    @cached_property
    def records(self) -> dict[str, Record]:
        trials = {"policy": (self.fitted.rule, self.trial)}
        trials |= {"against": self.against} if self.against else {}
        trials |= {name: (rule, self.trial) for name, rule in self.baselines.items()}
        records = {
            name: Record.of(*trials[name], self.spread) for name in track(list(trials), "Attacking")
        }
        return records if self.baselines else records | self._own_baselines()

    def headline(self) -> Figures:
        moves, records = self.trial.moves, self.records
        value, split = self.trial.weights.value, self.segments
        return {
            "threat": threat_figures(moves.threat),
            **table(records),
            "against": self.against and difference(records["policy"], records["against"]),
            "segments": split and split.figures(value, self._segment),
        }

    def details(self) -> Figures:
        """A sweep is None where the policy has no curve over a score, or the rows are too few."""
        rule, trial, refits = self.fitted.rule, self._sample, self._refits
        truths = sweeps.truths(trial.moves)
        most = min(trial.moves.most_changes, _LIMITS[-1] if self._additive else _SLOW_LIMIT)
        limits = sorted({min(limit, most) for limit in _LIMITS})
        usual = refits.top_scores_facing if refits else None
        if "top_scores" in self.baselines:
            usual = partial(_facing, self.baselines["top_scores"], trial)
        return {
            "swept_rows": trial.rows.shape[0],
            "swept_attacks": int(trial.weights.attacking.sum()),
            "by_budget": refits and refits.by_budget(),
            "by_delta": refits and refits.by_delta(),
            "wrong_guess": {
                "truths": [{"delta": m.threat.delta, "decay": m.threat.decay} for m in truths],
                "saved": refits.saved_against_truths()
                if refits
                else sweeps.as_saved(rule, trial, truths),
                "retrained": bool(refits and refits.bounded),
                "fitted": refits and refits.wrong_guesses(),
            },
            "by_changes": sweeps.limited(rule, trial, limits, usual),
            **self._evasions(),
        }

    def _segment(self, rows: Ints) -> Figures:
        return {
            "attacks": int(self.trial.weights.malicious[rows].sum()),
            **table(self.records, rows),
        }

    def _own_baselines(self) -> dict[str, Record]:
        """For a model file that holds none: the usual curves, over the policy's own score."""
        rule, weights, traffic = self.fitted.rule, self.trial.weights, self.trial.traffic
        records = {}
        if isinstance(rule, StepRule) and (halves := Halves.of(self.fitted, self.trial)):
            standings = halves.standings(rule.score)
            for name, fit in TUNED.items():
                records[name] = halves.record(standings, halves.curves(standings, fit))
        flat = at_random(self.fitted.settings.budget)
        live = None if traffic is None else flat(np.zeros(traffic.shape[0]))
        return records | {"at_random": Record(weights, flat(weights.weight), live)}

    @property
    def _additive(self) -> bool:
        rule = self.fitted.rule
        return isinstance(rule, StepRule) and isinstance(rule.score, AdditiveScore)

    @property
    def _sample(self) -> Trial:
        return self._sampled[0]

    @cached_property
    def _sampled(self) -> tuple[Trial, Bools]:
        sizes = _MANY if self._additive else _FEW
        return sampled(self.trial, *sizes, self.fitted.settings.random_state)

    @cached_property
    def _refits(self) -> sweeps.Refits | None:
        rule = self.fitted.rule
        if not isinstance(rule, StepRule) or not (halves := Halves.of(self.fitted, self._sample)):
            return None
        usual = self.baselines.get("top_scores")
        return sweeps.Refits(
            halves,
            rule,
            (usual if isinstance(usual, StepRule) else rule).score,
            self.fitted.own_score,
        )

    def _evasions(self) -> Figures:
        (trial, kept), schema = self._sampled, self.fitted.rule.schema
        for multiple in _EAGER:
            moves = sweeps.at_multiple(trial.moves, multiple)
            record = _facing(self.fitted.rule, trial, moves)
            if (sent := record.evasions) is None or len((edits := sent.edits()).row):
                break
        if sent is None:
            return {"changes": unchanged(), "locks": [], "evasions": []}
        own = np.flatnonzero(trial.weights.attacking)
        value = record.adaptive_share * trial.weights.value[own]
        changes, numbers = (
            Changes(schema, trial.rows[own], value, edits),
            self.row_numbers[kept][own],
        )
        delta = (trial.moves if multiple == _EAGER[0] else moves).threat.delta
        return {
            "changes": changes.figures() | {"delta": delta, "exact": sent.exact},
            "locks": [
                {"column": schema.name(j), **self._locking(j)}
                for j in track(changes.leading[:_LOCKS], "Locking columns")
            ],
            "evasions": [
                {
                    "row": int(numbers[k]),
                    "probability_before": float(record.before[own[k]]),
                    "probability_after": float(sent.probability[k]),
                    "value_kept": float(sent.decay[k]),
                    "edits": changes.of_row(k),
                }
                for k in changes.typical_rows().tolist()
            ],
        }

    def _locking(self, column: int) -> Figures:
        if self._refits:
            return self._refits.locking(column)
        after = _facing(self.fitted.rule, self._sample, self.trial.moves.locking(column))
        return {"as_saved": sweeps.gain(after, self._unlocked), "refitted": None, "retrained": None}

    @cached_property
    def _unlocked(self) -> Record:
        return Record.of(self.fitted.rule, self._sample)


def _facing(rule: Rule, trial: Trial, moves: Moves) -> Record:
    return Record.of(rule, replace(trial, moves=moves))
