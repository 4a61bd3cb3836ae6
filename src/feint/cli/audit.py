"""`feint audit`."""

from typing import Annotated

from feint.cli import options as shared
from feint.cli import terminal

Label = Annotated[str, shared.option("--label", "COL", "The label column. Default: the fit's.")]


def audit(
    model: shared.Model,
    data: shared.Data,
    label: Label = "",
    delta: shared.Delta = None,
    threat: shared.ThreatFile = None,
    positive: shared.Positive = None,
    negative: shared.Negative = None,
    unlabelled: shared.Unlabelled = None,
    weight: shared.Weight = None,
    user_model: shared.UserModel = None,
    encoding: shared.Encoding = None,
    separator: shared.Separator = None,
    decimal: shared.DecimalMark = None,
    sheet: shared.Sheet = None,
    as_json: shared.Json = False,
) -> None:
    """Measure a saved policy under attack, on labelled rows that it has not seen."""
    with terminal.working() as notes:
        from feint.cli import documents, wording
        from feint.files.tables import FileOptions, read_table
        from feint.workflows.audit import audit_table
        from feint.workflows.options import Reading
        from feint.workflows.saved import read_model
        from feint.workflows.threats import ThreatOptions

        saved = read_model(model, user_model)
        given = Reading(
            label=label,
            positive=tuple(positive or ()),
            negative=tuple(negative or ()),
            unlabelled=tuple(unlabelled or ()),
            weight=weight,
        )
        table = read_table(
            data,
            FileOptions(encoding, separator, decimal, sheet),
            [label, *(saved.rule.schema.inputs or ())],
        )
        result = audit_table(saved, table, given, ThreatOptions(threat, shared.deltas(delta)))

    fitted, settings = saved.fitted, saved.fitted.settings
    if as_json:
        terminal.say_json(
            documents.report(fitted, result.moves, result.label_values, result.comparison, notes)
        )
        return
    terminal.say(
        [
            wording.labels(result.reading.label, result.label_values),
            wording.threat(result.moves, fitted.rule.schema),
            *wording.comparison(result.comparison, "rows", settings.budget, settings.base_rate),
        ]
    )
