"""`feint harden`."""

from pathlib import Path
from typing import Annotated

from feint.cli import options as shared
from feint.cli import terminal
from feint.cli.options import THREAT, option
from feint.core.errors import InputError

Output = Annotated[Path | None, option("-o --output", "FILE", "Save the model here.")]
Deletions = Annotated[
    float | None,
    option("--deletions", "N", "How many features a row may lose. Default: 5% of a usual row's."),
]
Attacked = Annotated[
    str, option("--attacked", "both|positive", "Whose rows lose features. Default: both.", THREAT)
]
Noise = Annotated[
    float, option("--noise", "B", "An attacked number lands within ±B, from 0 to 1.", THREAT)
]
Values = Annotated[
    list[str] | None,
    option(
        "--value",
        "COL=V|mutual_info",
        "How many deletions a column counts as. Default: 1. Repeats.",
        THREAT,
    ),
]


def harden(
    data: shared.Data,
    label: shared.Label,
    deletions: Deletions = None,
    output: Output = None,
    attacked: Attacked = "both",
    noise: Noise = 0.0,
    value: Values = None,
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
    seed: shared.Seed = 0,
    encoding: shared.Encoding = None,
    separator: shared.Separator = None,
    decimal: shared.DecimalMark = None,
    sheet: shared.Sheet = None,
    as_json: shared.Json = False,
) -> None:
    """Train a classifier that withstands deleted features, and judge it on held-out rows."""
    with terminal.working() as notes:
        from feint.data.table_options import TableOptions
        from feint.deletion.fitted import ClassifierSettings
        from feint.io.options import FileOptions
        from feint.io.tables import read_table
        from feint.model_file.file import write_model
        from feint.report.classifier_wording import fit_paragraphs
        from feint.report.documents import harden_document
        from feint.workflows.harden import harden_table

        terminal.require_output(output, data)
        settings = ClassifierSettings(
            deletions=deletions,
            feature_values=_feature_values(value or []),
            noise=noise,
            attacked=attacked,
            scale=True,
            random_state=seed,
        )
        options = TableOptions.of(
            label=label,
            positive=positive,
            negative=negative,
            unlabelled=unlabelled,
            weight=weight,
            ignore=ignore,
            category=category,
            time=time,
            group=group,
            text=text,
            time_format=time_format,
        )
        table = read_table(data, FileOptions(encoding, separator, decimal, sheet), options.columns)
        saved, result = harden_table(table, options, settings)
        if output:
            write_model(output, saved)
    if as_json:
        terminal.say_json(harden_document(result, notes))
    else:
        terminal.say(fit_paragraphs(result, label, output))


def _feature_values(given: list[str]) -> dict[str, float] | str | None:
    if given == ["mutual_info"]:
        return given[0]
    values = {}
    for entry in given:
        name, sign, number = entry.rpartition("=")
        try:
            values[name] = float(number if sign else "")
        except ValueError:
            raise InputError(
                f"--value takes a column and a number, as in age=3, or else mutual_info alone; "
                f"not {entry!r}."
            ) from None
    return values or None
