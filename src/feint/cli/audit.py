"""`feint audit`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from feint.cli import options as shared
from feint.cli import terminal
from feint.cli.decide import Scheduler, Workers
from feint.core.errors import InputError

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
Model = Annotated[
    Path,
    typer.Argument(
        metavar="MODEL", help="A model file of feint, or your own: FILE or MODULE:NAME."
    ),
]
_OWN = "Your own model, as it is used today"
Cut = Annotated[
    float | None,
    shared.option(
        "--cut", "SCORE", "Rows are inspected from here up. In (0, 1), it is a probability.", _OWN
    ),
]
Budget = Annotated[
    str | None,
    shared.option("--budget", "SHARE", "Or this share of top scores is inspected.", _OWN),
]
BaseRate = Annotated[
    str | None, shared.option("--base-rate", "SHARE", "Of attacks in live traffic.", _OWN)
]
AttackValue = Annotated[
    str | None, shared.option("--attack-value", "COL", "The loss from each missed attack.", _OWN)
]


def audit(
    model: Model,
    data: shared.Data,
    label: Label = "",
    html: Html = None,
    by: By = None,
    against: Against = None,
    delta: shared.Delta = None,
    threat: shared.ThreatFile = None,
    amount: shared.Amount = None,
    deletions: Deletions = None,
    cut: Cut = None,
    budget: Budget = None,
    base_rate: BaseRate = None,
    attack_value: AttackValue = None,
    ignore: shared.Ignore = None,
    category: shared.Category = None,
    text: shared.Text = None,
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
    """Measure a saved model, or your own, under attack, on labelled rows that it has not seen."""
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
        given = TableOptions.of(
            label=label,
            positive=positive,
            negative=negative,
            unlabelled=unlabelled,
            weight=weight,
            attack_value=attack_value,
            ignore=ignore,
            category=category,
            text=text,
        )
        request = Request(
            given,
            ThreatOptions(threat, shared.deltas(delta), amount=amount),
            deletions,
            by,
            shared.open_model_file(against, against_model) if against else None,
            detailed=bool(html or as_json),
        )
        file_options = FileOptions(encoding, separator, decimal, sheet)
        if shared.names_user_model(model):
            from feint.workflows.own_audit import audit_own_model
            from feint.workflows.user_model import open_model

            if (cut is None) == (budget is None):
                raise InputError(
                    f"{model} is your own model, so say how it is used today: with either --cut, "
                    "as in --cut 0.5, or --budget, as in --budget 5%."
                )
            _refuse("a model file of feint", model=user_model, workers=workers, scheduler=scheduler)
            share = shared.share_if_given("--budget", budget)
            rate = shared.share_if_given("--base-rate", base_rate)
            with redirect_stdout(sys.stderr):  # a model may print as it scores
                own = open_model(str(model))
                result = audit_own_model(own, data, file_options, request, cut, share, rate)
        else:
            saved = shared.open_model_file(model, user_model)
            only = f"your own model, and {model} keeps the settings of its fit"
            _refuse(only, cut=cut, budget=budget, base_rate=base_rate, attack_value=attack_value)
            _refuse(only, ignore=ignore, category=category, text=text)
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


def _refuse(only_for: str, **options: object) -> None:
    if given := [name for name, value in options.items() if value is not None]:
        raise InputError(f"--{given[0].replace('_', '-')} is for {only_for}.")
