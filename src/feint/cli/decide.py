"""`feint decide`."""

import os
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Annotated, BinaryIO

import typer

from feint.cli import options as shared
from feint.cli import terminal
from feint.core.atomic import replacing
from feint.core.errors import InputError

_QUEUE, _CLUSTER = "The queue", "On a Dask cluster"

Id = Annotated[
    str | None,
    shared.option("--id", "COL", "Each row's id. With FEINT_KEY set, it fixes the row's draw."),
]
Unit = Annotated[
    str | None,
    shared.option("--unit", "COL", "Rows of one unit, such as an account, share a draw."),
]
Log = Annotated[
    Path | None, shared.option("--log", "FILE", "Log the decisions. A logged id keeps its answer.")
]
Output = Annotated[Path | None, shared.option("-o --output", "FILE", "Write the CSV here.")]
Capacity = Annotated[
    str | None, shared.option("--capacity", "N", "Inspect at most this many rows.", _QUEUE)
]
Keep = Annotated[
    list[str] | None, shared.option("--keep", "COL", "A column to carry through. Repeats.", _QUEUE)
]
Reasons = Annotated[
    str | None,
    shared.option("--reasons", "N", "Add the N columns or words that raised a score most.", _QUEUE),
]
Workers = Annotated[
    int | None, shared.option("--workers", "N", "Start so many local processes.", _CLUSTER)
]
Scheduler = Annotated[
    str | None, shared.option("--scheduler", "ADDRESS", "Use this existing cluster.", _CLUSTER)
]


def decide(
    model: shared.Model,
    data: shared.Data,
    id_column: Id = None,
    output: Output = None,
    unit: Unit = None,
    log: Log = None,
    capacity: Capacity = None,
    keep: Keep = None,
    reasons: Reasons = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    user_model: shared.UserModel = None,
    encoding: shared.Encoding = None,
    separator: shared.Separator = None,
    decimal: shared.DecimalMark = None,
    sheet: shared.Sheet = None,
) -> None:
    """Decide which rows to inspect. Writes CSV: id, score, probability, inspect."""
    with terminal.working():
        from feint.io.options import FileOptions
        from feint.io.writing import csv_bytes
        from feint.workflows.cluster import connected, on_threads
        from feint.workflows.decide import decisions
        from feint.workflows.scoring import Scorer

        terminal.require_output(output, model, data, log)
        if output and log and output.resolve() == log.resolve():
            raise InputError(f"-o {output} would overwrite the log. Choose another name.")
        key = os.environ.get("FEINT_KEY") if id_column or unit else None
        if key == "":
            raise InputError("FEINT_KEY is set but empty. Give it a secret, or unset it.")
        most = _count("--capacity", capacity)
        saved = shared.open_model_file(model, user_model)
        scorer = Scorer(
            rule=saved.model.rule,
            options=FileOptions(encoding, separator, decimal, sheet),
            id_column=id_column,
            unit_column=unit,
            keep=tuple(dict.fromkeys(keep or ())),
            reasons=_count("--reasons", reasons) or 0,
        )
        with (
            connected(workers, scheduler) as cluster,
            closing(decisions(saved, scorer, data, key, most, log, cluster)) as frames,
        ):
            numbered = enumerate(frames)
            _deliver(on_threads(lambda one: csv_bytes(one[1], not one[0]), numbered), output)


def _count(option: str, text: str | None) -> int | None:
    if text is not None and not (text.isdecimal() and 0 < float(text) < 1e15):
        raise InputError(f"{option} takes a whole number of at least 1, not {text!r}.")
    return None if text is None else int(text)


def _deliver(chunks: Iterable[bytes], output: Path | None) -> None:
    """All of the result or none of it, so that no reader takes a part for the whole."""
    if output and (output.is_file() or not output.exists()):
        with replacing(output) as file:
            file.writelines(chunks)
        return
    with tempfile.TemporaryFile() as spool:
        spool.writelines(chunks)
        spool.seek(0)
        _copy(spool, output)


def _copy(spool: BinaryIO, device: Path | None) -> None:
    if device:
        with device.open("wb") as file:
            shutil.copyfileobj(spool, file)
    else:
        shutil.copyfileobj(spool, typer.get_binary_stream("stdout"))
