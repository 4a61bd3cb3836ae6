"""Checks on LightGBM's and XGBoost's files. Both trust a file's indices, and crash on bad ones."""

import io
import json
from typing import Any

import numpy as np

from feint.core.errors import InputError, require
from feint.core.types import Ints

_UBJSON_NUMBERS = {"i": "i1", "U": "u1", "I": ">i2", "l": ">i4", "L": ">i8", "d": ">f4", "D": ">f8"}


def check_lightgbm(lines: list[str]) -> None:
    if "end of trees" not in lines or ("parameters:" in lines and "end of parameters" not in lines):
        raise ValueError("it is cut short")
    require(not any("\0" in line for line in lines), "text")
    if "parameters:" in lines:
        settings = lines[lines.index("parameters:") + 1 : lines.index("end of parameters")]
        require(all(line[0] == "[" and ": " in line for line in settings if line), "parameters")
    header, *trees = (
        dict(line.partition("=")[::2] for line in block.splitlines())
        for block in "\n".join(lines[: lines.index("end of trees")]).split("\nTree=")
    )
    require(header["num_tree_per_iteration"] == header["num_class"], "num_class")
    require(int(header["num_class"]) > 0, "num_class")
    for tree in trees:
        names = "left_child", "right_child", "split_feature", "decision_type", "cat_boundaries"
        left, right, feature, kind, bounds = (np.array(tree.get(n, "").split(), int) for n in names)
        inner, children = len(left), np.append(left, right)
        require(int(tree["num_leaves"]) - 1 == inner == len(right) == len(feature), "num_leaves")
        children = np.where(children < 0, inner + ~children, children)
        _check_tree(children, 2 * inner + 1, feature, int(header["max_feature_idx"]) + 1)
        sets = np.array(tree["threshold"].split(), float)[kind % 2 == 1]
        require(np.isin(sets, np.arange(int(tree["num_cat"]))).all(), "num_cat")
        require((np.diff(bounds, prepend=0) >= 0).all(), "cat_boundaries")


def check_xgboost(content: bytes) -> None:
    binary = content[1:2].isalpha()
    document = _ubjson(io.BytesIO(content)) if binary else json.loads(content)
    if document["learner"]["gradient_booster"]["name"] == "gblinear":
        raise InputError("It holds a linear model, not trees. Name the XGBClassifier in a module.")
    model, sizes = xgboost_trees(document), document["learner"]["learner_model_param"]
    count, outputs = len(model["trees"]), max(int(sizes["num_class"]), 1)
    require([tree["id"] for tree in model["trees"]] == list(range(count)), "id")
    require(np.isin(model["tree_info"], np.arange(outputs)).all(), "tree_info")
    rounds = model.get("iteration_indptr", [0])
    require(rounds[0] == 0 and (np.diff([*rounds, count]) >= 0).all(), "iteration_indptr")
    for tree in model["trees"]:
        left, right, feature, parents = (
            np.array(tree[name], int)
            for name in ("left_children", "right_children", "split_indices", "parents")
        )
        require(int(tree["tree_param"]["size_leaf_vector"]) <= 1, "size_leaf_vector")
        inner = left != -1
        children = np.append(left[inner], right[inner])
        _check_tree(children, len(left), feature[inner], int(sizes["num_feature"]))
        require(np.isin(parents[1:], np.arange(len(left))).all(), "parents")
        sets = np.flatnonzero(inner & (np.array(tree.get("split_type", 0)) != 0))
        require(np.isin(sets, tree.get("categories_nodes", [])).all(), "split_type")
        ends = np.cumsum([0, *tree.get("categories_sizes", [])]).tolist()
        starts = [*tree.get("categories_segments", []), len(tree.get("categories", []))]
        require(starts == ends and all(0 <= c < 2**24 for c in tree.get("categories", [])), "sets")


def xgboost_trees(document: dict[str, Any]) -> dict[str, Any]:
    booster = document["learner"]["gradient_booster"]
    return booster.get("gbtree", booster)["model"]


def _check_tree(children: Ints, nodes: int, features: Ints, width: int) -> None:
    """With no node a child twice, and the root never, every path ends."""
    require(len(set(children)) == len(children), "children")
    require(((children > 0) & (children < nodes)).all(), "children")
    require(((features >= 0) & (features < width)).all(), "features")


def _ubjson(file: io.BytesIO, mark: str = "") -> Any:
    """The part of Universal Binary JSON that XGBoost writes."""

    def take(size: int = 1) -> bytes:
        if len(found := file.read(size)) != size:
            raise ValueError("it is cut short")
        return found

    def numbers(kind: str, count: int) -> list[Any]:
        dtype = np.dtype(_UBJSON_NUMBERS[kind])
        return np.frombuffer(take(count * dtype.itemsize), dtype).tolist()

    match mark or take().decode():
        case "{":
            entries = {}
            while (mark := take().decode()) != "}":
                key = take(_ubjson(file, mark)).decode()
                entries[key] = _ubjson(file)
            return entries
        case "[" if take() == b"$":
            return numbers(take(2).decode().removesuffix("#"), _ubjson(file))
        case "[":
            return [_ubjson(file) for _ in range(_ubjson(file))]
        case "S":
            return take(_ubjson(file)).decode()
        case "T" | "F" | "Z":
            return None
        case kind:
            return numbers(kind, 1)[0]
