"""Arguments and options that several commands share."""

from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

import typer

from feint.core.errors import InputError

LABELS, COLUMNS, THREAT, STAKES = "Labels", "Columns and held-out rows", "Threat", "Stakes"


def option(name: str, metavar: str, text: str, panel: str | None = None) -> Any:
    return typer.Option(
        *name.split(), metavar=metavar, help=text, rich_help_panel=panel, show_default=False
    )


Data = Annotated[Path, typer.Argument(metavar="DATA", help="A CSV, CSV.gz or Parquet file.")]
Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")]
Label = Annotated[str, option("--label", "COL", "The column that says which rows are malicious.")]
Positive = Annotated[
    list[str] | None, option("--positive", "VALUE", "A malicious label. Repeats.", LABELS)
]
Negative = Annotated[
    list[str] | None, option("--negative", "VALUE", "A benign label. Repeats.", LABELS)
]
Unlabelled = Annotated[
    list[str] | None,
    option("--unlabelled", "VALUE", "A label of rows that count only as traffic. Repeats.", LABELS),
]
Weight = Annotated[str | None, option("--weight", "COL", "How many rows each stands for.", LABELS)]
Ignore = Annotated[
    list[str] | None, option("--ignore", "COL", "A column to leave out. Repeats.", COLUMNS)
]
Category = Annotated[
    list[str] | None,
    option("--category", "COL", "A column of categories that look like numbers. Repeats.", COLUMNS),
]
Delta = Annotated[
    float | None,
    option("--delta", "D", "A change costs the attacker 1 - exp(-D) of the payoff.", THREAT),
]
ThreatFile = Annotated[
    Path | None, option("--threat", "FILE", "A TOML file, as `feint threat` writes.", THREAT)
]
Seed = Annotated[int, option("--seed", "N", "Seeds the choice of held-out rows. Default: 0.")]
Encoding = Annotated[
    str | None, option("--encoding", "NAME", "A text file's encoding. Default: UTF-8.")
]
Json = Annotated[bool, typer.Option("--json", help="Print every figure as JSON.")]


def share(name: str, text: str) -> float:
    """0.05, from "0.05" or "5%"."""
    try:
        text = text.strip()
        return float(Decimal(text[:-1]) / 100 if text.endswith("%") else Decimal(text))
    except (ArithmeticError, ValueError):
        raise InputError(f"{name} takes a share such as 0.05 or 5%, not {text!r}.") from None


def number_or_column(text: str, default: float) -> tuple[float, str | None]:
    try:
        return float(text), None
    except ValueError:
        return default, text
