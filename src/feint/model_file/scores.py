"""The stored form of each kind of score, and of the rules over them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from feint.core.errors import require
from feint.core.types import Rows
from feint.data.levels import Levels
from feint.data.schema import Schema
from feint.inspection.score_choice import ScoreChoice
from feint.model_file.container import ModelNeededError, State, array
from feint.scores.additive import AdditiveScore
from feint.scores.boosted import BoostedScore
from feint.scores.gated import GatedScore
from feint.scores.parities import Parities, ParityRule
from feint.scores.rule import Curve, Rule, Score, StepRule, needs_model
from feint.scores.trees.score import TreeScore, first_children


def score_state(score: Score) -> State:
    kind = "estimator" if needs_model(score) and score.kind != "gated" else score.kind
    return {"kind": kind, **_SCORES[kind][0](score)}


def read_score(state: State, schema: Schema, estimator: Any = None) -> Score:
    """`estimator` is the user's model, for a score that a file cannot hold."""
    require(isinstance(state["kind"], str) and state["kind"] in _SCORES, "score")
    return _SCORES[state["kind"]][1](state, schema, estimator)


def rule_state(rule: Rule) -> State:
    if isinstance(rule, StepRule):
        return {"score": score_state(rule.score), "curve": curve_state(rule.curve)}
    assert isinstance(rule, ParityRule)
    parities = rule.parities
    sets = {"start": parities.start, "bits": parities.bits, "odd": parities.odd}
    stored = {"levels": _levels_state(parities.levels), **sets}
    return {"kind": "parity", "parities": stored, "alpha": rule.alpha}


def read_parity_rule(state: State, schema: Schema) -> ParityRule:
    require(state["kind"] == "parity", "rule")
    stored = state["parities"]
    levels = _read_levels(stored["levels"], schema)
    odd, bits = array(stored, "odd", np.bool_), array(stored, "bits", np.int32)
    start = array(stored, "start", np.int32, len(odd) + 1)
    rising = (np.diff(start.astype(np.int64)) > 0).all()
    require(start[0] == 0 and rising and start[-1] == len(bits), "start")
    require(((bits >= 0) & (bits < levels.count)).all(), "bits")
    alpha = array(state, "alpha", np.float64, len(odd) + 1)
    require((alpha >= 0).all() and alpha.sum() <= 1 + 1e-9, "alpha")
    return ParityRule(Parities(levels, start, bits, odd), alpha)


def curve_state(curve: Curve) -> State:
    return {"thresholds": curve.thresholds, "heights": curve.heights}


def read_curve(state: State) -> Curve:
    thresholds = array(state, "thresholds", np.float64)
    heights = array(state, "heights", np.float64, len(thresholds) + 1)
    require(np.isfinite(thresholds).all() and (np.diff(thresholds) > 0).all(), "thresholds")
    require((np.diff(heights, prepend=0, append=1) >= 0).all(), "heights")
    return Curve(thresholds, heights)


def choice_state(choice: ScoreChoice) -> State:
    return {
        "chosen": choice.chosen,
        "losses": dict(choice.losses),
        "skipped": choice.skipped,
        "gate_gain": choice.gate_gain,
    }


def read_choice(state: State) -> ScoreChoice:
    chosen, losses, skipped, gain = (state[k] for k in ("chosen", "losses", "skipped", "gate_gain"))
    require(isinstance(chosen, str) and isinstance(skipped, str | None), "choice")
    require(isinstance(losses, dict), "losses")
    losses = {name: float(loss) for name, loss in losses.items()}
    return ScoreChoice(chosen, losses, skipped, None if gain is None else float(gain))


def _levels_state(levels: Levels) -> State:
    return {"start": levels.start, "top": levels.top, "typical": levels.typical}


def _read_levels(state: State, schema: Schema) -> Levels:
    start = array(state, "start", np.int32, schema.width + 1)
    require(start[0] == 0 and (np.diff(start.astype(np.int64)) >= 2).all(), "start")
    top, typical = (array(state, part, np.float64, start[-1]) for part in ("top", "typical"))
    levels = Levels(schema, start, top, typical)
    require((top[levels.of_missing - 1] == np.inf).all(), "top")
    require(((top[1:] >= top[:-1]) | (np.diff(levels.column) > 0)).all(), "top")
    require(not np.isinf(typical).any(), "typical")
    for j, labels in schema.labels.items():
        codes = np.append(np.arange(len(labels)), [np.nan, np.nan])
        require(np.array_equal(typical[start[j] : start[j + 1]], codes, True), "typical")
    return levels


def _additive_state(score: AdditiveScore) -> State:
    levels = _levels_state(score.levels)
    state = {"intercept": score.intercept, "levels": levels, "weights": score.weights}
    if score.polynomial is not None:
        state["slope"], state["curvature"] = score.polynomial
    if score.scorable is not None:
        state["scorable"] = score.scorable
    return state


def _read_additive(state: State, schema: Schema, estimator: Any) -> AdditiveScore:
    levels = _read_levels(state["levels"], schema)
    weights, intercept = array(state, "weights", np.float64, levels.count), state["intercept"]
    polynomial = None
    if "slope" in state:
        slope = array(state, "slope", np.float64, schema.width)
        polynomial = slope, array(state, "curvature", np.float64, schema.width)
    parts = weights, intercept, *(polynomial or ())
    require(all(np.isfinite(part).all() for part in parts), "weights")
    scorable = array(state, "scorable", np.bool_, levels.count) if "scorable" in state else None
    return AdditiveScore(levels, weights, float(intercept), polynomial, scorable)


def _trees_state(score: TreeScore) -> State:
    return {
        "columns": score.columns,
        "decimals": score.decimals,
        "start": score.start,
        "top": score.top,
        "scorable": score.scorable,
        "trees": score.trees,
        "slot": score.slot,
        "edge_start": score.edge_start,
        "edges": score.edges,
        "leaf": score.leaf,
        "intercept": score.intercept,
    }


def _read_trees(state: State, schema: Schema, estimator: Any) -> TreeScore:
    columns = array(state, "columns", np.int32)
    gaps = np.diff(columns.astype(np.int64), prepend=-1, append=schema.width)
    require((gaps > 0).all(), "columns")
    decimals = array(state, "decimals", np.int32, len(columns))
    require(((decimals >= 0) & (decimals <= 300)).all(), "decimals")
    start = array(state, "start", np.int32, len(columns) + 1)
    require(start[0] == 0 and (np.diff(start.astype(np.int64)) >= 2).all(), "start")
    top = array(state, "top", np.float64, start[-1])
    scorable = array(state, "scorable", np.bool_, start[-1])
    owner = np.repeat(np.arange(len(columns)), np.diff(start))
    cut = np.ones(len(top), bool)
    cut[start[1:] - 1] = cut[start[1:] - 2] = False
    require((top[~cut] == np.inf).all() and (top[1:] > top[:-1])[cut[:-1]].all(), "top")

    trees, slot = state["trees"], array(state, "slot", np.int32)
    inner = slot >= 0
    require(type(trees) is int and len(slot) == trees + 2 * int(inner.sum()), "trees")
    require(((slot >= -1) & (slot < len(columns))).all(), "slot")
    # Every node has one parent, which comes before it. So there is no cycle.
    require((first_children(slot, trees) > np.arange(len(slot)))[inner].all(), "slot")
    edges = array(state, "edges", np.int32)
    edge_start = array(state, "edge_start", np.int32, len(slot) + 1)
    require(edge_start[0] == 0 and edge_start[-1] == len(edges), "edge_start")
    require((np.diff(edge_start.astype(np.int64)) >= 0).all(), "edge_start")
    node = np.repeat(np.arange(len(slot)), np.diff(edge_start))
    require(((edges > 0) & (edges < len(top))).all(), "edges")
    require(((owner[edges] == slot[node]) & (owner[edges - 1] == slot[node])).all(), "edges")
    require(((np.diff(edges) > 0) | (np.diff(node) > 0)).all(), "edges")
    leaf, intercept = array(state, "leaf", np.float64, len(slot)), float(state["intercept"])
    require((np.abs(np.append(leaf, intercept)) < 1e100).all(), "leaf")
    levels = columns, decimals, start, top, scorable
    return TreeScore(schema, *levels, trees, slot, edge_start, edges, leaf, intercept)


def _read_boosted(state: State, schema: Schema, estimator: Any) -> BoostedScore:
    score = BoostedScore.of(_read_trees(state, schema, estimator))
    require(score.scorable.all(), "scorable")
    return score


def _gated_state(score: GatedScore) -> State:
    gate = {"cut": score.cut, "ceiling": score.ceiling} if math.isfinite(score.cut) else None
    parts = {"locked": score_state(score.locked), "inner": score_state(score.inner)}
    return {**parts, "lean": score.lean, "gate": gate}


def _read_gated(state: State, schema: Schema, estimator: Any) -> GatedScore:
    require(state["locked"]["kind"] == "boosted", "locked")
    require(state["inner"]["kind"] != "gated", "inner")
    locked = _read_boosted(state["locked"], schema, estimator)
    inner, lean = read_score(state["inner"], schema, estimator), float(state["lean"])
    require(lean == 0 or (0 < lean < 1e100 and inner.kind in ("additive", "boosted")), "lean")
    if state["gate"] is None:
        return GatedScore(locked, inner, lean)
    cut, ceiling = float(state["gate"]["cut"]), float(state["gate"]["ceiling"])
    require(abs(cut) < 1e100 and ceiling < ceiling + 1, "gate")
    return GatedScore(locked, inner, lean, cut, ceiling)


def _estimator_state(score: Any) -> State:
    """Only the model's scores of some made-up rows, by which to know it again."""
    opaque = score.opaque
    queried, probes = opaque.queried, opaque.probes
    return {
        "name": type(queried.model).__name__,  # for messages; nothing is ever imported by it
        "method": queried.method,
        "positive": queried.positive,
        "form": {
            "container": queried.form.container,
            "types": queried.form.types,
            "gap": queried.form.gap,
        },
        "levels": _levels_state(opaque.levels),
        "probes": {
            "ends": probes.indptr.astype(np.int32),
            "columns": probes.indices.astype(np.int32),
            "values": probes.data,
        },
        "scores": opaque.probe_scores,
    } | ({} if opaque is score else {"additive": True})


def _read_estimator(state: State, schema: Schema, estimator: Any) -> Score:
    # These import scikit-learn, which is slow.
    from feint.scores.models.column_transform import OpaqueError
    from feint.scores.models.composed import recompose
    from feint.scores.models.forms import GAPS, TYPES, Form
    from feint.scores.models.opaque import OpaqueScore, QueriedModel
    from feint.scores.models.pipeline_parts import unwrap

    name, method, positive = str(state["name"])[:80], state["method"], state["positive"]
    require(method in ("decision_function", "predict_proba") and positive in (0, 1), "method")
    form = Form(state["form"]["container"], tuple(state["form"]["types"]), state["form"]["gap"])
    framed = form.container in ("pandas", "polars")
    require(framed or form.container in ("array", "sparse", "texts"), "form")
    require(form.gap in GAPS and set(form.types) <= TYPES, "form")
    require(not framed or len(form.types) == schema.input_width, "form")
    model, levels = unwrap(estimator), _read_levels(state["levels"], schema)
    probes = _read_probes(state["probes"], schema)
    scores = array(state, "scores", np.float64, probes.shape[0])
    score = OpaqueScore(
        QueriedModel(model, int(positive), schema, form, method), levels, probes, scores
    )
    if model is None:
        raise ModelNeededError(
            f"This policy is a curve over your own {name}, which a model file cannot hold. "
            "Give that model too: --model module:object, or load(path, estimator=model)."
        )
    try:
        problem = None if score.scores_as_before() else "Its scores differ."
    except Exception as error:  # it may not even be fitted
        problem = str(error)
    if problem is not None:
        raise ModelNeededError(
            f"This {type(model).__name__} is not the {name} that the policy was fitted to. "
            f"{problem} Give that model, or fit the policy again."
        )
    try:
        return recompose(score) if state.get("additive") else score
    except OpaqueError:  # it scores alike, but is wrapped otherwise
        return score


def _read_probes(state: State, schema: Schema) -> Rows:
    ends, columns = array(state, "ends", np.int32), array(state, "columns", np.int32)
    values = array(state, "values", np.float64, len(columns))
    probes = sp.csr_array((values, columns, ends), (len(ends) - 1, schema.width))
    probes.check_format(full_check=True)
    require(probes.shape[0] and probes.has_canonical_format, "probes")
    require(not np.isinf(values).any(), "probes")
    return probes


# The writer and the reader of each stored kind of score.
_SCORES: dict[str, tuple[Callable[[Any], State], Callable[[State, Schema, Any], Score]]] = {
    "additive": (_additive_state, _read_additive),
    "trees": (_trees_state, _read_trees),
    "boosted": (_trees_state, _read_boosted),
    "gated": (_gated_state, _read_gated),
    "estimator": (_estimator_state, _read_estimator),
}
