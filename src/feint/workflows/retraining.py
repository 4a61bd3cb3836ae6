"""The labelled events of a log, as a table to fit a new policy to."""

import polars as pl

from feint.core.errors import InputError, warn
from feint.io.writing import as_typed
from feint.runtime.detection import Detection, EventBlock
from feint.runtime.estimate import event_weights
from feint.workflows.estimate import EstimateResult
from feint.workflows.outcomes import OutcomeTable
from feint.workflows.verdicts import VerdictTable


def training_table(
    result: EstimateResult, verdicts: VerdictTable | None, outcomes: OutcomeTable | None
) -> pl.DataFrame:
    weighted = _weighted_labels(result.detection, result.labelled, result.ids)
    # A column of amounts stays a feature. One named "weight" is evidently a weight itself.
    own = verdicts.weight if verdicts and (verdicts.weight or "").lower() == "weight" else None
    if own:
        weighted = weighted.with_columns(pl.col("weight") * pl.col("own"))
    return _with_features(weighted.drop("own"), verdicts, outcomes, own)


def _weighted_labels(detection: Detection, events: EventBlock, ids: pl.Series) -> pl.DataFrame:
    """`weight` is how many events the row stands for, and `own` the user's weight of it."""
    weights, labelled = event_weights(detection, events), events.judged | events.attack
    if weightless := int((labelled & (weights == 0)).sum()):
        warn(
            f"{weightless:,} reported attacks have weight 0 in the export, since their chance of "
            "a report is not known. The verdicts stand for them."
        )
    if alone := int(((weights > 0) & (detection.chances(events).verdict == 0)).sum()):
        warn(
            f"{alone:,} attacks in the export had no chance of a verdict, so no honest event like "
            "them is there, and a fit would overrate them. Fit with --floor, and review what it "
            "draws."
        )
    columns = {"id": ids, "label": events.attack.astype("i1"), "weight": weights}
    return pl.DataFrame(columns | {"own": events.weight}).filter(labelled)


def _with_features(
    weighted: pl.DataFrame,
    verdicts: VerdictTable | None,
    outcomes: OutcomeTable | None,
    own: str | None,
) -> pl.DataFrame:
    """With the further columns of the tables, which may be the features to retrain on.

    A column that the outcomes have and the verdicts lack would give the label away.
    """
    parts = []
    if verdicts and verdicts.others.width:
        parts.append((verdicts.file, verdicts.ids, verdicts.others))
    if outcomes:
        names = [name for name in outcomes.others.columns if not parts or name in parts[0][2]]
        if names and (parts or not verdicts):
            parts.append((outcomes.file, outcomes.rows["id"], outcomes.others[:, names]))
    if not parts:
        return weighted
    for file, _, others in parts:
        for name in others.columns:
            if name.lower() in weighted.columns and name != own:
                raise InputError(
                    f"--export writes a column {name.lower()!r} of its own. Rename the column "
                    f"{name!r} of {file}."
                )
    tables = (
        pl.DataFrame([ids.alias("id"), *(cells for cells in others if cells.name != own)])
        for _, ids, others in parts
    )
    rows = pl.concat(tables, how="diagonal_relaxed").filter(pl.col("id").is_first_distinct())
    texts = (cells for cells in rows if cells.dtype == pl.String and cells.name != "id")
    rows = rows.with_columns(map(as_typed, texts))
    absent = weighted.filter(~pl.col("id").is_in(rows["id"].implode())).height
    if absent and rows.width > 1:
        warn(
            f"{absent:,} rows of the export have empty features, since no table has them. Give "
            "the whole queue as VERDICTS, or join the features to the export by id."
        )
    return weighted.join(rows, on="id", how="left", maintain_order="left")
