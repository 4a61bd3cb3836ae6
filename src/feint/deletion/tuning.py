"""Choosing a model's constant by its error under attack, on rows kept apart for that."""

from collections.abc import Callable, Sequence

from feint.attacks.deletion.attacker import Cases, Hyperplane, attacked_error
from feint.core.progress import track
from feint.game.deletion import DeletionThreat

LIMITS = (0.1, 0.3, 1.0, 3.0, 10.0)  # C
TUNING_TOL = 1e-2  # enough to rank them


def tune(
    learn: Callable[[float], Hyperplane],
    choices: Sequence[float],
    threat: DeletionThreat,
    validation: Cases,
) -> float:
    """Ties go to the lower clean error, and then to the earlier choice."""

    def errors(choice: float) -> tuple[float, float]:
        plane = learn(choice)
        return attacked_error(plane, threat, validation), validation.error(plane(validation.rows))

    return min(track(choices, "Tuning"), key=errors)
