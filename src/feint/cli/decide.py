"""`feint decide`."""

import os
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

import typer

from feint.cli import options as shared
from feint.cli import terminal
from feint.core.atomic import replacing
from feint.core.errors import InputError

if TYPE_CHECKING:
    import polars as pl

_QUEUE, _LOG, _CLUSTER = "The queue", "The log", "On a Dask cluster"

Id = Annotated[
    str | None,
    shared.option("--id", "COL", "Each row's id. With FEINT_KEY set, it fixes the row's draw."),
]
Unit = Annotated[
    str | None,
    shared.option("--unit", "COL", "Rows of one unit, such as an account, share a draw."),
]
Log = Annotated[
    Path | None,
    shared.option("--log", "FILE", "Log the decisions. A logged id keeps its answer.", _LOG),
]
Output = Annotated[Path | None, shared.option("-o --output", "FILE", "Write the CSV here.")]
Time = Annotated[
    str | None, shared.option("--time", "COL", "When each event happened, for the log.", _LOG)
]
TimeFormat = Annotated[
    str | None, shared.option("--time-format", "FORMAT", "Of those, such as %d/%m/%Y.", _LOG)
]
Amount = Annotated[
    str | None, shared.option("--amount", "COL", "Each event's amount of money, for the log.", _LOG)
]
Capacity = Annotated[
    list[str] | None,
    shared.option("--capacity", "[ACTION=]N", "Pick at most this many rows. Repeats.", _QUEUE),
]
Unreadable = Annotated[
    str,
    shared.option(
        "--unreadable", "error|inspect", "What a row with a bad cell gets. Default: error.", _QUEUE
    ),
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
    unreadable: Unreadable = "error",
    time: Time = None,
    time_format: TimeFormat = None,
    amount: Amount = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    user_model: shared.UserModel = None,
    encoding: shared.Encoding = None,
    separator: shared.Separator = None,
    decimal: shared.DecimalMark = None,
    sheet: shared.Sheet = None,
) -> None:
    """Decide which rows to inspect. Writes CSV: id, score, probability, inspect, any action."""
    with terminal.working():
        from feint.io.folders import reads
        from feint.io.options import FileOptions
        from feint.runtime.capacity import by_action, read_capacities
        from feint.runtime.ladder import Ladder
        from feint.workflows.cluster import connected
        from feint.workflows.decide import decisions
        from feint.workflows.scoring import Scorer

        terminal.require_output(output, model, data, log, Path(user_model) if user_model else None)
        if output and log and str(output.resolve()) in _log_files(log):
            raise InputError(f"-o {output} would overwrite the log. Choose another name.")
        if output and data.is_dir() and reads(data, output):
            raise InputError(
                f"-o {output} would be one of the files of the input {data}. Choose another place."
            )
        if unreadable not in ("error", "inspect"):
            raise InputError(f"--unreadable takes error or inspect, not {unreadable!r}.")
        if time_format and not time:
            raise InputError("--time-format describes the column of --time. Give that too.")
        key = os.environ.get("FEINT_KEY") if id_column or unit else None
        if key == "":
            raise InputError("FEINT_KEY is set but empty. Give it a secret, or unset it.")
        named = read_capacities(capacity or (), partial(_count, "--capacity"))
        saved = shared.open_model_file(model, user_model)
        ladder = Ladder(saved.model)
        most = by_action(named, ladder.names, ladder.main)
        scorer = Scorer(
            rule=saved.model.rule,
            ladder=ladder,
            options=FileOptions(
                encoding, separator, decimal, sheet, keep_unreadable=unreadable == "inspect"
            ),
            id_column=id_column,
            unit_column=unit,
            time_column=time,
            time_format=time_format,
            amount_column=amount,
            keep=tuple(dict.fromkeys(keep or ())),
            reasons=0 if reasons is None else _count("--reasons", reasons),
        )
        with (
            connected(workers, scheduler) as cluster,
            closing(decisions(saved, scorer, data, key, most, log, cluster)) as frames,
        ):
            _deliver(frames, output)


def _count(option: str, text: str) -> int:
    if not (text.isdecimal() and 0 < float(text) < 1e15):
        raise InputError(f"{option} takes a whole number of at least 1, not {text!r}.")
    return int(text)


def _log_files(log: Path) -> list[str]:
    return [f"{log.resolve()}{suffix}" for suffix in ("", "-wal", "-shm")]


def _deliver(frames: Iterable["pl.DataFrame"], output: Path | None) -> None:
    """All of the result or none of it, so that no reader takes a part for the whole."""
    from feint.io.writing import write_csv

    if output and (output.is_file() or not output.exists()):
        with replacing(output) as file:
            write_csv(frames, file, to_disk=True)
        return
    with tempfile.TemporaryFile() as spool:
        write_csv(frames, spool)
        spool.seek(0)
        _copy(spool, output)


def _copy(spool: BinaryIO, device: Path | None) -> None:
    if device:
        with device.open("wb") as file:
            shutil.copyfileobj(spool, file)
    else:
        shutil.copyfileobj(spool, typer.get_binary_stream("stdout"))
