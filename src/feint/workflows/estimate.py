"""A decision log, its verdicts and its outcomes, as estimates of what got through."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from feint.core.errors import InputError, warn
from feint.runtime.delays import Delays, evident_maturity
from feint.runtime.detection import Detection, EventBlock
from feint.runtime.drift import DriftWatch, Watched
from feint.runtime.excess import Excess, excesses
from feint.runtime.intervals import Interval
from feint.runtime.log import DecisionLog, LoggedModel
from feint.runtime.log_reader import DAY, Calendar, LogReader, Span, Window
from feint.runtime.tally import EventTally
from feint.workflows.outcomes import MatchedOutcomes, OutcomeTable, match_outcomes
from feint.workflows.verdicts import VerdictTable

_MOST_DAYS = 31  # a longer log is shown by the week
_MANY_LATE = 0.05


@dataclass(frozen=True)
class EstimateSettings:
    """Times are in seconds since 1970, and the maturity in seconds."""

    window: Window
    days: int | None = None  # of a period
    maturity: float | None = None
    report_rate: float | None = None
    as_of: float | None = None
    keep_benign: bool = False


@dataclass(frozen=True)
class EstimateResult:
    settings: EstimateSettings
    models: dict[str, LoggedModel]
    actions: list[str]
    span: Span
    calendar: Calendar
    detection: Detection
    labelled: EventBlock  # the known attacks, and the benign verdicts if they were asked for
    ids: pl.Series  # of those
    tally: EventTally
    outcomes: MatchedOutcomes | None
    units: int
    rationed: int  # the events whose probability a capacity lowered
    watched: list[Watched]
    excesses: list[Excess]


def estimate_log(
    log: DecisionLog,
    verdicts: VerdictTable | None,
    outcomes: OutcomeTable | None,
    settings: EstimateSettings,
) -> EstimateResult:
    """The tables add to what the log holds. Their verdicts overrule the log's."""
    with log.database.transaction(write=False):
        reader, window = LogReader(log), settings.window
        span = _span(log, reader, window)
        matched = _outcomes(log, reader, outcomes, settings)
        labels = _labels(log, reader, verdicts, matched)
        as_of = matched.as_of if matched else span.last
        days = settings.days or (1 if span.last - span.first < _MOST_DAYS * DAY else 7)
        calendar = Calendar(days, reader.span(Window()).last if as_of is None else as_of)

        weighted = verdicts is not None and verdicts.weight is not None
        kept = pl.col("reported") | (pl.col("verdict") == 1) | (settings.keep_benign or weighted)
        rows = reader.numbered(labels.filter(kept)["number"].to_numpy())
        labelled = reader.events(rows, labels, calendar)
        if weighted:
            labelled = _with_weights(labelled, rows["amount"], verdicts)
        detection = _detection(reader, labels, calendar, labelled, matched, settings)
        within = rows["time"].is_between(*window, closed="left")
        labelled = labelled.take(within.to_numpy())

        tally, watch = EventTally(detection, range(len(reader.actions))), DriftWatch(reader, span)
        for block in reader.rows(window):
            tally.add(reader.events(block, labels, calendar))
            watch.add(block)
        units, watched = watch.results(window)

    judged = labels.drop_nulls("verdict")["event_time"].is_between(*window, closed="left").sum()
    if stray := int(judged) - int(tally.counts().verdicts):
        warn(
            f"{stray:,} of the verdicts are on events that were not drawn for inspection. Their "
            "chance of a review is unknown, so they are left out."
        )
    models = enumerate(reader.models.values())
    histograms = {place: model.histogram for place, model in models if model.histogram}
    return EstimateResult(
        settings=settings,
        models=reader.models,
        actions=reader.actions,
        span=span,
        calendar=calendar,
        detection=detection,
        labelled=labelled,
        ids=rows["id"].filter(within),
        tally=tally,
        outcomes=matched,
        units=units,
        rationed=watch.rationed,
        watched=watched,
        excesses=excesses(detection, labelled, tally, histograms),
    )


def moment(seconds: float) -> datetime:
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)


def _span(log: DecisionLog, reader: LogReader, window: Window) -> Span:
    if (span := reader.span(window)).events:
        return span
    if not (whole := reader.span(Window())).events:
        raise InputError(f"The log {log.database.path} holds no decision yet.")
    raise InputError(
        f"No decision falls within --since and --until. The log runs from "
        f"{moment(whole.first):%F %T} to {moment(whole.last):%F %T} UTC."
    )


def _outcomes(
    log: DecisionLog, reader: LogReader, table: OutcomeTable | None, settings: EstimateSettings
) -> MatchedOutcomes | None:
    rows = log.labels("outcomes").with_columns(weight=pl.lit(None, pl.Float64))
    if table:
        rows = pl.concat([rows, table.rows])
    if rows.height:
        return match_outcomes(reader, log.database.path, rows, settings.as_of)
    if (settings.maturity, settings.report_rate, settings.as_of) != (None, None, None):
        warn(
            "--maturity, --report-rate and --as-of describe outcomes, and the log has none yet. "
            "The figures rest on the verdicts alone. Name a file of outcomes with --outcomes."
        )
    return None


def _labels(
    log: DecisionLog,
    reader: LogReader,
    verdicts: VerdictTable | None,
    outcomes: MatchedOutcomes | None,
) -> pl.DataFrame:
    """`number`, `event_time`, `verdict`, `reported` and `weight` of each event that has a label."""
    verdict = pl.col("malicious").cast(pl.Float64)
    logged = log.labels("verdicts").select("id", weight=1.0, verdict=verdict)
    parts = [reader.located(logged).drop("id").drop_nulls("number")]
    if verdicts:
        found = reader.located(verdicts.judged)
        unknown = found.filter(pl.col("number").is_null())["id"]
        verdicts.require_known(unknown, log.database.path, reader.some_id())
        parts.append(found.drop("id").drop_nulls("number"))
    labels = pl.concat(parts).sort("number", maintain_order=True)
    labels = labels.filter(pl.col("number").ne_missing(pl.col("number").shift(-1)))
    if outcomes is None:
        return labels.with_columns(reported=False).rechunk()
    reported = pl.col("number").is_in(outcomes.attacks["number"].implode())
    others = outcomes.attacks.join(labels.filter(reported), "number", "anti").drop("delay")
    labels = pl.concat([labels, others], how="diagonal").sort("number")
    return labels.with_columns(reported=reported).rechunk()


def _with_weights(events: EventBlock, amounts: pl.Series, table: VerdictTable | None) -> EventBlock:
    """A reported attack that no table weighs counts as its logged amount."""
    weights = np.where(np.isnan(events.weight), amounts.clip(0).to_numpy(), events.weight)
    if table and (absent := int(np.isnan(weights).sum())):
        raise InputError(
            f"--weight {table.weight} is not known for {absent:,} reported attacks. Add that "
            "column to the outcomes, or leave --weight out."
        )
    return replace(events, weight=weights)


def _detection(
    reader: LogReader,
    labels: pl.DataFrame,
    calendar: Calendar,
    labelled: EventBlock,
    outcomes: MatchedOutcomes | None,
    settings: EstimateSettings,
) -> Detection:
    """Delays and the report rate are learnt from the whole log, whatever the window."""
    informative = outcomes and (outcomes.counts.attacks or settings.report_rate)
    delays = None
    if outcomes and informative and outcomes.counts.unknown < outcomes.counts.rows:
        delays = _delays(outcomes, calendar.as_of, settings.maturity)

    def within(window: Window) -> Detection:
        def blocks() -> Iterator[EventBlock]:
            for rows in reader.rows(window, acted_on=True):
                yield reader.events(rows, labels, calendar)

        return Detection.of(blocks(), len(reader.actions), delays)

    detection = within(settings.window)
    if delays is None:
        return detection
    whole = detection if settings.window == Window() else within(Window())
    measured, given = whole.measured_rate(labelled), settings.report_rate
    if given is None:
        return replace(detection, rate=measured)
    # Well outside the 95% limits, so that a right rate is seldom questioned.
    if measured.high < 0.8 * given or measured.low > 1.25 * given:
        warn(
            f"The verdicts suggest a report rate of {measured.low:.0%} to {measured.high:.0%}, not "
            f"{given:.0%}. The figures rest on --report-rate, so check it and --maturity."
        )
    return replace(detection, rate=Interval(given, given, given))


def _delays(outcomes: MatchedOutcomes, as_of: float, maturity: float | None) -> Delays:
    delays, ages = outcomes.attacks["delay"].to_numpy(), as_of - outcomes.attacks["event_time"]
    if maturity is None:
        maturity = evident_maturity(delays, ages.to_numpy())
    elif (late := int((delays > maturity).sum())) > _MANY_LATE * len(delays) and maturity:
        warn(
            f"{late:,} of the {len(delays):,} reports came later than --maturity, so young events "
            f"may look too clean. The longest took {np.nanmax(delays) / DAY:.3g} days."
        )
    if maturity is None:
        warn(
            "The outcomes do not show how long reports take, so all are taken to have come, and "
            "young events may look too clean. Give --maturity, as in --maturity 60d."
        )
    return Delays.of(delays, ages.to_numpy(), maturity or 0.0)
