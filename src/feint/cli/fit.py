"""`feint fit`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from feint.cli import options as shared
from feint.cli import terminal
from feint.cli.options import STAKES, THREAT, option
from feint.core.errors import InputError, number_in

Budget = Annotated[
    str | None, option("--budget", "SHARE", "The share of rows to inspect: 0.05 or 5%.")
]
Target = Annotated[
    str | None,
    option("--target-stopped", "SHARE", "In place of --budget: find the least that stops this."),
]
Output = Annotated[Path | None, option("-o --output", "FILE", "Save the policy here.")]
Basis = Annotated[str, option("--basis", "NAME", "score (the default), or the paper's parity.")]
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
Confidence = Annotated[
    str | None,
    option("--budget-confidence", "SHARE", "That the budget holds on new traffic: 95%.", STAKES),
]
Override = Annotated[
    float | None,
    option("--override", "SCORE", "Inspect every row that scores this or more.", STAKES),
]
Actions = Annotated[
    Path | None,
    option("--actions", "FILE", "In place of --budget: a TOML file of actions, each with its own."),
]
Margin = Annotated[
    str | None,
    option("--margin", "SHARE", "Plan for a delta that is lower by this. Default: 10%.", THREAT),
]
MaxStaticLoss = Annotated[
    str | None,
    option(
        "--max-static-loss",
        "SHARE",
        "While nobody adapts, trail the top scores by at most this.",
        STAKES,
    ),
]
Gate = Annotated[
    bool,
    typer.Option("--gate", help="With --model: always inspect what locked columns give away."),
]


def fit(
    data: shared.Data,
    label: shared.Label,
    budget: Budget = None,
    target_stopped: Target = None,
    actions: Actions = None,
    output: Output = None,
    user_model: shared.UserModel = None,
    gate: Gate = False,
    basis: Basis = "score",
    delta: shared.Delta = None,
    threat: shared.ThreatFile = None,
    adaptive_share: AdaptiveShare = None,
    amount: shared.Amount = None,
    margin: Margin = None,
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
    budget_confidence: Confidence = None,
    override: Override = None,
    max_static_loss: MaxStaticLoss = None,
    seed: shared.Seed = 0,
    encoding: shared.Encoding = None,
    separator: shared.Separator = None,
    decimal: shared.DecimalMark = None,
    sheet: shared.Sheet = None,
    as_json: shared.Json = False,
) -> None:
    """Fit an inspection policy to a labelled table, and judge it on held-out rows."""
    with terminal.working() as notes:
        from feint.data.table_options import TableOptions
        from feint.game.actions import read_actions
        from feint.game.threat import Threat
        from feint.inspection.settings import PolicySettings
        from feint.io.options import FileOptions
        from feint.io.tables import read_table
        from feint.model_file.file import write_model
        from feint.workflows.fit import fit_table
        from feint.workflows.threats import ThreatOptions
        from feint.workflows.user_model import names_used, open_model, require_reusable

        terminal.require_output(
            output, data, threat, actions, Path(user_model) if user_model else None
        )
        if user_model is not None and basis == "parity":
            raise InputError("Parities take no score from a model. Leave out --model or --basis.")
        if actions is not None and (budget, target_stopped) != (None, None):
            raise InputError(
                f"Each action has its own budget in {actions}. Leave out "
                f"{'--target-stopped' if budget is None else '--budget'}."
            )
        if actions is None and (budget is None) == (target_stopped is None):
            raise InputError(
                "Give either --budget, as in --budget 5%, or --target-stopped, or --actions."
            )
        target = shared.share_if_given("--target-stopped", target_stopped)
        if target is not None:
            number_in("--target-stopped", target, 0, 1, "(]")
        adaptive = shared.share_if_given("--adaptive-share", adaptive_share)
        value, value_column = shared.number_or_column(attack_value, 1.0)
        alarm, alarm_column = shared.number_or_column(false_alarm_cost, 0.0)
        settings = PolicySettings(
            budget=1.0 if budget is None else shared.share("--budget", budget),
            threat=ThreatOptions(threat, shared.deltas(delta), adaptive, amount).threats(
                (Threat(),)
            ),
            basis=basis,
            attack_value=value,
            false_alarm_cost=alarm,
            base_rate=shared.share_if_given("--base-rate", base_rate),
            floor=shared.share("--floor", floor),
            budget_confidence=shared.share_if_given("--budget-confidence", budget_confidence),
            override=override,
            random_state=seed,
            actions=None if actions is None else read_actions(actions),
            margin=shared.share_if_given("--margin", margin),
            max_static_loss=shared.share_if_given("--max-static-loss", max_static_loss),
            gate=gate,
        )
        options = TableOptions.of(
            label=label,
            positive=positive,
            negative=negative,
            unlabelled=unlabelled,
            weight=weight,
            attack_value=value_column,
            false_alarm_cost=alarm_column,
            ignore=ignore,
            category=category,
            time=time,
            group=group,
            text=text,
            time_format=time_format,
        )
        estimator = None if user_model is None else open_model(user_model)
        wanted = [*options.columns, *names_used(estimator)]
        table = read_table(data, FileOptions(encoding, separator, decimal, sheet), wanted)
        with redirect_stdout(sys.stderr):  # a model may print as it trains
            saved, result = fit_table(
                table, options, settings, threat, target, estimator, bool(output)
            )
        if output:
            require_reusable(estimator, result.fitted.rule.score)
            write_model(output, saved)
    from feint.report.documents import fit_document
    from feint.report.fit_wording import fit_paragraphs

    if as_json:
        terminal.say_json(fit_document(result, target, notes))
    else:
        terminal.say(fit_paragraphs(result, label, target, output))
