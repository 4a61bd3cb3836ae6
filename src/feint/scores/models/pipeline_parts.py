"""The parts of a user's fitted model, and what they say of the columns that it reads."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder

from feint.data.inference import KnownColumns
from feint.scores.trees.boosters import BoosterClassifier, is_booster
from feint.scores.trees.sources import input_names, is_tree_model, known_categories

ENCODERS = OneHotEncoder, OrdinalEncoder, TargetEncoder
VECTORIZERS = CountVectorizer, HashingVectorizer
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
    if not steps and is_tree_model(final):
        return input_names(final, available)
    names = getattr(steps[0] if steps else final, "feature_names_in_", None)
    return None if names is None else tuple(map(str, names))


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
        for j, values in _categories(step, own):
            if texts := [value for value in values if isinstance(value, str)]:
                known.labels[j] = [*known.labels.get(j, ()), *texts]
            else:
                present = (value for value in values if value is not None and value == value)
                known.categorical.setdefault(j, []).extend(map(float, present))
    return known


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
