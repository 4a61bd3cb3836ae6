"""A pipeline's outputs, each traced back to the one column of the user's that it depends on."""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import boxcox
from sklearn import preprocessing as pre
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion

from feint.core.types import Floats
from feint.data.schema import Schema
from feint.scores.models.column_transform import RISING_FROM, ColumnTransform, Function, OpaqueError
from feint.scores.models.forms import GAPS, NARROW, Form, ask
from feint.scores.models.pipeline_parts import branches, flat_steps, kept_by, places, splitting_of
from feint.scores.models.rounding import in_single_precision, rounded
from feint.scores.trees.features import category_texts


def trace(
    model: Any, steps: Iterable[Any], schema: Schema, form: Form, rounding: bool = False
) -> list[ColumnTransform]:
    """With `rounding`, steps compute in the precision of the form's types, as the model's do.

    Trees need that, since their split points lie on the very values that the steps gave.
    """
    texts = {text.column: text for text in schema.texts}

    def start(j: int | None) -> ColumnTransform:
        if j is None:  # the first step drops it
            return ColumnTransform(-1)
        if j not in schema.labels:
            kind = form.type_of(j) if rounding and j not in texts else "plain"
            dtype = kind if kind in NARROW else "bool" if kind == "truth" else "float64"
            return ColumnTransform(j, text=texts.get(j), dtype=dtype)
        objects = *schema.labels[j], GAPS[form.gap], object()  # the last is at UNSEEN's place
        gap = partial(np.nan_to_num, nan=len(objects) - 2)
        return ColumnTransform(
            j, lambda codes: gap(np.clip(codes, -1, len(objects) - 3)), slope=0.0, objects=objects
        )

    features = through(steps, [start(j) for j in places(model, schema.inputs, schema.input_width)])
    if any(feature.objects is not None or feature.text is not None for feature in features):
        raise OpaqueError
    return features


def through(steps: Iterable[Any], features: list[ColumnTransform]) -> list[ColumnTransform]:
    for step in flat_steps(list(steps)):
        if isinstance(step, SelectorMixin):
            features = [features[k] for k in step.get_support(indices=True)]
        elif type(step) in _STEPS:  # a subclass may do otherwise
            outputs = _STEPS[type(step)](step, features)
            narrow = in_single_precision(step, features)
            features = rounded(step, features, outputs) if narrow else outputs
        else:
            raise OpaqueError
    return features


def _side_by_side(step: Any, features: list[ColumnTransform]) -> list[ColumnTransform]:
    return [
        feature.times(weight)
        for own, chosen, weight in branches(step, len(features))
        for feature in through([own], [features[k] for k in chosen])
    ]


def _scaled(step: Any, features: list[ColumnTransform]) -> list[ColumnTransform]:
    """In the scaler's own order of operations, so that split points fall on the same side."""
    centre = step.mean_ if getattr(step, "with_mean", False) else getattr(step, "center_", None)
    centres = np.zeros(len(features)) if centre is None else centre
    scales = np.ones(len(features)) if step.scale_ is None else step.scale_
    scaled = [
        feature.then(partial(lambda x, c, s: (x - c) / s, c=centre, s=scale), 1 / scale)
        for feature, centre, scale in zip(features, centres, scales, strict=True)
    ]
    return _clipped(step, scaled, -1, 1)


def _min_max(step: Any, features: list[ColumnTransform]) -> list[ColumnTransform]:
    scaled = [
        feature.then(partial(lambda x, s, m: x * s + m, s=scale, m=shift), scale)
        for feature, scale, shift in zip(features, step.scale_, step.min_, strict=True)
    ]
    return _clipped(step, scaled, *step.feature_range)


def _clipped(
    step: Any, features: list[ColumnTransform], low: float, high: float
) -> list[ColumnTransform]:
    if not getattr(step, "clip", False):
        return features
    return [feature.then(lambda x: np.clip(x, low, high), np.nan) for feature in features]


def _function(step: Any, features: list[ColumnTransform]) -> list[ColumnTransform]:
    if step.func is None:
        return features
    if not isinstance(step.func, np.ufunc) or step.func not in RISING_FROM or step.kw_args:
        raise OpaqueError

    def finite(x: Floats) -> Floats:
        return np.where(np.isinf(values := step.func(x)), np.nan, values)

    return [feature.then(finite, np.nan, [RISING_FROM[step.func]]) for feature in features]


def _power(step: Any, features: list[ColumnTransform]) -> list[ColumnTransform]:
    def power(x: Floats, exponent: float) -> Floats:
        if step.method == "box-cox":
            return np.where(x > 0, boxcox(x, exponent), np.nan)
        return np.where(x >= 0, boxcox(1 + x, exponent), -boxcox(1 - x, 2 - exponent))

    powered = [
        feature.then(partial(power, exponent=exponent), np.nan, [0.0])
        for feature, exponent in zip(features, step.lambdas_, strict=True)
    ]
    return _scaled(step._scaler, powered) if step.standardize else powered


def _quantiles(step: Any, features: list[ColumnTransform]) -> list[ColumnTransform]:
    def of_column(k: int) -> Function:
        own = pre.QuantileTransformer(**step.get_params()).set_output(transform="default")
        own.quantiles_, own.references_ = step.quantiles_[:, [k]], step.references_
        return lambda x: own.transform(x.clip(-1e300, 1e300)[:, None])[:, 0] if len(x) else x

    return [feature.then(of_column(k), np.nan) for k, feature in enumerate(features)]


def _bins(step: Any, features: list[ColumnTransform]) -> list[ColumnTransform]:
    found = []
    for feature, edges in zip(features, step.bin_edges_, strict=True):
        place = partial(lambda x, e: np.searchsorted(e, x, "right") + 0 * x, e=edges[1:-1])
        binned = feature.then(place, 0.0, np.nextafter(edges[1:-1], -np.inf))
        if step.encode == "ordinal":
            found.append(binned)
        else:
            found += [_looked_up(binned, own.toarray()) for own in sp.eye(len(edges) - 1).tocsr()]
    return found


def _looked_up(places: ColumnTransform, table: Any) -> ColumnTransform:
    def look_up(at: Floats) -> Floats:
        values = np.append(table.toarray() if sp.issparse(table) else table, np.nan)
        return values[np.nan_to_num(at, nan=-1).astype(int)]

    return places.then(look_up, 0.0)


def _same(first: Any, second: Any) -> bool:
    return bool(first == second or (first != first and second != second))


def _imputed(step: Any, features: list[ColumnTransform]) -> list[ColumnTransform]:
    gap = step.missing_values if repr(step.missing_values) != "<NA>" else np.nan

    def impute(feature: ColumnTransform, fill: Any) -> ColumnTransform:
        if feature.objects is not None:
            return replace(
                feature, objects=tuple(fill if _same(x, gap) else x for x in feature.objects)
            )
        if gap == gap or isinstance(fill, str):
            raise OpaqueError
        return feature.then(lambda x: np.where(np.isnan(x), fill, x), 1.0)

    def indicate(feature: ColumnTransform) -> ColumnTransform:
        if feature.objects is None:
            return feature.then(np.isnan, 0.0)
        return _looked_up(_places(feature, [gap]), np.array([1.0, 0.0]))

    fills = zip(features, step.statistics_.tolist(), kept_by(step), strict=True)
    shown = step.indicator_.features_ if step.add_indicator else ()
    imputed = [impute(feature, fill) for feature, fill, kept in fills if kept]
    return imputed + [indicate(features[k]) for k in shown]


def _places(feature: ColumnTransform, categories: Sequence[Any]) -> ColumnTransform:
    """The place of each value among the categories, or their number for any other."""
    if feature.objects is not None:

        def keys(values: Sequence[Any]) -> list[Any]:
            texts = zip(values, category_texts(values), strict=True)
            return [text if isinstance(x, str) else repr(x) for x, text in texts]

        place = {key: k for k, key in enumerate(keys(categories))}
        table = np.array([place.get(key, len(categories)) for key in keys(feature.objects)], float)
        return ColumnTransform(
            feature.column, lambda codes: table[feature(codes).astype(int)], slope=0.0
        )
    if any(isinstance(value, str) for value in categories):
        raise OpaqueError
    values = np.array(categories, dtype=float)
    order = np.argsort(values)

    def find(x: Floats) -> Floats:
        nearest = order[np.minimum(np.searchsorted(values[order], x), len(order) - 1)]
        found = (values[nearest] == x) | (np.isnan(values[nearest]) & np.isnan(x))
        return np.where(found, nearest, len(order))

    present = values[~np.isnan(values)]
    return feature.then(find, 0.0, np.append(present, np.nextafter(present, -np.inf)))


def _encoded(step: Any, features: list[ColumnTransform]) -> list[ColumnTransform]:
    """The encoder itself says what each category becomes. An unknown one sets no one-hot bit."""
    plain, count = copy.copy(step), max(map(len, step.categories_))
    plain._sklearn_output_config = {"transform": "default"}
    every = np.column_stack([np.resize(own, count).astype(object) for own in step.categories_])
    answers = sp.csc_array(ask(plain, "transform", every))
    widths = getattr(step, "_n_features_outs", [1] * len(features))
    found: list[ColumnTransform] = []
    for k, (feature, categories) in enumerate(zip(features, step.categories_, strict=True)):
        unknown = np.zeros((1, widths[k]))
        if isinstance(step, pre.OneHotEncoder):
            rare = getattr(step, "infrequent_categories_", [None] * len(features))[k] is not None
            unknown[0, -1:] = rare and step.handle_unknown in ("infrequent_if_exist", "warn")
        else:
            value = getattr(step, "target_mean_", getattr(step, "unknown_value", None))
            unknown[0] = np.nan if value is None else value
        own = answers[: len(categories), len(found) : len(found) + widths[k]]
        table, at = sp.vstack([own, unknown], "csc"), _places(feature, categories.tolist())
        found += [_looked_up(at, table[:, [bit]]) for bit in range(widths[k])]
    return found


def _counted(step: Any, features: list[ColumnTransform]) -> list[ColumnTransform]:
    text = features[0].text
    if text is None or not text.splitting == splitting_of(step) != "any_script":
        raise OpaqueError
    if getattr(step, "norm", None) or (getattr(step, "sublinear_tf", False) and not step.binary):
        raise OpaqueError
    words = [ColumnTransform(text.place[word]) for word in step.get_feature_names_out()]
    words = [word.above(0) for word in words] if step.binary else words
    if not getattr(step, "use_idf", False):
        return words
    return [word.times(idf) for word, idf in zip(words, step.idf_, strict=True)]


_STEPS: dict[type, Callable[[Any, list[ColumnTransform]], list[ColumnTransform]]] = {
    ColumnTransformer: _side_by_side,
    FeatureUnion: _side_by_side,
    pre.StandardScaler: _scaled,
    pre.RobustScaler: _scaled,
    pre.MaxAbsScaler: _scaled,
    pre.MinMaxScaler: _min_max,
    pre.Binarizer: lambda step, features: [feature.above(step.threshold) for feature in features],
    pre.KBinsDiscretizer: _bins,
    pre.FunctionTransformer: _function,
    pre.PowerTransformer: _power,
    pre.QuantileTransformer: _quantiles,
    SimpleImputer: _imputed,
    pre.OneHotEncoder: _encoded,
    pre.OrdinalEncoder: _encoded,
    pre.TargetEncoder: _encoded,
    CountVectorizer: _counted,
    TfidfVectorizer: _counted,
}
