"""`feint decide`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from feint.cli import options as shared
from feint.cli import terminal
from feint.core.errors import InputError

Id = Annotated[
    str | None,
    shared.option("--id", "COL", "Each row's id. With FEINT_KEY set, it fixes the row's draw."),
]
Output = Annotated[Path | None, shared.option("-o --output", "FILE", "Write the CSV here.")]


def decide(
    model: shared.Model,
    data: shared.Data,
    id_column: Id = None,
    output: Output = None,
    user_model: shared.UserModel = None,
    encoding: shared.Encoding = None,
    separator: shared.Separator = None,
    decimal: shared.DecimalMark = None,
    sheet: shared.Sheet = None,
) -> None:
    """Decide which rows to inspect. Writes CSV: id, score, probability, inspect."""
    with terminal.working():
        from feint.files.tables import FileOptions, read_table
        from feint.workflows.decide import decide_table
        from feint.workflows.saved import read_model

        terminal.require_output(output, model, data)
        key = os.environ.get("FEINT_KEY")
        if key == "" and id_column is not None:
            raise InputError("FEINT_KEY is set but empty. Give it a secret, or unset it.")
        rule = read_model(model, user_model).rule
        table = read_table(
            data,
            FileOptions(encoding, separator, decimal, sheet),
            [id_column, *(rule.schema.inputs or ())],
        )
        decisions = decide_table(rule, table, id_column, key)
        content = decisions.write_csv().encode()
        if output:
            terminal.save(content, output)
    if not output:
        typer.echo(content, nl=False)
