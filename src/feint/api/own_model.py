"""A user's own model with its threshold, from the arguments of `evaluate` and `audit`."""

from typing import Any

from feint.api.policy import InspectionPolicy
from feint.core.errors import InputError
from feint.inspection.own_threshold import OwnThreshold, own_threshold
from feint.inspection.settings import PolicySettings, RowValues


def threshold_of(
    model: Any,
    X: Any,
    y: Any,
    threat: Any,
    values: RowValues,
    traffic: Any,
    cut: float | None,
    budget: float | None,
    pos_label: Any,
) -> OwnThreshold:
    if isinstance(model, InspectionPolicy):
        raise InputError(
            "cut and budget are for your own model. A policy keeps the budget that it was fitted "
            "to: for another, fit it again."
        )
    settings = PolicySettings(budget=1.0, threat=threat, pos_label=pos_label)
    return own_threshold(model, X, y, settings, values, traffic, cut, budget)
