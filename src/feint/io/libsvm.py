"""LIBSVM's lines of a label and index:value pairs, in batches of numbers."""

import io
import re
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from feint.core.errors import InputError
from feint.core.types import Floats, Ints, Rows
from feint.io import limits
from feint.io.file_cells import FileCells
from feint.io.streams import open_text, read_block

LABEL = "label"
SUFFIXES = (".libsvm", ".svm", ".svmlight")
# Any comments and rows of zeros, and then a row whose end may lie beyond the opening.
OPENING = re.compile(
    rb"(\xef..)?(?:(?:#.*|[-+\d.]*+[ \r]*)\n)*+[-+\d.]++( qid:\d+)?( +\d+:[-+\d.eE]++)++"
    rb" *(#|\r?\n|[\d:]*\Z)"
)
_BATCH_CELLS = 1 << 24
_ADVICE = "Keep fewer features, or give the sparse matrix to feint in Python."


def libsvm_cells(
    path: Path, encoding: str | None, wanted: Collection[str], only_wanted: bool
) -> Iterator[FileCells]:
    """A column is named by its index, and an absent value is 0."""
    named = [int(name) for name in wanted if re.fullmatch(r"0|[1-9][0-9]{0,8}", name)]
    indices = np.unique(np.array(named, int))
    if not (only_wanted and len(indices)):
        indices = _every_index(path, encoding, indices)
    size, names = max(1, _BATCH_CELLS // max(len(indices), 1)), list(map(str, indices))
    for rows, labels in _blocks(path, encoding):
        # Selecting columns would take memory for each index up to the highest.
        kept = np.isin(rows.indices, indices)
        row = np.arange(len(labels)).repeat(np.diff(rows.indptr))[kept]
        column, value = np.searchsorted(indices, rows.indices[kept]), rows.data[kept]
        for first in range(0, len(labels), size):
            own = labels[first : first + size]
            part = slice(*row.searchsorted([first, first + size]))
            cells = np.zeros((len(own), 1 + len(indices)), order="F")
            cells[:, 0], cells[row[part] - first, 1 + column[part]] = own, value[part]
            yield FileCells(pl.DataFrame(cells, [LABEL, *names], orient="row"))


def _every_index(path: Path, encoding: str | None, indices: Ints) -> Ints:
    """With those that no row uses, for a model that takes its columns by position."""
    count = 0
    for rows, labels in _blocks(path, encoding):
        indices, count = np.union1d(indices, rows.indices), count + len(labels)
        limits.require_cells(count, len(indices), _ADVICE)
    last = int(indices.max(initial=0))
    if last < limits.COLUMNS and count * last <= limits.SPARSE_CELLS:
        return np.union1d(indices, np.arange(1, last + 1))
    return indices


def _blocks(path: Path, encoding: str | None) -> Iterator[tuple[Rows, Floats]]:
    from sklearn.datasets import load_svmlight_file  # slow to import

    with open_text(path, encoding) as text:
        line = 1
        while block := read_block(text):
            limits.require_columns(block.rstrip().rpartition("\n")[2].count(":"), _ADVICE)
            try:
                yield load_svmlight_file(io.BytesIO(block.encode()), zero_based=True)
            except (ValueError, OverflowError) as error:
                last = line + block.rstrip().count("\n")
                raise InputError(
                    f"Among lines {line:,} to {last:,}, one is not a label and index:value pairs "
                    f"in rising order ({str(error)[:100].rstrip('.')})."
                ) from None
            line += block.count("\n")
