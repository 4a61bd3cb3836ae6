"""A mixture of parities, as a rule that decides."""

import time
from dataclasses import dataclass

import numpy as np

from feint.attacks.evasions import Evasions
from feint.attacks.parity.board import Position
from feint.attacks.parity.branch import branch_and_bound, break_ties, seconds_for
from feint.core.types import Floats, Rows
from feint.data.edits import Edits
from feint.data.schema import Schema
from feint.game.moves import Moves
from feint.scores.parities import Parities, distinct


@dataclass(frozen=True, eq=False)
class ParityRule:
    """`q = alpha[0] + Σ alpha[j + 1] · φⱼ`. Its score is q itself."""

    parities: Parities
    alpha: Floats

    @property
    def schema(self) -> Schema:
        return self.parities.levels.schema

    def score(self, rows: Rows, n_jobs: int | None = None) -> Floats:
        q = self.alpha[0] + self.parities.mix(rows, self.alpha[1:], n_jobs)
        q[q > 1 - 1e-12] = 1.0  # weights that sum to 1 mean certainty
        return q

    def curve(self, scores: Floats) -> Floats:
        return scores

    def attack(self, rows: Rows, moves: Moves, n_jobs: int | None = None) -> Evasions:
        parities, limit = self.parities, seconds_for(moves)
        deadline = time.monotonic() + limit
        cells, which = distinct(parities.cells(rows))
        position = Position.of(parities, self.alpha, moves, cells)
        best = branch_and_bound(position, limit, n_jobs)
        sent, least, complete = break_ties(position, best, deadline - time.monotonic(), n_jobs)

        def edits() -> Edits:
            row, place = np.nonzero((sent.sent != cells)[which])
            level = parities.own_levels[sent.sent[which[row], place]]
            return Edits(row, parities.columns[place], parities.levels.typical[level])

        probability, least = np.clip([sent.probability, least], 0, 1)[:, which]
        exact = best.exact and complete
        return Evasions(moves.decay(sent.cost)[which], probability, least, exact, edits)
