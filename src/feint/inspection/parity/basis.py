"""The options of the parity basis."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from feint.core.errors import InputError, number_in

_CHOICES = {
    "sample": ("data", "uniform"),
    "signs": ("both", "positive"),
    "search": ("exhaustive", "milp"),
    "attacker": ("branch_and_bound", "greedy", "approximate"),
}
_HIGHEST_EXHAUSTIVE_DEGREE = 6


@dataclass(frozen=True, kw_only=True)
class ParityBasis:
    """A policy that mixes parity functions, as Li and Vorobeychik (2015) describe.

    The defaults repair the paper's method, and `ParityBasis.literal()` follows it to the letter.

    Parameters
    ----------
    size
        The most parities, beside the constant.
    degree
        The most bits in one parity. None sets no limit, and needs `search="milp"`.
    sample, sample_size
        The K rows on which the parities are chosen: from the "data", or "uniform" over all rows.
    signs
        Take the Fourier coefficients largest in size ("both"), or only "positive" ones.
    centre
        Whether to subtract the target's mean before ranking coefficients.
    residual
        Whether to take each parity for what those before it leave of the target, or all for the
        target itself.
    search, search_time_limit
        "exhaustive", or "milp" for the paper's program 5, with these seconds for each parity.
    attacker, epsilon
        Who closes the fit, once greedy evasions add no constraint: "branch_and_bound", "greedy",
        or "approximate", which is within `1 + epsilon` of the best. Evaluation uses the first.
    """

    size: int = 100
    degree: int | None = 2
    sample: str = "data"
    sample_size: int = 1000
    signs: str = "both"
    centre: bool = True
    residual: bool = True
    search: str = "exhaustive"
    search_time_limit: float = 1.0
    attacker: str = "branch_and_bound"
    epsilon: float = 0.01

    def __post_init__(self) -> None:
        for name, known in _CHOICES.items():
            value = getattr(self, name)
            if not isinstance(value, str) or value not in known:
                raise InputError(f"{name} must be {' or '.join(map(repr, known))}, not {value!r}.")
        each = self.search_time_limit
        plain = {
            "size": _counting("size", self.size),
            "degree": None if self.degree is None else _counting("degree", self.degree),
            "sample_size": _counting("sample_size", self.sample_size),
            "centre": _switch("centre", self.centre),
            "residual": _switch("residual", self.residual),
            "search_time_limit": number_in("search_time_limit", each, 0, math.inf, "()"),
            "epsilon": number_in("epsilon", self.epsilon, 0, 1, "(]"),
        }
        for name, value in plain.items():
            object.__setattr__(self, name, value)
        if self.search == "exhaustive" and (self.degree or math.inf) > _HIGHEST_EXHAUSTIVE_DEGREE:
            raise InputError(
                f"An exhaustive search needs a degree of at most {_HIGHEST_EXHAUSTIVE_DEGREE}, not "
                f"{self.degree}. Lower it, or pass search='milp'."
            )

    @classmethod
    def literal(cls, **options: Any) -> "ParityBasis":
        """The method as the paper gives it, but for any `options`."""
        paper: dict[str, Any] = {
            "degree": None,
            "sample": "uniform",
            "signs": "positive",
            "centre": False,
            "residual": False,
            "search": "milp",
            "attacker": "greedy",
        }
        return cls(**paper | options)


def _switch(name: str, value: object) -> bool:
    if value in (True, False):
        return bool(value)
    raise InputError(f"{name} must be True or False, not {value!r}.")


def _counting(name: str, value: object) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 1:
        return int(value)
    raise InputError(f"{name} must be a whole number of at least 1, not {value!r}.")
