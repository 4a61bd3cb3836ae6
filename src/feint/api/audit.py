"""The public function that audits a model."""

from typing import Any

import numpy as np
import polars as pl

from feint.api.classifier import DeletionRobustClassifier, fitted_classifier
from feint.api.own_model import threshold_of
from feint.api.policy import InspectionPolicy, fitted_policy, game_for
from feint.core.errors import InputError, warn
from feint.data import inputs, targets
from feint.evaluation.classifier_audit import LabelledRows, audit_classifier
from feint.evaluation.classifier_figures import ClassifierFigures
from feint.evaluation.figures import PolicyFigures
from feint.evaluation.policy_audit import audit_policy
from feint.evaluation.tables import Segments
from feint.evaluation.threat_audit import OtherPolicy
from feint.game.game import Game
from feint.inspection.fitted import FittedPolicy
from feint.inspection.own_threshold import OwnThreshold
from feint.inspection.settings import RowValues, as_traffic
from feint.report.audit import Audit
from feint.report.classifier_wording import deletions_in_words
from feint.report.threat_wording import described
from feint.report.wording import overlaps


def audit(
    model: Any,
    X: Any,
    y: Any,
    *,
    threat: Any = None,
    by: Any = None,
    against: Any = None,
    deletions: float | None = None,
    sample_weight: Any = None,
    traffic: Any = None,
    attack_value: Any = None,
    false_alarm_cost: Any = None,
    cut: float | None = None,
    budget: float | None = None,
    pos_label: Any = None,
) -> Audit:
    """Every figure of `feint audit`, with its plots and its page. Use rows that the fit never saw.

    Parameters
    ----------
    model
        A fitted `InspectionPolicy` or `DeletionRobustClassifier`, or your own fitted model.
    threat
        A `Threat`, or a list of them. None means each fitted threat.
    by
        A column's name, or a value for each row. The table is repeated for each of its values.
    against
        Another model of the same kind, to measure on the same rows against the same attacker.
    deletions
        For a hardened model, N, if not the fitted one.
    cut, budget
        For your own model, either: the cut from which its rows are inspected, or the share of rows
        that its top scores get. A cut between 0 and 1 is a probability, if the model gives one.

    The other arguments are as in `evaluate`.
    """
    values = RowValues(sample_weight, attack_value, false_alarm_cost)
    figures: PolicyFigures | ClassifierFigures
    own_model = cut is not None or budget is not None
    if pos_label is not None and not own_model:
        raise InputError("pos_label is for your own model. feint's keep the one of their fit.")
    if isinstance(model, DeletionRobustClassifier) and not own_model:
        if any(given is not None for given in (threat, traffic, *values[1:])):
            raise InputError("A hardened model takes deletions, and no threat, traffic or values.")
        figures = _of_classifier(model, X, y, by, against, deletions, sample_weight)
    elif deletions is not None:
        raise InputError("deletions is for a hardened model. Any other takes threat.")
    elif own_model:
        own = threshold_of(model, X, y, threat, values, traffic, cut, budget, pos_label)
        figures = _of_rule(own, own.games, X, by, against, traffic)
    elif not isinstance(model, InspectionPolicy):
        raise InputError(
            f"A {type(model).__name__} is no InspectionPolicy. To audit your own model as it is "
            "used today, give cut= or budget=, as in budget=0.05."
        )
    else:
        games = _games(model, X, y, threat, values, traffic)
        figures = _of_rule(fitted_policy(model), games, X, by, against, traffic)
    figures["warnings"] = overlaps(figures)
    for message in figures["warnings"]:
        warn(message)
    return Audit(figures)


def _games(
    policy: InspectionPolicy, X: Any, y: Any, threat: Any, values: RowValues, traffic: Any
) -> list[Game]:
    fitted = fitted_policy(policy)
    chosen = fitted.settings.threats if threat is None else threat
    threats = list(chosen) if isinstance(chosen, list | tuple) else [chosen]
    if not threats:
        raise InputError("threat is an empty list. Give at least one feint.Threat.")
    game = game_for(policy, X, y, values, threats[0], traffic)
    return [game, *(game.facing(fitted.moves(own, game.rows)) for own in threats[1:])]


def _of_rule(
    audited: FittedPolicy | OwnThreshold,
    games: list[Game],
    X: Any,
    by: Any,
    against: Any,
    traffic: Any,
) -> PolicyFigures:
    count, other = games[0].rows.shape[0], None
    if against is not None:
        schema = (theirs := fitted_policy(against)).rule.schema
        other = OtherPolicy(theirs, schema.rows(X), as_traffic(traffic, schema))
    segments = _segments(by, X, count)
    figures = audit_policy(audited, [{}] * len(games), games, np.arange(count), segments, other)
    return described(figures, games)


def _of_classifier(
    model: Any, X: Any, y: Any, by: Any, against: Any, deletions: float | None, weight: Any
) -> ClassifierFigures:
    if not isinstance(against, DeletionRobustClassifier | None):
        raise InputError("A hardened model can be audited only against another hardened model.")
    fitted, other = fitted_classifier(model), None
    rows, positive = fitted.linear.schema.rows(X), fitted.linear.positive
    count = rows.shape[0]
    if model.pos_label is None:
        positive = targets.positive_index(fitted.classes, None)
    malicious = targets.malicious_rows(targets.as_labels(y, count), fitted.classes, positive) == 1
    sample = LabelledRows(rows, malicious, targets.as_weights(weight, count), np.arange(count))
    if against is not None:
        other = fitted_classifier(against), fitted_classifier(against).linear.schema.rows(X)
    figures, held = audit_classifier(
        fitted, None, sample, deletions, _segments(by, X, count), other
    )
    figures["threats"][0]["description"] = deletions_in_words(held.threat)
    return figures


def _segments(by: Any, X: Any, count: int) -> Segments | None:
    if by is None:
        return None
    if isinstance(by, str):
        if not inputs.is_frame(X):
            raise InputError(f"by names {by!r}, but X has no column names. Give a value each.")
        inputs.positions(inputs.column_names(X) or (), [by])
        by = X[by]
    cells = np.asarray(by, dtype=object)
    if cells.shape != (count,):
        raise InputError(f"by has shape {cells.shape}, but X has {count:,} rows.")
    texts = np.where(inputs.missing_objects(cells), "", cells.astype(str))
    return Segments(str(getattr(by, "name", None) or "segment"), pl.Series(texts))
