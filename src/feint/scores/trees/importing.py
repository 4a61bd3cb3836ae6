"""Importing a user's trees, and refusing them unless they score as the source model does."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from feint.core.errors import InputError, needing
from feint.core.types import Floats, Rows
from feint.data.cells import UNSEEN
from feint.data.schema import Schema
from feint.scores.trees.compiling import Splits, compile_trees
from feint.scores.trees.features import Feature, coded, recoded
from feint.scores.trees.score import TreeScore
from feint.scores.trees.sources import TreeSource, categories_of, is_forest, source_of

_PROBES = 2048
_CELLS_PER_BATCH, _MOST_BATCHES = 1 << 22, 3
_LARGEST = 1e30  # scikit-learn refuses a value that float32 cannot hold


def import_trees(
    model: Any,
    positive: int,
    schema: Schema,
    rows: Rows,
    features: Sequence[Feature] | None = None,
    sparse: bool = False,
) -> TreeScore:
    """The model's score for class `classes_[positive]`: a forest's probability, or a margin.

    `features` has the model's inputs, where they are not the schema's columns. `sparse` says that
    it takes them as a sparse matrix, whose zeros XGBoost reads as missing.
    """
    source = _source(model, sparse)
    splits = Splits.read(source.trees, averaged=is_forest(model))
    width = int(source.trees.num_feature)
    inputs = _inputs(model, schema, features)
    order = source.order or range(width)
    used = {index: inputs(order[index]) for index, _ in splits.by_feature()}
    _require_codes(splits, used, schema, type(model).__name__)
    score = compile_trees(splits, source, used, schema, rows)
    score.require_scorable(rows)
    _compare(score, source, used, rows, type(model).__name__)
    if positive == 1:
        return score
    return replace(score, leaf=-score.leaf, intercept=is_forest(model) - score.intercept)


def split_points(model: Any) -> tuple[Floats, Callable[[Floats], Floats]]:
    """The values on which the trees split, and what the library first does to an input."""
    source = _source(model, sparse=False)
    thresholds = Splits.read(source.trees, averaged=is_forest(model)).threshold
    return np.append(thresholds, np.nextafter(thresholds, np.inf)), source.cast


def _source(model: Any, sparse: bool) -> TreeSource:
    with needing("trees"):
        from treelite import TreeliteError
    try:
        source = source_of(model, sparse)
    except (TreeliteError, NotImplementedError) as error:
        cause = str(error).splitlines()[0].rsplit(": ", 1)[-1].rstrip(".")
        raise InputError(f"Treelite cannot read this {type(model).__name__}: {cause}.") from error
    outputs = source.trees.get_header_accessor().get_field("num_class").tolist()
    if outputs != [2 if is_forest(model) else 1] or not source.trees.num_tree:
        raise InputError(
            f"The {type(model).__name__} must have trees that give one score for two classes. "
            "Fit it with a binary objective."
        )
    return source


def _inputs(
    model: Any, schema: Schema, features: Sequence[Feature] | None
) -> Callable[[int], Feature]:
    categories = categories_of(model, schema if features is None else None)

    def feature(j: int) -> Feature:
        if features is not None:  # numbers in place of the model's texts can only be its codes
            numbers = j in categories and not any(isinstance(own, str) for own in categories[j])
            return recoded(features[j], categories[j]) if numbers else features[j]
        if j in categories:
            return coded(j, categories[j], schema)
        if j in schema.labels:
            raise InputError(
                f"Column {schema.name(j)!r} holds text, but the {type(model).__name__} does not "
                "know its categories. Give the whole pipeline, or the numbers it was fitted to."
            )
        return Feature(j)

    return feature


def _require_codes(splits: Splits, used: Mapping[int, Feature], schema: Schema, name: str) -> None:
    """A model may split a column by codes without knowing what they stand for."""
    for index, nodes in splits.by_feature():
        sets = [splits.codes[node][0] for node in nodes.tolist() if node in splits.codes]
        highest = max((own.max(initial=0) for own in sets), default=np.inf)
        if used[index].transform is None and schema.low[column := used[index].column] > highest:
            raise InputError(
                f"The {name} splits column {schema.name(column)!r} by codes up to {highest}, but "
                "all its values are above that, and the model does not store its categories. Give "
                "the codes that it was trained on."
            )


def _compare(
    score: TreeScore, source: TreeSource, features: Mapping[int, Feature], rows: Rows, name: str
) -> None:
    random, width = np.random.default_rng(0), int(source.trees.num_feature)
    slot = {column: c for c, column in enumerate(score.columns.tolist())}
    edges = [_edge_values(score, c) for c in slot.values()]
    counts = np.array([len(values) for values in edges], int)
    firsts, values = np.cumsum(counts) - counts, np.concatenate([np.empty(0), *edges])
    batch = np.clip(_CELLS_PER_BATCH // width, 1, _PROBES)
    for _ in range(min(_PROBES // batch, _MOST_BATCHES)):
        cells = rows[random.integers(rows.shape[0], size=batch)][:, score.columns].toarray()
        # From rows as they stand, which reach the deep nodes, to rows wholly on split points.
        share = random.choice([0, 0.1, 0.3, 1], (batch, 1))
        row, c = np.nonzero(random.random(cells.shape) < share)
        cells[row, c] = values[firsts[c] + random.integers(counts[c])]
        inputs = np.zeros((batch, width))
        for index, feature in features.items():
            inputs[:, index] = feature(cells[:, slot[feature.column]])
        probes = sp.csr_array(cells)
        probes = sp.csr_array(
            (probes.data, score.columns[probes.indices], probes.indptr), (batch, rows.shape[1])
        )
        ours, theirs = score(probes), source.ask(inputs.clip(-_LARGEST, _LARGEST))
        if not np.allclose(ours, theirs, rtol=source.tolerance, atol=source.tolerance):
            raise InputError(
                f"The {name}'s scores differ from those of its trees, by up to "
                f"{np.abs(ours - theirs).max():.2g}, so an attack on them would mislead. Fit it "
                "with plain trees: in LightGBM, without zero_as_missing or linear_tree."
            )


def _edge_values(score: TreeScore, slot: int) -> Floats:
    """Values on both sides of each boundary between a slot's levels, a zero and a gap."""
    schema, column = score.schema, int(score.columns[slot])
    own = slice(score.start[slot], score.start[slot + 1])
    top, scorable = score.top[own], score.scorable[own]
    if column in schema.labels:
        values = np.arange(UNSEEN, len(schema.labels[column]))
    else:
        ends = [0.0, schema.low[column], schema.high[column]]
        values = np.concatenate([top, np.nextafter(top, np.inf), ends])
    values = np.append(values[np.abs(values) < _LARGEST], np.nan)
    return values[scorable[np.minimum(np.searchsorted(top, values), len(top) - 1)]]
