"""Rebuilding a score of any kind from a model file."""

from typing import Any

from feint.columns.schema import Schema
from feint.core.container import State
from feint.scores.additive import AdditiveScore
from feint.scores.protocol import Opaque, Score, Scorer
from feint.scores.trees.score import TreeScore


def needs_model(score: Scorer) -> bool:
    """Whether a file holds too little of the score to do without the user's model."""
    return isinstance(getattr(score, "opaque", score), Opaque)


def restore_score(state: State, schema: Schema, estimator: Any = None) -> Score:
    """`estimator` is the user's model, for a score that a file cannot hold."""
    if state["kind"] == "trees":
        return TreeScore.restore(state, schema)
    if state["kind"] == "estimator":
        from feint.scores.estimators import restore_with_model  # scikit-learn is slow to import

        return restore_with_model(state, schema, estimator)
    return AdditiveScore.restore(state, schema)
