"""What the other layers may ask of a score, and of a model that decides."""

from typing import ClassVar, Protocol, runtime_checkable

from feint.core.types import Floats, Rows
from feint.data.levels import Levels
from feint.data.schema import Schema


class Scorer(Protocol):
    def __call__(self, rows: Rows, n_jobs: int | None = None, /) -> Floats: ...


class Score(Protocol):
    """Higher means more likely malicious."""

    kind: ClassVar[str]  # its entry among the attackers, and among the stored forms

    @property
    def schema(self) -> Schema: ...

    def __call__(self, rows: Rows, n_jobs: int | None = None, /) -> Floats: ...

    def require_scorable(self, rows: Rows) -> None:
        """Raise a `CellError` for the first cell that has no score."""


@runtime_checkable
class Opaque(Score, Protocol):
    """A score that can only be asked."""

    @property
    def levels(self) -> Levels:
        """Their typical values are those that an attacker tries."""

    @property
    def probes(self) -> Rows:
        """Made-up rows of such values. The first is like a benign one."""

    @property
    def probe_scores(self) -> Floats: ...

    @property
    def least(self) -> float:
        """No row scores less."""


class Decider(Protocol):
    """A row is inspected with probability `curve(score(schema.rows(X)))`."""

    @property
    def schema(self) -> Schema: ...

    def score(self, rows: Rows, n_jobs: int | None = None, /) -> Floats: ...

    def curve(self, scores: Floats, /) -> Floats: ...


def needs_model(score: Scorer) -> bool:
    """Whether a file holds too little of the score to do without the user's model."""
    return isinstance(getattr(score, "opaque", score), Opaque)
