"""What each library does to an input before its trees see it, and how Treelite takes its model."""

import copy
import json
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import ensemble
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import get_tags

from feint.core.errors import InputError
from feint.core.types import Floats
from feint.data.schema import Kind, Schema
from feint.scores.trees.boosters import BoosterClassifier, is_from
from feint.scores.trees.features import category_texts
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


def input_names(model: Any, available: Sequence[str] | None) -> tuple[str, ...] | None:
    """The columns that a fitted model reads. LightGBM has written their spaces as underscores."""
    names = [str(name) for name in getattr(model, "feature_names_in_", ())]
    if not is_from(_booster(model), "lightgbm", "Booster"):
        return tuple(names) or None
    if names == [f"Column_{j}" for j in range(len(names))]:
        return None
    spelled = {name.replace(" ", "_"): name for name in available or ()}
    return tuple(name if name in (available or ()) else spelled.get(name, name) for name in names)


def known_categories(model: Any) -> dict[int, list[str]]:
    """The texts that a fitted model knows for each input that it takes as text."""
    return {
        j: category_texts(values)
        for j, values in categories_of(model, None).items()
        if any(isinstance(value, str) for value in values)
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
    found = (_lightgbm_categories if lightgbm else _xgboost_categories)(booster, schema)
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


def _single(values: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return values.astype(np.float32).astype(np.float64)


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

    def ask(inputs: Floats) -> Floats:
        if is_forest(model):
            return plain.predict_proba(inputs)[:, 1]
        return plain.decision_function(inputs)

    return TreeSource(
        import_model(whole), ask, _single, takes_missing=get_tags(model).input_tags.allow_nan
    )


def _lightgbm(model: Any, booster: Any) -> TreeSource:
    from treelite.frontend import from_lightgbm

    def ask(inputs: Floats) -> Floats:
        if isinstance(model, BoosterClassifier):
            return model.decision_function(inputs)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            return model.predict(inputs, raw_score=True)

    def cast(inputs: Floats) -> Floats:
        return np.where(np.abs(inputs) <= _LIGHTGBM_ZERO, 0.0, inputs)

    return TreeSource(from_lightgbm(booster), ask, cast, lowest_code=np.nextafter(-1, 0))


def _lightgbm_categories(booster: Any, schema: Schema | None) -> dict[int, Sequence[Any]]:
    """LightGBM lists the categories of a frame's columns, but not which columns they were."""
    known = booster.pandas_categorical or []
    if not known:
        return {}
    declared = booster.params.get("categorical_column", booster.params.get("categorical_feature"))
    split_as_such = {j for j in declared or () if isinstance(j, int)}
    guesses = [split_as_such]
    if schema is not None:  # an ordered category is coded too, but split as a number
        guesses = [set(schema.categories), split_as_such | set(schema.labels)]
    for columns in guesses:
        if len(columns) == len(known):
            return dict(zip(sorted(columns), known, strict=True))
    if schema is None or schema.names is None:
        return {}
    raise InputError(
        f"The LightGBM model was fitted to {len(known)} columns of categories, and feint cannot "
        "tell which they are. Give a frame in which just those have the type 'category'."
    )


def _xgboost(model: Any, booster: Any, sparse: bool) -> TreeSource:
    from treelite.frontend import from_xgboost_json

    bare = isinstance(model, BoosterClassifier)
    if not bare and hasattr(model, "best_iteration"):
        booster = booster[: model.best_iteration + 1]
    document = json.loads(booster.save_raw("json"))
    xgboost_trees(document).pop("cats", None)  # Treelite refuses a model that has them
    missing = _single(np.array([np.nan if bare else model.missing, 0 if sparse else np.nan], float))

    def ask(inputs: Floats) -> Floats:
        matrix = sp.csr_matrix(inputs.astype(np.float32)) if sparse else inputs
        if bare:
            return model.decision_function(matrix)
        return model.predict(matrix, output_margin=True, validate_features=False)

    trees = from_xgboost_json(json.dumps(document))
    return TreeSource(trees, ask, _single, 1e-4, missing=tuple(missing[~np.isnan(missing)]))


def _xgboost_categories(booster: Any, schema: Schema | None) -> dict[int, Sequence[Any]]:
    if "c" not in (booster.feature_types or ()):
        return {}
    stored = xgboost_trees(json.loads(booster.save_raw("json"))).get("cats", {}).get("enc", [])
    found: dict[int, Sequence[Any]] = {}
    for j, entry in enumerate(stored):
        ends, values = entry.get("offsets"), entry["values"]
        if not values:
            continue
        if ends is None:
            found[j] = values
        elif (text := bytes(byte % 256 for byte in values)).isascii():
            found[j] = [text[first:stop].decode() for first, stop in pairwise(ends)]
        elif schema is not None and j in schema.labels:
            # XGBoost 3.2 counts characters but cuts bytes, so such names can only be recognized.
            found[j] = labels = schema.labels[j]
            spelled = [label.encode() for label in labels]
            lengths = [list(accumulate(map(len, own), initial=0)) for own in (labels, spelled)]
            if ends not in lengths or not b"".join(spelled).startswith(text):
                raise InputError(
                    f"XGBoost garbles category names outside ASCII, and those of column "
                    f"{schema.name(j)!r} cannot be recovered. Encode it in a pipeline instead."
                )
    return found
