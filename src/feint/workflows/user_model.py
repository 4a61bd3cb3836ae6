"""The model that `--model` names, and how it meets a table and its labels."""

import pkgutil
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
from sklearn.frozen import FrozenEstimator

from feint.core.errors import InputError, listed
from feint.data.cells import as_text
from feint.data.inference import KnownColumns
from feint.data.table_options import LabelValue, TableOptions
from feint.inspection.candidates import user_estimator
from feint.io.cell_types import typed_columns
from feint.io.tables import Table
from feint.scores.estimators import require_classifier
from feint.scores.models import pipeline_parts
from feint.scores.rule import ScoreFunction, needs_model
from feint.scores.trees.boosters import read_booster
from feint.scores.trees.file_kinds import IN_CODE
from feint.workflows.labels import meaning_of
from feint.workflows.sample import feature_names


def open_model(name: str) -> Any:
    """The booster in a file, or the object of "module:object". A fitted model is frozen."""
    if Path(name).is_file():
        return FrozenEstimator(read_booster(name))
    if not IN_CODE.fullmatch(name) or ".py:" in name:
        raise InputError(
            f"There is no file {name!r}. --model takes a model file of LightGBM, XGBoost or "
            "CatBoost, or module:object, as in filters:pipeline for the object pipeline in "
            "filters.py."
        )
    model = pipeline_parts.unwrap(_imported(name))
    try:
        require_classifier(model, sparse=False)
    except InputError:
        raise InputError(
            f"{name} is a {type(model).__name__}. --model takes a classifier with predict_proba "
            "or decision_function."
        ) from None
    refittable = frozen(model) is None
    return FrozenEstimator(model) if refittable and user_estimator.is_fitted(model) else model


def require_reusable(estimator: Any, score: ScoreFunction) -> None:
    """Refuse to save a curve over a model that would then exist nowhere."""
    if estimator is not None and frozen(estimator) is None and needs_model(score):
        raise InputError(
            f"A model file cannot hold a {type(estimator).__name__} like this one, so decide "
            "would need it back as it was fitted. Let --model name the fitted model."
        )


def _imported(name: str) -> Any:
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.insert(0, here)  # as `python -m` does
    try:
        with redirect_stdout(sys.stderr):  # standard output is for results
            return pkgutil.resolve_name(name)
    except (Exception, SystemExit) as error:  # the code is the user's, and may raise anything
        cause = f"{type(error).__name__}: {str(error).rstrip('.')}"
        raise InputError(
            f"{name} cannot be imported ({cause}). Modules are sought in the current folder, and "
            "then on Python's path."
        ) from error


def frozen(estimator: Any) -> Any:
    """The model, if there is one that is not to be fitted."""
    return None if estimator is None else user_estimator.frozen_model(estimator)


def names_used(estimator: Any, available: Sequence[str] | None = None) -> tuple[str, ...]:
    """The columns that a fitted model asks for by name, if it does."""
    model = frozen(estimator)
    return (None if model is None else pipeline_parts.names_used(model, available)) or ()


def columns_for(
    model: Any, table: Table, options: TableOptions
) -> tuple[pl.DataFrame, TableOptions, KnownColumns]:
    """The columns that a fitted model reads, a reading that ignores the rest, and what it knows."""
    names = list(
        pipeline_parts.names_used(model, table.frame.columns) or feature_names(table, options)
    )
    table = table.spelling(names)
    if barred := [name for name in (options.label, *options.ignore) if name in names]:
        raise InputError(
            f"The model reads the column {barred[0]!r}, so that can neither be the label nor be "
            "left out. To keep the attacker from it, list it as immutable in a --threat."
        )
    if pipeline_parts.takes_bare_text(model) and len(names) > 1:
        if len(options.text) != 1:
            raise InputError(
                f"The model reads one text, but there are the columns {listed(names)}. Say which "
                "it is with --text."
            )
        names = list(options.text)
    known = pipeline_parts.known_of(model, names, len(names))
    texts = [name for j, name in enumerate(names) if j in known.texts or name in options.text]
    # To the model, "yes", "007" or "?" may be a category like any other.
    types = pipeline_parts.trained_types(model, names, len(names))
    hashed = (j for j, kind in types.items() if kind == "whole")
    as_typed = [*known.labels, *(j for j in hashed if _is_worded(table.column(names[j])))]
    numbers = {names[j] for j in pipeline_parts.numbers_read(model, names)}
    category = tuple(name for name in options.category if name in names)
    features = typed_columns(
        table, names, set(category) - numbers, [*texts, *(names[j] for j in as_typed)]
    )
    ignore = [name for name in table.frame.columns if name not in (*names, options.label)]
    options = replace(options, ignore=tuple(ignore), text=tuple(texts), category=category)
    return features, options, known


def _is_worded(cells: pl.Series) -> bool:
    """Whether it is text, other than the truth values that pandas would make of it."""
    return cells.dtype == pl.String and not cells.str.contains("(?i)^(true|false)$").all()


def classes_in_order(model: Any, values: list[LabelValue]) -> list[Any]:
    """The model's benign class, and then its malicious one."""
    classes = user_estimator.classes_of(model)
    meanings = [meaning_of(text, values) for text in as_text(pl.Series(classes), "classes")]
    ranks = [{"benign": -1, "malicious": 1}.get(meaning or "", 0) for meaning in meanings]
    if ranks[0] != ranks[1]:
        return classes if ranks[0] < ranks[1] else classes[::-1]
    if classes not in ([0, 1], [-1, 1]):
        raise InputError(
            f"The model's classes are {listed(classes)}, and the labels "
            f"{listed(entry.value for entry in values)} do not say which is malicious. Give the "
            "file the labels that the model was trained on."
        )
    return classes
