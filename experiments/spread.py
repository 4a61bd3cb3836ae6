"""A figure over several splits."""

from collections.abc import Sequence

import numpy as np


def mean_and_range(shares: Sequence[float]) -> str:
    """In percent, as in "71.2 (69 to 74)"."""
    low, high = f"{100 * min(shares):.0f}", f"{100 * max(shares):.0f}"
    return f"{100 * np.mean(shares):.1f}" + f" ({low} to {high})" * (low != high)
