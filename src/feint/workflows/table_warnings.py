"""Warnings about tables that would give a misleading policy."""

import re
from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata

from feint.core.errors import warn
from feint.core.types import Floats, Rows
from feint.data.schema import Kind, Schema

_ENOUGH_ROWS = 50  # fewer can look like anything by chance
_FEWEST_OF_A_CLASS = 20
_GIVEAWAY_AUC, _REVERSED_AUC = 0.995, 0.4
_ID_NAME = re.compile(r"(^|[\W_])(?i:id|uuid|no|number|key)$|[a-z](Id|ID|Number)$")
_FAR_MORE = 3


def warn_of_columns(schema: Schema, rows: Rows, labels: Floats) -> None:
    _warn_of_rare_class(labels)
    labelled = ~np.isnan(labels)
    if labelled.sum() < _ENOUGH_ROWS:
        return
    by_column = rows[:, : schema.input_width].tocsc()
    for j in np.flatnonzero(schema.kinds[: schema.input_width] != Kind.TEXT).tolist():
        name, values = str(schema.name(j)), by_column[:, [j]].toarray().ravel()
        is_category = schema.kinds[j] == Kind.CATEGORY
        if _looks_like_text(schema.labels.get(j, ()), len(values)):
            warn(
                f"Column {name!r} looks like free text, but is read as categories. To learn "
                "from its words, name it with --text."
            )
        elif _looks_like_id(name, values[~np.isnan(values)], is_category):
            warn(
                f"Column {name!r} looks like an id: hardly a value repeats. A score that "
                "learns from it will not hold on new rows. Leave it out with --ignore."
            )
        elif _separation(values[labelled], labels[labelled], is_category) >= _GIVEAWAY_AUC:
            warn(
                f"Column {name!r} gives the label away almost alone. If it is not known before "
                "the review, leave it out with --ignore."
            )


def warn_of_base_rate(attack_share: float, budget: float) -> None:
    if attack_share > _FAR_MORE * budget:
        warn(
            f"{attack_share:.0%} of these rows are attacks, far more than the budget of "
            f"{100 * budget:g}%. If live traffic has fewer, give their share with --base-rate, or "
            "the policy will leave most of its budget unspent."
        )


def warn_of_reversal(scores: Floats, labels: Floats) -> None:
    if len(labels) >= _ENOUGH_ROWS and _auc(scores, labels) < _REVERSED_AUC:
        warn(
            "The model gives the benign rows the higher scores. Check that its class 1 is the "
            "malicious one, and that it was trained on these columns in this order."
        )


def _warn_of_rare_class(labels: Floats) -> None:
    for label, meaning in (1, "malicious"), (0, "benign"):
        if (count := int((labels == label).sum())) < _FEWEST_OF_A_CLASS:
            warn(
                f"Only {count} of the rows {'is' if count == 1 else 'are'} {meaning}. A model "
                f"learns little from so few {'attacks' if label else 'rows'}, and its held-out "
                "figures are mostly chance."
            )


def _looks_like_text(labels: Sequence[str], count: int) -> bool:
    """Many different cells, of several words each, or long where a script has no spaces."""
    wordy = sum(
        label.count(" ") >= 3 or (len(label) > 12 and not label.isascii()) for label in labels
    )
    return wordy > count / 4


def _looks_like_id(name: str, values: Floats, is_category: bool) -> bool:
    count, distinct = len(values), len(np.unique(values))
    if count < _ENOUGH_ROWS:
        return False
    if is_category:
        return distinct > count / 2
    if distinct < 0.98 * count or (values % 1).any():
        return False
    # Amounts in cents seldom repeat either, but are neither dense nor in order.
    in_order = abs(np.sign(np.diff(values)).mean()) > 0.9
    return bool(in_order or np.ptp(values) < 10 * count or _ID_NAME.search(name))


def _separation(values: Floats, labels: Floats, is_category: bool) -> float:
    """The AUC of one column, whichever way it points and wherever its missing cells rank."""
    if not is_category:
        ends = (-np.inf, np.inf) if np.isnan(values).any() else (0.0,)
        areas = [_auc(np.where(np.isnan(values), end, values), labels) for end in ends]
        return max(*areas, *(1 - area for area in areas))
    # A category's rate leaves the row itself out, or every rare one would look decisive.
    which = np.unique(values, return_inverse=True)[1]
    others, attacks = np.bincount(which)[which] - 1, np.bincount(which, labels)[which] - labels
    return _auc((attacks + labels.mean()) / (others + 1), labels)


def _auc(scores: Floats, labels: Floats) -> float:
    attacks = labels.sum()
    return float(
        (rankdata(scores) @ labels / attacks - (attacks + 1) / 2) / (len(labels) - attacks)
    )
