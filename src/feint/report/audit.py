"""The public function that audits a model."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from feint.columns import inputs
from feint.core.errors import InputError, warn
from feint.evaluation.policy_audit import Other, audit_policy
from feint.evaluation.records import Figures
from feint.evaluation.segments import Segments
from feint.inspection.arguments import RowValues, as_traffic
from feint.inspection.fitted import Fitted
from feint.inspection.policy import fitted_of
from feint.inspection.rule import Trial
from feint.report import phrases, summary
from feint.report.plots import Audit


def audit(
    model: Any,
    X: Any,
    y: Any,
    *,
    threat: Any = None,
    by: Any = None,
    against: Any = None,
    sample_weight: Any = None,
    traffic: Any = None,
    attack_value: Any = None,
    false_alarm_cost: Any = None,
) -> Audit:
    """Every figure of `feint audit`, with its plots and its page. Use rows that the fit never saw.

    Parameters
    ----------
    model
        A fitted `InspectionPolicy`.
    threat
        A `Threat`, or a list of them. None means each fitted threat.
    by
        A column's name, or a value for each row. The table is repeated for each of its values.
    against
        Another fitted policy, to measure on the same rows against the same attacker.

    The other arguments are as in `evaluate`.
    """
    fitted, values = fitted_of(model), RowValues(sample_weight, attack_value, false_alarm_cost)
    chosen = fitted.settings.threats if threat is None else threat
    threats = list(chosen) if isinstance(chosen, list | tuple) else [chosen]
    if not threats:
        raise InputError("threat is an empty list. Give at least one feint.Threat.")
    trial = fitted.trial(X, y, values, traffic, threats[0], model.n_jobs)
    trials = [replace(trial, moves=fitted.moves(own)) for own in threats]
    count, other = trial.rows.shape[0], None
    if against is not None:
        schema = (theirs := fitted_of(against)).rule.schema
        other = Other(theirs, schema.rows(X), as_traffic(traffic, schema))
    figures = audit_policy(
        fitted, [{}] * len(trials), trials, np.arange(count), _segments(by, X, count), other
    )
    figures = described(figures, fitted, trials)
    figures["warnings"] = summary.overlaps(figures)
    for message in figures["warnings"]:
        warn(message)
    return Audit(figures)


def described(figures: Figures, fitted: Fitted, trials: list[Trial]) -> Figures:
    """With each threat in words, and the first one's table at the top."""
    for study, trial in zip(figures["threats"], trials, strict=True):
        study["description"] = phrases.threat(trial.moves, fitted.rule.schema)
        study["mutable_columns"] = phrases.mutable_columns(trial.moves, fitted.rule.schema)
    first = figures["threats"][0]
    return {key: first[key] for key in ("threat", "mutable_columns", "results")} | figures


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
