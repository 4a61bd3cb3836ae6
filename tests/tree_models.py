"""Small tree models of each library, and their split points as the library itself states them."""

import json
from collections import defaultdict
from functools import partial

import numpy as np
from lightgbm import LGBMClassifier
from sklearn import ensemble
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from feint.data import inputs
from feint.data.inference import infer
from feint.scores.models.pipeline_parts import known_of
from feint.scores.trees.importing import import_trees

lightgbm = partial(
    LGBMClassifier,
    n_estimators=12,
    min_child_samples=2,
    min_data_in_bin=1,
    min_data_per_group=2,
    cat_smooth=1,
    n_jobs=1,
    verbose=-1,
)
xgboost = partial(
    XGBClassifier,
    n_estimators=12,
    max_depth=4,
    min_child_weight=0.1,
    enable_categorical=True,
    n_jobs=1,
)
MODELS = {
    "tree": partial(DecisionTreeClassifier, max_depth=6, random_state=0),
    "forest": partial(ensemble.RandomForestClassifier, 6, max_depth=5, random_state=0),
    "extra": partial(ensemble.ExtraTreesClassifier, 3, max_depth=4, random_state=0),
    "boosting": partial(ensemble.GradientBoostingClassifier, n_estimators=12, random_state=0),
    "histogram": partial(ensemble.HistGradientBoostingClassifier, max_iter=12, min_samples_leaf=2),
    "lightgbm": lightgbm,
    "xgboost": xgboost,
}
WITH_CATEGORIES = "histogram", "lightgbm", "xgboost"


def imported(model, X, positive=1, **options):
    schema, rows = infer(inputs.read(X), known=known_of(model, inputs.column_names(X), X.shape[1]))
    return import_trees(model, positive, schema, rows, **options)


def own_score(model, X):
    if isinstance(model, LGBMClassifier):
        return model.predict(X, raw_score=True)
    if isinstance(model, XGBClassifier):
        return model.predict(X, output_margin=True)
    if hasattr(model, "decision_function"):
        return model.decision_function(X)
    return model.predict_proba(X)[:, 1]


def split_points(model):
    """The thresholds on each numeric input."""
    points = defaultdict(set)
    for feature, threshold in _splits(model):
        if feature >= 0 and not isinstance(threshold, str) and abs(threshold) < 1e30:
            points[int(feature)].add(float(threshold))
    return {feature: np.array(sorted(found)) for feature, found in points.items()}


def _splits(model):
    if isinstance(model, LGBMClassifier):
        pending = [tree["tree_structure"] for tree in model.booster_.dump_model()["tree_info"]]
        for node in pending:
            if "threshold" in node:
                yield node["split_feature"], node["threshold"]
                pending.extend([node["left_child"], node["right_child"]])
    elif isinstance(model, XGBClassifier):
        booster = json.loads(model.get_booster().save_raw("json"))["learner"]["gradient_booster"]
        for tree in booster.get("gbtree", booster)["model"]["trees"]:
            numeric = (np.array(tree["left_children"]) > 0) & (np.array(tree["split_type"]) == 0)
            thresholds = np.array(tree["split_conditions"], np.float32)
            yield from zip(
                np.array(tree["split_indices"])[numeric], thresholds[numeric], strict=True
            )
    elif isinstance(model, ensemble.HistGradientBoostingClassifier):
        coded = model.is_categorical_
        order = (
            np.arange(model.n_features_in_) if coded is None else np.argsort(~coded, stable=True)
        )
        for (tree,) in model._predictors:
            nodes = tree.nodes[(tree.nodes["is_leaf"] == 0) & (tree.nodes["is_categorical"] == 0)]
            yield from zip(order[nodes["feature_idx"]], nodes["num_threshold"], strict=True)
    else:
        for tree in np.ravel(getattr(model, "estimators_", [model])):
            yield from zip(tree.tree_.feature, tree.tree_.threshold, strict=True)
