"""`max_static_loss`: while nobody adapts, a policy catches nearly as much as the top scores."""

import math
from collections.abc import Callable
from functools import cached_property

from feint.core.types import Floats
from feint.game.game import Game
from feint.inspection.solution import OutOfReachError
from feint.inspection.steps import Scored
from feint.inspection.thresholds import top_scores_catch

_KEPT = 1e-6  # a promise that falls short by less, of the attacks' value, is kept


class StaticPromise:
    """Its figures are shares of the attacks' value, at given limits on the actions.

    The `reference` scores are asked for when first needed. Where a score is `chosen` among several
    under the promise, the choice favours a lucky one, so a standard error is held back.
    """

    def __init__(
        self, game: Game, allowed: float, reference: Callable[[], Scored], chosen: bool
    ) -> None:
        self._game, self._allowed, self._reference, self._chosen = game, allowed, reference, chosen

    @cached_property
    def top_scores(self) -> Callable[[Floats], float]:
        return top_scores_catch(self._game, self._reference())

    def least(self, limits: Floats) -> float:
        """What the policy must catch."""
        return max(self.top_scores(limits) - self._usable(limits), 0.0)

    def require_kept(self, limits: Floats, shortfall: float) -> None:
        if shortfall <= _KEPT:
            return
        nearest = self._usable(limits) + shortfall
        enough = math.ceil(1e3 * (nearest + min(nearest, self._error(limits)))) / 1e3
        raise OutOfReachError(
            f"A static loss of at most {self._allowed:g} cannot be met. While nobody adapts, the "
            f"nearest policy catches {100 * nearest:.1f} points less than the top scores"
            f"{', before sampling error' if self._chosen else ''}. Raise max_static_loss to "
            f"{enough:g}, or lower any floor or override."
        )

    def _usable(self, limits: Floats) -> float:
        return max(self._allowed - self._error(limits), self._allowed / 2)

    def _error(self, limits: Floats) -> float:
        caught, value = self.top_scores(limits), self._game.weights.value
        return math.sqrt(max(caught * (1 - caught), 0.0) * (value @ value)) if self._chosen else 0.0
