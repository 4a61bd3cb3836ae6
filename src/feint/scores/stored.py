"""Rebuilding a score of any kind from a model file."""

from typing import Any

from feint.columns.schema import Schema
from feint.core.container import State
from feint.scores.additive import AdditiveScore
from feint.scores.protocol import Score


def restore_score(state: State, schema: Schema, estimator: Any = None) -> Score:
    """`estimator` is the user's model, for a score that a file cannot hold."""
    return AdditiveScore.restore(state, schema)
