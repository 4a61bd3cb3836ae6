"""The exact attack on a linear model, and each row's certificate.

Rows hold no NaN here.
"""

from dataclasses import dataclass

import numpy as np

from feint.attacks.deletion.search import AttackedModel, attack_rows, certify_rows
from feint.core.kernels import map_row_chunks
from feint.core.types import Bools, Floats, Ints, Rows
from feint.data.edits import Edits
from feint.game.deletion import ROUNDING, DeletionThreat

# Weights at ±C make exact ties common. Counting a score this small as 0 keeps a tie a tie, in
# whatever order its terms were added.
TIE = 1e-11


@dataclass(frozen=True, eq=False)
class Hyperplane:
    """A row is in the upper class if its score is above 0. A score of 0 is not."""

    weights: Floats
    intercept: float

    def __call__(self, rows: Rows) -> Floats:
        scores = rows @ self.weights + self.intercept
        return np.where(np.abs(scores) <= TIE, 0.0, scores)


@dataclass(frozen=True)
class Cases:
    """Labelled rows."""

    rows: Rows
    upper: Bools  # whether a row's class is the one with scores above 0
    attacking: Bools
    weight: Floats

    def take(self, chosen: Bools) -> "Cases":
        return Cases(*(part[chosen] for part in vars(self).values()))

    def error(self, scores: Floats) -> float:
        return float(np.average((scores > 0) != self.upper, weights=self.weight))


@dataclass(frozen=True)
class DeletionAttack:
    edits: Edits  # of features
    scores: Floats  # of the rows as attacked
    exact: bool


def attack(
    plane: Hyperplane, threat: DeletionThreat, cases: Cases, outcome_only: bool = False
) -> DeletionAttack:
    """Push each attacking row as far toward the other class as the threat allows.

    With `outcome_only`, an attack need only be as good as the best at changing the prediction.
    """
    rows, sides = cases.rows, np.where(cases.upper, 1.0, -1.0) * cases.attacking
    enough = sides * (plane(rows) - TIE) if outcome_only else np.full(len(sides), np.inf)
    target, deletions = _target(plane, threat), threat.spendable * (1 + ROUNDING)

    def work(first: int, stop: int) -> tuple[Ints, Ints, Floats]:
        cells = rows.indptr[first : stop + 1], rows.indices, rows.data
        return attack_rows(*cells, sides[first:stop], enough[first:stop], target, deletions)

    parts = zip(*map_row_chunks(work, rows.indptr, None), strict=True)
    counts, feature, doubt = map(np.concatenate, parts)
    row = np.repeat(np.arange(len(sides)), counts)
    landing = -threat.noise * sides[row] * np.sign(plane.weights[feature]) + 0.0
    edits = Edits(row, feature, landing)
    return DeletionAttack(edits, scores_after(plane, rows, edits), not doubt.any())


def attacked_error(plane: Hyperplane, threat: DeletionThreat, cases: Cases) -> float:
    return cases.error(attack(plane, threat, cases, outcome_only=True).scores)


def scores_after(plane: Hyperplane, rows: Rows, edits: Edits) -> Floats:
    """Scores from the rows as edited, so that they owe nothing to the search's own sums."""
    if not len(edits.row):
        return plane(rows)
    # Taking the old cells away first leaves exact zeros for the new ones to fill.
    cells = edits.row, edits.column
    old, new = (type(rows)((part, cells), rows.shape) for part in (rows[cells], edits.value))
    return plane(rows - old + new)


def certify(plane: Hyperplane, threat: DeletionThreat, rows: Rows) -> tuple[Floats, bool]:
    """The least value that changes each row's prediction, or infinity where none does.

    Also whether all are exact. One that is not is too low, so it still holds as a guarantee.
    """
    scores, target = plane(rows), _target(plane, threat)
    sides = np.where(scores > 0, 1.0, -1.0)
    needed = sides * (scores - TIE)

    def work(first: int, stop: int) -> tuple[Floats, Floats]:
        cells = rows.indptr[first : stop + 1], rows.indices, rows.data
        return certify_rows(*cells, sides[first:stop], needed[first:stop], target)

    least, doubt = map(np.concatenate, zip(*map_row_chunks(work, rows.indptr, None), strict=True))
    return least, not doubt.any()


def _target(plane: Hyperplane, threat: DeletionThreat) -> AttackedModel:
    usable = np.flatnonzero(plane.weights * threat.noise)
    by_size = usable[np.lexsort((-np.abs(plane.weights[usable]), threat.values[usable] > 0))]
    return AttackedModel(
        plane.weights, threat.values, threat.unit > 0, float(threat.noise), by_size
    )
