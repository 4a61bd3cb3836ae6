"""What a scenario saw, as text in sections."""

import json
import re
import shlex
import warnings
from pathlib import Path

from typer.testing import CliRunner

import feint
from feint.cli.app import app
from golden import reading
from golden.layout import laid_out, plain

KEY = "a key for the golden outputs"
TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d([.,]\d+)?)?")


class Transcript:
    def __init__(self):
        self.sections = []
        self.masks = {str(Path.cwd()): "<folder>", f"feint {feint.__version__}": "feint <version>"}

    def __str__(self):
        return "\n".join(self.sections)

    def text(self, title, text):
        for path in sorted(Path().glob("*.feint")):
            fingerprint = reading.fingerprint(path)
            self.masks.setdefault(fingerprint, f"<{path.name}>")
            self.masks.setdefault(fingerprint[:12], f"<{path.name}, short>")
        for old, new in self.masks.items():
            text = text.replace(old, new)
        text = TIME.sub("<time>", text).removesuffix("\n")
        self.sections.append(f"## {title}\n{text}\n")

    def value(self, title, value):
        self.text(title, laid_out(plain(value)))

    def file(self, path):
        self.text(path, Path(path).read_bytes().decode())

    def model_file(self, path, without=()):
        manifest = reading.manifest(path) | dict.fromkeys(without, "<masked>")
        self.value(path, {"members": reading.members(path), "manifest": manifest})

    def call(self, title, function, *arguments, **options):
        """Call it, and note its warnings or its refusal."""
        result = None
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", feint.FeintWarning)
            try:
                result = function(*arguments, **options)
            except feint.InputError as error:
                self.text(f"{title}: InputError", str(error))
        if notes := [str(note.message) for note in caught if note.category is feint.FeintWarning]:
            self.text(f"{title}: warnings", "\n".join(notes))
        return result

    def run(self, command, code=0, key=KEY, stdin=None):
        """Run a command, and note its exit code and both of its streams."""
        environment = {"FEINT_KEY": key, "FEINT_TOKEN": None, "COLUMNS": "200"}
        arguments = shlex.split(command)
        result = CliRunner().invoke(
            app, arguments, stdin, environment, catch_exceptions=False, prog_name="feint"
        )
        assert result.exit_code == code, f"feint {command}\n{result.stderr}"
        out, err = _unboxed(result.stdout), _unboxed(result.stderr)
        if "--json" in arguments and not code:
            out = laid_out(plain(json.loads(out))) + "\n"
        self.text(f"$ feint {command}", f"[exit {code}]\n{out}" + (err and f"[stderr]\n{err}"))


def _unboxed(text):
    """The colours and padding of help depend on the terminal."""
    if "Usage:" not in (bare := re.sub(r"\x1b\[[\d;]*m", "", text)):
        return text
    lines = (" ".join(re.sub("[─│╭╮╰╯]", " ", line).split()) for line in bare.splitlines())
    return "".join(f"{line}\n" for line in lines if line)
