"""`feint threat`."""

from pathlib import Path
from typing import Annotated

import typer

from feint.cli import options as shared
from feint.cli import terminal
from feint.core.atomic import save

Output = Annotated[Path | None, shared.option("-o --output", "FILE", "Write the template here.")]


def threat(
    data: shared.Data,
    label: shared.Label,
    output: Output = None,
    ignore: shared.Ignore = None,
    category: shared.Category = None,
    text: shared.Text = None,
    encoding: shared.Encoding = None,
    separator: shared.Separator = None,
    decimal: shared.DecimalMark = None,
    sheet: shared.Sheet = None,
) -> None:
    """Write a TOML template that says what the attacker may change, and at what cost."""
    with terminal.working():
        from feint.data.table_options import TableOptions
        from feint.io.options import FileOptions
        from feint.io.tables import read_table
        from feint.workflows.threats import template

        terminal.require_output(output, data)
        options = TableOptions.of(label=label, ignore=ignore, category=category, text=text)
        table = read_table(data, FileOptions(encoding, separator, decimal, sheet), options.columns)
        content = template(table, options).encode()
        if output:
            save(content, output)
    if not output:
        typer.echo(content, nl=False)
