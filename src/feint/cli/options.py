"""Arguments and options that several commands share."""

from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from feint.core.errors import InputError, warn

if TYPE_CHECKING:
    from feint.model_file.file import ModelFile

LABELS, COLUMNS, THREAT, STAKES = "Labels", "Columns and held-out rows", "Threat", "Stakes"
FILES = "Reading the file"


def option(name: str, metavar: str, text: str, panel: str | None = None) -> Any:
    return typer.Option(
        *name.split(), metavar=metavar, help=text, rich_help_panel=panel, show_default=False
    )


Data = Annotated[
    Path, typer.Argument(metavar="DATA", help="A table or mail, or - for standard input.")
]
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
    str | None,
    option("--delta", "D[,D]", "A change costs the attacker 1 - exp(-D) of the payoff.", THREAT),
]
ThreatFile = Annotated[
    Path | None, option("--threat", "FILE", "A TOML file, as `feint threat` writes.", THREAT)
]
Amount = Annotated[
    str | None,
    option("--amount", "COL", "What an attack is worth. Its sender may lower it.", THREAT),
]
Seed = Annotated[int, option("--seed", "N", "Seeds the choice of held-out rows. Default: 0.")]
Encoding = Annotated[
    str | None, option("--encoding", "NAME", "A text file's encoding. Default: UTF-8.", FILES)
]
Separator = Annotated[
    str | None, option("--separator", "CHAR", "Between a text file's cells, or 'tab'.", FILES)
]
DecimalMark = Annotated[
    str | None, option("--decimal", "CHAR", "The decimal mark: a point or a comma.", FILES)
]
Sheet = Annotated[str | None, option("--sheet", "NAME", "The sheet of a workbook.", FILES)]
Text = Annotated[
    list[str] | None,
    option("--text", "COL", "A column whose words are features. Repeats.", COLUMNS),
]
Time = Annotated[str | None, option("--time", "COL", "Hold out the latest rows by this.", COLUMNS)]
TimeFormat = Annotated[
    str | None, option("--time-format", "FORMAT", "Of --time's dates, such as %d/%m/%Y.", COLUMNS)
]
Group = Annotated[str | None, option("--group", "COL", "Hold out whole groups by this.", COLUMNS)]
UserModel = Annotated[
    str | None,
    option("--model", "FILE|MODULE:NAME", "Your own model: a file of boosted trees, or code."),
]
Json = Annotated[bool, typer.Option("--json", help="Print every figure as JSON.")]


def names_user_model(path: Path) -> bool:
    """Whether MODEL is the user's own, in a file or as module:object."""
    from feint.scores.trees.file_kinds import IN_CODE, library_of

    return library_of(path) is not None if path.is_file() else bool(IN_CODE.fullmatch(str(path)))


def open_model_file(path: Path, user_model: str | None) -> "ModelFile":
    """MODEL, with the user's own model if `--model` names one."""
    from feint.model_file.file import read_model
    from feint.scores.rule import needs_model

    if user_model is None:
        return read_model(path)
    from feint.workflows.user_model import open_model  # scikit-learn is slow to import

    file = read_model(path, open_model(user_model))
    if not needs_model(file.model.rule.score):
        warn(f"{path} holds its own score, so the model {user_model} is not used.")
    return file


def share(name: str, text: str) -> float:
    """0.05, from "0.05" or "5%"."""
    try:
        text = text.strip()
        return float(Decimal(text[:-1]) / 100 if text.endswith("%") else Decimal(text))
    except (ArithmeticError, ValueError):
        raise InputError(f"{name} takes a share such as 0.05 or 5%, not {text!r}.") from None


def share_if_given(name: str, text: str | None) -> float | None:
    return None if text is None else share(name, text)


def deltas(text: str | None) -> tuple[float, ...]:
    try:
        return () if text is None else tuple(map(float, text.split(",")))
    except ValueError:
        raise InputError(f"--delta takes a number, or several as in 0.2,1, not {text!r}.") from None


def number_or_column(text: str, default: float) -> tuple[float, str | None]:
    try:
        return float(text), None
    except ValueError:
        return default, text
