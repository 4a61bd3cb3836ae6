"""Reading a label column as malicious, benign or unlabelled."""

import re

import numpy as np
import polars as pl

from feint.core.errors import InputError, listed, suggestion, warn
from feint.core.gaps import WORDS_FOR_GAPS
from feint.core.types import Floats
from feint.data.cells import as_text
from feint.data.table_options import LabelValue, TableOptions
from feint.io.header import folded
from feint.io.tables import Table

_PLAIN = {
    "malicious": {"1", "true", "yes", "y", "spam", "fraud", "malicious", "malware", "attack"},
    "benign": {"0", "-1", "false", "no", "n", "ham", "benign", "normal", "legit", "legitimate"},
}
_TARGETS = {"malicious": 1.0, "benign": 0.0, "unlabelled": np.nan}


def read_labels(cells: pl.Series, options: TableOptions) -> tuple[Floats, list[LabelValue]]:
    """1, 0 or NaN for each row, and how each value was read."""
    texts = as_text(cells, cells.name).fill_null("").alias("value")
    counts = dict(sorted(texts.value_counts().rows(), key=lambda pair: (-pair[1], pair[0])))
    # Mail in spam/2024 or in corpus/spam answers to "spam". The innermost name counts first.
    names = {
        value: [value, *(filter(None, value.split("/")[::-1]) if cells.name == "folder" else ())]
        for value in counts
    }
    named = _named_meanings(options, [name for value in counts for name in names[value]])
    meanings = {value: _meaning(names[value], named, options) for value in counts}

    unclear = [value for value, meaning in meanings.items() if meaning is None]
    if unclear and options.positive:
        raise InputError(
            f"Column {cells.name!r} also holds {listed(unclear)}. Name each with --positive, "
            "--negative or --unlabelled."
        )
    guessed = set() if options.positive or options.negative else set(map(_key, counts)) - set(named)
    if unclear or {"0", "-1"} <= guessed:
        raise InputError(
            f"Column {cells.name!r} holds {listed(counts)}. Say which labels are malicious with "
            "--positive VALUE, or which are benign with --negative VALUE."
        )
    found = [LabelValue(value, str(meanings[value]), rows) for value, rows in counts.items()]
    targets = {entry.value: _TARGETS[entry.meaning] for entry in found}
    return texts.replace_strict(targets, return_dtype=pl.Float64).to_numpy(), found


def labels_of(table: Table, options: TableOptions, *needed: str) -> tuple[Floats, list[LabelValue]]:
    """The table's labels, among which each of the `needed` meanings must occur."""
    labels, values = read_labels(table.column(column := options.label), options)
    for meaning in needed:
        if all(entry.meaning != meaning for entry in values):
            raise InputError(
                f"Column {column!r} has a single class: it holds "
                f"{listed(entry.value for entry in values)}, and no row is read as {meaning}. "
                f"Add {meaning} rows, or check --label, --positive and --negative."
            )
    return labels, values


def meaning_of(text: str, values: list[LabelValue]) -> str | None:
    """How the labels were read that are `text`, in any spelling, or else its plain meaning."""
    found = (entry.meaning for entry in values if _key(entry.value) == _key(text))
    return next(found, _other(text, TableOptions(label="")))


def _key(value: str) -> str:
    """One spelling for "Yes " and "yes.", and for "1.0", "1,0" and "1"."""
    text = re.sub(r"(?<=[^.])\.$", "", folded(value))
    try:
        return f"{float(re.sub(',00?$', '', text)):.15g}"
    except ValueError:
        return text


def _named_meanings(options: TableOptions, present: list[str]) -> dict[str, str]:
    keys, named = {_key(value) for value in present}, dict[str, str]()
    for option, meaning, values in (
        ("--positive", "malicious", options.positive),
        ("--negative", "benign", options.negative),
        ("--unlabelled", "unlabelled", options.unlabelled),
    ):
        for value in values:
            if named.setdefault(_key(value), meaning) != meaning:
                raise InputError(
                    f"The label {value!r} is named both {named[_key(value)]} and {meaning}."
                )
        absent = [value for value in values if _key(value) not in keys]
        if absent and meaning != "unlabelled":
            message = (
                f"No row of column {options.label!r} has the label {listed(absent)}, given "
                f"to {option}. {suggestion(absent[0], present)}"
            )
            if len(absent) == len(values):
                raise InputError(message)
            warn(message)
    return named


def _meaning(names: list[str], named: dict[str, str], options: TableOptions) -> str | None:
    meanings = [named.get(_key(name)) for name in names] + [_other(name, options) for name in names]
    return next(filter(None, meanings), None)


def _other(value: str, options: TableOptions) -> str | None:
    """The meaning of a value that no option names."""
    if _key(value) in WORDS_FOR_GAPS:  # but not "-", which is a class beside "+"
        return "unlabelled"
    if options.positive and options.negative:
        return None
    if options.positive or options.negative:
        return "benign" if options.positive else "malicious"
    return next((meaning for meaning, words in _PLAIN.items() if _key(value) in words), None)
