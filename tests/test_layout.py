"""What `make lint` cannot see of the source's layout."""

import ast
import re
from collections import Counter
from pathlib import Path

import pytest

import feint

SOURCE = Path(feint.__file__).parent
FORMATS = [
    *sorted((SOURCE / "model_file").glob("*.py")),
    SOURCE / "runtime" / "log_format.py",
    SOURCE / "runtime" / "log.py",
    *sorted((SOURCE / "evaluation").glob("*figures.py")),
    SOURCE / "report" / "documents.py",
    SOURCE / "workflows" / "estimate_document.py",
]


@pytest.mark.slow
def test_no_two_classes_share_a_name():
    names = Counter(
        node.name.lstrip("_")
        for file in SOURCE.rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text("utf-8")))
        if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.parametrize("file", FORMATS, ids=lambda file: file.name)
def test_no_stored_or_printed_key_comes_from_a_fields_name(file):
    by_name = r"\b(?:asdict|vars|fields)\(|\._(?:asdict|fields)\b|\w\(\*\*"
    assert re.findall(by_name, file.read_text("utf-8")) == []
