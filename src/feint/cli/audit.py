"""`feint audit`."""

from pathlib import Path
from typing import Annotated

from feint.cli import options as shared
from feint.cli import terminal
from feint.cli.decide import Scheduler, Workers

Label = Annotated[str, shared.option("--label", "COL", "The label column. Default: the fit's.")]
Html = Annotated[
    Path | None,
    shared.option("--html", "FILE", "Write the whole audit as a page that opens offline."),
]
By = Annotated[
    str | None, shared.option("--by", "COL", "Repeat the table for each value of this column.")
]
Against = Annotated[
    Path | None,
    shared.option("--against", "OLD", "Another model file, to measure beside this one."),
]
Deletions = Annotated[
    float | None,
    shared.option("--deletions", "N", "For a hardened model. Default: the fit's.", shared.THREAT),
]
AgainstModel = Annotated[
    str | None, shared.option("--against-model", "FILE|MODULE:NAME", "As --model, for --against.")
]


def audit(
    model: shared.Model,
    data: shared.Data,
    label: Label = "",
    html: Html = None,
    by: By = None,
    against: Against = None,
    delta: shared.Delta = None,
    threat: shared.ThreatFile = None,
    deletions: Deletions = None,
    positive: shared.Positive = None,
    negative: shared.Negative = None,
    unlabelled: shared.Unlabelled = None,
    weight: shared.Weight = None,
    user_model: shared.UserModel = None,
    against_model: AgainstModel = None,
    encoding: shared.Encoding = None,
    separator: shared.Separator = None,
    decimal: shared.DecimalMark = None,
    sheet: shared.Sheet = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    as_json: shared.Json = False,
) -> None:
    """Measure a saved model under attack, on labelled rows that it has not seen."""
    with terminal.working() as notes:
        from feint.data.table_options import TableOptions
        from feint.io.options import FileOptions
        from feint.report.audit import Audit, drawing
        from feint.workflows.audit import Request, audit_file
        from feint.workflows.cluster import connected
        from feint.workflows.threats import ThreatOptions

        terminal.require_output(html, model, data, threat, against)
        if html:
            drawing("page")  # an extra that is missing should show before the work
        saved = shared.open_model_file(model, user_model)
        given = TableOptions.of(
            label=label, positive=positive, negative=negative, unlabelled=unlabelled, weight=weight
        )
        request = Request(
            given,
            ThreatOptions(threat, shared.deltas(delta)),
            deletions,
            by,
            shared.open_model_file(against, against_model) if against else None,
            detailed=bool(html or as_json),
        )
        file_options = FileOptions(encoding, separator, decimal, sheet)
        with connected(workers, scheduler) as cluster:
            result = audit_file(saved, data, file_options, request, cluster)

    figures = result.figures
    figures["model"], figures["data"] = model.name, data.name
    figures["against"], figures["warnings"] = against.name if against else None, notes
    if html:
        with terminal.working():
            Audit(figures).save_html(html)
    if as_json:
        terminal.say_json(figures)
    else:
        advice = "Add --html FILE for intervals, plots and sample evasions."
        terminal.say([*result.paragraphs, "", f"Wrote {html}." if html else advice])
