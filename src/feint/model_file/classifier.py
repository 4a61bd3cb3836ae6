"""The stored form of a deletion-robust classifier, and of the SVM that `feint harden` keeps."""

from collections.abc import Mapping
from numbers import Integral

import numpy as np

from feint.core.errors import require
from feint.deletion.features import Features, threat_for
from feint.deletion.fitted import ClassifierSettings, FittedClassifier, LinearRule
from feint.game.deletion import Hyperplane
from feint.model_file import common
from feint.model_file.common import CommandLine
from feint.model_file.container import State, array


def classifier_state(model: FittedClassifier, command_line: CommandLine | None) -> State:
    linear = model.linear
    state = {
        "kind": "deletion_robust_classifier",
        "settings": _settings_state(model.settings),
        "model": {
            "schema": common.schema_state(linear.schema),
            "scale": linear.features.scale,
            **_plane_state(linear.plane),
            "positive": linear.positive,
            "values": linear.values,
            "deletions": linear.threat.deletions,
            "noise": linear.threat.noise,
            "attacked": linear.threat.attacked,
        },
        "classes": model.classes,
        "solver": model.solver,
        "passes": model.passes,
        "rows": model.rows,
        "certificate": common.certificate_state(model.certificate),
        "profile": common.histogram_state(model.histogram),
        "seen": common.row_hashes_state(model.seen),
    }
    if command_line is not None:
        assert command_line.svm is not None
        options = common.table_options_state(command_line.table_options)
        state["command_line"] = {"reading": options, "svm": _plane_state(command_line.svm)}
    return state


def read_classifier(state: State) -> tuple[FittedClassifier, CommandLine | None]:
    classes, rows = state["classes"], float(state["rows"])
    require(type(classes) is list and len(classes) == 2 and classes[0] < classes[1], "classes")
    require(0 < rows < 2**60, "rows")
    certificate = common.read_certificate(state["certificate"])
    require(0 <= certificate.lower <= certificate.upper < np.inf, "certificate")
    model = FittedClassifier(
        _read_settings(state["settings"]),
        _read_linear(state["model"]),
        classes,
        str(state["solver"]),
        int(state["passes"]),
        rows,
        certificate,
        common.read_histogram(state["profile"]),
        common.read_row_hashes(state["seen"]),
    )
    if (kept := state.get("command_line")) is None:
        return model, None
    svm = _read_plane(kept["svm"], model.linear.features)
    return model, CommandLine(common.read_table_options(kept["reading"]), svm=svm)


def _read_linear(state: State) -> LinearRule:
    schema, positive = common.read_schema(state["schema"]), state["positive"]
    scale = None if state["scale"] is None else array(state, "scale", np.float64, schema.width)
    require(scale is None or (np.isfinite(scale) & (scale > 0)).all(), "scale")
    require(type(positive) is int and positive in (0, 1), "positive")
    features, values = Features(schema, scale), array(state, "values", np.float64, schema.width)
    require((np.isfinite(values) & (values >= 0)).all(), "values")
    threat = threat_for(features, values, state["deletions"], state["noise"], state["attacked"])
    return LinearRule(features, _read_plane(state, features), positive, values, threat)


def _plane_state(plane: Hyperplane) -> State:
    return {"weights": plane.weights, "intercept": plane.intercept}


def _read_plane(state: State, features: Features) -> Hyperplane:
    weights = array(state, "weights", np.float64, len(features.column))
    plane = Hyperplane(weights, float(state["intercept"]))
    require(np.isfinite(plane.weights).all() and np.isfinite(plane.intercept), "weights")
    return plane


def _settings_state(settings: ClassifierSettings) -> State:
    values, seed = settings.feature_values, settings.random_state
    listed = not isinstance(values, str | Mapping | None)
    return {
        "deletions": settings.deletions,
        "feature_values": np.asarray(values, dtype=np.float64)
        if listed
        else common.as_pairs(values),
        "noise": settings.noise,
        "attacked": settings.attacked,
        "C": settings.C,
        "gamma": settings.gamma,
        "tol": settings.tol,
        "scale": settings.scale,
        "solver": settings.solver,
        "max_passes": settings.max_passes,
        "step": settings.step,
        "columns": common.as_pairs(settings.columns),
        "pos_label": settings.pos_label,
        "random_state": seed if isinstance(seed, Integral) else None,
    }


def _read_settings(state: State) -> ClassifierSettings:
    return ClassifierSettings(
        deletions=state["deletions"],
        feature_values=common.from_pairs(state["feature_values"]),
        noise=state["noise"],
        attacked=state["attacked"],
        C=state["C"],
        gamma=state["gamma"],
        tol=state["tol"],
        scale=state["scale"],
        solver=state["solver"],
        max_passes=state["max_passes"],
        step=state["step"],
        columns=common.from_pairs(state["columns"]),
        pos_label=state["pos_label"],
        random_state=state["random_state"],
    )
