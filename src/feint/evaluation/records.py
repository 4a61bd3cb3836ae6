"""What a rule does to each row, and the table of figures that follows from it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from feint.attacks.evasions import Evasions
from feint.attacks.measure import Evaluation, assess
from feint.core.types import Floats, Ints
from feint.evaluation.figures import evaluation_figures
from feint.evaluation.intervals import share_and_interval
from feint.game.weights import LossWeights
from feint.inspection.rule import Rule, StepRule, Trial

# Plain values, as JSON holds them.
Figures: TypeAlias = dict[str, Any]
# Gives the same rule, with its attacks run elsewhere.
Spread: TypeAlias = Callable[[Rule], Rule]


@dataclass(frozen=True, eq=False)
class Record:
    weights: LossWeights
    before: Floats  # each row's q
    live: Floats | None  # the same for the traffic, if any
    evasions: Evasions | None = None
    adaptive_share: float = 0.0

    @classmethod
    def of(cls, rule: Rule, trial: Trial, spread: Spread | None = None) -> "Record":
        weights, share, n_jobs = trial.weights, trial.moves.threat.adaptive_share, trial.n_jobs
        before = rule.curve(rule.score(trial.rows, n_jobs))
        live = None if trial.traffic is None else rule.curve(rule.score(trial.traffic, n_jobs))
        if not share or (isinstance(rule, StepRule) and not len(rule.curve.thresholds)):
            return cls(weights, before, live)
        attacked = rule if spread is None else spread(rule)
        evasions = attacked.attack(trial.rows[weights.attacking], trial.moves, n_jobs)
        return cls(weights, before, live, evasions, share)

    @cached_property
    def moments(self) -> dict[str, "Record"]:
        return {"before": Record(self.weights, self.before, self.live), "after": self}

    @property
    def evaluation(self) -> Evaluation:
        return assess(self.before, self.evasions, self.weights, self.adaptive_share, self.live)

    @cached_property
    def shares(self) -> dict[str, Floats]:
        """The shares of each row that are inspected, forfeited and stopped."""
        sent, forfeited = self.before.copy(), np.zeros(len(self.before))
        if (evasions := self.evasions) is not None:
            own, share = self.weights.attacking, self.adaptive_share
            sent[own] += share * (evasions.probability - sent[own])
            forfeited[own] = share * (1 - evasions.decay) * (1 - evasions.probability)
        return {"caught": sent, "forfeited": forfeited, "stopped": sent + forfeited}

    @cached_property
    def _span(self) -> tuple[float, float]:
        """Nothing is stopped more often than it would have been inspected as it stood."""
        return float(min(self.before.min(), self.shares["caught"].min())), float(self.before.max())

    def estimates(self, rows: Ints | None = None) -> tuple[Figures, Figures]:
        """The table's figures on some of the rows, and their intervals."""
        own = slice(None) if rows is None else rows
        weights, (least, most) = self.weights, self._span
        value, attacks = weights.value[own], weights.attacks[own]
        traffic, sent = attacks + weights.benign[own], self.shares["caught"][own]
        strata = None if rows is not None or weights.base_rate is None else weights.attacking
        widest = 0.0 if self.evasions is None else most - least
        found = {
            name: share_and_interval(
                value * share[own], value, (0.0, widest) if name == "forfeited" else self._span
            )
            for name, share in self.shares.items()
        }
        found["inspected_after"] = share_and_interval(traffic * sent, traffic, self._span, strata)
        if rows is None and self.live is not None:
            # As in `assess`, evasion thins the traffic as it thins the labelled rows.
            after, span = self.evaluation.inspected_after, (0.0, float(self.live.max()))
            thinned = self.live * (after / (self.live.mean() or 1.0))
            found["inspected_after"] = share_and_interval(thinned, np.ones(len(thinned)), span)
        found["precision"] = share_and_interval(attacks * sent, traffic * sent, strata=strata)
        return {k: v[0] for k, v in found.items()}, {k: v[1] for k, v in found.items()}


def table(records: Mapping[str, Record], rows: Ints | None = None) -> Figures:
    """Each method's figures and intervals, before and after attackers adapt."""
    results: Figures = {name: {} for name in records}
    intervals: Figures = {name: {} for name in records}
    for name, both in records.items():
        for moment, record in both.moments.items():
            figures, intervals[name][moment] = record.estimates(rows)
            results[name][moment] = (
                evaluation_figures(record.evaluation) if rows is None else figures
            )
    return {"results": results, "intervals": intervals}


def difference(ours: Record, theirs: Record) -> Figures:
    """How much more `ours` does under attack. The rows are paired, which narrows the intervals."""
    value, found = ours.weights.value, {}
    for name, share in ours.shares.items():
        gain, interval = share_and_interval(value * (share - theirs.shares[name]), value, (-1, 1))
        found[name] = {"gain": gain, "interval": interval}
    return found
