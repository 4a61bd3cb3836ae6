"""Which inputs LightGBM and XGBoost turn into codes themselves, and by which categories."""

import json
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from feint.core.errors import InputError
from feint.core.types import Floats
from feint.data.schema import Schema
from feint.scores.trees.file_checks import xgboost_trees

_XGBOOST_TYPES = dict(enumerate(["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"], 9))


def lightgbm_categories(booster: Any, schema: Schema | None) -> dict[int, Sequence[Any]]:
    """LightGBM lists the categories of a frame's columns in order, but not which columns they were.

    Each list goes to the column that has most evidence for it. Without the user's columns, only
    the model gives evidence, and where that leaves a choice there is no answer.
    """
    known = booster.pandas_categorical or []
    if not known:
        return {}
    columns = _best_rising_choice(_evidence(booster, known, schema))
    if columns is not None:
        return dict(zip(columns, known, strict=True))
    if schema is None or schema.names is None:
        return {}
    raise InputError(
        f"The LightGBM model was fitted to {len(known)} columns of categories, and feint cannot "
        "tell which they are. Give a frame in which just those have the type 'category', or name "
        "them with --category."
    )


def _evidence(booster: Any, known: list[list[Any]], schema: Schema | None) -> Floats:
    """For each list and input, how well they agree. It is −∞ where the list cannot be its own."""
    seen = booster.dump_model(1)["feature_infos"]  # which leaves out the constant inputs
    ranges = [seen.get(name, {}) for name in booster.feature_name()]
    low, high = (
        np.array([own.get(end, 0) for own in ranges]) for end in ("min_value", "max_value")
    )
    declared = booster.params.get("categorical_column", booster.params.get("categorical_feature"))
    as_sets = np.array([bool(own.get("values")) for own in ranges])
    as_sets[[j for j in declared or () if isinstance(j, int)]] = True
    coded = (low >= np.where(as_sets, -1, 0)) & (low % 1 == 0) & (high % 1 == 0)
    sizes = np.array([[len(own)] for own in known])
    # An ordered category is coded too, but split as a number.
    evidence = np.where(coded & (high < sizes), 2.0 * as_sets + (high == sizes - 1), -np.inf)
    if schema is not None and schema.width == len(ranges):
        evidence[:, list(schema.categories)] += 0.5
        for own, values in zip(evidence, known, strict=True):
            texts = {value for value in values if isinstance(value, str)}
            for j, labels in schema.labels.items():
                own[j] += 4 + 4 * (not texts.isdisjoint(labels)) if texts else 0
            if not texts:
                own += 4 * (np.isin(schema.low, values) & np.isin(schema.high, values))
    return evidence


def _best_rising_choice(gains: Floats) -> list[int] | None:
    """A column for each row, from left to right, with the greatest sum; None if two have it."""

    def leftmost(gains: Floats) -> list[int] | None:
        totals = gains.copy()
        for row in range(1, len(totals)):
            totals[row] += np.append(-np.inf, np.maximum.accumulate(totals[row - 1])[:-1])
        if np.isneginf(totals[-1]).all():
            return None
        chosen = [totals.shape[1]]
        for own in totals[::-1]:
            chosen.append(int(own[: chosen[-1]].argmax()))
        return chosen[:0:-1]

    left, right = leftmost(gains), leftmost(gains[::-1, ::-1])
    mirrored = [gains.shape[1] - 1 - column for column in reversed(right or [])]
    return left if left == mirrored else None


def xgboost_categories(booster: Any, schema: Schema | None) -> dict[int, Sequence[Any]]:
    """Numbers keep their type, on which XGBoost insists."""
    if "c" not in (booster.feature_types or ()):
        return {}
    stored = xgboost_trees(json.loads(booster.save_raw("json"))).get("cats", {}).get("enc", [])
    found: dict[int, Sequence[Any]] = {}
    for j, entry in enumerate(stored):
        ends, values = entry.get("offsets"), entry["values"]
        if not values:
            continue
        if ends is None:
            found[j] = list(np.array(values).astype(_XGBOOST_TYPES.get(entry.get("type"), "i8")))
        elif (text := bytes(byte % 256 for byte in values)).isascii():
            found[j] = [text[first:stop].decode() for first, stop in pairwise(ends)]
        elif schema is not None and j in schema.labels:
            # XGBoost 3.2 counts characters but cuts bytes, so such names can only be recognized.
            found[j] = labels = schema.labels[j]
            spelled = [label.encode() for label in labels]
            lengths = [list(accumulate(map(len, own), initial=0)) for own in (labels, spelled)]
            if ends not in lengths or not b"".join(spelled).startswith(text):
                raise InputError(
                    f"XGBoost garbles category names outside ASCII, and those of column "
                    f"{schema.name(j)!r} cannot be recovered. Encode it in a pipeline instead."
                )
    return found
