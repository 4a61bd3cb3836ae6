"""A user's own model under attack, as it is used today, on a labelled table."""

from pathlib import Path
from typing import Any

import numpy as np

from feint.core.errors import InputError
from feint.evaluation.policy_audit import audit_policy
from feint.evaluation.tables import Segments
from feint.evaluation.threat_audit import OtherPolicy
from feint.game.threat import Threat
from feint.inspection.fitted import FittedPolicy
from feint.inspection.own_threshold import own_threshold
from feint.inspection.settings import PolicySettings
from feint.io.options import FileOptions
from feint.io.tables import blaming, read_table
from feint.report.policy_wording import audit_paragraphs
from feint.report.threat_wording import described
from feint.workflows import table_warnings, user_model
from feint.workflows.audit import AuditResult, Request, audit_result
from feint.workflows.audit_reader import table_for
from feint.workflows.labelled import labelled_table
from feint.workflows.sample import model_columns


def audit_own_model(
    estimator: Any,
    path: Path,
    file_options: FileOptions,
    request: Request,
    cut: float | None,
    budget: float | None,
    base_rate: float | None,
) -> AuditResult:
    against = request.against.model if request.against else None
    if request.deletions is not None or not isinstance(against, FittedPolicy | None):
        raise InputError("Your own model takes --delta or --threat, and a policy as --against.")
    if not request.options.label:
        raise InputError("Your own model names no label column. Give it with --label.")
    theirs = against.rule.schema.inputs or () if against else ()
    wanted = [*request.options.columns, request.by, *user_model.names_used(estimator), *theirs]
    table = read_table(path, file_options, wanted)
    threats = request.threats.threats((Threat(),))
    settings = PolicySettings(budget=1.0, threat=threats, base_rate=base_rate)
    read = labelled_table(table, request.options, settings, request.threats.file, estimator)
    sample, known = read.sample, ~np.isnan(read.sample.labels)

    with blaming(table.name):
        X, y, values = read.arguments(sample)
        own = own_threshold(estimator, X, y, read.settings, values, sample.traffic, cut, budget)
        segments = other = None
        if request.by is not None:
            cells = table.spelling([request.by]).column(request.by)
            segments = Segments(request.by, cells.filter(known))
        if against is not None:
            schema, others = against.rule.schema, [read.options.label, read.options.weight]
            columns = model_columns(table_for(schema, table, path, file_options), schema, others)
            other = OtherPolicy(against, *sample.split(schema.rows(columns)))
        games, numbers = own.games, np.flatnonzero(known) + 1
        table_warnings.warn_of_reversal(own.rule.score(games[0].rows), games[0].weights.malicious)
        figures = audit_policy(
            own, [{}] * len(games), games, numbers, segments, other, request.detailed
        )
    figures = described(figures, games)
    return audit_result(figures, read.options.label, read.label_values, *audit_paragraphs(figures))
