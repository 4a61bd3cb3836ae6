"""What a model's score is made of, and where the two classes stand on it."""

import numpy as np

from feint.core.types import Floats, Ints, Rows
from feint.data.rows import chunk
from feint.data.schema import KINDS, Kind
from feint.evaluation.figures import ColumnWeights, ScoreFigures
from feint.game.game import LossWeights
from feint.scores.additive import AdditiveScore
from feint.scores.rule import Curve, Rule, StepRule

_BINS = 48
_COLUMNS = 15
_CATEGORIES = 12
_ROWS = 5000  # enough to rank columns
_TAIL = 0.002  # of the rows at each end, which would otherwise set the scale


def score_histogram(rule: Rule, scores: Floats, weights: LossWeights) -> ScoreFigures:
    """Each class's share in each bin, and the curve. The end bins take in the tails."""
    curve = rule.curve if isinstance(rule, StepRule) else None
    ends = np.quantile(scores, [_TAIL, 1 - _TAIL])
    if curve is not None:
        ends = np.append(ends, curve.thresholds.clip(scores.min(), scores.max()))
    margin = np.ptp(ends) / _BINS if np.ptp(ends) > 1e-9 * (1 + np.abs(ends).max()) else 0.5
    edges = np.linspace(ends.min() - margin, ends.max() + margin, _BINS + 1)
    bins = np.searchsorted(edges[1:-1], scores, "right")
    benign, malicious = (
        np.bincount(bins, mass, _BINS) / (mass.sum() or 1.0)
        for mass in (weights.benign, weights.attacks)
    )
    return {
        "edges": edges.tolist(),
        "benign": benign.tolist(),
        "malicious": malicious.tolist(),
        "thresholds": None if curve is None else curve.thresholds.tolist(),
        "heights": None if curve is None else curve.heights.tolist(),
        "actions": None if curve is None else _by_action(curve),
    }


def _by_action(curve: Curve) -> dict[str, list[float]] | None:
    if curve.split is None:
        return None
    return {
        own.name: steps for own, steps in zip(curve.actions, curve.split.T.tolist(), strict=True)
    }


def leading_columns(score: AdditiveScore, rows: Rows) -> list[ColumnWeights]:
    """The columns whose terms vary most over the rows. A weight is a term less their mean."""
    levels, schema = score.levels, score.schema
    rows = rows[:: -(-rows.shape[0] // _ROWS)]
    count = rows.shape[0]
    _, columns, values = chunk(rows, 0, count)
    terms = score.terms(columns, values)
    mean, square = (np.bincount(columns, terms**k, schema.width) / count for k in (1, 2))
    spread = np.sqrt(np.maximum(square - mean**2, 0))
    seen = np.bincount(levels.of(columns, values), minlength=levels.count)
    seen[levels.of_zero] += count - np.bincount(columns, minlength=schema.width)

    found: list[ColumnWeights] = []
    for j in np.argsort(-spread, kind="stable")[: min(_COLUMNS, np.sum(spread > 1e-9))].tolist():
        own = np.arange(levels.start[j], levels.start[j + 1])
        own = own[levels.reachable[own]]
        if schema.kinds[j] == Kind.CATEGORY:
            own = own[np.argsort(-seen[own], kind="stable")[:_CATEGORIES]]
            own = own[np.argsort(score.level_terms[own], kind="stable")]
        first = own
        if schema.kinds[j] == Kind.NUMBER and score.polynomial is None:
            # Neighbouring bins of one weight, as at the sides of the box, are shown as one.
            alike = np.abs(np.diff(score.level_terms[own])) < 1e-9
            parts = ~(alike & ~np.isnan(levels.typical[own[1:]]))
            first, own = own[np.append(True, parts)], own[np.append(parts, True)]
        whole = bool((np.nan_to_num(values[columns == j]) % 1 == 0).all())
        weights = (score.level_terms[own] - mean[j]).tolist()
        names = _level_names(score, j, first, own, whole)
        found.append(
            {
                "column": schema.name(j),
                "kind": next(name for name, kind in KINDS.items() if kind == schema.kinds[j]),
                "spread": float(spread[j]),
                "levels": [{"level": n, "weight": w} for n, w in zip(names, weights, strict=True)],
            }
        )
    return found


def _level_names(score: AdditiveScore, j: int, first: Ints, last: Ints, whole: bool) -> list[str]:
    levels, schema = score.levels, score.schema

    def name(start: int, level: int) -> str:
        value = levels.typical[level]
        if np.isnan(value):
            return "missing"
        if j in schema.labels:
            return schema.labels[j][int(value)]
        if schema.kinds[j] == Kind.FLAG:
            return ("no", "yes", "absent", "present")[int(value) + 2 * bool(schema.text_of(j))]
        if schema.kinds[j] == Kind.CATEGORY:
            return f"{value:.15g}"
        if score.polynomial is not None:
            return _number(value)
        low = -np.inf if start == levels.start[j] else levels.top[start - 1]
        return _bin(low, levels.top[level], schema.low[j], schema.high[j], whole and value % 1 == 0)

    return list(map(name, first.tolist(), last.tolist()))


def _bin(above: float, top: float, least: float, most: float, whole: bool) -> str:
    first = max(np.floor(above) + 1 if whole else above, least)
    last = min(np.floor(top) if whole else top, most)
    ends = _number(first), _number(last)
    if not whole and above == 0:
        return f"over 0 to {ends[1]}"
    return ends[0] if ends[0] == ends[1] else " to ".join(ends)


def _number(value: float) -> str:
    if abs(value) < 1e-300:  # the cut just under a zero
        return "0"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.3g}"
