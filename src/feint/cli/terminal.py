"""Results to standard output; progress, warnings and errors to standard error."""

import io
import json
import shutil
import signal
import sys
import textwrap
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

import typer

from feint.core import progress
from feint.core.errors import FeintWarning, InputError

_BAD_INPUT = 2


@contextmanager
def working() -> Iterator[list[str]]:
    """Run a command's work. The list holds its warnings once the block has ended."""
    notes: list[str] = []
    try:
        with warnings.catch_warnings(record=True) as caught, _unwinding(), _progress_bars():
            warnings.simplefilter("always", FeintWarning)
            yield notes
    except InputError as error:
        _fail(str(error))
    except BrokenPipeError:
        raise  # the reader has gone, as in `| head`, and Typer then exits quietly
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    notes.extend(dict.fromkeys(str(warning.message) for warning in caught))
    say((f"Warning: {note}" for note in notes), error=True)


def say(paragraphs: Iterable[str], error: bool = False) -> None:
    stream = sys.stderr if error else sys.stdout
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="backslashreplace")
    width = min(shutil.get_terminal_size().columns, 100)
    for text in paragraphs:
        wraps = stream.isatty() and "\n" not in text
        typer.echo(textwrap.fill(text, width, break_on_hyphens=False) if wraps else text, err=error)


def say_json(document: Mapping[str, Any]) -> None:
    typer.echo(json.dumps(document, indent=2, allow_nan=False))


def require_output(output: Path | None, *inputs: Path | None) -> None:
    """Refuse a bad place for the result before the work, not after it."""
    if output is None:
        return
    if output.is_dir():
        raise InputError(f"{output} is a folder. Give the name of a file.")
    if not output.parent.is_dir():
        raise InputError(f"{output} cannot be written: there is no folder {output.parent}.")
    for source in inputs:
        if source and source.is_file() and output.is_file() and output.samefile(source):
            raise InputError(f"Writing {output} would overwrite an input. Choose another name.")


def _fail(message: str) -> NoReturn:
    say([f"Error: {message}"], error=True)
    raise typer.Exit(_BAD_INPUT)


@contextmanager
def _unwinding() -> Iterator[None]:
    """Let SIGTERM and SIGHUP end the work as Ctrl-C does, so that temporary files are removed."""

    def leave(number: int, _: object) -> NoReturn:
        raise SystemExit(128 + number)

    own = threading.current_thread() is threading.main_thread()
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    numbers = [number for number in numbers if own and signal.getsignal(number) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, leave)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def _progress_bars() -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    bars = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )

    @contextmanager
    def show(title: str, steps: int | None) -> Iterator[Callable[[], None]]:
        task = bars.add_task(title, total=steps)
        yield lambda: bars.advance(task)
        bars.remove_task(task)

    with bars, progress.listening(show), progress.task("Working"):
        yield
