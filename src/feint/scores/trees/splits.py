"""Treelite's trees as one table of splits, and each split as edges between a column's levels."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from feint.core.types import Bools, Floats, Ints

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
