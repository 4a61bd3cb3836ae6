"""The parts of a user's fitted model, and what they say of the columns that it reads."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder
from sklearn.utils.validation import check_is_fitted

from feint.core.errors import InputError
from feint.data.inference import KnownColumns
from feint.scores.models.forms import category_type
from feint.scores.trees.boosters import BoosterClassifier, is_booster, is_catboost
from feint.scores.trees.sources import frame_categories, is_tree_model, known_categories

ENCODERS = OneHotEncoder, OrdinalEncoder, TargetEncoder
VECTORIZERS = CountVectorizer, HashingVectorizer
_MOST_HELD = 50  # attributes or items of one object, among which boosters are sought
_SHORTEST_WORD = {r"\b\w\w+\b": 2, r"\w\w+": 2, r"\w{2,}": 2, r"\b\w+\b": 1, r"\w+": 1}


class Parts(NamedTuple):
    steps: list[Any]
    final: Any


def unwrap(estimator: Any) -> Any:
    while isinstance(estimator, FrozenEstimator):
        estimator = estimator.estimator
    return BoosterClassifier(estimator) if is_booster(estimator) else estimator


def parts_of(model: Any) -> Parts:
    """Its transformers in order, and the classifier with whose score its own rises."""
    model = unwrap(model)
    if isinstance(model, Pipeline):
        *before, last = (step for _, step in model.steps)
        steps, final = parts_of(last)
        return Parts([*flat_steps(before), *steps], final)
    if hasattr(model, "best_estimator_"):
        return parts_of(model.best_estimator_)
    if isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV):
        return parts_of(getattr(model, "estimator_", model.estimator))
    if isinstance(model, CalibratedClassifierCV) and len(members := _members(model)) == 1:
        calibrator = model.calibrated_classifiers_[0].calibrators[0]
        if getattr(calibrator, "a_", -1) < 0:  # or else its sigmoid falls
            return parts_of(members[0])
    return Parts([], model)


def flat_steps(steps: Sequence[Any]) -> Iterator[Any]:
    for step in map(unwrap, steps):
        if isinstance(step, Pipeline):
            yield from flat_steps([own for _, own in step.steps])
        elif step not in (None, "passthrough"):
            yield step


def branches(step: Any, width: int) -> Iterator[tuple[Any, Sequence[int], float]]:
    """Each transformer of a `ColumnTransformer` or `FeatureUnion`, its inputs and its weight."""
    by_column = isinstance(step, ColumnTransformer)
    for name, own, *_ in step.transformers_ if by_column else step.transformer_list:
        chosen = step._transformer_to_input_indices[name] if by_column else range(width)
        if own != "drop" and len(chosen):
            yield own, chosen, (step.transformer_weights or {}).get(name, 1.0)


def names_read(model: Any, available: Sequence[str] | None = None) -> tuple[str, ...] | None:
    """All the columns that the model was fitted to, if they had names."""
    steps, final = parts_of(model)
    first = steps[0] if steps else final
    given = getattr(first, "feature_names_" if is_catboost(first) else "feature_names_in_", None)
    names = [] if given is None else list(map(str, given))
    made_up = ("Column_", "") if is_catboost(first) else ("Column_",)
    if any(names == [f"{prefix}{j}" for j in range(len(names))] for prefix in made_up):
        return None
    return _as_in_table(names, available or ())


def width_of(model: Any) -> int | None:
    """A CatBoost model that was loaded has forgotten its own count."""
    if is_catboost(model):
        return len(model.feature_names_)
    return getattr(model, "n_features_in_", None)


def _as_in_table(names: list[str], available: Sequence[str]) -> tuple[str, ...]:
    """LightGBM writes a name's spaces as underscores, even the outer ones that a header loses."""

    def key(name: str) -> str:
        return " ".join(name.replace("_", " ").casefold().split())

    spare = defaultdict(list)
    for name in set(available).difference(names):
        spare[key(name)].append(name)
    absent = {name: spare[key(name)] for name in set(names).difference(available) if "_" in name}
    return tuple(own[0] if len(own := absent.get(name, [])) == 1 else name for name in names)


def names_used(model: Any, available: Sequence[str] | None = None) -> tuple[str, ...] | None:
    """Those of them that its first step does not drop."""
    names, steps = names_read(model, available), parts_of(model).steps
    if names is None or not steps or not isinstance(steps[0], ColumnTransformer):
        return names
    used = {j for _, chosen, _ in branches(steps[0], len(names)) for j in chosen}
    return tuple(name for j, name in enumerate(names) if j in used)


def places(model: Any, names: Sequence[str] | None, width: int) -> list[int | None]:
    """For each of the model's inputs, its place among a table's columns, if it has one."""
    read = names_read(model, names)
    if read is None or names is None:
        return list(range(width))
    place = {name: j for j, name in enumerate(names)}
    return [place.get(name) for name in read]


def takes_bare_text(model: Any) -> bool:
    """Whether it takes a flat sequence of texts, and not a table."""
    return any(isinstance(step, VECTORIZERS) for step, _ in _readers(model, [0], whole=True))


def splitting_of(vectorizer: Any) -> str:
    """The splitter that finds just the vectorizer's features, or else feint's own."""
    if isinstance(vectorizer, CountVectorizer) and vectorizer.analyzer == "word":
        shortest = _SHORTEST_WORD.get((vectorizer.token_pattern or "").removeprefix("(?u)"))
        custom = vectorizer.preprocessor or vectorizer.tokenizer or vectorizer.strip_accents
        if shortest and not custom and tuple(vectorizer.ngram_range) == (1, 1):
            return f"{'lower' if vectorizer.lowercase else 'cased'}_{shortest}"
    return "any_script"


def known_of(
    model: Any, names: Sequence[str] | None, width: int, refitted: bool = False
) -> KnownColumns:
    """If the model is to be `refitted` to some of the rows, it may then learn other words."""
    known, columns = KnownColumns(), places(model, names, width)
    for step, own in _readers(model, columns):
        if isinstance(step, VECTORIZERS) and own[0] is not None:
            splitting, words = splitting_of(step), None
            if splitting != "any_script" and (step.vocabulary is not None or not refitted):
                words = sorted(step.vocabulary_)
            if known.texts.setdefault(own[0], (splitting, words)) != (splitting, words):
                known.texts[own[0]] = "any_script", None
        for k in step.get_text_feature_indices() if is_catboost(step) else ():
            if (column := own[k]) is not None:
                known.texts[column] = "any_script", None
        for j, values in _categories(step, own):
            if texts := [value for value in values if isinstance(value, str)]:
                known.labels[j] = [*known.labels.get(j, ()), *texts]
            else:
                present = (value for value in values if value is not None and value == value)
                known.categorical.setdefault(j, []).extend(map(float, present))
    for j, kind in trained_types(model, names, width).items():
        if kind.startswith("category") and j not in known.labels:
            known.categorical.setdefault(j, [])
    return known


def trained_types(model: Any, names: Sequence[str] | None, width: int) -> dict[int, str]:
    """The types in which boosters within the model met its columns, where they need them again.

    Given plain numbers for a frame's categories, they raise nothing and take them for codes.
    """
    types, place = dict[int, str](), {name: j for j, name in enumerate(names or ())}
    readers = list(_readers(model, places(model, names, width)))
    direct = {id(step) for step, _ in readers}
    for booster in _within(model):
        # A ColumnTransformer puts a prefix on the names that it passes on.
        read = () if id(booster) in direct else names_read(booster, names) or ()
        bare = [name if name in place else name.split("__", 1)[-1] for name in read]
        readers.append((booster, list(map(place.get, _as_in_table(bare, names or ())))))
    for step, own in readers:
        if is_catboost(step):
            wanted = dict.fromkeys(step.get_cat_feature_indices(), "whole")
        else:
            wanted = {k: category_type(own) for k, own in frame_categories(step, None).items()}
        types |= {
            j: kind for k, kind in wanted.items() if k < len(own) and (j := own[k]) is not None
        }
    return types


def numbers_read(model: Any, names: Sequence[str]) -> set[int]:
    """The columns that trees or encoders of the model are known to take as numbers."""
    numbers, known = set[int | None](), known_of(model, names, len(names))
    for step, own in _readers(model, places(model, names, len(names))):
        if is_tree_model(step) or isinstance(step, ENCODERS):
            numbers.update(own)
    return {j for j in numbers if j is not None and j not in known.labels}


def holds_catboost(model: Any) -> bool:
    return any(map(is_catboost, _within(model)))


def _within(held: Any, depth: int = 5) -> Iterator[Any]:
    """The fitted trees that an object holds, in whatever wrapper."""
    if is_booster(held):
        with suppress(InputError):  # it is no classifier
            yield BoosterClassifier(held)
    elif is_tree_model(held) or is_catboost(held):
        with suppress(NotFittedError):
            check_is_fitted(held)
            yield held
    elif depth and not isinstance(held, type | ModuleType):
        inner = held if isinstance(held, dict | list | tuple) else getattr(held, "__dict__", ())
        for own in islice(inner.values() if isinstance(inner, dict) else inner, _MOST_HELD):
            yield from _within(own, depth - 1)


def gap_of(model: Any, width: int) -> str:
    """How the model's encoders saw a missing category: as "none", "empty" or "nan"."""
    seen = [
        value
        for step, own in _readers(model, list(range(width)))
        for _, values in _categories(step, own)
        for value in values
    ]
    return "none" if any(value is None for value in seen) else "empty" if "" in seen else "nan"


def _members(model: Any) -> list[Any]:
    if isinstance(model, VotingClassifier | StackingClassifier):
        return list(getattr(model, "estimators_", []))
    return [own.estimator for own in getattr(model, "calibrated_classifiers_", [])]


def _categories(step: Any, columns: Sequence[int | None]) -> Iterator[tuple[int, list[Any]]]:
    found: dict[int, list[Any]] = {}
    if isinstance(step, ENCODERS):
        found = {k: values.tolist() for k, values in enumerate(step.categories_)}
    elif is_tree_model(step):
        found = known_categories(step)
    elif is_catboost(step):  # which keeps only hashes
        found = {k: [] for k in step.get_cat_feature_indices()}
    for k, values in found.items():
        if k < len(columns) and (column := columns[k]) is not None:
            yield column, values


def _readers(
    model: Any, columns: Sequence[int | None], whole: bool = False
) -> Iterator[tuple[Any, Sequence[int | None]]]:
    """Each part that gets the user's own cells, with their columns; or that gets them `whole`."""
    steps, final = parts_of(model)
    for step in [*steps, final]:
        if isinstance(step, FeatureUnion) or (isinstance(step, ColumnTransformer) and not whole):
            for own, chosen, _ in branches(step, len(columns)):
                taken = [columns[k] if k < len(columns) else None for k in chosen]
                yield from _readers(own, taken, whole)
        for member in _members(step):
            yield from _readers(member, columns, whole)
        yield step, columns
        if not (isinstance(step, SimpleImputer) and kept_by(step).all()):
            return


def kept_by(imputer: Any) -> Any:
    """Which of its inputs an imputer passes on. It drops those that it never saw filled in."""
    return np.array([value == value for value in imputer.statistics_.tolist()])
