"""A policy beside its baselines, on the same rows and against the same attacker."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from feint.attacks.measure import Evaluation
from feint.core.progress import track
from feint.core.types import Floats, Rows
from feint.game.moves import Moves
from feint.inspection import arguments
from feint.inspection.fitted import Fitted
from feint.inspection.rule import Rule, Trial
from feint.workflows.sample import Sample


@dataclass(frozen=True)
class Outcome:
    before: Evaluation
    after: Evaluation


@dataclass(frozen=True)
class Comparison:
    rows: int
    attacks: int
    outcomes: dict[str, Outcome]  # "policy", then each baseline


def compare(
    fitted: Fitted, baselines: Mapping[str, Rule], sample: Sample, rows: Rows, moves: Moves
) -> Comparison:
    """`rows` are the sample's, unlabelled ones too."""
    labelled, known = sample.labelled, ~np.isnan(sample.labels)
    weights = arguments.loss_weights(fitted.settings, labelled.labels, labelled.values)
    trial = Trial(rows[known], weights, moves, None if known.all() else rows)
    outcomes = {}
    for name, rule in track([("policy", fitted.rule), *baselines.items()], "Attacking"):
        outcomes[name] = Outcome(*trial.before_and_after(rule))
    return Comparison(len(known), int(labelled.labels.sum()), outcomes)


def digest(rows: Rows, labels: Floats) -> str:
    """Tells an audit that it was given the fit's own table."""
    parts = rows.indptr, rows.indices, rows.data, labels
    return hashlib.sha256(
        b"".join(np.nan_to_num(part, nan=np.pi).astype("<f8").tobytes() for part in parts)
    ).hexdigest()
