"""The `feint` command."""

from typing import Annotated

import typer

from feint import __version__
from feint.cli.audit import audit
from feint.cli.decide import decide
from feint.cli.demo import demo
from feint.cli.estimate import estimate
from feint.cli.fit import fit
from feint.cli.harden import harden
from feint.cli.serve import serve
from feint.cli.threat import threat

app = typer.Typer(
    help="Decide what to inspect, within a budget, when senders adapt. Start with: feint demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # a traceback with locals could show the key
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in demo, fit, threat, harden, decide, audit, serve, estimate:
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"feint {__version__}")
        raise typer.Exit


@app.callback()
def _main(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass
