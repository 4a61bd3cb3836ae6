"""The boosting libraries' own boosters and model files, as fitted classifiers."""

import json
import os
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin

from feint.core.errors import InputError, require
from feint.core.types import Floats, Ints
from feint.scores.trees.file_checks import check_lightgbm, check_xgboost
from feint.scores.trees.file_kinds import library_of

_MOST_BYTES = 1 << 30
_BINARY = "binary", "cross_entropy", "custom", "binary:logistic", "binary:logitraw", "reg:logistic"


def is_from(model: Any, library: str, name: str) -> bool:
    """`isinstance`, without importing a library that the user has not."""
    return isinstance(model, getattr(sys.modules.get(library), name, ()))


def is_catboost(model: Any) -> bool:
    return is_from(model, "catboost", "CatBoost")


def is_booster(model: Any) -> bool:
    return is_from(model, "lightgbm", "Booster") or is_from(model, "xgboost", "Booster")


class BoosterClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A trained booster, with the classes 0 and 1. It answers as its own `predict` does.

    XGBoost's uses the trees up to `best_iteration`, or else all of them.
    """

    def __init__(self, booster: Any, best_iteration: int | None = None) -> None:
        self.booster, self.best_iteration = booster, best_iteration
        self._lightgbm = is_from(booster, "lightgbm", "Booster")
        if self._lightgbm:
            self._objective = booster.dump_model(1).get("objective", "custom").split()[0]
            self.n_features_in_, names = booster.num_feature(), booster.feature_name()
        else:
            self._objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
            self.n_features_in_, names = booster.num_features(), booster.feature_names
        if self._objective not in _BINARY:
            raise InputError(
                f"The booster's objective is {self._objective!r}, but feint needs a classifier of "
                "two classes. Train it with 'binary' (LightGBM) or 'binary:logistic' (XGBoost)."
            )
        self.classes_ = np.array([0, 1])
        if names and names[0] != "Column_0":
            self.feature_names_in_ = np.array(names, dtype=object)

    def fit(self, X: Any, y: Any) -> "BoosterClassifier":
        raise InputError("A booster is already trained. Wrap it in FrozenEstimator.")

    def decision_function(self, X: Any) -> Floats:
        if self._lightgbm:
            return self.booster.predict(X, raw_score=True)
        rounds = 0, 0 if self.best_iteration is None else self.best_iteration + 1
        return self.booster.inplace_predict(
            X, iteration_range=rounds, predict_type="margin", validate_features=False
        )

    def predict_proba(self, X: Any) -> Floats:
        own = self._lightgbm and self._objective != "custom"  # it may scale or average the margin
        p = self.booster.predict(X) if own else expit(self.decision_function(X))
        return np.column_stack([1 - p, p])

    def predict(self, X: Any) -> Ints:
        return self.predict_proba(X).argmax(axis=1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def read_booster(path: str | os.PathLike[str]) -> Any:
    """The model in a file that LightGBM, XGBoost or CatBoost saved. No code is run."""
    if Path(path).stat().st_size > _MOST_BYTES:
        raise InputError(f"{path} is over the limit of {_MOST_BYTES >> 30} GiB for a model.")
    content = Path(path).read_bytes().removeprefix(b"\xef\xbb\xbf").lstrip()
    if (library := library_of(path)) is None:
        raise InputError(
            f"{path} is not a model file of LightGBM, XGBoost or CatBoost. Write one with the "
            "model's save_model, for XGBoost as .json or .ubj. feint opens no pickle, since that "
            "would run code."
        )
    try:
        if library == "CatBoost":
            return _catboost(path, content)
        return (_lightgbm if library == "LightGBM" else _xgboost)(content)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except ModuleNotFoundError:
        raise InputError(
            f"Opening {path} needs {library}. Install it with: pip install {library.lower()}"
        ) from None
    except Exception as error:  # each library has its own
        cause = (str(error).splitlines() or [""])[0][:200].rstrip(".")
        raise InputError(
            f"{path} is damaged, or is not a model file of {library} ({cause}). Write it again "
            "with the booster's save_model."
        ) from error


def _lightgbm(content: bytes) -> Any:
    import lightgbm

    lines = content.decode().splitlines()
    check_lightgbm(lines)
    # Given the trees' sizes, LightGBM parses them on threads, where an error ends the process.
    kept = (line for line in lines if not line.startswith("tree_sizes="))
    return BoosterClassifier(lightgbm.Booster(model_str="\n".join(kept) + "\n"))


def _xgboost(content: bytes) -> Any:
    import xgboost

    check_xgboost(content)
    with warnings.catch_warnings(action="ignore"):  # about the version that wrote the file
        booster = xgboost.Booster(model_file=bytearray(content))
    # A file keeps the trees past an early stop, which XGBClassifier then leaves out.
    best = getattr(booster, "best_iteration", None)
    require(best is None or 0 <= best < booster.num_boosted_rounds(), "best_iteration")
    return BoosterClassifier(booster, best)


def _catboost(path: str | os.PathLike[str], content: bytes) -> Any:
    import catboost

    model = catboost.CatBoostClassifier()
    if content.startswith(b"{"):
        model.load_model(os.fspath(path), format="json")
    else:
        model.load_model(blob=content)
    loss = model.get_all_params().get("loss_function", "").partition(":")[0]
    if len(model.classes_) != 2 and loss != "CrossEntropy":
        raise InputError(
            f"The model's loss is {loss!r}, but feint needs a classifier of two classes. Train "
            "it with 'Logloss'."
        )
    return model
