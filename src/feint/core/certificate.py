"""What a solver has proved."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Certificate:
    """Bounds on the optimum of the program that was solved, on that program's own rows.

    Attributes
    ----------
    lower, upper
        The optimum lies between them, and the fitted model does no worse than `upper`.
    exact
        Whether the attacker behind the bounds was exact.
    reason
        Why the solver stopped: "converged" (the gap closed), "stalled" (no new constraint
        was found), "round_limit" or "time_limit".
    """

    lower: float
    upper: float
    exact: bool
    reason: str
