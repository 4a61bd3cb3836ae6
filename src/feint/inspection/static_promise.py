"""`max_static_loss`: while nobody adapts, a policy catches nearly as much as the top scores."""

import math
from collections.abc import Callable
from functools import cache, cached_property

from feint.core.types import Floats
from feint.game.game import Game
from feint.inspection.solution import OutOfReachError
from feint.inspection.steps import RowScores, Scored
from feint.inspection.thresholds import top_scores_catch

KEPT = 1e-6  # a promise that falls short by less, of the attacks' value, is kept


class StaticPromise:
    """Its figures are shares of the attacks' value, at given limits on the actions.

    The `reference` scores are asked for when first needed. The last of their sets of budgeted rows
    sets the aim. Where a score is `chosen` among several under the promise, the choice favours a
    lucky one, so the aim is higher by a standard error.
    """

    def __init__(
        self, game: Game, allowed: float, reference: Callable[[], Scored], chosen: bool
    ) -> None:
        self._game, self._allowed, self._chosen = game, allowed, chosen
        self._reference = cache(reference)
        self._conceded: dict[bytes, float] = {}

    def least(self, limits: Floats) -> float:
        """What the policy aims to catch."""
        aim, value = self._aim(limits), self._game.weights.value
        error = math.sqrt(max(aim * (1 - aim), 0.0) * (value @ value)) if self._chosen else 0.0
        usable = max(self._allowed - error, self._allowed / 2)
        return max(aim - usable - self._conceded.get(limits.tobytes(), 0.0), 0.0)

    def top_scores(self, limits: Floats) -> float:
        return (self._fairly if self.conceded(limits) else self._aim)(limits)

    def conceded(self, limits: Floats) -> bool:
        return limits.tobytes() in self._conceded

    def concede(self, limits: Floats, shortfall: float) -> None:
        """Lower the aim to the nearest policy, if that keeps the promise itself.

        A curve over cross-fitted scores must also keep its budget on the final model's, which
        spread wider. So the top scores are now held to both as well.
        """
        loss = self._fairly(limits) - (self.least(limits) - shortfall)
        if loss > self._allowed:
            raise OutOfReachError(
                f"A static loss of at most {self._allowed:g} cannot be met. While nobody adapts, "
                f"the nearest policy catches {100 * loss:.1f} points less than the top scores. "
                f"Raise max_static_loss to {math.ceil(1e3 * loss) / 1e3:g}, or lower any floor or "
                "override."
            )
        self._conceded[limits.tobytes()] = shortfall + KEPT

    @cached_property
    def _aim(self) -> Callable[[Floats], float]:
        scored = self._reference()
        return top_scores_catch(self._game, RowScores(scored.scores, scored.budgeted[-1:]))

    @cached_property
    def _fairly(self) -> Callable[[Floats], float]:
        return top_scores_catch(self._game, self._reference())
