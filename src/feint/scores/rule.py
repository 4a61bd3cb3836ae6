"""All that it takes to decide: a score, and a curve from the score to a probability."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from feint.core.types import Floats, Rows
from feint.data.schema import Schema
from feint.scores.additive import AdditiveScore


@dataclass(frozen=True, eq=False)
class Curve:
    """`q = heights[k]` for a score that reaches exactly k of the ascending `thresholds`."""

    thresholds: Floats
    heights: Floats

    @classmethod
    def from_rises(cls, thresholds: Floats, rises: Floats) -> "Curve":
        """`q = rises[0] + Σ rises[j + 1] · [score ≥ thresholds[j]]`."""
        used = rises[1:] > 0
        heights = np.cumsum(rises)[np.append(True, used)]
        heights[heights > 1 - 1e-12] = 1.0  # rises that sum to 1 mean certainty
        return cls(thresholds[used], heights)

    def __call__(self, scores: Floats) -> Floats:
        return self.heights[np.searchsorted(self.thresholds, scores, "right")]

    @property
    def flat(self) -> bool:
        """Whether all scores are inspected alike, so that no change can pay."""
        return not len(self.thresholds)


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
    """A row is inspected with probability `curve(score(schema.rows(X)))`."""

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


def additive_form(score: ScoreFunction) -> AdditiveScore | None:
    """The score as a sum of one term for each column, if it has such a form."""
    return getattr(score, "additive", None)


def needs_model(score: ScoreFunction) -> bool:
    """Whether a file holds too little of the score to do without the user's model."""
    return getattr(score, "opaque", None) is not None
