"""A score with a gate: boosted trees of the locked columns put some rows above all others."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from feint.core.types import Floats, Rows
from feint.data.schema import Schema
from feint.scores.boosted import BoostedScore
from feint.scores.rule import Score

_JUMP = 1.0  # from the highest score outside the gate to the lowest inside


@dataclass(frozen=True, eq=False)
class GatedScore:
    """A row is inside the gate if `L = locked(row)` reaches the `cut`.

    It then scores `ceiling + 1 + L − cut`, and otherwise `min(inner + lean · L, ceiling)`.
    Only feint's own `inner` scores have a `lean`.
    """

    kind: ClassVar[str] = "gated"

    locked: BoostedScore
    inner: Score
    lean: float = 0.0
    cut: float = math.inf
    ceiling: float = math.inf

    @property
    def schema(self) -> Schema:
        return self.inner.schema

    @property
    def opaque(self) -> Any:
        """The user's model inside, if a file cannot hold it."""
        return getattr(self.inner, "opaque", None)

    @property
    def entry(self) -> float:
        """The lowest score inside the gate."""
        return self.ceiling + _JUMP

    def __call__(self, rows: Rows, n_jobs: int | None = None) -> Floats:
        locked = self.locked(rows, n_jobs)
        return self.combined(locked, self.inner(rows, n_jobs) + self.lean * locked)

    def require_scorable(self, rows: Rows) -> None:
        self.inner.require_scorable(rows)

    def combined(self, locked: Floats, outside: Floats) -> Floats:
        """The score, from `L` and from `inner + lean · L`. It rises with both."""
        scores, inside = np.minimum(outside, self.ceiling), locked >= self.cut
        scores[inside] = self.entry + (locked[inside] - self.cut)
        return scores


def gate_entry(score: Score) -> float:
    """The lowest score inside the gate. It is infinite for a score without one."""
    return score.entry if isinstance(score, GatedScore) else math.inf
