"""What adaptive attackers send against a policy of any basis."""

from collections.abc import Callable
from dataclasses import dataclass

from feint.core.types import Floats
from feint.data.edits import Edits

TIE = 1e-6  # payoffs this close are equal to the attacker


@dataclass(frozen=True)
class Evasions:
    """For each row, the cheapest of the evasions that tie for the best payoff."""

    decay: Floats  # the share of its value that the attack keeps
    probability: Floats  # that it is inspected
    least_probability: Floats  # of any of the tied evasions
    exact: bool
    edits: Callable[[], Edits]  # found on demand, since the figures do without them
