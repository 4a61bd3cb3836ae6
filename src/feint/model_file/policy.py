"""The stored form of an inspection policy, and of the baselines that `feint fit` keeps with it."""

from typing import Any

from feint.core.errors import require
from feint.game.actions import Action
from feint.inspection.fitted import FittedPolicy, StaticResult
from feint.inspection.parity.basis import ParityBasis
from feint.inspection.settings import PolicySettings
from feint.model_file import common, scores
from feint.model_file.actions import (
    action_state,
    curve_state,
    ladders_state,
    read_action,
    read_curve,
    read_ladders,
    read_shares,
)
from feint.model_file.common import CommandLine
from feint.model_file.container import State
from feint.model_file.threat import read_threat, threat_state
from feint.scores.gated import GatedScore
from feint.scores.rule import Rule, Score, StepRule


def policy_state(policy: FittedPolicy, command_line: CommandLine | None) -> State:
    state = {
        "kind": "inspection_policy",
        "settings": _settings_state(policy.settings),
        "schema": common.schema_state(policy.rule.schema),
        "rule": _rule_state(policy.rule),
        "certificate": common.certificate_state(policy.certificate),
        "budget_price": policy.budget_price,
        "sufficient_budget": policy.sufficient_budget,
        "classes": policy.classes,
        "positive": policy.positive,
        "own_score": policy.own_score,
        "profile": policy.histogram and common.histogram_state(policy.histogram),
        "seen": policy.seen and common.row_hashes_state(policy.seen),
        "override_cost": policy.override_cost,
        "action_prices": policy.action_prices,
        "action_shares": policy.action_shares,
        "ladders": ladders_state(policy.ladders),
        "static": policy.static and _static_state(policy.static),
        "choice": policy.choice and scores.choice_state(policy.choice),
    }
    if command_line is not None:
        state["command_line"] = {
            "reading": common.table_options_state(command_line.table_options),
            "baselines": [
                {name: _baseline_state(rule, policy.rule) for name, rule in rules.items()}
                for rules in command_line.baselines
            ],
            "data_digest": command_line.data_digest,
        }
    return state


def read_policy(state: State, estimator: Any) -> tuple[FittedPolicy, CommandLine | None]:
    """Version 1 ends at "positive", and version 2 at "override_cost"."""
    require(state["kind"] == "inspection_policy", "kind")
    classes, positive = state["classes"], state["positive"]
    require(isinstance(classes, list) and len(set(classes)) == len(classes) == 2, "classes")
    require(type(positive) is int and positive in (0, 1), "positive")
    settings, schema = _read_settings(state["settings"]), common.read_schema(state["schema"])
    rule, actions = state["rule"], tuple(settings.actions or ())
    prices = tuple(map(float, state.get("action_prices", [state["budget_price"]])))
    require(len(prices) == max(len(actions), 1), "action_prices")
    require(not (settings.parity and state.get("ladders")), "ladders")
    policy = FittedPolicy(
        settings,
        scores.read_parity_rule(rule, schema)
        if settings.parity
        else StepRule(
            scores.read_score(rule["score"], schema, estimator), read_curve(rule["curve"], actions)
        ),
        common.read_certificate(state["certificate"]),
        prices,
        float(state["sufficient_budget"]),
        classes,
        positive,
        # In version 1, only a user's model has a slope.
        bool(state["own_score"] if "own_score" in state else "slope" not in rule["score"]),
        None if state.get("profile") is None else common.read_histogram(state["profile"]),
        None if state.get("seen") is None else common.read_row_hashes(state["seen"]),
        float(state.get("override_cost", 0.0)),
        read_shares(state.get("action_shares", []), len(prices)),
        read_ladders(state.get("ladders", []), actions),
        None if state.get("static") is None else _read_static(state["static"]),
        None if state.get("choice") is None else scores.read_choice(state["choice"]),
    )
    for threat in settings.threats:
        policy.moves(threat)  # it must name columns that exist
    if (kept := state.get("command_line")) is None:
        return policy, None
    baselines = tuple(
        {name: _read_baseline(own, policy.rule, actions) for name, own in rules.items()}
        for rules in _for_each_threat(kept["baselines"])
    )
    require(len(baselines) == len(settings.threats) and all(baselines), "baselines")
    return policy, CommandLine(
        common.read_table_options(kept["reading"]), baselines, kept["data_digest"]
    )


def _for_each_threat(stored: Any) -> list[State]:
    return stored if isinstance(stored, list) else [stored]  # version 1 had one threat


def _rule_state(rule: Rule) -> State:
    if isinstance(rule, StepRule):
        return {"score": scores.score_state(rule.score), "curve": curve_state(rule.curve)}
    return scores.rule_state(rule)


def _baseline_state(baseline: StepRule, policy: Rule) -> State:
    """One without a score of its own is a curve over the policy's, less any gate."""
    shared = isinstance(policy, StepRule) and baseline.score is _ungated(policy.score)
    return {"curve": curve_state(baseline.curve)} if shared else _rule_state(baseline)


def _read_baseline(state: State, policy: Rule, actions: tuple[Action, ...]) -> StepRule:
    curve = read_curve(state["curve"], actions if "split" in state["curve"] else ())
    if "score" in state:
        return StepRule(scores.read_score(state["score"], policy.schema), curve)
    assert isinstance(policy, StepRule)
    return StepRule(_ungated(policy.score), curve)


def _ungated(score: Score) -> Score:
    return score.inner if isinstance(score, GatedScore) else score


def _static_state(static: StaticResult) -> State:
    return {"top_scores": static.top_scores, "caught": static.caught, "cost": static.cost}


def _read_static(state: State) -> StaticResult:
    return StaticResult(float(state["top_scores"]), float(state["caught"]), float(state["cost"]))


def _settings_state(settings: PolicySettings) -> State:
    basis = settings.basis
    return {
        "budget": settings.budget,
        "threat": list(map(threat_state, settings.threats)),
        "basis": _basis_state(basis) if isinstance(basis, ParityBasis) else basis,
        "attack_value": settings.attack_value,
        "false_alarm_cost": settings.false_alarm_cost,
        "base_rate": settings.base_rate,
        "floor": settings.floor,
        "budget_confidence": settings.budget_confidence,
        "override": settings.override,
        "columns": common.as_pairs(settings.columns),
        "pos_label": settings.pos_label,
        "random_state": settings.random_state,
        "actions": settings.actions and list(map(action_state, settings.actions)),
        "margin": settings.margin,
        "max_static_loss": settings.max_static_loss,
        "gate": settings.gate,
    }


def _read_settings(state: State) -> PolicySettings:
    basis, actions = state["basis"], state.get("actions")
    return PolicySettings(
        budget=state["budget"],
        threat=list(map(read_threat, _for_each_threat(state["threat"]))),
        basis=_read_basis(basis) if isinstance(basis, dict) else basis,
        attack_value=state["attack_value"],
        false_alarm_cost=state["false_alarm_cost"],
        base_rate=state["base_rate"],
        floor=state["floor"],
        budget_confidence=state.get("budget_confidence"),
        override=state.get("override"),
        columns=common.from_pairs(state["columns"]),
        pos_label=state["pos_label"],
        random_state=state["random_state"],
        actions=None if actions is None else list(map(read_action, actions)),
        margin=state.get("margin", 0.0),  # earlier fits had none, whatever the default is now
        max_static_loss=state.get("max_static_loss"),
        gate=state.get("gate", False),
    )


def _basis_state(basis: ParityBasis) -> State:
    return {
        "size": basis.size,
        "degree": basis.degree,
        "sample": basis.sample,
        "sample_size": basis.sample_size,
        "signs": basis.signs,
        "centre": basis.centre,
        "residual": basis.residual,
        "search": basis.search,
        "search_time_limit": basis.search_time_limit,
        "attacker": basis.attacker,
        "epsilon": basis.epsilon,
    }


def _read_basis(state: State) -> ParityBasis:
    return ParityBasis(
        size=state["size"],
        degree=state["degree"],
        sample=state["sample"],
        sample_size=state["sample_size"],
        signs=state["signs"],
        centre=state["centre"],
        residual=state["residual"],
        search=state["search"],
        search_time_limit=state["search_time_limit"],
        attacker=state["attacker"],
        epsilon=state["epsilon"],
    )
