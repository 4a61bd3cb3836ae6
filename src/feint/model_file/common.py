"""The stored parts that both kinds of model have: their columns, and what the fit recorded."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from feint.core.errors import require
from feint.core.types import Certificate, Ints
from feint.data.row_hashes import RowHashes, bit_count
from feint.data.schema import Kind, Schema, with_words
from feint.data.spellings import Leniency
from feint.data.table_options import TableOptions
from feint.data.texts import SPLITTERS, Text
from feint.game.deletion import Hyperplane
from feint.model_file.container import State, array
from feint.model_file.observed import observed_state, read_observed
from feint.scores.histogram import HeldOutMisses, ScoreHistogram
from feint.scores.rule import StepRule


@dataclass(frozen=True)
class CommandLine:
    """What `feint fit` and `feint harden` keep beside a model, for its audits."""

    table_options: TableOptions
    baselines: tuple[dict[str, StepRule], ...] = ()  # a policy's, against each of its threats
    data_digest: str | None = None  # of a policy's table
    svm: Hyperplane | None = None  # a classifier's baseline


def as_pairs(value: Any) -> Any:
    """A mapping is stored as pairs, since JSON would turn a column's index into a name."""
    return list(value.items()) if isinstance(value, Mapping) else value


def from_pairs(stored: Any) -> Any:
    return dict(stored) if isinstance(stored, list) else stored


def schema_state(schema: Schema) -> State:
    return {
        "names": schema.inputs,
        "kinds": schema.kinds,
        "low": schema.low,
        "high": schema.high,
        "missing": schema.missing,
        "categories": [
            {"column": column, "labels": schema.labels[column]}
            if column in schema.labels
            else {"column": column, "values": values}
            for column, values in schema.categories.items()
        ],
        "left_out": schema.left_out,
        "texts": [
            {"column": text.column, "splitting": text.splitting, "words": text.words}
            for text in schema.texts
        ],
        "lenient": int(schema.lenient),
        "verbatim": schema.verbatim,
        "usual": schema.usual,
        "mail_parts": schema.mail_parts,
        "observed": observed_state(schema.observed),
    }


def read_schema(state: State) -> Schema:
    """Version 1 ends at "left_out"."""
    kinds = array(state, "kinds", np.int8)
    width = len(kinds)
    require(width and np.isin(kinds, list(Kind)).all(), "kinds")
    names = None if state["names"] is None else _distinct_strings(state, "names")
    texts = _read_texts(state.get("texts", []), kinds)
    names = with_words(names, texts)
    require(names is None or len(names) == width, "names")
    categories, labels = {}, {}
    for entry in state["categories"]:
        column = entry["column"]
        require(type(column) is int, "categories")
        if "labels" in entry:
            labels[column] = _distinct_strings(entry, "labels")
            categories[column] = np.arange(len(labels[column]), dtype=np.float64)
        else:
            categories[column] = array(entry, "values", np.float64)
    require(list(categories) == np.flatnonzero(kinds == Kind.CATEGORY).tolist(), "categories")
    low, high = (array(state, end, np.float64, width) for end in ("low", "high"))
    missing = array(state, "missing", np.bool_, width)
    left_out = _distinct_strings(state, "left_out")
    usual = None if state.get("usual") is None else array(state, "usual", np.float64, width)
    require(usual is None or not np.isinf(usual).any(), "usual")
    lenient = state.get("lenient", False)  # true or false up to version 2
    require(lenient in list(Leniency), "lenient")
    mail_parts = state.get("mail_parts", "declared")
    require(mail_parts in ("all", "declared"), "mail_parts")
    observed = read_observed(state.get("observed"), kinds[: texts[0].first if texts else width])
    ways = Leniency(lenient), bool(state.get("verbatim")), usual, mail_parts, observed
    return Schema(names, kinds, low, high, missing, categories, labels, left_out, texts, *ways)


def certificate_state(proof: Certificate) -> State:
    return {
        "lower": proof.lower,
        "upper": proof.upper,
        "exact": proof.exact,
        "reason": proof.reason,
    }


def read_certificate(state: State) -> Certificate:
    bounds = float(state["lower"]), float(state["upper"])
    return Certificate(*bounds, bool(state["exact"]), str(state["reason"]))


def histogram_state(histogram: ScoreHistogram) -> State:
    """Decision logs hold this too."""
    bins = {"edges": histogram.edges, "shares": histogram.shares}
    state: State = {**bins, "inspected": histogram.inspected, "rows": histogram.rows}
    if held := histogram.held_out:
        state["held_out"] = {
            "missed": held.missed,
            "variance": held.variance,
            "weight": held.weight,
        }
    return state


def read_histogram(state: State) -> ScoreHistogram:
    edges, shares = (tuple(map(float, state[part])) for part in ("edges", "shares"))
    inspected, rows = float(state["inspected"]), float(state["rows"])
    require(len(shares) == len(edges) + 1 and (np.diff(edges) > 0).all(), "profile")
    require(np.isfinite([*edges, *shares, inspected, rows]).all(), "profile")
    require(min(*shares, inspected) >= 0 and rows > 0, "profile")
    held = None
    if (stored := state.get("held_out")) is not None:
        missed = tuple(map(float, stored["missed"]))
        held = HeldOutMisses(missed, float(stored["variance"]), float(stored["weight"]))
        parts = *missed, held.variance, held.weight
        require(len(missed) == len(shares) and held.weight > 0, "profile")
        require(all(0 <= part <= 1 + 1e-9 for part in parts), "profile")
    return ScoreHistogram(edges, shares, inspected, rows, held)


def row_hashes_state(seen: RowHashes) -> State:
    counts = {"rows": seen.rows, "once": seen.once, "twice": seen.twice}
    return {**counts, "bits": seen.bits, "skipped": seen.skipped}


def read_row_hashes(state: State) -> RowHashes:
    count, once, twice = state["rows"], float(state["once"]), float(state["twice"])
    require(type(count) is int and 0 < count < 2**60, "rows")
    require(0 <= once <= 1 and 0 <= twice <= 1, "once")
    bits = array(state, "bits", np.uint8, bit_count(count) // 8)
    return RowHashes(count, once, twice, bits, array(state, "skipped", np.int64))


def table_options_state(options: TableOptions) -> State:
    return {
        "label": options.label,
        "positive": options.positive,
        "negative": options.negative,
        "unlabelled": options.unlabelled,
        "weight": options.weight,
        "attack_value": options.attack_value,
        "false_alarm_cost": options.false_alarm_cost,
        "ignore": options.ignore,
        "category": options.category,
        "time": options.time,
        "group": options.group,
        "text": options.text,
        "time_format": options.time_format,
    }


def read_table_options(state: State) -> TableOptions:
    """An option that an earlier version lacks is empty."""

    def one(key: str) -> str | None:
        require(isinstance(state.get(key), str | None), key)
        return state.get(key)

    def several(key: str) -> tuple[str, ...]:
        return _strings(state, key) if key in state else ()

    require(type(state["label"]) is str, "label")
    return TableOptions(
        label=state["label"],
        positive=several("positive"),
        negative=several("negative"),
        unlabelled=several("unlabelled"),
        weight=one("weight"),
        attack_value=one("attack_value"),
        false_alarm_cost=one("false_alarm_cost"),
        ignore=several("ignore"),
        category=several("category"),
        time=one("time"),
        group=one("group"),
        text=several("text"),
        time_format=one("time_format"),
    )


def _read_texts(states: list[State], kinds: Ints) -> tuple[Text, ...]:
    first = len(kinds) - sum(len(state["words"]) for state in states)
    require(first > 0 and (kinds[first:] == Kind.FLAG).all(), "texts")
    texts = []
    for state in states:
        column, splitting = state["column"], state["splitting"]
        require(type(column) is int and splitting in SPLITTERS, "texts")
        texts.append(Text(column, first, _distinct_strings(state, "words"), splitting))
        first = texts[-1].span.stop
    require([text.column for text in texts] == np.flatnonzero(kinds == Kind.TEXT).tolist(), "texts")
    return tuple(texts)


def _strings(state: State, key: str) -> tuple[str, ...]:
    strings = state[key]
    require(type(strings) is list and all(type(string) is str for string in strings), key)
    return tuple(strings)


def _distinct_strings(state: State, key: str) -> tuple[str, ...]:
    strings = _strings(state, key)
    require(len(set(strings)) == len(strings), key)
    return strings
