"""Columns and their values, as a reader would say them."""

import math

from feint.data.schema import Schema


def column_in_words(schema: Schema, column: int) -> str:
    name = schema.name(column)
    return name if isinstance(name, str) else f"column {name}"


def change_in_words(schema: Schema, column: int, old: float, new: float) -> str:
    text = schema.text_of(column)
    if text is not None:
        change = f"{'add' if new else 'drop'} {text.words[column - text.first]}"
        where = f" {'to' if new else 'from'} {column_in_words(schema, text.column)}"
        return change + where if len(schema.texts) > 1 else change
    digits = next((d for d in range(6, 17) if f"{old:.{d}g}" != f"{new:.{d}g}"), 17)
    before, after = (_value(schema, column, value, digits) for value in (old, new))
    return f"{column_in_words(schema, column)} {before} → {after}"


def _value(schema: Schema, column: int, value: float, digits: int) -> str:
    if math.isnan(value):
        return "(missing)"
    if column in schema.labels:
        return schema.labels[column][int(value)] if value >= 0 else "(unseen)"
    whole = len(f"{abs(value):.0f}")  # all of which are shown, rather than an exponent
    return f"{value:.{max(digits, min(whole + 2, 15))}g}"
