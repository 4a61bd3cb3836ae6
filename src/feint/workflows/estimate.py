"""A decision log and its verdicts, as estimates of what got through."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from feint.core.errors import InputError, warn
from feint.core.types import Ints
from feint.runtime.drift import Drift, drift
from feint.runtime.estimate import Estimate, estimate, pending_weights
from feint.runtime.log import DecisionLog
from feint.scores.histogram import ScoreHistogram
from feint.workflows.verdicts import VerdictTable

_LATELY = timedelta(days=1)


@dataclass(frozen=True)
class Watched:
    model: str
    period: str  # "all", or the "last day" of the log
    drift: Drift


@dataclass(frozen=True)
class EstimateResult:
    first: datetime
    last: datetime
    estimate: Estimate
    units: int
    rationed: int  # the events whose probability a capacity lowered
    watched: list[Watched]
    weighted: pl.DataFrame  # id, label and weight of each verdict that counts


def estimate_log(
    path: Path,
    verdicts: VerdictTable | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
) -> EstimateResult:
    """`verdicts` add to those in the log, and overrule them."""
    with DecisionLog(path, create=False) as log:
        events, histograms = log.frame(), log.histograms()
    if events.is_empty():
        raise InputError(f"The log {path} holds no decision yet.")
    events = events.with_columns(label=pl.col("verdict").cast(pl.Float64), size=1.0)
    if verdicts is not None:
        verdicts.require_known(events["id"], path)
        events = events.update(verdicts.judged, on="id")
    events = _within(events, since, until)
    # The log's unit is null where the id drove the draw.
    events = events.with_columns(draw=pl.coalesce("unit", "id").rank("dense") - 1)

    if stray := events.filter(~pl.col("inspect"))["label"].count():
        warn(
            f"{stray:,} of the verdicts are on events that were not drawn for inspection. Their "
            "chance of a review is unknown, so they are left out."
        )
    inspected = events.filter("inspect")
    chance, labels = inspected["probability"].to_numpy(), inspected["label"].to_numpy()
    sizes = inspected["size"].to_numpy()
    figures = estimate(
        events["probability"].to_numpy(),
        events["inspect"].to_numpy(),
        labels,
        _units(inspected),
        sizes if verdicts is not None and verdicts.weighted else None,
    )
    weights = pl.Series(sizes * pending_weights(chance, ~np.isnan(labels)) / chance)
    weighted = inspected.select("id", pl.col("label").cast(pl.Int8), weight=weights)
    return EstimateResult(
        *_span(events),
        estimate=figures,
        units=events["draw"].n_unique(),
        rationed=int((events["probability"] < events["policy_probability"]).sum()),
        watched=_watched(events, histograms),
        weighted=weighted.drop_nulls("label"),
    )


def _within(events: pl.DataFrame, since: datetime | None, until: datetime | None) -> pl.DataFrame:
    chosen = events.filter(pl.col("time") >= since) if since else events
    chosen = chosen.filter(pl.col("time") < until) if until else chosen
    if chosen.is_empty():
        first, last = _span(events)
        raise InputError(
            f"No decision falls within --since and --until. The log runs from {first:%F %T} to "
            f"{last:%F %T} UTC."
        )
    return chosen


def _span(events: pl.DataFrame) -> tuple[datetime, datetime]:
    return events.select(first=pl.min("time"), last=pl.max("time")).row(0)


def _units(events: pl.DataFrame) -> Ints:
    return events["draw"].cast(pl.Int64).to_numpy()


def _watched(events: pl.DataFrame, histograms: dict[str, ScoreHistogram | None]) -> list[Watched]:
    """Each model against its own fit. A long log would drown a new change, hence the last day."""
    found, lately = [], pl.col("time") > _span(events)[1] - _LATELY
    for (model,), own in events.group_by("model", maintain_order=True):
        if (histogram := histograms[model]) is None:
            warn(
                f"Model {model[:12]} keeps no record of its fit's scores, so drift cannot be seen."
            )
            continue
        periods = {"all": own}
        if 0 < (recent := own.filter(lately)).height < own.height:
            periods["last day"] = recent
        for period, rows in periods.items():
            scores, asked = rows["score"].to_numpy(), rows["policy_probability"].to_numpy()
            found.append(Watched(model, period, drift(histogram, scores, asked, _units(rows))))
    return found
