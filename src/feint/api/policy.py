"""The estimator of inspection policies."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.validation import check_is_fitted

from feint.attacks.measure import measure
from feint.core.errors import InputError
from feint.core.types import Bools, Floats
from feint.data.schema import record_inputs
from feint.data.targets import as_labels, malicious_rows
from feint.game.actions import Action
from feint.game.game import Game
from feint.game.threat import Threat
from feint.inspection.fitted import FittedPolicy
from feint.inspection.parity.basis import ParityBasis
from feint.inspection.settings import PolicySettings, RowValues, as_traffic, loss_weights
from feint.inspection.training import train
from feint.model_file.common import CommandLine
from feint.model_file.file import ModelFile, write_model
from feint.runtime.decide import DecisionBatch, any_action, decide
from feint.scores.estimators import takes_sparse

_BUDGET = 0.1


class InspectionPolicy(BaseEstimator):  # type: ignore[misc]
    """A randomized inspection policy that keeps a budget and anticipates evasion.

    It has no `predict`: a random one would break scikit-learn's contract, and a deterministic
    one would drop the guarantee. Use `inspection_probability` and `decide`, or with several
    actions, `action_probabilities` and `act`.

    Parameters
    ----------
    estimator
        A classifier whose score to use. It is cloned and cross-fitted, unless wrapped in
        `FrozenEstimator`. With None, feint trains several scores of its own, and takes the best.
    budget
        The share of traffic that may be inspected, in (0, 1].
    threat
        What attackers may change. None means `Threat()`. With a list, the policy has the least
        worst regret: its loss above that of each threat's own best policy.
    basis
        "score": the probability is a rising step curve over the score. "parity", or a
        `ParityBasis`: it is a mixture of parities, fitted to the labels or to the estimator's p(x).
    attack_value, false_alarm_cost
        V, the loss from an attack that passes, and G, the loss from inspecting a benign row.
    base_rate
        The share of malicious rows in live traffic, if it is unlike the sample's.
    floor
        The least probability of inspection.
    budget_confidence
        The probability, such as 0.95, with which the budget must hold on new traffic.
    override
        A score from which every row is inspected.
    actions
        A list of `Action`s, in place of `budget` and `false_alarm_cost`. The floor and the override
        belong to the first that has a budget, or else to the first.
    margin
        The fit plans for a δ that is lower by this share, so that attackers are not left
        indifferent. None means 0.1 on the score basis, and 0 on the parity basis.
    max_static_loss
        While nobody adapts, the policy catches at most this share of the attacks' value less than
        the top scores do: the estimator's, or else those of boosted trees.
    gate
        Whether to put a gate around the estimator: rows that the locked columns alone mark out
        then come first, whatever its score.
    columns
        Overrides inferred kinds, as in `{"zip": "category"}`: "flag", "number", "category" or
        "text".
    pos_label
        The malicious class. Needed unless the labels are 0/1, ±1 or booleans.
    random_state
        Seeds the folds of a fit. Decisions never depend on it.
    n_jobs
        Threads for scoring and attacking. None uses every core.

    Attributes
    ----------
    certificate_
        Bounds on the least `1 − utility` of any curve over the same steps, on the fit's rows.
        With several threats, bounds on the least worst regret. Their gap is the margin's price.
    budget_price_
        The attack value that one more review would stop. It is 0 when budget is left.
    action_prices_
        The same for each action, by its name. `budget_price_` is that of the first with a budget.
    sufficient_budget_
        The smallest budget that does as well, to within 1% of the attacks' value.
    override_cost_
        The utility that the override gives up, on the fit's rows.
    static_cost_
        The utility under attack that `max_static_loss` gives up.
    estimator_
        The fitted estimator, or None for feint's own score and after `load`.
    classes_, n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        budget: float = _BUDGET,
        threat: Threat | Sequence[Threat] | None = None,
        basis: str | ParityBasis = "score",
        attack_value: float = 1.0,
        false_alarm_cost: float = 0.0,
        base_rate: float | None = None,
        floor: float = 0.0,
        budget_confidence: float | None = None,
        override: float | None = None,
        actions: Sequence[Action] | None = None,
        margin: float | None = None,
        max_static_loss: float | None = None,
        gate: bool = False,
        columns: Mapping[Any, str] | None = None,
        pos_label: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.budget = budget
        self.threat = threat
        self.basis = basis
        self.attack_value = attack_value
        self.false_alarm_cost = false_alarm_cost
        self.base_rate = base_rate
        self.floor = floor
        self.budget_confidence = budget_confidence
        self.override = override
        self.actions = actions
        self.margin = margin
        self.max_static_loss = max_static_loss
        self.gate = gate
        self.columns = columns
        self.pos_label = pos_label
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        traffic: Any = None,
        *,
        attack_value: Any = None,
        false_alarm_cost: Any = None,
    ) -> Self:
        """Fit the score, unless it is frozen, and then its curve.

        Parameters
        ----------
        X
            An array, a sparse matrix, a pandas or Polars frame, or a list of texts.
        y
            The labels. With a frozen estimator they may be left out, and its p(x) stands in.
        sample_weight
            How many rows each row stands for.
        traffic
            Rows like live ones, without labels. The budget then counts on them alone.
        attack_value, false_alarm_cost
            V and G for each row, in place of the constructor's.
        """
        names = (entry.name for entry in fields(PolicySettings))
        settings = PolicySettings(**{name: getattr(self, name) for name in names})
        if settings.actions and self.budget not in (_BUDGET, settings.budget):
            raise InputError("Each action has its own budget. Give actions or budget, not both.")
        values = RowValues(sample_weight, attack_value, false_alarm_cost)
        training = train(settings, self.estimator, X, y, values, traffic, self.n_jobs)
        return self._adopt(training.fitted, training.estimator)

    def decision_function(self, X: Any) -> Floats:
        """Each row's score. The probability of stopping an attack never falls as it rises.

        With the parity basis it is that probability itself.
        """
        rule = fitted_policy(self).rule
        return rule.score(rule.schema.rows(X), self.n_jobs)

    def inspection_probability(self, X: Any) -> Floats:
        """Each row's probability of inspection, q. With actions, that of any but "allow"."""
        return any_action(self.action_probabilities(X))

    def action_probabilities(self, X: Any) -> Floats:
        """A column for each action, in their order. What a row lacks of 1 goes to "allow"."""
        return fitted_policy(self).action_probabilities(self.decision_function(X))

    def decide(
        self, X: Any, ids: Any = None, key: str | bytes | None = None, *, units: Any = None
    ) -> Bools:
        """Whether to inspect each row, or with actions, to take any but "allow".

        With a secret `key`, each draw is a function of the key and the row's id, and so is the
        same in any order or batch. Without one, draws are fresh from the system's entropy.
        With `units`, such as accounts, rows of one unit share its draw, so retrying gains nothing.
        """
        return self._draw(X, ids, key, units).inspect

    def act(
        self, X: Any, ids: Any = None, key: str | bytes | None = None, *, units: Any = None
    ) -> NDArray[np.str_]:
        """The name of each row's action, or "allow", from the same draw as `decide`.

        A policy without `actions` has the one action "inspect".
        """
        return np.array(self._draw(X, ids, key, units).actions, dtype=str)

    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        attack_value: Any = None,
        false_alarm_cost: Any = None,
    ) -> float:
        """The utility under attack, by the worst threat. Cross-validate with `StratifiedKFold`."""
        fitted = fitted_policy(self)
        values = RowValues(sample_weight, attack_value, false_alarm_cost)
        games = (game_for(self, X, y, values, threat) for threat in fitted.settings.threats)
        return min(measure(fitted.rule, game).after().utility for game in games)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file for `feint.load`. It holds no code, and no estimator object."""
        write_model(path, ModelFile(fitted_policy(self), self._command_line))

    def _draw(self, X: Any, ids: Any, key: str | bytes | None, units: Any) -> DecisionBatch:
        names = [action.name for action in fitted_policy(self).actions]
        return decide(self.action_probabilities(X), ids, units, key, names=names)

    def _adopt(self, fitted: FittedPolicy, estimator: Any, kept: CommandLine | None = None) -> Self:
        self._fitted, self.estimator_ = fitted, estimator
        self._command_line = kept  # it describes one fit, so a refit drops it
        self.certificate_ = fitted.certificate
        self.budget_price_ = fitted.budget_price
        names = (action.name for action in fitted.actions)
        self.action_prices_ = dict(zip(names, fitted.action_prices, strict=True))
        self.static_cost_ = 0.0 if fitted.static is None else fitted.static.cost
        self.sufficient_budget_ = fitted.sufficient_budget
        self.override_cost_ = fitted.override_cost
        self.classes_ = np.array(fitted.classes)
        record_inputs(self, fitted.rule.schema)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        own_score = self.estimator is None
        tags.classifier_tags = ClassifierTags(multi_class=False)
        tags.target_tags.required = not isinstance(self.estimator, FrozenEstimator)
        tags.input_tags.allow_nan = tags.input_tags.string = own_score
        tags.input_tags.sparse = own_score or takes_sparse(self.estimator)
        return tags


def fitted_policy(policy: object) -> FittedPolicy:
    if not isinstance(policy, InspectionPolicy):
        raise InputError(
            f"Expected a fitted InspectionPolicy, not a {type(policy).__name__}. To attack your "
            "own model, fit InspectionPolicy(FrozenEstimator(model)) first."
        )
    check_is_fitted(policy)
    return policy._fitted


def game_for(
    policy: InspectionPolicy,
    X: Any,
    y: Any,
    values: RowValues,
    threat: Threat | None = None,
    traffic: Any = None,
) -> Game:
    """The game in which to measure a fitted policy on the user's rows."""
    fitted = fitted_policy(policy)
    rows = fitted.rule.schema.rows(X)
    malicious = malicious_rows(as_labels(y, rows.shape[0]), fitted.classes, fitted.positive)
    weights = loss_weights(fitted.settings, malicious, values)
    game = fitted.game(rows, weights, threat, as_traffic(traffic, fitted.rule.schema))
    return replace(game, n_jobs=policy.n_jobs)


def policy_of(fitted: FittedPolicy, kept: CommandLine | None) -> InspectionPolicy:
    return InspectionPolicy(**vars(fitted.settings))._adopt(fitted, None, kept)
