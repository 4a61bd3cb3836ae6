"""A saved policy's decisions on a table."""

import polars as pl

from feint.columns.cells import as_text
from feint.core.draws import uniforms
from feint.core.errors import CellError, warn
from feint.files.tables import Table, blaming
from feint.scores.protocol import Decider
from feint.workflows.sample import model_columns, warn_of_unseen

_FORMULA = r"^[=+\-@\t\r]"
_NUMBER = r"^[+-]\d+(\.\d+)?$"


def decide_table(
    rule: Decider, table: Table, id_column: str | None, key: str | None
) -> pl.DataFrame:
    """The columns `id`, `score`, `probability` and `inspect`, in the rows' order."""
    table, count = table.spelling([id_column, *(rule.schema.names or ())]), table.frame.height
    with blaming(table.name):
        ids = None if id_column is None else _ids(table.column(id_column))
        features = model_columns(table, rule.schema, [id_column])
        rows = rule.schema.rows(features)
        scores = rule.score(rows)
    warn_of_unseen(features, rows, rule.schema)
    if ids is not None and key is None:
        warn("FEINT_KEY is not set, so the draws are fresh and another run will decide otherwise.")
    elif ids is not None and (repeats := count - ids.n_unique()):
        warn(f"Ids repeat in {repeats:,} of {count:,} rows. Rows with one id share one draw.")
    probability = rule.curve(scores)
    return pl.DataFrame(
        {
            "id": pl.int_range(1, count + 1, eager=True) if ids is None else _inert(ids),
            "score": scores,
            "probability": probability,
            "inspect": uniforms(count, ids, None if ids is None else key) < probability,
        }
    )


def _ids(cells: pl.Series) -> pl.Series:
    ids = as_text(cells, cells.name)
    if ids.has_nulls():
        raise CellError(ids.is_null().arg_true()[0], cells.name, "the id is empty. Fill it in.")
    return ids


def _inert(texts: pl.Series) -> pl.Series:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    risky = texts.str.contains(_FORMULA) & ~texts.str.contains(_NUMBER)
    return ("'" + texts).zip_with(risky, texts)
