"""From splits on a model's inputs to a score over the levels of the user's columns."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from feint.core.types import Bools, Floats, Ints, Rows
from feint.data.categories import UNSEEN
from feint.data.schema import Schema
from feint.scores.trees.features import Feature, uncast
from feint.scores.trees.score import TreeScore
from feint.scores.trees.sources import TreeSource
from feint.scores.trees.splits import Splits

_MOST_DECIMALS = 6  # past these, a column counts as continuous
_ROWS_READ = 4096


class _Tested(NamedTuple):
    """One input of the trees."""

    feature: Feature
    nodes: Ints
    thresholds: Floats  # on the input as it is before the library's cast


class _Column(NamedTuple):
    top: Floats
    scorable: Bools
    nodes: Ints  # with `edges`, the pairs of `Splits.edges`
    edges: Ints


def compile_trees(
    splits: Splits, source: TreeSource, features: Mapping[int, Feature], schema: Schema, rows: Rows
) -> TreeScore:
    tested = _by_column(splits, source, features)
    columns = np.array(sorted(tested), dtype=np.int32)
    divided = [_divide(j, tested[j], splits, source, schema) for j in columns.tolist()]
    start = np.cumsum([0, *(len(column.top) for column in divided)], dtype=np.int32)
    slot, swapped = np.full(len(splits.feature), -1, np.int32), np.zeros(len(splits.feature), bool)
    nodes, edges = [np.empty(0, int)], [np.empty(0, int)]
    for c, column in enumerate(divided):
        for own in tested[columns[c]]:
            slot[own.nodes] = c
        swapped[column.nodes[column.edges == 0]] = True
        nodes.append(column.nodes[column.edges > 0])
        edges.append(column.edges[column.edges > 0] + start[c])

    order = splits.breadth_first(swapped)
    place = np.full(len(slot), len(order))  # a node that pruning cut off goes last, and is dropped
    place[order] = np.arange(len(order))
    node, edge = place[np.concatenate(nodes)], np.concatenate(edges)
    ascending = np.lexsort((edge, node))
    edge_start = np.searchsorted(node[ascending], np.arange(len(order) + 1)).astype(np.int32)
    return TreeScore(
        schema,
        columns,
        _decimals(schema, rows, columns),
        start,
        np.concatenate([np.empty(0), *(column.top for column in divided)]),
        np.concatenate([np.empty(0, bool), *(column.scorable for column in divided)]),
        len(splits.roots),
        slot[order],
        edge_start,
        edge[ascending][: edge_start[-1]].astype(np.int32),
        splits.leaf[order],
        splits.intercept,
    )


def _by_column(
    splits: Splits, source: TreeSource, features: Mapping[int, Feature]
) -> dict[int, list[_Tested]]:
    missing = np.append(source.missing, np.nextafter(source.missing, -np.inf))
    groups = dict(splits.by_feature())
    after_cast = [np.append(splits.thresholds(nodes), missing) for nodes in groups.values()]
    distinct = np.unique(np.concatenate([missing, *after_cast]))
    before_cast = uncast(source.cast, distinct)
    tested = defaultdict(list)
    for (index, nodes), thresholds in zip(groups.items(), after_cast, strict=True):
        own, feature = before_cast[np.searchsorted(distinct, thresholds)], features[index]
        tested[feature.column].append(_Tested(feature, nodes, own[~np.isnan(own)]))
    return dict(tested)


def _divide(
    column: int, tested: list[_Tested], splits: Splits, source: TreeSource, schema: Schema
) -> _Column:
    """The fewest runs of the column's values within which no split tells one from another."""
    if column in schema.labels:
        values = np.arange(UNSEEN, len(schema.labels[column]))
    else:
        cuts = np.unique(np.concatenate([own.feature.cuts(own.thresholds) for own in tested]))
        values = np.append(cuts, np.nextafter(cuts[-1], np.inf) if len(cuts) else 0.0)
    values = np.append(values, np.nan)
    scorable, pairs = np.ones(len(values), bool), []
    for own in tested:
        inputs = source.cast(own.feature(values))
        inputs = np.where(np.isin(inputs, source.missing), np.nan, inputs)
        scorable &= source.takes_missing | ~np.isnan(inputs)
        pairs.append(splits.edges(own.nodes, inputs, source.lowest_code))
    nodes, edges = map(np.concatenate, zip(*pairs, strict=True))
    begins = np.diff(scorable, prepend=False)
    begins[edges] = begins[0] = begins[-1] = True
    top = np.append(values[np.flatnonzero(begins)[1:-1] - 1], [np.inf, np.inf])
    return _Column(top, scorable[begins], nodes, (np.cumsum(begins) - 1)[edges])


def _decimals(schema: Schema, rows: Rows, columns: Ints) -> Ints:
    """The fewest that write each column's values, or else enough to part its range in 1,000."""
    sample = rows[:: max(1, rows.shape[0] // _ROWS_READ)][:, columns]
    values = np.nan_to_num(sample.data)
    with np.errstate(all="ignore"):
        span = np.log10(schema.high[columns] - schema.low[columns])
        decimals = np.clip(3 - np.floor(np.nan_to_num(span, neginf=0)), 2, 300).astype(np.int32)
        for places in reversed(range(_MOST_DECIMALS + 1)):
            # The tolerance lets in decimals that were stored as float32.
            off = np.abs(values.round(places) - values) > np.abs(values) * (1e-7 if places else 0)
            decimals[np.bincount(sample.indices[off], minlength=len(columns)) == 0] = places
    return decimals
