"""The inverse question: the smallest budget that stops a given share of the attacks' value."""

from bisect import bisect_left
from collections.abc import Callable
from functools import cache

from feint.core.errors import InputError
from feint.core.progress import task
from feint.inspection.rule import Learnt
from feint.inspection.step_policy import OverspendError

# Three digits, so that the budget which is printed is the budget which was used.
_BUDGETS = [float(f"{digits}e{power}") for power in range(-8, -2) for digits in range(100, 1000)]
_ROUNDING = 1e-6  # of the share stopped, which ties between evasions blur


def smallest_budget(
    learn: Callable[[float], Learnt], target: float, floor: float
) -> tuple[float, Learnt]:
    learn = cache(learn)

    def reaches(budget: float) -> bool:
        try:
            return learn(budget).stopped() >= target - _ROUNDING
        except OverspendError:
            return False

    with task("Searching for the budget"):
        if not reaches(1.0):
            raise InputError(
                f"No budget stops {target:.1%} of the attacks' value. Even with no limit the best "
                f"policy stops {learn(1.0).stopped():.1%}, because more reviews would cost more in "
                "false alarms than they stop. Lower the target, or the false alarm cost."
            )
        budgets = [budget for budget in (*_BUDGETS, 1.0) if budget >= floor]
        budget = budgets[bisect_left(budgets, True, key=reaches)]
    return budget, learn(budget)
