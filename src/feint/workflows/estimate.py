"""A decision log and its verdicts, as estimates of what got through."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from feint.core.errors import CellError, InputError, listed, warn
from feint.core.types import Ints
from feint.data.cells import as_text
from feint.data.table_options import LabelValue, TableOptions
from feint.io.options import FileOptions
from feint.io.tables import Table, blaming, read_table
from feint.io.writing import as_typed
from feint.runtime.drift import Drift, drift
from feint.runtime.estimate import Estimate, estimate, pending_weights
from feint.runtime.log import DecisionLog
from feint.scores.histogram import ScoreHistogram
from feint.workflows.labels import read_labels
from feint.workflows.sample import row_values

_USUAL_LABELS = "label", "verdict", "malicious"
_OF_THE_QUEUE = "score", "probability", "inspect", "reasons"
_LATELY = timedelta(days=1)


@dataclass(frozen=True)
class VerdictTable:
    file: str
    label: str
    label_values: list[LabelValue]
    weighted: bool
    judged: pl.DataFrame  # id, label and size, once for each id that has a verdict
    others: pl.DataFrame  # the table's further columns, for the same rows

    def require_known(self, logged: pl.Series, log: Path) -> None:
        ids = self.judged["id"]
        unknown = ids.filter(~ids.is_in(logged.implode()))
        if unknown.is_empty():
            return
        message = (
            f"{len(unknown):,} of the {len(ids):,} ids in {self.file} are not in {log}: "
            f"{listed(unknown, 3)}. The log has ids such as {logged[0]!r}. Check --id, and that no "
            "spreadsheet has dropped their leading zeros or rounded them."
        )
        if len(unknown) == len(ids):
            raise InputError(message)
        warn(f"{message} Those verdicts are left out.")

    def beside(self, weighted: pl.DataFrame) -> pl.DataFrame:
        """The export, with the further columns, which may be the features to retrain on."""
        if clashes := [name for name in self.others.columns if name.lower() in weighted.columns]:
            raise InputError(
                f"--export writes a column {clashes[0].lower()!r} of its own. Rename the column "
                f"{clashes[0]!r} of {self.file}."
            )
        others = self.others.with_columns(map(as_typed, self.others.select(pl.col(pl.String))))
        rows = pl.DataFrame([self.judged["id"], *others])
        return weighted.join(rows, on="id", how="left", maintain_order="left")


def read_verdicts(
    path: Path, file_options: FileOptions, id_column: str, options: TableOptions
) -> VerdictTable:
    """An empty `options.label` stands for the column that can only be the label."""
    wanted = [id_column, options.label or None, options.weight]
    table = read_table(path, file_options, wanted).spelling(wanted)
    with blaming(table.name):
        ids = as_typed(as_text(table.column(id_column), id_column))
        options = replace(options, label=options.label or _label_column(table, wanted))
        labels, label_values = read_labels(table.column(options.label), options)
        sizes = row_values(table, options, labels).sample_weight
        rows = pl.DataFrame({"id": ids, "label": labels, "size": 1.0 if sizes is None else sizes})
        rows = rows.with_row_index("row").filter(~np.isnan(labels))
        _require_one_each(rows, id_column, options.label)
    rows = rows.filter(pl.col("id").is_first_distinct())
    spent = {id_column, options.label, options.weight, *_OF_THE_QUEUE}
    others = [cells.gather(rows["row"]) for cells in table.frame if cells.name not in spent]
    judged, weighted = rows.drop("row"), sizes is not None
    return VerdictTable(
        table.name, options.label, label_values, weighted, judged, pl.DataFrame(others)
    )


def _label_column(table: Table, taken: list[str | None]) -> str:
    spare = [name for name in table.frame.columns if name not in (*taken, *_OF_THE_QUEUE)]
    likely = [name for name in spare if name.casefold() in _USUAL_LABELS] or spare
    if not likely:
        raise InputError("There is no column of verdicts. Add one beside the ids.")
    if len(likely) > 1:
        raise InputError(f"Which of {listed(likely)} holds the verdicts? Name it with --label.")
    return likely[0]


def _require_one_each(rows: pl.DataFrame, id_column: str, label: str) -> None:
    for row in rows.filter(pl.col("id").is_null())["row"]:
        raise CellError(row, id_column, "the id of this verdict is empty. Fill it in.")
    for other in rows.filter(pl.col("label") != pl.first("label").over("id")).iter_rows(named=True):
        problem = f"the id {other['id']!r} has the opposite verdict in an earlier row. Keep one."
        raise CellError(other["row"], label, problem)


@dataclass(frozen=True)
class Watched:
    model: str
    period: str  # "all", or the "last day" of the log
    drift: Drift


@dataclass(frozen=True)
class EstimateResult:
    first: datetime
    last: datetime
    estimate: Estimate
    units: int
    rationed: int  # the events whose probability a capacity lowered
    watched: list[Watched]
    weighted: pl.DataFrame  # id, label and weight of each verdict that counts


def estimate_log(
    path: Path,
    verdicts: VerdictTable | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
) -> EstimateResult:
    """`verdicts` add to those in the log, and overrule them."""
    with DecisionLog(path, create=False) as log:
        events, histograms = log.frame(), log.histograms()
    if events.is_empty():
        raise InputError(f"The log {path} holds no decision yet.")
    events = events.with_columns(label=pl.col("verdict").cast(pl.Float64), size=1.0)
    if verdicts is not None:
        verdicts.require_known(events["id"], path)
        events = events.update(verdicts.judged, on="id")
    events = _within(events, since, until)
    # The log's unit is null where the id drove the draw.
    events = events.with_columns(draw=pl.coalesce("unit", "id").rank("dense") - 1)

    if stray := events.filter(~pl.col("inspect"))["label"].count():
        warn(
            f"{stray:,} of the verdicts are on events that were not drawn for inspection. Their "
            "chance of a review is unknown, so they are left out."
        )
    inspected = events.filter("inspect")
    chance, labels = inspected["probability"].to_numpy(), inspected["label"].to_numpy()
    sizes = inspected["size"].to_numpy()
    figures = estimate(
        events["probability"].to_numpy(),
        events["inspect"].to_numpy(),
        labels,
        _units(inspected),
        sizes if verdicts is not None and verdicts.weighted else None,
    )
    weights = pl.Series(sizes * pending_weights(chance, ~np.isnan(labels)) / chance)
    weighted = inspected.select("id", pl.col("label").cast(pl.Int8), weight=weights)
    return EstimateResult(
        *_span(events),
        estimate=figures,
        units=events["draw"].n_unique(),
        rationed=int((events["probability"] < events["policy_probability"]).sum()),
        watched=_watched(events, histograms),
        weighted=weighted.drop_nulls("label"),
    )


def _within(events: pl.DataFrame, since: datetime | None, until: datetime | None) -> pl.DataFrame:
    chosen = events.filter(pl.col("time") >= since) if since else events
    chosen = chosen.filter(pl.col("time") < until) if until else chosen
    if chosen.is_empty():
        first, last = _span(events)
        raise InputError(
            f"No decision falls within --since and --until. The log runs from {first:%F %T} to "
            f"{last:%F %T} UTC."
        )
    return chosen


def _span(events: pl.DataFrame) -> tuple[datetime, datetime]:
    return events.select(first=pl.min("time"), last=pl.max("time")).row(0)


def _units(events: pl.DataFrame) -> Ints:
    return events["draw"].cast(pl.Int64).to_numpy()


def _watched(events: pl.DataFrame, histograms: dict[str, ScoreHistogram | None]) -> list[Watched]:
    """Each model against its own fit. A long log would drown a new change, hence the last day."""
    found, lately = [], pl.col("time") > _span(events)[1] - _LATELY
    for (model,), own in events.group_by("model", maintain_order=True):
        if (histogram := histograms[model]) is None:
            warn(
                f"Model {model[:12]} keeps no record of its fit's scores, so drift cannot be seen."
            )
            continue
        periods = {"all": own}
        if 0 < (recent := own.filter(lately)).height < own.height:
            periods["last day"] = recent
        for period, rows in periods.items():
            scores, asked = rows["score"].to_numpy(), rows["policy_probability"].to_numpy()
            found.append(Watched(model, period, drift(histogram, scores, asked, _units(rows))))
    return found
