"""`feint estimate`."""

import math
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from feint.cli import options as shared
from feint.cli import terminal
from feint.core.atomic import save
from feint.core.errors import InputError

_ALARM = 1  # the exit code
_OUTCOMES = "Late outcomes"
_SECONDS = {"s": 1, "min": 60, "h": 3_600, "hour": 3_600, "d": 86_400, "day": 86_400}
_SECONDS |= {"w": 604_800, "week": 604_800}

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
    Path | None, shared.option("--export", "FILE", "Write each label with its weight, as CSV.")
]
Outcomes = Annotated[
    Path | None,
    shared.option(
        "--outcomes", "FILE", "Chargebacks or complaints: id, time, malicious.", _OUTCOMES
    ),
]
Maturity = Annotated[
    str | None,
    shared.option("--maturity", "AGE", "The age by which reports have come, as 60d.", _OUTCOMES),
]
ReportRate = Annotated[
    str | None,
    shared.option("--report-rate", "SHARE", "The share of missed attacks reported.", _OUTCOMES),
]
AsOf = Annotated[
    str | None,
    shared.option("--as-of", "TIME", "The time of the outcomes. Default: the latest.", _OUTCOMES),
]
TimeFormat = Annotated[
    str | None,
    shared.option("--time-format", "FORMAT", "Of the outcomes' times, as %d/%m/%Y.", _OUTCOMES),
]
Store = Annotated[
    bool,
    typer.Option("--store", help="Add the file's outcomes to the log.", rich_help_panel=_OUTCOMES),
]
By = Annotated[str | None, shared.option("--by", "day|week", "Default: day, up to a month.")]
Page = Annotated[Path | None, shared.option("--html", "FILE", "Write a page with plots.")]
FailOnAlarm = Annotated[
    bool, typer.Option("--fail-on-alarm", help="Exit with code 1 if there is an alarm.")
]


def estimate(
    log: Log,
    verdicts_file: VerdictsFile = None,
    id_column: Id = "id",
    label: Label = "",
    since: Since = None,
    until: Until = None,
    by: By = None,
    export: Export = None,
    html: Page = None,
    fail_on_alarm: FailOnAlarm = False,
    outcomes_file: Outcomes = None,
    maturity: Maturity = None,
    report_rate: ReportRate = None,
    as_of: AsOf = None,
    time_format: TimeFormat = None,
    store: Store = False,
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
    """Estimate the attacks that got through, from verdicts and late outcomes."""
    with terminal.working() as notes:
        from feint.data.table_options import TableOptions
        from feint.evaluation.figures import label_figures
        from feint.io.options import FileOptions
        from feint.io.writing import csv_bytes
        from feint.report.audit import drawing
        from feint.report.estimate_wording import in_words
        from feint.report.wording import labels_in_words
        from feint.runtime.log import DecisionLog
        from feint.runtime.log_reader import LogReader, Window
        from feint.workflows.estimate import EstimateSettings, estimate_log
        from feint.workflows.estimate_document import estimate_document
        from feint.workflows.outcomes import read_outcomes, store_outcomes
        from feint.workflows.retraining import training_table
        from feint.workflows.verdicts import read_verdicts

        for output in export, html:
            terminal.require_output(output, log, verdicts_file, outcomes_file)
        if export and html and export.resolve() == html.resolve():
            raise InputError("--export and --html name the same file. Give each its own.")
        page = drawing("estimate_page") if html else None  # a missing extra shows before the work
        first, stop = _time("--since", since), _time("--until", until)
        settings = EstimateSettings(
            window=Window(
                -math.inf if first is None else first, math.inf if stop is None else stop
            ),
            days=_days(by),
            maturity=_age(maturity),
            report_rate=_rate(report_rate),
            as_of=_time("--as-of", as_of),
            keep_benign=export is not None,
        )
        options = TableOptions.of(
            label=label, positive=positive, negative=negative, unlabelled=unlabelled, weight=weight
        )
        if not verdicts_file and options != TableOptions(label=""):
            raise InputError("The options for labels describe a table of VERDICTS. Name one.")
        if not outcomes_file and (store or time_format):
            raise InputError("--store and --time-format concern a file of --outcomes. Name one.")

        with DecisionLog(log, create=False) as opened:
            reading = FileOptions(encoding, separator, decimal, sheet)
            verdicts = outcomes = None
            if verdicts_file:
                actions = LogReader(opened).actions
                verdicts = read_verdicts(
                    verdicts_file, reading, id_column, options, actions, keep_others=bool(export)
                )
                reading = FileOptions()  # beside VERDICTS, those options are its own
            if outcomes_file:
                outcomes = read_outcomes(outcomes_file, reading, id_column, weight, time_format)
            result = estimate_log(opened, verdicts, outcomes, settings)
            document = estimate_document(result, weight)
            if export:
                save(csv_bytes(training_table(result, verdicts, outcomes)), export)
            if outcomes and store:
                store_outcomes(opened, outcomes, settings.as_of)

    labels = label_figures(verdicts.label_values if verdicts else [])
    document |= {"labels": labels, "warnings": notes}
    if html and page:
        with terminal.working():
            save(page.estimate_page(document, log.name).encode(errors="replace"), html)
    if as_json:
        terminal.say_json(document)
    else:
        if verdicts and verdicts.label_values:
            terminal.say([labels_in_words(verdicts.label, verdicts.label_values)])
        terminal.say(in_words(document))
    if fail_on_alarm and document["alarm"]:
        raise typer.Exit(_ALARM)


def _time(option: str, text: str | None) -> float | None:
    if text is None:
        return None
    try:
        time = datetime.fromisoformat(text)
        return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC).timestamp()
    except (ValueError, OverflowError):
        raise InputError(
            f"{option} takes a time such as 2024-01-31 or 2024-01-31T09:00+01:00, not {text!r}."
        ) from None


def _days(by: str | None) -> int | None:
    if by not in (None, "day", "week"):
        raise InputError(f"--by takes day or week, not {by!r}.")
    return None if by is None else 1 if by == "day" else 7


def _age(text: str | None) -> float | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?(s|min|h|d|w|hour|day|week)?s?", text.lower())
    if not match or (not match[2] and float(match[1])):
        raise InputError(f"--maturity takes an age such as 60d, 8w, 36h or 30min, not {text!r}.")
    return float(match[1]) * _SECONDS[match[2] or "s"]


def _rate(text: str | None) -> float | None:
    if text is None:
        return None
    rate = shared.share("--report-rate", text)
    if not 1e-6 <= rate <= 1:
        raise InputError(f"--report-rate takes a share above 0, such as 0.8 or 80%, not {text!r}.")
    return rate
