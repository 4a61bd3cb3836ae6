"""A model beside its baselines, on the same rows and against the same attacker."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from feint.attacks.choice import evasions_of
from feint.attacks.measure import Attack, Measurement, measure
from feint.core.errors import warn
from feint.core.progress import track
from feint.core.types import Bools, Floats
from feint.data.table_options import LabelValue
from feint.deletion.fitted import FittedClassifier, LinearRule
from feint.evaluation.deletions import DeletionEvaluation, deletions_to_misclassify, measure_errors
from feint.evaluation.figures import (
    Comparison,
    EvaluationFigures,
    action_figures,
    evaluation_figures,
)
from feint.evaluation.setting_figures import money_of, threat_figures
from feint.game.deletion import Cases, DeletionThreat, Hyperplane
from feint.game.game import Game
from feint.inspection.fitted import FittedPolicy
from feint.scores.rule import Rule, StepRule, additive_form

MOST_TREE_ATTACKS = 5000  # each takes milliseconds
_COLLAPSE = 0.02  # a class is predicted for at most this share of the rows that it has


@dataclass(frozen=True)
class FitResult:
    """What `feint fit` found."""

    fitted: FittedPolicy  # to every row
    label_values: list[LabelValue]
    held_out: list[Comparison]  # of a fit to the other rows, under each threat
    held_out_rows: int
    held_out_attacks: int
    held_out_budget: float
    held_out_by: str
    spent: float  # by the saved policy, on the rows that carry its budget
    counts_attacks: bool  # whether every attack is worth 1
    pays_for_alarms: bool
    ample_budget: bool  # whether scores were also compared at a smaller one
    frozen: bool  # whether the score is the user's, trained on rows that feint cannot know


def measure_each(
    methods: Mapping[str, tuple[Rule, Game]], attack: Attack = evasions_of
) -> dict[str, Measurement]:
    return {name: measure(*methods[name], attack) for name in track(list(methods), "Attacking")}


def affordable(game: Game, baseline: Rule, policy: Rule) -> Game:
    """The game in which to measure a baseline. One of trees meets a sample of very many attacks."""
    weights, attacks = game.weights, game.weights.attack_places
    quick = additive_form(baseline.score) or baseline.score is policy.score
    if quick or len(attacks) <= MOST_TREE_ATTACKS:
        return game
    weight = weights.weight.copy()
    weight[np.random.default_rng(game.seed).permutation(attacks)[MOST_TREE_ATTACKS:]] = 0.0
    weight[attacks] *= weights.weight[attacks].sum() / weight[attacks].sum()
    return replace(game, weights=replace(weights, weight=weight))


def comparison_of(
    game: Game, measured: Mapping[str, Measurement], models: Mapping[str, str]
) -> Comparison:
    return {
        "threat": threat_figures(game.moves.threat),
        "results": {
            name: {"before": _in_full(own.unadapted), "after": _in_full(own)}
            for name, own in measured.items()
        },
        "losses": {
            name: {"before": own.unadapted.loss(), "after": own.loss()}
            for name, own in measured.items()
        },
        "models": dict(models),
        "money": money_of(game),
    }


def _in_full(measured: Measurement) -> EvaluationFigures:
    evaluation = measured.after()
    figures = evaluation_figures(evaluation)
    return (
        figures
        if measured.actions is None
        else {**figures, "by_action": action_figures(evaluation)}
    )


def baseline_models(baselines: Mapping[str, Rule], policy: Rule, own_score: bool) -> dict[str, str]:
    """The model behind each baseline that has one, in words."""

    def model(name: str, rule: Rule) -> str:
        if name.startswith("locked"):
            return "locked-column trees"
        users = not own_score and isinstance(policy, StepRule) and not name.startswith("boosted")
        if users or rule.score is policy.score:
            return score_name(own_score)
        return "logistic model" if additive_form(rule.score) else "boosted trees"

    return {name: model(name, rule) for name, rule in baselines.items() if name != "at_random"}


def score_name(own_score: bool) -> str:
    return "feint's score" if own_score else "your model"


@dataclass(frozen=True)
class DeletionComparison:
    """The keys are "hardened", "svm" and "larger_class"; classes are "benign" and "malicious"."""

    threat: DeletionThreat
    malicious: Bools
    weight: Floats
    outcomes: dict[str, DeletionEvaluation]
    needed: dict[str, Floats]  # the least N at which each row is wrong; see `error_against`


@dataclass(frozen=True)
class HardenResult:
    """What `feint harden` found."""

    fitted: FittedClassifier  # to every labelled row
    label_values: list[LabelValue]
    held_out: DeletionComparison  # of fits to the other rows
    held_out_by: str
    svm_penalty: float


def compare_classifiers(
    linear: LinearRule, svm: Hyperplane | None, cases: Cases
) -> DeletionComparison:
    """All meet the threat of `linear`. It warns if that answers all but always the same."""
    larger = 1.0 if np.average(cases.upper, weights=cases.weight) > 0.5 else -1.0
    planes = {
        "hardened": linear.plane,
        "svm": svm,
        "larger_class": Hyperplane(np.zeros_like(linear.plane.weights), larger),
    }
    models = {name: replace(linear, plane=plane) for name, plane in planes.items() if plane}
    classes = ["benign", "malicious"][:: 1 if linear.positive else -1]
    _warn_of_collapse(linear, classes, cases)
    return DeletionComparison(
        linear.threat,
        cases.upper == bool(linear.positive),
        cases.weight,
        {name: measure_errors(model, classes, cases) for name, model in models.items()},
        {name: deletions_to_misclassify(model, cases)[0] for name, model in models.items()},
    )


def _warn_of_collapse(linear: LinearRule, classes: list[str], cases: Cases) -> None:
    """Its weights are not zero then, so only its answers show it."""
    predicted = linear.plane(cases.rows) > 0
    for side in False, True:
        due = (cases.upper == side).sum()
        if due and (predicted == side).sum() <= _COLLAPSE * due:
            remedy = "Allow fewer deletions"
            if linear.threat.attacked == "both":
                remedy += ", or let only malicious rows delete (--attacked positive)"
            warn(
                f"The model has collapsed to a constant: it calls all or nearly all rows "
                f"{classes[not side]}. {remedy}. If one class is rare, weight its rows up."
            )
