"""The record of how a fit chose its score."""

from collections.abc import Mapping
from typing import NamedTuple


class ScoreChoice(NamedTuple):
    """Which kind of score a fit chose, and why."""

    chosen: str
    losses: Mapping[str, float]  # cross-fitted, of each kind tried; empty if no other was
    skipped: str | None = None  # why no boosted candidate was tried
    gate_gain: float | None = None  # the loss that a gate saves a user's model, or would
