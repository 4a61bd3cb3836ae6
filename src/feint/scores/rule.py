"""All that it takes to decide: a score, and a curve from the score to a probability."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from feint.core.bisection import steps_reached
from feint.core.types import Floats, Rows
from feint.data.schema import Schema
from feint.game.actions import Action
from feint.scores.additive import AdditiveScore

_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Curve:
    """`q = heights[k]` for a score that reaches exactly k of the ascending `thresholds`.

    With `actions`, action a then has the probability `split[k, a]`, and q is the probability that
    an attack is stopped: `Σ stopsₐ · split[k, a]`. Only q must rise.
    """

    thresholds: Floats
    heights: Floats
    actions: tuple[Action, ...] = ()
    split: Floats | None = None

    @classmethod
    def from_rises(cls, thresholds: Floats, rises: Floats) -> "Curve":
        """`q = rises[0] + Σ rises[j + 1] · [score ≥ thresholds[j]]`."""
        used = rises[1:] > 0
        heights = np.cumsum(rises)[np.append(True, used)]
        heights[heights > 1 - _ROUNDING] = 1.0  # rises that sum to 1 mean certainty
        return cls(thresholds[used], heights)

    @classmethod
    def from_split(cls, thresholds: Floats, split: Floats, actions: tuple[Action, ...]) -> "Curve":
        """From each step's probabilities, under which q falls by no more than rounding."""
        used = (np.abs(np.diff(split, axis=0)) > _ROUNDING).any(axis=1)
        split = np.where(split > 1 - _ROUNDING, 1.0, split)[np.append(True, used)]
        heights = split @ np.array([action.stops for action in actions])
        heights[heights > 1 - _ROUNDING] = 1.0
        return cls(thresholds[used], np.maximum.accumulate(heights), actions, split)

    def __call__(self, scores: Floats) -> Floats:
        return self.heights[steps_reached(self.thresholds, scores)]

    def action_probabilities(self, scores: Floats) -> Floats:
        """A column for each action. A curve that names none has the one action of inspecting."""
        split = self.heights[:, None] if self.split is None else self.split
        return split[steps_reached(self.thresholds, scores)]

    @property
    def flat(self) -> bool:
        """Whether all scores are inspected alike, so that no change can pay."""
        return not len(self.thresholds)


class Rung(NamedTuple):
    """The best curve over a policy's score when one action must take less."""

    share: float  # of the fit's traffic that meets the action
    curve: Curve


class ScoreFunction(Protocol):
    def __call__(self, rows: Rows, n_jobs: int | None = None, /) -> Floats: ...


class Score(Protocol):
    """Higher means more likely malicious."""

    kind: ClassVar[str]  # its entry among the attackers, and among the stored forms

    @property
    def schema(self) -> Schema: ...

    def __call__(self, rows: Rows, n_jobs: int | None = None, /) -> Floats: ...

    def require_scorable(self, rows: Rows) -> None:
        """Raise a `CellError` for the first cell that has no score."""


class Rule(Protocol):
    """An attack is stopped with probability `curve(score(schema.rows(X)))`."""

    @property
    def schema(self) -> Schema: ...

    def score(self, rows: Rows, n_jobs: int | None = None, /) -> Floats: ...

    def curve(self, scores: Floats, /) -> Floats: ...


@dataclass(frozen=True)
class StepRule:
    """A rising step curve over a score."""

    score: Score
    curve: Curve

    @property
    def schema(self) -> Schema:
        return self.score.schema


def action_probabilities(rule: Rule, scores: Floats) -> Floats:
    """A column for each of the rule's actions, or one if it names none."""
    if isinstance(rule, StepRule):
        return rule.curve.action_probabilities(scores)
    return rule.curve(scores)[:, None]


def additive_form(score: ScoreFunction) -> AdditiveScore | None:
    """The score as a sum of one term for each column, if it has such a form."""
    return getattr(score, "additive", None)


def needs_model(score: ScoreFunction) -> bool:
    """Whether a file holds too little of the score to do without the user's model."""
    return getattr(score, "opaque", None) is not None
