"""Tables of shares with their 95% intervals, on all rows or on segments of them."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from feint.attacks.measure import Measurement
from feint.core.types import Bools, Floats, Ints
from feint.data.cells import as_text
from feint.evaluation.figures import Gain, Gains, Intervals, RetryPoint, Segment, Shares, ShareTable

_Z = 1.959963984540054
MOST_SEGMENTS = 60
_TRIES = 1, 3, 10


def share_and_interval(
    part: Floats, whole: Floats, span: tuple[float, float] = (0.0, 1.0), strata: Bools | None = None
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


def shares_with_intervals(
    measured: Measurement, rows: Ints | None = None
) -> tuple[Shares, Intervals]:
    """A table's figures on some of the rows, and their intervals."""
    own = slice(None) if rows is None else rows
    weights = measured.weights
    before, met = measured.probability, measured.inspections()
    # Nothing is stopped more often than it would have been inspected as it stood, unless some of
    # its amount is never sent.
    most = 1.0 if weights.in_money and measured.evasions else float(before.max())
    span = float(min(before.min(), measured.caught.min())), most
    widest = 0.0 if measured.evasions is None else span[1] - span[0]
    value, attacks, sent = weights.value[own], weights.attacks[own], measured.caught[own]
    traffic, forfeited = attacks + weights.benign[own], measured.forfeited[own]
    strata = None if rows is not None or weights.base_rate is None else weights.attacking
    reach = float(met.min()), float(max(met.max(), measured.inspected.max()))
    found = {
        "caught": share_and_interval(value * sent, value, span),
        "forfeited": share_and_interval(value * forfeited, value, (0.0, widest)),
        "stopped": share_and_interval(value * (sent + forfeited), value, span),
        "inspected_after": share_and_interval(traffic * met[own], traffic, reach, strata),
        "precision": share_and_interval(attacks * met[own], traffic * met[own], strata=strata),
    }
    if rows is None and (live := measured.traffic_probability) is not None:
        # As in `Measurement.after`, evasion thins the traffic as it thins the labelled rows.
        thinned = live * (measured.after().inspected_after / (live.mean() or 1.0))
        found["inspected_after"] = share_and_interval(
            thinned, np.ones(len(live)), (0.0, float(live.max()))
        )
    return {k: v[0] for k, v in found.items()}, {k: v[1] for k, v in found.items()}


def share_table(methods: Mapping[str, Measurement], rows: Ints | None = None) -> ShareTable:
    """Those of each method, before and after attackers adapt."""
    table: ShareTable = {"results": {}, "intervals": {}}
    for name, measured in methods.items():
        before, after = (shares_with_intervals(own, rows) for own in (measured.unadapted, measured))
        table["results"][name] = {"before": before[0], "after": after[0]}
        table["intervals"][name] = {"before": before[1], "after": after[1]}
    return table


def retries(measured: Measurement) -> list[RetryPoint]:
    """The share that is caught every time, if a sender repeats the same attack until it passes.

    Under ids each try has a draw of its own. A unit has one draw for all of them.
    """
    own, sent, adapting = measured.weights.attacking, measured.evasions, measured.adaptive_share
    value = measured.weights.value[own]

    def caught(tries: int) -> float:
        evading = 0.0 if sent is None else value @ (sent.share * sent.probability**tries)
        return float(
            adapting * evading + (1 - adapting) * value @ measured.probability[own] ** tries
        )

    return [{"tries": tries, "by_id": caught(tries), "by_unit": caught(1)} for tries in _TRIES]


def mean_gain(more: Floats, weight: Floats) -> Gain:
    """From each row's own gain. Pairing the rows narrows the interval."""
    gain, interval = share_and_interval(weight * more, weight, (-1, 1))
    assert gain is not None
    assert interval is not None
    return {"gain": gain, "interval": interval}


def gains(ours: Measurement, theirs: Measurement) -> Gains:
    """How much more `ours` does under attack."""
    value, stopped = ours.weights.value, [own.caught + own.forfeited for own in (ours, theirs)]
    return {
        "caught": mean_gain(ours.caught - theirs.caught, value),
        "forfeited": mean_gain(ours.forfeited - theirs.forfeited, value),
        "stopped": mean_gain(stopped[0] - stopped[1], value),
    }


@dataclass(frozen=True)
class Segments:
    """Rows grouped by a column's values, since totals hide attacks that are never inspected."""

    column: str
    cells: pl.Series

    def split(self, value: Floats, malicious: Floats | Bools) -> Iterator[tuple[Segment, Ints]]:
        """Each with its rows, by falling share of `value`. Past the most, the last are pooled."""
        frame = pl.DataFrame({"name": as_text(self.cells, self.column), "value": value})
        groups = (
            frame.with_row_index("rows")
            .group_by("name")
            .agg("rows", pl.col("value").sum(), pl.len())
            .sort(pl.col("value").round(12), "len", "name", descending=[True, True, False])
        )
        kept = groups.height if groups.height <= MOST_SEGMENTS else MOST_SEGMENTS - 1
        parts = [(groups["name"][k], 1, groups["rows"][k].to_numpy()) for k in range(kept)]
        if rest := groups.height - kept:
            parts.append((None, rest, np.concatenate(groups["rows"][kept:].to_numpy())))
        for name, count, rows in parts:
            segment: Segment = {
                "value": name,
                "values": count,
                "rows": len(rows),
                "share_of_value": float(value[rows].sum()),
                "attacks": int(malicious[rows].sum()),
            }
            yield segment, rows
