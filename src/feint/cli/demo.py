"""`feint demo`, which runs a fit on synthetic payments."""

import shlex
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from feint.cli import options as shared
from feint.cli import terminal
from feint.cli.fit import Output

Write = Annotated[
    Path | None,
    shared.option("--write", "FOLDER", "Keep the table, threat and actions here, to edit."),
]
_NOTICE = "These payments are synthetic: they show what feint does, not how well on real data."


def demo(
    output: Output = None, write: Write = None, seed: shared.Seed = 0, as_json: shared.Json = False
) -> None:
    """See what evasion costs a threshold, on synthetic payments. It needs no file."""
    with terminal.working() as notes, tempfile.TemporaryDirectory() as scratch:
        from feint.data.table_options import TableOptions
        from feint.game.actions import read_actions
        from feint.game.threat import Threat
        from feint.inspection.settings import PolicySettings
        from feint.io.options import FileOptions
        from feint.io.tables import read_table
        from feint.model_file.file import write_model
        from feint.report.demo_wording import demo_paragraphs
        from feint.report.documents import fit_document
        from feint.workflows.demo import LABEL, write_files
        from feint.workflows.fit import fit_table, held_out_trial

        terminal.require_output(output)
        settings = PolicySettings(budget=1.0, threat=Threat(), random_state=seed)
        table, threat, actions = write_files(write or Path(scratch), settings.random_state)
        settings = replace(settings, threat=Threat.from_toml(threat), actions=read_actions(actions))
        given = read_table(table, FileOptions(), [LABEL]), TableOptions(label=LABEL), settings
        if output or as_json:
            saved, result = fit_table(*given, saving=bool(output))
            shown = result.held_out[0], result.fitted, result.held_out_rows
        else:  # the screen shows only held-out figures, so nothing is fitted to all rows
            trial = held_out_trial(*given)
            shown = trial.comparisons[0], trial.fitted, len(trial.held_out.labels)
        if output:
            write_model(output, saved)

    terminal.say([_NOTICE], error=as_json)
    if as_json:
        terminal.say_json(fit_document(result, None, notes))
        return
    advice = "To edit the table, the threat or the actions: feint demo --write demo"
    if write:
        command = "feint", "fit", table, "--label", LABEL, "--threat", threat, "--actions", actions
        advice = f"Edit the files in {write}, and run:\n{shlex.join(map(str, command))}"
    terminal.say([*demo_paragraphs(*shown), *[f"Saved to {output}."] * bool(output), advice])
