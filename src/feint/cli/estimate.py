"""`feint estimate`."""

import math
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from feint.cli import options as shared
from feint.cli import terminal
from feint.core.atomic import save
from feint.core.errors import InputError

if TYPE_CHECKING:
    from feint.runtime.estimate import Estimate, Interval
    from feint.workflows.estimate import EstimateResult, Watched

Log = Annotated[Path, typer.Argument(metavar="LOG", help="The log of `decide` or `serve`.")]
VerdictsFile = Annotated[
    Path | None,
    typer.Argument(metavar="VERDICTS", help="A table of ids and labels, beyond those in the log."),
]
Id = Annotated[str, shared.option("--id", "COL", "The verdicts' id column. Default: id.")]
Label = Annotated[str, shared.option("--label", "COL", "The verdicts' column, if in doubt.")]
Since = Annotated[str | None, shared.option("--since", "TIME", "Count events from this time on.")]
Until = Annotated[str | None, shared.option("--until", "TIME", "Count events before this time.")]
Export = Annotated[
    Path | None, shared.option("--export", "FILE", "Write each verdict with its weight, as CSV.")
]


def estimate(
    log: Log,
    verdicts_file: VerdictsFile = None,
    id_column: Id = "id",
    label: Label = "",
    since: Since = None,
    until: Until = None,
    export: Export = None,
    positive: shared.Positive = None,
    negative: shared.Negative = None,
    unlabelled: shared.Unlabelled = None,
    weight: shared.Weight = None,
    encoding: shared.Encoding = None,
    separator: shared.Separator = None,
    decimal: shared.DecimalMark = None,
    sheet: shared.Sheet = None,
    as_json: shared.Json = False,
) -> None:
    """Estimate the attacks that got through, from the verdicts on those inspected."""
    with terminal.working() as notes:
        from feint.data.table_options import TableOptions
        from feint.evaluation.figures import label_figures
        from feint.io.options import FileOptions
        from feint.io.writing import csv_bytes
        from feint.report.wording import labels_in_words
        from feint.workflows.estimate import estimate_log, read_verdicts

        terminal.require_output(export, log, verdicts_file)
        period = _time("--since", since), _time("--until", until)
        options = TableOptions.of(
            label=label, positive=positive, negative=negative, unlabelled=unlabelled, weight=weight
        )
        verdicts = None
        if verdicts_file:
            file_options = FileOptions(encoding, separator, decimal, sheet)
            verdicts = read_verdicts(verdicts_file, file_options, id_column, options)
        elif options != TableOptions(label=""):
            raise InputError("The options for labels describe a table of VERDICTS. Name one.")
        result = estimate_log(log, verdicts, *period)
        if export:
            rows = verdicts.beside(result.weighted) if verdicts else result.weighted
            save(csv_bytes(rows), export)

    if as_json:
        labels = label_figures(verdicts.label_values if verdicts else [])
        terminal.say_json(_document(result) | {"labels": labels, "warnings": notes})
        return
    if verdicts and verdicts.label_values:
        terminal.say([labels_in_words(verdicts.label, verdicts.label_values)])
    terminal.say([*_figures(result), *_caveats(result), *map(_drift, result.watched)])


def _time(option: str, text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        time = datetime.fromisoformat(text)
        return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        raise InputError(
            f"{option} takes a time such as 2024-01-31 or 2024-01-31T09:00+01:00, not {text!r}."
        ) from None


def _document(result: "EstimateResult") -> dict[str, Any]:
    from feint.evaluation.figures import known

    def interval(own: "Interval") -> dict[str, float | None]:
        return {"estimate": known(own.estimate), "low": known(own.low), "high": known(own.high)}

    figures = result.estimate
    return {
        "first": result.first.isoformat(),
        "last": result.last.isoformat(),
        "events": figures.events,
        "unseen": figures.unseen,
        "inspected": figures.inspected,
        "pending": figures.pending,
        "unanswered": figures.unanswered,
        "found": figures.found,
        "caught": interval(figures.caught),
        "missed": interval(figures.missed),
        "recall": interval(figures.recall),
        "base_rate": interval(figures.base_rate),
        "units": result.units,
        "rationed": result.rationed,
        "alarm": any(one.drift.alarm for one in result.watched),
        "drift": [
            {
                "model": one.model,
                "period": one.period,
                "events": one.drift.events,
                "shift": one.drift.shift,
                "inspected": one.drift.inspected,
                "fit_inspected": one.drift.fit_inspected,
                "scores_alarm": one.drift.scores_alarm,
                "rate_alarm": one.drift.rate_alarm,
            }
            for one in result.watched
        ],
    }


def _figures(result: "EstimateResult") -> list[str]:
    figures = result.estimate
    units = f" of {result.units:,} units" if result.units < figures.events else ""
    opening = (
        f"The log has {figures.events:,} events{units}, from {result.first:%F %H:%M} to "
        f"{result.last:%F %H:%M} UTC. {figures.inspected:,} were drawn for inspection, "
        f"{figures.inspected - figures.pending:,} have a verdict, and {figures.found:,} of those "
        "are attacks."
    )
    if figures.pending == figures.inspected:
        return [opening, "Without a verdict, nothing can be estimated."]
    return [opening, _table(figures)]


def _table(figures: "Estimate") -> str:
    def line(name: str, figure: "Interval", form: str) -> str:
        estimate, low, high = (
            "?" if math.isnan(value) else format(value, form)
            for value in (figure.estimate, figure.low, figure.high)
        )
        return f"{name:16}{estimate:>10}   {low} to {high}\n"

    return (
        f"\n{'':16}{'Estimate':>10}   95% interval\n"
        + line("Attacks missed", figures.missed, ",.0f")
        + line("Attacks caught", figures.caught, ",.0f")
        + line("Recall", figures.recall, ".1%")
        + line("Base rate", figures.base_rate, ".2%" if figures.base_rate.high > 1e-3 else ".4%")
    )


def _caveats(result: "EstimateResult") -> list[str]:
    figures, said = result.estimate, []
    if figures.unseen:
        said.append(
            f"Nothing is known of the {figures.unseen:,} events "
            f"({figures.unseen / figures.events:.1%}) that had probability 0, and the figures "
            "leave them out. Successful evasion ends up there. To see all traffic, fit with a "
            "floor, as in --floor 0.01."
        )
    if 0 < figures.pending < figures.inspected:
        said.append(
            f"{figures.pending:,} inspections have no verdict yet. They are taken to be like the "
            "reviewed ones of about the same probability."
        )
        if figures.unanswered:
            said.append(
                f"For {figures.unanswered:,} of them there is no such verdict, so the attacks that "
                "they stand for are in the intervals, but not in the estimates. Review some of "
                "each probability."
            )
    if result.rationed:
        said.append(
            f"A capacity lowered the probability of {result.rationed:,} events, which weakened the "
            "policy. The figures allow for that."
        )
    return said


def _drift(watched: "Watched") -> str:
    drift = watched.drift
    where = f"model {watched.model[:12]}{' in the last day' * (watched.period != 'all')}"
    rate = f"the policy asks for {drift.inspected:.1%} of events, against {drift.fit_inspected:.1%}"
    if not drift.alarm:
        return f"No drift under {where}: {rate} in the fit."
    way = "higher" if drift.shift > 0 else "lower"
    scores = f"{abs(drift.shift):.0%} of traffic has moved to {way} scores, and "
    quiet = drift.inspected < drift.fit_inspected if drift.rate_alarm else drift.shift < 0
    return (
        f"ALARM: drift under {where}: {scores * drift.scores_alarm}{rate} in the fit. "
        f"{'Successful evasion looks like this. ' * quiet}Audit recent rows, and refit."
    )
