"""`feint demo`."""

from feint.cli import options as shared
from feint.cli import terminal
from feint.cli.fit import Output, show

_NOTICE = "This table of mail is synthetic: it shows what feint does, not how well on real data."


def demo(output: Output = None, seed: shared.Seed = 0, as_json: shared.Json = False) -> None:
    """Run `fit` on a synthetic table of mail. It needs no file."""
    with terminal.working() as notes:
        from feint.data.table_options import TableOptions
        from feint.game.threat import Threat
        from feint.inspection.settings import PolicySettings
        from feint.model_file.file import write_model
        from feint.workflows.fit import fit_table
        from feint.workflows.synthetic import synthetic_mail

        terminal.require_output(output)
        settings = PolicySettings(budget=0.1, threat=Threat(), random_state=seed)
        saved, result = fit_table(synthetic_mail(seed), TableOptions(label="label"), settings)
        if output:
            write_model(output, saved)
    terminal.say([_NOTICE], error=as_json)
    show(result, "label", output, notes, as_json)
    if not as_json:
        terminal.say(["", "On your own table: feint fit DATA --label COL --budget 10% -o POLICY"])
