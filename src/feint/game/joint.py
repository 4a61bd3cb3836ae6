"""Changes to several columns at one cost: a threat's moves, and one-hot groups."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
import scipy.sparse as sp

from feint.core.errors import InputError, suggestion, warn
from feint.core.types import Bools, Floats, Ints, Rows
from feint.data.cells import UNSEEN, as_categories, codes
from feint.data.decimals import FINE, decimals_of
from feint.data.edits import Edits
from feint.data.observed import Observed, OneHot, distinct_rows, row_keys
from feint.data.one_hot import one_hot_groups
from feint.data.schema import Kind, Schema, Selector
from feint.game.threat import Move, Threat

_MOST_CELLS_KEPT = 2_000_000


@dataclass(frozen=True, eq=False)
class JointMove:
    """Its `columns` take the cells of any one row of `outcomes`."""

    name: str
    cost: float
    columns: Ints  # ascending
    outcomes: Rows
    one_hot: bool = False  # whether it is a one-hot group's change of category

    def outcome_of(self, rows: Rows) -> Ints:
        """Which of the outcomes each row has, or −1."""
        return np.array([self._places.get(key, -1) for key in row_keys(rows[:, self.columns])], int)

    def edits(self, rows: Rows, which: Ints, outcome: Ints) -> Edits:
        """The changes that give row `which[k]` the `outcome[k]`, as those of a row k."""
        old, new = rows[which][:, self.columns].tocsr(), self.outcomes[outcome]
        row, place = (old != new).nonzero()
        if not len(row):
            return Edits.joined([])
        values = new[row, place]
        changed = ~(np.isnan(values) & np.isnan(old[row, place]))
        return Edits(row.astype(np.int64), self.columns[place], values).take(changed)

    @cached_property
    def _places(self) -> dict[bytes, int]:
        return {key: place for place, key in enumerate(row_keys(self.outcomes))}


def overlaps(joint: Sequence[JointMove]) -> Bools:
    """Whether each two moves share a column. Each does with itself."""
    named = [set(move.columns.tolist()) for move in joint]
    shared = [not one.isdisjoint(other) for one in named for other in named]
    return np.array(shared, bool).reshape(len(joint), len(joint))


def selector_of(schema: Schema) -> Selector:
    return Selector(schema.inputs, schema.input_width, schema.left_out, schema.texts)


def with_observed(schema: Schema, rows: Rows, threats: Sequence[Threat] = ()) -> Schema:
    """The schema, with what attackers need to know of the fit's rows."""
    decimals = np.zeros(schema.input_width, np.int32)
    if len(numbers := np.flatnonzero(schema.kinds == Kind.NUMBER)):
        decimals[numbers] = decimals_of(schema, rows, numbers, FINE)
    observed = Observed(one_hot_groups(schema, rows), decimals)
    grouped = replace(schema, observed=observed)
    copied = {named_columns(move, grouped)[1] for threat in threats for move in threat.moves}
    combinations = {own: distinct_rows(rows[:, list(own)]) for own in sorted(copied) if own}
    kept = rows if rows.nnz <= _MOST_CELLS_KEPT else None
    return replace(schema, observed=replace(observed, combinations=combinations, rows=kept))


def named_columns(move: Move, schema: Schema) -> tuple[dict[int, float], tuple[int, ...]]:
    """The cells that the move sets, and the columns that it copies, with their one-hot groups."""
    selector, own = selector_of(schema), f"The move {move.name!r}"

    def find(key: str | int) -> list[int]:
        found = selector.find(key, own)
        if any(schema.text_of(j) is not None or schema.kinds[j] == Kind.TEXT for j in found):
            raise InputError(f"{own} names the text {key!r}, which changes only word by word.")
        return found

    values = {
        j: _as_cell(own, schema, j, move.set[key])
        for key in sorted(move.set, key=selector.precedence)
        for j in find(key)
    }
    copied = {j for key in move.columns for j in find(key)}
    for group in schema.observed.one_hot:
        if copied.intersection(group.columns):
            copied.update(group.columns)
    if both := copied.intersection(values):
        name = schema.name(min(both))
        raise InputError(f"{own} both sets and copies column {name!r}. Choose one.")
    return values, tuple(sorted(copied))


def resolve_move(move: Move, schema: Schema, at_hand: Rows | None) -> JointMove | None:
    """None if the model left out all its columns."""
    values, copied = named_columns(move, schema)
    parts = [(copied, _combinations(move, copied, schema, at_hand))] if copied else []
    for group in schema.observed.one_hot:
        if fixed := {k: values.pop(j) for k, j in enumerate(group.columns) if j in values}:
            categories = _categories(group)
            agree = (categories[:, list(fixed)].toarray() == list(fixed.values())).all(axis=1)
            if not agree.any():
                raise InputError(
                    f"The move {move.name!r} sets the one-hot columns of {group.name!r} to no "
                    "single category. Set one of them to 1."
                )
            parts.append((group.columns, categories[agree]))
    if values:
        parts.append((tuple(values), sp.csr_array(np.array([list(values.values())]))))
    if not parts:
        return None
    choices = np.indices([own.shape[0] for _, own in parts]).reshape(len(parts), -1)
    outcomes = sp.hstack([own[k] for (_, own), k in zip(parts, choices, strict=True)], "csr")
    columns = np.concatenate([own for own, _ in parts])
    order = np.argsort(columns)
    return JointMove(move.name, move.cost, columns[order], outcomes[:, order].sorted_indices())


def change_of_category(group: OneHot, cost: float) -> JointMove:
    return JointMove(group.name, cost, np.array(group.columns), _categories(group), True)


def _categories(group: OneHot) -> Rows:
    size = len(group.columns)
    return sp.eye_array(size + (not group.complete), size, format="csr")


def _combinations(move: Move, copied: tuple[int, ...], schema: Schema, rows: Rows | None) -> Rows:
    observed = schema.observed
    if copied in observed.combinations:
        return observed.combinations[copied]
    for columns, kept in observed.combinations.items():
        if set(copied) <= set(columns):
            return distinct_rows(kept[:, np.searchsorted(columns, copied)])
    if observed.rows is not None:
        return distinct_rows(observed.rows[:, list(copied)])
    lack = f"The move {move.name!r} copies columns from a row of the fit, which the model lacks"
    if rows is not None and (coded := [j for j in copied if j in schema.labels]):
        rows = rows[~(rows[:, coded].toarray() < 0).any(axis=1)]  # no edit can spell a new category
    if rows is None or not rows.shape[0]:
        raise InputError(f"{lack}. Fit the policy with this move in its threat.")
    warn(f"{lack}, so it copies from the rows given here. To avoid that, fit with this move.")
    return distinct_rows(rows[:, list(copied)])


def _as_cell(owner: str, schema: Schema, column: int, value: str | float | None) -> float:
    said = f"{owner} sets {schema.name(column)!r} to {value!r}"
    if value is None:
        return np.nan
    if column in schema.labels:
        spelt = str(value) if type(value) is int else value  # which may be too long for a series
        labels, cell = schema.labels[column], as_categories(pl.Series([spelt]), column)
        code: Floats = codes(cell, labels, schema.lenient)
        if code[0] == UNSEEN:
            raise InputError(f"{said}, which the fit never saw. {suggestion(str(value), labels)}")
        return float(code[0])
    if isinstance(value, str):
        raise InputError(f"{said}, but that column holds numbers.")
    if schema.kinds[column] == Kind.FLAG and value not in (0, 1):
        raise InputError(f"{said}, but that column is a flag, which is 0 or 1.")
    return float(value)
