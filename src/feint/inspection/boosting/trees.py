"""One fit of scikit-learn's histogram boosting to binned columns, in feint's form."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from feint.core.types import Bools, Floats, Ints
from feint.data.schema import Schema
from feint.inspection.boosting.bins import Bins
from feint.scores.boosted import BoostedScore

_VALIDATION = "X_val", "y_val", "sample_weight_val"
_FEW_LEAVES, _ROWS_PER_LEAF = 8, 32  # of the rarer class, on average
_PATIENCE = 8  # trees in a row that may fail to lower the loss of the other rows


class Tuning(NamedTuple):
    """Few and large trees serve, since the mean of the folds' models smooths them."""

    trees: int = 40  # at most
    rate: float = 0.25
    leaves: int = 24
    penalty: float = 2.0  # on the squares of the leaves
    column_share: float = 0.3  # that each split may choose from


class BinnedTable(NamedTuple):
    schema: Schema
    columns: Ints
    bins: Sequence[Bins]
    decimals: Ints
    monotone: Ints  # +1 where the score may only rise with a column, −1 where only fall, else 0
    labels: Floats  # each row's, or its probability
    weight: Floats


def boost(table: BinnedTable, rows: Bools, tuning: Tuning, seed: int) -> BoostedScore:
    """The log-odds of an attack, learnt from `rows`. The others say how many trees to keep."""
    from sklearn.ensemble import HistGradientBoostingClassifier  # deciding does without it

    inputs = [bins.inputs(rows, table.labels[rows], table.weight[rows]) for bins in table.bins]
    # Each split draws its columns by place, so they go by name: a table's own order means nothing.
    order = np.argsort([table.schema.name(j) for j in table.columns.tolist()] or [0])
    X, y, weight = _examples(table, inputs, order, rows)
    X[:, np.isnan(X).all(axis=0)] = 0.0
    others = _examples(table, inputs, order, ~rows)
    stopping = len(np.unique(others[1])) == 2
    rarer = np.bincount(y, weight).min()
    model = HistGradientBoostingClassifier(
        max_iter=tuning.trees,
        learning_rate=tuning.rate,
        max_leaf_nodes=min(tuning.leaves, max(_FEW_LEAVES, int(rarer / _ROWS_PER_LEAF))),
        min_samples_leaf=1,  # it would count rows and not their weights
        l2_regularization=tuning.penalty,
        max_features=tuning.column_share,
        max_bins=int(max([2, *(np.nanmax(own) + 1 for own in inputs)])),
        monotonic_cst=table.monotone[order] if table.monotone.any() else None,
        early_stopping=stopping,
        n_iter_no_change=_PATIENCE,
        random_state=seed % 2**32,
    )
    # More threads would sum in another order, and on a busy machine they wait for each other.
    with _pools().limit(limits=1, user_api="openmp"):
        model.fit(X, y, weight, **(dict(zip(_VALIDATION, others, strict=True)) if stopping else {}))
    kept = int(model.validation_score_[1:].argmax()) + 1 if stopping else tuning.trees
    trees = [predictor.nodes for (predictor,) in model._predictors[:kept]]
    for nodes in trees:
        nodes["feature_idx"] = order[nodes["feature_idx"]]
    return _as_score(trees, float(model._baseline_prediction.item()), table, inputs)


def _examples(
    table: BinnedTable, inputs: Sequence[Floats], order: Ints, rows: Bools
) -> tuple[Floats, Ints, Floats | None]:
    """A row whose label is a probability comes once in each class."""
    masses = rows * table.weight * np.array([1 - table.labels, table.labels])
    y, row = np.nonzero(masses)
    X = np.zeros((len(row), max(len(inputs), 1)), order="F")
    for place, c in enumerate(order[: len(inputs)]):
        X[:, place] = inputs[c][table.bins[c].level[row]]
    return X, y, None if (masses[y, row] == 1).all() else masses[y, row]


@cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController()


def _as_score(
    trees: Sequence[Any], intercept: float, table: BinnedTable, inputs: Sequence[Floats]
) -> BoostedScore:
    nodes, sizes = np.concatenate(trees), list(map(len, trees))
    roots = np.cumsum([0, *sizes[:-1]])
    children = np.column_stack([nodes["left"], nodes["right"]]) + roots.repeat(sizes)[:, None]
    tested = np.where(nodes["is_leaf"], -1, nodes["feature_idx"])
    used = np.unique(tested[tested >= 0])
    tops, at, edges, start = [np.empty(0)], [np.empty(0, int)], [np.empty(0, int)], [0]
    for c in used:
        own = np.flatnonzero(tested == c)
        right = inputs[c] > nodes["num_threshold"][own, None]
        right[:, np.isnan(inputs[c])] = nodes["missing_go_to_left"][own, None] == 0
        if not table.schema.missing[table.columns[c]]:  # as `BoostedScore` requires
            right[:, -1] = right[:, -2]
        swapped = own[right[:, 0]]  # the lowest level must go to the first child
        children[swapped] = children[swapped, ::-1]
        turns = right[:, 1:] != right[:, :-1]
        ends = np.append(turns.any(axis=0)[:-1], True)  # levels that no node tells apart are merged
        node, turn = np.nonzero(turns)
        at.append(own[node])
        edges.append(start[-1] + np.cumsum(ends)[turn])
        tops.append(np.append(table.bins[c].top[:-1][ends], np.inf))
        start.append(start[-1] + len(tops[-1]))

    layers = [roots]
    while len(layers[-1]):
        layers.append(children[layers[-1][tested[layers[-1]] >= 0]].ravel())
    order = np.concatenate(layers)
    node, edge = np.argsort(order)[np.concatenate(at)], np.concatenate(edges)
    ascending = np.lexsort((edge, node))
    return BoostedScore(
        table.schema,
        table.columns[used].astype(np.int32),
        table.decimals[used],
        np.array(start, np.int32),
        np.concatenate(tops),
        np.ones(start[-1], bool),
        len(trees),
        np.where(tested < 0, -1, np.searchsorted(used, tested))[order].astype(np.int32),
        np.searchsorted(node[ascending], np.arange(len(order) + 1)).astype(np.int32),
        edge[ascending].astype(np.int32),
        np.where(tested < 0, nodes["value"], 0.0)[order],
        intercept,
    )
