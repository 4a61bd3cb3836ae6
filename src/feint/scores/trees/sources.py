"""What each library does to an input before its trees see it, and how Treelite takes its model."""

import copy
import json
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import ensemble
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import get_tags

from feint.core.types import Floats
from feint.data.schema import Kind, Schema
from feint.scores.trees.boosters import BoosterClassifier, is_from
from feint.scores.trees.categories import lightgbm_categories, xgboost_categories
from feint.scores.trees.features import category_texts, single
from feint.scores.trees.file_checks import xgboost_trees

_FORESTS = DecisionTreeClassifier, ensemble.RandomForestClassifier, ensemble.ExtraTreesClassifier
_BOOSTING = ensemble.GradientBoostingClassifier, ensemble.HistGradientBoostingClassifier
_LIGHTGBM_ZERO = float(np.float32(1e-35))


@dataclass(frozen=True)
class TreeSource:
    trees: Any  # Treelite's model
    ask: Callable[[Floats], Floats]  # the library's own score for the second class
    cast: Callable[[Floats], Floats]  # rises with the input
    tolerance: float = 1e-9
    takes_missing: bool = True
    missing: tuple[float, ...] = ()  # cast values that count as missing too
    lowest_code: float = 0.0  # inputs from here up are cut to whole numbers, to give a category
    order: Sequence[int] | None = None  # the model's input behind each of the trees' features


def is_tree_model(model: Any) -> bool:
    if is_from(model, "xgboost", "XGBClassifier"):
        return model.booster != "gblinear"
    own = isinstance(model, (*_FORESTS, *_BOOSTING, BoosterClassifier))
    return own or is_from(model, "lightgbm", "LGBMClassifier")


def is_forest(model: Any) -> bool:
    return isinstance(model, _FORESTS)


def own_score(model: Any, inputs: Any) -> Floats:
    """The library's own score for the second class: a forest's probability, or a margin."""
    with warnings.catch_warnings():  # the columns were already matched by name
        warnings.filterwarnings("ignore", "X (does not have valid|has) feature names")
        if is_forest(model):
            return model.predict_proba(inputs)[:, 1]
        if is_from(model, "lightgbm", "LGBMClassifier"):
            return model.predict(inputs, raw_score=True)
        if is_from(model, "xgboost", "XGBClassifier"):
            return model.predict(inputs, output_margin=True, validate_features=False)
        return model.decision_function(inputs)


def frame_categories(model: Any, schema: Schema | None) -> Mapping[int, Sequence[Any]]:
    """The categories that a booster finds only in a frame's columns of that type."""
    return {} if _booster(model) is None else categories_of(model, schema)


def known_categories(model: Any) -> dict[int, list[Any]]:
    """The texts, or else the numbers, that a fitted model knows for each input of categories."""
    return {
        j: category_texts(values) if any(isinstance(own, str) for own in values) else list(values)
        for j, values in categories_of(model, None).items()
    }


def categories_of(model: Any, schema: Schema | None) -> Mapping[int, Sequence[Any]]:
    """For each input that the model turns into codes itself, the categories in their order."""
    if (steps := getattr(model, "_preprocessor", None)) is not None:
        known = steps.named_transformers_["encoder"].categories_
        present = [[value for value in own.tolist() if value == value] for own in known]
        return dict(zip(np.flatnonzero(model.is_categorical_).tolist(), present, strict=True))
    booster = _booster(model)
    if booster is None:
        return {}
    lightgbm = is_from(booster, "lightgbm", "Booster")
    found = (lightgbm_categories if lightgbm else xgboost_categories)(booster, schema)
    if schema is None or schema.names is not None:
        return found
    # These libraries take the cells of a plain array for codes.
    return {j: own for j, own in found.items() if schema.kinds[j] == Kind.CATEGORY}


def source_of(model: Any, sparse: bool) -> TreeSource:
    booster = _booster(model)
    if booster is None:
        return _scikit_learn(model)
    if is_from(booster, "lightgbm", "Booster"):
        return _lightgbm(model, booster)
    return _xgboost(model, booster, sparse)


def _booster(model: Any) -> Any:
    if is_from(model, "lightgbm", "LGBMClassifier"):
        return model.booster_
    if is_from(model, "xgboost", "XGBClassifier"):
        return model.get_booster()
    return model.booster if isinstance(model, BoosterClassifier) else None


def _scikit_learn(model: Any) -> TreeSource:
    from treelite.sklearn import import_model

    plain = copy.copy(model)
    vars(plain).pop("feature_names_in_", None)
    if isinstance(model, ensemble.HistGradientBoostingClassifier):
        # Its encoder, which Treelite cannot follow on text, also puts the categories first.
        order, plain._preprocessor = None, None
        if model._preprocessor is not None:
            order = np.argsort(~model.is_categorical_, kind="stable").tolist()
        return TreeSource(import_model(plain), plain.decision_function, np.asarray, order=order)
    whole = plain
    if isinstance(model, DecisionTreeClassifier):  # Treelite takes it as a forest of one
        whole = ensemble.RandomForestClassifier()
        vars(whole).update(vars(plain), estimators_=[plain])
    whole.n_estimators = len(whole.estimators_)  # fewer after an early stop

    takes_missing = get_tags(model).input_tags.allow_nan
    ask = partial(own_score, plain)
    return TreeSource(import_model(whole), ask, single, takes_missing=takes_missing)


def _lightgbm(model: Any, booster: Any) -> TreeSource:
    from treelite.frontend import from_lightgbm

    def cast(inputs: Floats) -> Floats:
        return np.where(np.abs(inputs) <= _LIGHTGBM_ZERO, 0.0, inputs)

    ask = partial(own_score, model)
    return TreeSource(from_lightgbm(booster), ask, cast, lowest_code=np.nextafter(-1, 0))


def _xgboost(model: Any, booster: Any, sparse: bool) -> TreeSource:
    from treelite.frontend import from_xgboost_json

    bare = isinstance(model, BoosterClassifier)
    if (best := getattr(model, "best_iteration", None)) is not None:
        booster = booster[: best + 1]
    document = json.loads(booster.save_raw("json"))
    xgboost_trees(document).pop("cats", None)  # Treelite refuses a model that has them
    missing = single(np.array([np.nan if bare else model.missing, 0 if sparse else np.nan], float))

    def ask(inputs: Floats) -> Floats:
        return own_score(model, sp.csr_matrix(inputs.astype(np.float32)) if sparse else inputs)

    trees = from_xgboost_json(json.dumps(document))
    return TreeSource(trees, ask, single, 1e-4, missing=tuple(missing[~np.isnan(missing)]))
