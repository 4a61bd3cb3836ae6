"""`feint threat`."""

from pathlib import Path
from typing import Annotated

import typer

from feint.cli import options as shared
from feint.cli import terminal

Output = Annotated[Path | None, shared.option("-o --output", "FILE", "Write the template here.")]


def threat(
    data: shared.Data,
    label: shared.Label,
    output: Output = None,
    ignore: shared.Ignore = None,
    category: shared.Category = None,
    encoding: shared.Encoding = None,
) -> None:
    """Write a TOML template that says what the attacker may change, and at what cost."""
    with terminal.working():
        from feint.files.tables import read_table
        from feint.workflows.options import Reading
        from feint.workflows.threats import template

        terminal.require_output(output, data)
        reading = Reading(label=label, ignore=tuple(ignore or ()), category=tuple(category or ()))
        content = template(read_table(data, encoding), reading).encode()
        if output:
            terminal.save(content, output)
    if not output:
        typer.echo(content, nl=False)
