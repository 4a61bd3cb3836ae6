"""`feint fit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from feint.cli import options as shared
from feint.cli import terminal
from feint.cli.options import STAKES, THREAT, option

if TYPE_CHECKING:
    from feint.workflows.fit import FitResult

Budget = Annotated[str, option("--budget", "SHARE", "The share of rows to inspect: 0.05 or 5%.")]
Output = Annotated[Path | None, option("-o --output", "FILE", "Save the policy here.")]
AdaptiveShare = Annotated[
    str | None, option("--adaptive-share", "SHARE", "Of attackers who adapt. Default: 1.", THREAT)
]
AttackValue = Annotated[
    str, option("--attack-value", "N|COL", "The loss from a missed attack. Default: 1.", STAKES)
]
FalseAlarmCost = Annotated[
    str, option("--false-alarm-cost", "N|COL", "The loss from a false alarm. Default: 0.", STAKES)
]
BaseRate = Annotated[
    str | None,
    option("--base-rate", "SHARE", "Of attacks in live traffic, if unlike the file's.", STAKES),
]
Floor = Annotated[
    str, option("--floor", "SHARE", "The least probability of inspection. Default: 0.", STAKES)
]


def fit(
    data: shared.Data,
    label: shared.Label,
    budget: Budget,
    output: Output = None,
    delta: shared.Delta = None,
    threat: shared.ThreatFile = None,
    adaptive_share: AdaptiveShare = None,
    positive: shared.Positive = None,
    negative: shared.Negative = None,
    unlabelled: shared.Unlabelled = None,
    weight: shared.Weight = None,
    ignore: shared.Ignore = None,
    category: shared.Category = None,
    text: shared.Text = None,
    time: shared.Time = None,
    time_format: shared.TimeFormat = None,
    group: shared.Group = None,
    attack_value: AttackValue = "1",
    false_alarm_cost: FalseAlarmCost = "0",
    base_rate: BaseRate = None,
    floor: Floor = "0",
    seed: shared.Seed = 0,
    encoding: shared.Encoding = None,
    separator: shared.Separator = None,
    decimal: shared.DecimalMark = None,
    sheet: shared.Sheet = None,
    as_json: shared.Json = False,
) -> None:
    """Fit an inspection policy to a labelled table, and judge it on held-out rows."""
    with terminal.working() as notes:
        from feint.files.tables import FileOptions, read_table
        from feint.inspection.settings import Settings
        from feint.threat.threat import Threat
        from feint.workflows.fit import fit_table
        from feint.workflows.options import Reading
        from feint.workflows.threats import ThreatOptions

        terminal.require_output(output, data, threat)
        adaptive = (
            None if adaptive_share is None else shared.share("--adaptive-share", adaptive_share)
        )
        value, value_column = shared.number_or_column(attack_value, 1.0)
        alarm, alarm_column = shared.number_or_column(false_alarm_cost, 0.0)
        settings = Settings(
            budget=shared.share("--budget", budget),
            threat=ThreatOptions(threat, shared.deltas(delta), adaptive).threats((Threat(),))[0],
            attack_value=value,
            false_alarm_cost=alarm,
            base_rate=None if base_rate is None else shared.share("--base-rate", base_rate),
            floor=shared.share("--floor", floor),
            random_state=seed,
        )
        reading = Reading(
            label=label,
            positive=tuple(positive or ()),
            negative=tuple(negative or ()),
            unlabelled=tuple(unlabelled or ()),
            weight=weight,
            attack_value=value_column,
            false_alarm_cost=alarm_column,
            ignore=tuple(ignore or ()),
            category=tuple(category or ()),
            time=time,
            group=group,
            text=tuple(text or ()),
            time_format=time_format,
        )
        table = read_table(data, FileOptions(encoding, separator, decimal, sheet), reading.columns)
        result = fit_table(table, reading, settings, threat)
        if output:
            result.saved.write(output)
    show(result, label, output, notes, as_json)


def show(
    result: "FitResult", label: str, output: Path | None, notes: list[str], as_json: bool
) -> None:
    from feint.cli import documents, wording

    fitted = result.saved.fitted
    settings, moves = fitted.settings, fitted.moves()
    if as_json:
        document = documents.report(fitted, moves, result.label_values, result.held_out, notes)
        terminal.say_json(document | {"held_out": result.held_out_by, "spent": result.spent})
        return
    rows = f"held-out rows ({result.held_out_by})"
    terminal.say(
        [
            wording.labels(label, result.label_values),
            wording.threat(moves, fitted.rule.schema),
            *wording.comparison(result.held_out, rows, settings.budget, settings.base_rate),
            wording.budget(result),
            wording.fitting(result, output),
        ]
    )
