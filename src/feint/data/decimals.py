"""How finely each column is written, and the round values that an attacker would give it."""

import numpy as np

from feint.core.types import Bools, Floats, Ints, Rows
from feint.data.schema import Schema

_ROWS_READ = 4096
_MOST_DECIMALS = 6  # past these, a column counts as continuous
_MORE_DECIMALS = 18
FINE = 9  # digits, at which the last step of a distance costs next to nothing


def decimals_of(schema: Schema, rows: Rows, columns: Ints, digits: int = 3) -> Ints:
    """The fewest that write each column's values, or else enough to part its range in 10^digits."""
    sample = rows[:: max(1, rows.shape[0] // _ROWS_READ)][:, columns]
    values = np.nan_to_num(sample.data)
    decimals = decimals_parting(schema, digits)[columns]
    with np.errstate(all="ignore"):
        for places in reversed(range(_MOST_DECIMALS + 1)):
            # The tolerance lets in decimals that were stored as float32.
            off = np.abs(values.round(places) - values) > np.abs(values) * (1e-7 if places else 0)
            decimals[np.bincount(sample.indices[off], minlength=len(columns)) == 0] = places
    return decimals


def decimals_parting(schema: Schema, digits: int) -> Ints:
    """Enough to part each column's range in 10^digits."""
    with np.errstate(all="ignore"):
        span = np.nan_to_num(np.log10(schema.high - schema.low), neginf=0)
    return np.clip(digits - np.floor(span), 2, 300).astype(np.int32)


def round_values(low: Floats, high: Floats, decimals: Ints) -> tuple[Floats, Floats, Bools]:
    """The least and the greatest number in each interval with the `decimals`, or the fewest more.

    Also whether no more were needed. An empty interval gives NaN.
    """
    least, most = np.where(low <= high, [low, high], np.nan)
    usual, pending = np.zeros(len(low), bool), np.flatnonzero(low <= high)
    with np.errstate(all="ignore"):
        for more in range(_MORE_DECIMALS):
            scale, bottom, top = 10.0 ** (decimals[pending] + more), low[pending], high[pending]
            up, down = np.rint(bottom * scale), np.rint(top * scale)
            up, down = (up + (up / scale < bottom)) / scale, (down - (down / scale > top)) / scale
            fits = (bottom <= up) & (up <= down) & (down <= top)
            least[pending[fits]], most[pending[fits]] = up[fits] + 0.0, down[fits] + 0.0
            usual[pending[fits]] = more == 0
            pending = pending[~fits]
    return least, most, usual
