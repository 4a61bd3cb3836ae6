"""95% intervals for weighted shares."""

import math

import numpy as np

from feint.core.types import Bools, Floats

_Z = 1.959963984540054


def share_and_interval(
    part: Floats,
    whole: Floats,
    span: tuple[float, float] = (0.0, 1.0),
    strata: Bools | None = None,
) -> tuple[float | None, list[float] | None]:
    """`Σ part / Σ whole`, where each row's own ratio lies within `span`. None if `whole` is 0.

    The interval is Wilson's, with the delta method's variance and Kish's effective count. It
    keeps a width where few rows happen to agree. `strata` are two sets of rows of fixed weight.
    """
    total = float(whole.sum())
    if not total > 0:
        return None, None
    share, (least, most) = float(part.sum()) / total, span
    influence = (part - share * whole) / total
    spread = float(np.square(whole / total).sum())  # one over the count
    if strata is not None:
        for own in strata, ~strata:
            influence[own] -= influence[own].mean() if own.any() else 0.0
        # Kish's count would take the strata's weights for noise. Korn and Graubard's does not.
        if least < share < most:
            spread = min(spread, float(influence @ influence) / ((share - least) * (most - share)))
    doubt = _Z**2 * spread
    centre = (share + doubt * (least + most) / 2) / (1 + doubt)
    reach = math.hypot(_Z * float(np.linalg.norm(influence)), doubt * (most - least) / 2)
    reach /= 1 + doubt
    return share, [min(max(centre - reach, least), share), max(min(centre + reach, most), share)]
