"""Several scores as one sum of trees."""

from collections.abc import Sequence

import numpy as np

from feint.core.types import Floats, Ints
from feint.data.cells import UNSEEN
from feint.data.levels import Levels
from feint.data.schema import Kind, Schema
from feint.scores.additive import AdditiveScore
from feint.scores.boosted import tree_cuts
from feint.scores.trees.score import TreeScore

_MOST_DECIMALS = 6


def weighted_sum(parts: Sequence[TreeScore], weights: Sequence[float]) -> TreeScore:
    columns = np.unique(np.concatenate([part.columns for part in parts])).astype(np.int32)
    cuts = [np.unique(np.concatenate([tree_cuts(p, j) for p in parts])) for j in columns.tolist()]
    start, top = _levels(cuts)
    decimals, scorable = np.zeros(len(columns), np.int32), np.ones(len(top), bool)
    slots, edges = [], []
    for part in parts:
        slot = np.searchsorted(columns, part.columns)
        decimals[slot] = np.maximum(decimals[slot], part.decimals)
        first = np.empty(len(part.top), np.int32)  # of the levels into which each one is divided
        for own, c in enumerate(slot):
            levels = slice(part.start[own], part.start[own + 1])
            inner = np.searchsorted(cuts[c], part.top[levels][:-2], "right")
            first[levels] = start[c] + np.concatenate([[0], inner, [len(cuts[c]) + 1]])
            sizes = np.diff(first[levels], append=start[c + 1])
            scorable[start[c] : start[c + 1]] &= part.scorable[levels].repeat(sizes)
        slots.append(np.append(slot, -1)[part.slot])
        edges.append(first[part.edges])

    # Each layer holds those of the parts side by side, so children stay in their parents' order.
    order = np.argsort(np.concatenate(list(map(_depths, parts))), kind="stable")
    counts = np.concatenate([np.diff(part.edge_start) for part in parts])
    by_node = np.argsort(np.argsort(order).repeat(counts), kind="stable")
    pairs = list(zip(parts, weights, strict=True))
    return TreeScore(
        parts[0].schema,
        columns,
        decimals,
        start,
        top,
        scorable,
        sum(part.trees for part in parts),
        np.concatenate(slots)[order].astype(np.int32),
        np.append(0, np.cumsum(counts[order])).astype(np.int32),
        np.concatenate(edges)[by_node],
        np.concatenate([weight * part.leaf for part, weight in pairs])[order],
        sum(weight * part.intercept for part, weight in pairs),
    )


def as_trees(score: AdditiveScore) -> TreeScore:
    """A score of weights alone, as one tree for each column, which halves its levels."""
    levels, schema = score.levels, score.schema
    varies = np.maximum.reduceat(score.weights, levels.start[:-1]) > np.minimum.reduceat(
        score.weights, levels.start[:-1]
    )
    columns = np.flatnonzero(varies).astype(np.int32)
    cuts = [
        category_cuts(schema, j)
        if schema.kinds[j] == Kind.CATEGORY
        else np.unique(levels.top[levels.start[j] : levels.start[j + 1] - 2])
        for j in columns.tolist()
    ]
    start, top = _levels(cuts)
    values = top.copy()
    values[start[1:] - 2] = np.finfo(float).max
    values[start[1:] - 1] = np.nan
    for c in np.flatnonzero(np.isin(columns, list(schema.labels))):
        values[start[c + 1] - 2] = len(schema.labels[columns[c]]) - 1
    terms = score.terms(columns.repeat(np.diff(start)), values)

    layers = [np.column_stack([start[:-1], start[1:]])]  # each node's first level, and its stop
    while len(wide := layers[-1][np.diff(layers[-1]).ravel() > 1]):
        middle = wide.sum(axis=1) // 2
        layers.append(np.column_stack([wide[:, 0], middle, middle, wide[:, 1]]).reshape(-1, 2))
    first, stop = np.concatenate(layers).T
    inner = stop - first > 1
    return TreeScore(
        schema,
        columns,
        np.array([_decimals(levels.typical[levels.column == j]) for j in columns], np.int32),
        start,
        top,
        np.ones(len(top), bool),
        len(columns),
        np.where(inner, np.searchsorted(start, first, "right") - 1, -1).astype(np.int32),
        np.append(0, np.cumsum(inner)).astype(np.int32),
        ((first + stop) // 2)[inner].astype(np.int32),
        np.where(inner, 0.0, terms[first]),
        float(score.total(np.zeros(2, np.int64), np.empty(0))[0]),
    )


def trial_levels(trees: TreeScore, others: Levels | None = None) -> Levels:
    """With a round value between any two of the trees' cuts, and the values of the `others`."""
    schema = trees.schema
    scales = dict(zip(trees.columns.tolist(), 10.0**trees.decimals, strict=True))

    def split(j: int) -> tuple[Floats, Floats]:
        values = np.empty(0)
        if j in scales:
            cuts = tree_cuts(trees, j)
            low = np.maximum(np.append(-np.inf, np.nextafter(cuts, np.inf)), schema.low[j])
            high = np.minimum(np.append(cuts, np.inf), schema.high[j])
            rounded = np.floor(high * scales[j]) / scales[j]
            values = np.where((low <= rounded) & (rounded <= high), rounded, high)[low <= high]
        if others is not None:
            values = np.union1d(values, others.typical[others.start[j] : others.start[j + 1]])
        values = values[~np.isnan(values)]
        return (values[:-1], values) if len(values) else (values, np.full(1, np.nan))

    return Levels.divide(schema, split)


def category_cuts(schema: Schema, column: int) -> Floats:
    """Cuts that part each category from the others, and from those that the fit never saw."""
    if column in schema.labels:
        return np.arange(UNSEEN, len(schema.labels[column]) - 1, dtype=np.float64)
    seen = schema.categories[column]
    return np.union1d(np.nextafter(seen, -np.inf), seen)


def _levels(cuts: Sequence[Floats]) -> tuple[Ints, Floats]:
    start = np.cumsum([0, *(len(own) + 2 for own in cuts)], dtype=np.int32)
    return start, np.concatenate([np.empty(0), *(np.append(own, [np.inf] * 2) for own in cuts)])


def _depths(score: TreeScore) -> Ints:
    sizes, first = [score.trees], 0
    while sizes[-1]:
        layer, first = score.slot[first : first + sizes[-1]], first + sizes[-1]
        sizes.append(2 * int((layer >= 0).sum()))
    return np.arange(len(sizes)).repeat(sizes)


def _decimals(values: Floats) -> int:
    values = values[np.abs(values) < 1e15]
    written = (k for k in range(_MOST_DECIMALS) if np.array_equal(values.round(k), values))
    return next(written, _MOST_DECIMALS)
