"""From Treelite's splits on a model's inputs to a score over the levels of the user's columns."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from feint.core.types import Bools, Floats, Ints, Rows
from feint.data.cells import UNSEEN
from feint.data.decimals import decimals_of
from feint.data.schema import Schema
from feint.scores.trees.features import Feature, uncast
from feint.scores.trees.score import TreeScore
from feint.scores.trees.sources import TreeSource

_LEAF, _CATEGORICAL = 0, 2  # Treelite's types of node
_LESS = 2  # its code for <, where the other libraries have <=


@dataclass(frozen=True)
class Splits:
    """The nodes of all trees, end to end."""

    roots: Ints
    feature: Ints  # −1 for a leaf
    children: Ints  # (nodes, 2)
    threshold: Floats  # an input up to this goes to the first child; NaN for a set of codes
    codes: dict[int, tuple[Ints, bool]]  # for such a node: the set, and whether it goes second
    missing_second: Bools
    leaf: Floats
    intercept: float

    @classmethod
    def read(cls, model: Any, averaged: bool) -> "Splits":
        """A forest's leaves are `averaged` probabilities, of which the second class's is kept."""
        trees = [model.get_tree_accessor(tree) for tree in range(model.num_tree)]

        def field(name: str) -> Any:
            return np.concatenate([tree.get_field(name) for tree in trees])

        kind = field("node_type")
        sizes = [len(tree.get_field("node_type")) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        children = np.column_stack([field("cleft"), field("cright")]) + roots.repeat(sizes)[:, None]
        threshold = field("threshold").astype(np.float64)
        threshold = np.where(field("cmp") == _LESS, np.nextafter(threshold, -np.inf), threshold)
        threshold[kind == _CATEGORICAL] = np.nan

        def runs(name: str) -> tuple[Any, Ints, Ints]:
            lengths = [len(tree.get_field(name)) for tree in trees]
            offset = np.cumsum([0, *lengths[:-1]]).repeat(sizes)
            first, stop = (field(f"{name}_{end}").astype(int) + offset for end in ("begin", "end"))
            return field(name), first, stop

        listed, first, stop = runs("category_list")
        second = field("category_list_right_child")
        codes = {
            node: (listed[first[node] : stop[node]], bool(second[node]))
            for node in np.flatnonzero(kind == _CATEGORICAL).tolist()
        }
        leaf = np.zeros(len(kind))
        if averaged:
            vectors, first, _ = runs("leaf_vector")
            leaf[kind == _LEAF] = vectors[first[kind == _LEAF] + 1] / len(trees)
        else:
            leaf[kind == _LEAF] = field("leaf_value")[kind == _LEAF]
        feature = np.where(kind == _LEAF, -1, field("split_index"))
        intercept = float(model.get_header_accessor().get_field("base_scores")[0])
        missing_second = field("default_left") == 0
        return cls(roots, feature, children, threshold, codes, missing_second, leaf, intercept)

    def by_feature(self) -> Iterator[tuple[int, Ints]]:
        order = np.argsort(self.feature, kind="stable")
        features, firsts = np.unique(self.feature[order], return_index=True)
        groups = zip(features.tolist(), np.split(order, firsts[1:]), strict=True)
        return ((feature, nodes) for feature, nodes in groups if feature >= 0)

    def thresholds(self, nodes: Ints) -> Floats:
        """Inputs between two of these take the same way at each of the nodes."""
        numeric = ~np.isnan(self.threshold[nodes])
        sets = [self.codes[node][0] for node in nodes[~numeric].tolist()]
        codes = np.unique(np.concatenate([np.empty(0), *sets]))
        ends = np.nextafter(np.append(codes, codes + 1), -np.inf)
        return np.unique(
            np.concatenate([self.threshold[nodes[numeric]], ends, -np.ones(len(sets))])
        )

    def edges(self, nodes: Ints, inputs: Floats, lowest_code: float) -> tuple[Ints, Ints]:
        """Pairs of a node and a level at which it changes sides, given each level's input.

        Before level 0, every node counts as going to its first child.
        """
        missing, numeric = np.isnan(inputs), ~np.isnan(self.threshold[nodes])
        pairs = []
        for second in False, True:
            group = nodes[numeric & (self.missing_second[nodes] == second)]
            group = group[np.argsort(self.threshold[group])]
            # The first `passed` nodes of the group send a level to their second child.
            passed = np.searchsorted(self.threshold[group], inputs)
            passed = np.append(0, np.where(missing, second * len(group), passed))
            first, count = np.minimum(passed[:-1], passed[1:]), np.abs(np.diff(passed))
            place = np.arange(count.sum()) + (first - np.cumsum(count) + count).repeat(count)
            pairs.append((group[place], np.arange(len(inputs)).repeat(count)))
        code = np.where(inputs >= lowest_code, np.trunc(inputs), -1)
        for node in nodes[~numeric].tolist():
            listed, second = self.codes[node]
            side = np.where(missing, self.missing_second[node], np.isin(code, listed) == second)
            levels = np.flatnonzero(np.diff(side, prepend=False))
            pairs.append((np.full(len(levels), node), levels))
        at, levels = map(np.concatenate, zip(*pairs, strict=True))
        return at, levels

    def breadth_first(self, swapped: Bools) -> Ints:
        """The nodes layer by layer, with each one's children side by side."""
        children = np.where(swapped[:, None], self.children[:, ::-1], self.children)
        layers = [self.roots]
        while len(layers[-1]):
            layers.append(children[layers[-1][self.feature[layers[-1]] >= 0]].ravel())
        return np.concatenate(layers)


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
        decimals_of(schema, rows, columns),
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
