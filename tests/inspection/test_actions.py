from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from scipy.stats import norm
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

import feint
from feint import Action
from feint.api.policy import fitted_policy, game_for
from feint.attacks.measure import AttackedScores, measure
from feint.game.budget import Budget
from feint.inspection.settings import RowValues
from feint.inspection.thresholds import evenly, threshold_ladder
from feint.scores.rule import Curve, StepRule
from games import change_costs, decay, flags, random_threat, slow_after

THREE = [
    Action("block", false_alarm_cost=5.0, false_alarm_share=0.1),
    Action("review", budget=0.01),
    Action("challenge", budget=0.1, stops=0.6, false_alarm_cost=0.2),
]


class SmallGame:
    """Every row of four flags occurs, and each has probabilities of its own in the written LP."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.space = pd.DataFrame(product([0, 1], repeat=4), columns=list("abcd"))
        X, y = flags(70, 4, seed)
        self.X = pd.concat([self.space, pd.DataFrame(X.astype(int), columns=list("abcd"))])
        self.y = np.append(np.zeros(16, int), y)
        self.model = LogisticRegression().fit(self.X, self.y)
        self.threat, self.V = random_threat(rng, self.X), rng.uniform(0.5, 3, len(self.y))
        actions = [
            Action("block", false_alarm_cost=rng.uniform(0.5, 6), false_alarm_share=0.3),
            Action("review", budget=rng.uniform(0.1, 0.2), stops=rng.choice([1, 0.9])),
            Action("challenge", budget=0.3, stops=0.6, false_alarm_cost=rng.choice([0, 0.2])),
        ]
        self.actions = [actions[k] for k in rng.permutation(3)[: 1 if seed % 8 == 7 else 3]]
        self.main = next((k for k, a in enumerate(self.actions) if a.budget), 0)
        self.stops = np.array([action.stops for action in self.actions])
        self.costs = np.array(
            [
                (1 - self.y) * (a.false_alarm_cost + a.false_alarm_share * self.V)
                for a in self.actions
            ]
        )
        self.total = self.V @ self.y + self.costs.max(axis=0).sum()

    def fit(self, traffic=None, **options):
        options = {"threat": self.threat, "actions": self.actions, "margin": 0} | options
        policy = feint.InspectionPolicy(FrozenEstimator(self.model), **options)
        return policy.fit(self.X, self.y, attack_value=self.V, traffic=traffic)

    def cells(self, rows):
        return np.eye(16)[rows.to_numpy() @ [8, 4, 2, 1]]

    def loss(self, p):
        """Of probabilities for each row of the space, by enumeration."""
        attacks, q, own = self.y == 1, p @ self.stops, self.cells(self.X)
        cost = change_costs(self.threat, self.X[attacks], self.space)
        evading = (decay(self.threat, cost) * (1 - q)).max(axis=1)
        share = self.threat.adaptive_share
        passing = share * evading + (1 - share) * (1 - own[attacks] @ q)
        return (self.V[attacks] @ passing + (self.costs.T * (own @ p)).sum()) / self.total

    def least_loss(self, budgets=None, floor=0.0, override=np.inf, traffic=None, static=0.0):
        attacks, own, count = self.y == 1, self.cells(self.X), len(self.actions)
        V, share = self.V[attacks], self.threat.adaptive_share
        q, scores = np.kron(self.stops, np.eye(16)), self.model.decision_function(self.space)
        cost = change_costs(self.threat, self.X[attacks], self.space)
        i, k = np.nonzero(np.isfinite(cost))
        kept, caught = decay(self.threat, cost[i, k]), V @ own[attacks] @ q
        spend = (own if traffic is None else self.cells(traffic)).mean(axis=0)
        rows = [-np.diff(q[np.argsort(scores)], axis=0), np.tile(np.eye(16), count)]
        rows += [np.kron(np.eye(count), spend), -caught[None]]
        budgets = budgets or [action.budget or 1.0 for action in self.actions]
        limits = [np.zeros(15), np.ones(16), budgets, [-static * V.sum()], -kept]
        plain = np.pad(np.vstack(rows), ((0, 0), (0, len(V))))
        evasions = np.hstack([-kept[:, None] * q[k], -np.eye(len(V))[i]])
        least = np.zeros((count, 16))
        least[self.main] = np.where(scores >= override, 1.0, floor)
        result = linprog(
            np.append((self.costs @ own).ravel() - (1 - share) * caught, share * V),
            A_ub=np.vstack([plain, evasions]),
            b_ub=np.concatenate(limits),
            bounds=[(low, None) for low in np.append(least, np.zeros(len(V)))],
        )
        assert result.success
        return (result.fun + (1 - share) * V.sum()) / self.total


@pytest.mark.parametrize("seed", slow_after(8, range(48)))
def test_actions_equal_the_fully_written_lp(seed):
    game = SmallGame(seed)
    traffic = game.X.sample(200, replace=True, random_state=seed) if seed % 3 == 2 else None
    limits = {"floor": 0.02 * (seed % 2)}
    top = game.model.decision_function(game.space).max() - 1e-9
    if seed % 4 > 1 and np.mean(game.model.decision_function(game.X) >= top) < 0.05:
        limits["override"] = top
    policy, expected = game.fit(traffic, **limits), game.least_loss(traffic=traffic, **limits)
    p = policy.action_probabilities(game.space)
    assert game.loss(p) == pytest.approx(expected, abs=1e-6)
    assert policy.certificate_.lower - 1e-9 <= expected <= policy.certificate_.upper + 1e-9
    assert policy.certificate_.upper - policy.certificate_.lower < 1e-6
    assert 1 - policy.score(game.X, game.y, attack_value=game.V) == pytest.approx(
        expected, abs=2e-6
    )
    spent = policy.action_probabilities(game.X if traffic is None else traffic).mean(axis=0)
    assert (spent <= [(action.budget or 1) + 1e-12 for action in game.actions]).all()
    assert p.min() >= 0
    assert p.sum(axis=1).max() <= 1 + 1e-12
    assert p[:, game.main].min() >= limits["floor"]
    assert (p[:, game.main].max() == 1) or "override" not in limits


@pytest.mark.parametrize("seed", slow_after(2, range(8)))
def test_each_rung_is_the_best_policy_at_its_budget(seed):
    game = SmallGame(seed)
    scores = game.model.decision_function(game.space)
    sure = np.mean(game.model.decision_function(game.X) == scores.max())
    override = scores.max() - 1e-9 if sure < 0.07 else None
    policy = game.fit(floor=0.02, override=override)
    fitted, taken = fitted_policy(policy), policy.action_probabilities(game.X).mean(axis=0)
    assert len(fitted.ladder(game.main)) == 6
    for action in range(len(game.actions)):
        main = action == game.main
        fixed = sure if main and override is not None else 0.0
        for rung in fitted.ladder(action):
            p = rung.curve.action_probabilities(scores)
            assert (game.cells(game.X) @ p)[:, action].mean() == pytest.approx(rung.share)
            floor = 0.02 * ((rung.share - fixed) / (taken[action] - fixed) if main else 1)
            budgets = [own.budget or 1.0 for own in game.actions]
            budgets[action] = rung.share + 1e-12
            best = game.least_loss(budgets, floor, np.inf if override is None else override)
            assert game.loss(p) == pytest.approx(best, abs=1e-3)
            assert p[:, game.main].min() >= floor - 1e-12
            assert override is None or p[scores.argmax(), game.main] == 1


@pytest.mark.parametrize("seed", slow_after(2, range(12)))
def test_a_static_promise_equals_the_fully_written_lp(seed):
    game = SmallGame(seed)
    game.threat = feint.Threat(delta=0.2)
    policy = game.fit(max_static_loss=0.01)
    static = fitted_policy(policy).static
    expected = game.least_loss(static=static.top_scores - 0.01)
    assert game.loss(policy.action_probabilities(game.space)) == pytest.approx(expected, abs=1e-6)
    assert policy.static_cost_ == pytest.approx(expected - game.least_loss(), abs=2e-6)
    stopped = policy.action_probabilities(game.X) @ game.stops
    assert np.average(stopped, weights=game.V * game.y) == pytest.approx(static.caught)
    assert static.caught >= static.top_scores - 0.01 - 1e-8


@pytest.mark.parametrize("seed", slow_after(3, range(10)))
def test_each_actions_figures_equal_those_of_the_rows_as_sent(seed):
    game = SmallGame(seed)
    policy, threat, attacks = game.fit(), feint.Threat(delta=0.1, adaptive_share=0.7), game.y == 1
    result = feint.evaluate(policy, game.X, game.y, threat=threat, attack_value=game.V)
    sent = feint.best_response(policy, game.X[attacks], threat=threat).X
    before = policy.action_probabilities(game.X)
    after = before.copy()
    after[attacks] = 0.3 * before[attacks] + 0.7 * policy.action_probabilities(sent)
    assert list(result.by_action) == [action.name for action in game.actions]
    for k, own in enumerate(result.by_action.values()):
        hits = after[:, k].sum()
        assert vars(own) == pytest.approx(
            {
                "inspected": before[:, k].mean(),
                "inspected_after": after[:, k].mean(),
                "caught": game.stops[k] * np.average(after[:, k], weights=game.V * game.y),
                "precision": after[attacks, k].sum() / hits if hits else np.nan,
                "false_alarms": before[~attacks, k].mean(),
                "false_alarm_cost": np.mean(game.costs[k] * before[:, k]),
            },
            nan_ok=True,
        )
    assert result.caught == pytest.approx(sum(own.caught for own in result.by_action.values()))
    assert result.inspected == pytest.approx(policy.inspection_probability(game.X).mean())
    assert result.precision == pytest.approx(after[attacks].sum() / after.sum())


def test_each_price_is_what_more_of_that_budget_saves():
    game = SmallGame(0)
    prices, least = game.fit().action_prices_, game.least_loss()
    for k, action in enumerate(game.actions):
        budgets = [(own.budget or 1) + 1e-5 * (own is action) for own in game.actions]
        saved = (least - game.least_loss(budgets)) * game.total / (1e-5 * len(game.y))
        assert prices[action.name] == pytest.approx(saved, abs=1e-3), k
    assert prices["review"] > prices["block"] == 0


@pytest.mark.slow
def test_one_action_that_always_stops_is_the_basic_game():
    X, y = flags(1500, 10)
    plain = feint.InspectionPolicy(budget=0.2).fit(X, y)
    named = feint.InspectionPolicy(actions=[Action("review", budget=0.2)]).fit(X, y)
    np.testing.assert_array_equal(named.action_probabilities(X), plain.action_probabilities(X))
    assert feint.evaluate(named, X, y) == feint.evaluate(plain, X, y)
    assert list(feint.evaluate(plain, X, y).by_action) == ["inspect"]


@pytest.mark.slow
def test_several_threats_with_actions_have_the_regret_that_is_certified():
    game, threats = SmallGame(1), [feint.Threat(delta=2), feint.Threat(delta=0.1)]
    policy, regrets = game.fit(threat=threats), []
    for game.threat in threats:
        regrets.append(game.loss(policy.action_probabilities(game.space)) - game.least_loss())
    assert max(regrets) == pytest.approx(policy.certificate_.upper, abs=2e-6)
    assert 0 < policy.certificate_.upper < policy.certificate_.lower + 2e-6


def normal_rows(count, seed):
    rng = np.random.default_rng(seed)
    y = (rng.random(count) < 0.15).astype(int)
    return rng.normal(2.0 * y, 1)[:, None], y


def test_the_dearest_action_takes_no_stray_band_of_low_scores():
    X, y = normal_rows(3000, 0)
    model = FrozenEstimator(LogisticRegression().fit(X, y))
    policy = feint.InspectionPolicy(model, actions=THREE, threat=feint.Threat(immutable=[0]))
    block = policy.fit(X, y).action_probabilities(np.linspace(-4, 6, 5000)[:, None])[:, 0]
    assert (np.diff(block) >= 0).all()
    assert (block[0], block[-1]) == (0, 1)


def test_the_spendable_budget_of_one_action_among_several_holds_for_every_band_at_once():
    rows, budget, rng = 600, 0.1, np.random.default_rng(0)
    banded, rising = (
        Budget(budget, confidence=0.9, banded=b).spendable(rows) for b in (True, False)
    )
    draws = np.sort(rng.random((500, rows)), axis=1)

    def overspent(spendable):
        count = int(spendable * rows) + 1  # a band may reach to the next row on either side
        return np.mean((draws[:, count:] - draws[:, :-count]).max(axis=1) > budget)

    assert overspent(banded) < 0.1 < overspent(rising)
    assert banded > budget / 2


@pytest.mark.slow
def test_confident_budgets_hold_on_the_true_distribution():
    model = FrozenEstimator(LogisticRegression().fit(*normal_rows(3000, 0)))
    actions = [THREE[0], Action("review", budget=0.05), THREE[2]]
    grid = np.linspace(-6, 8, 20_001)
    density = 0.85 * norm.pdf(grid) + 0.15 * norm.pdf(grid, 2)
    for seed in range(10):
        policy = feint.InspectionPolicy(model, actions=actions, budget_confidence=0.95)
        p = policy.fit(*normal_rows(2000, seed)).action_probabilities(grid[:, None])[:, 1:]
        assert (np.diff(p, axis=0, prepend=0).clip(0).sum(axis=0) <= 1 + 1e-8).all()
        spent = density @ p / density.sum()
        assert (spent <= [0.05, 0.1]).all()
        assert spent[0] > 0.015


@pytest.mark.slow
@pytest.mark.parametrize("threat", [feint.Threat(adaptive_share=0), feint.Threat(delta=0.7)])
def test_no_ladder_of_thresholds_beats_the_tuned_one_and_the_policy_does(threat):
    X, y = flags(3000, 7)
    policy = feint.InspectionPolicy(
        FrozenEstimator(LogisticRegression().fit(X, y)), actions=THREE, threat=threat, margin=0
    ).fit(X, y)
    score, game = fitted_policy(policy).rule.score, game_for(policy, X, y, RowValues())
    attacked = AttackedScores.of(score, game)
    tuned = measure(StepRule(score, threshold_ladder(game, attacked)), game)
    assert (tuned.actions.probability.mean(axis=0)[1:] <= [0.01 + 1e-12, 0.1 + 1e-12]).all()
    assert measure(fitted_policy(policy).rule, game).loss() <= tuned.loss() + 1e-6
    cuts, split = np.append(np.unique(attacked.scores), 99.0), np.eye(4, 3)[::-1]
    above = np.mean(attacked.scores[:, None] >= cuts, axis=0)
    for block in range(len(cuts)):
        review = np.argmax(above <= above[block] + 0.01)
        challenge = np.argmax(above <= above[review] + 0.1)
        places = cuts[[challenge, review, block]] - [3e-9, 2e-9, 1e-9]
        rival = attacked.measure(Curve.from_split(places, split, tuple(THREE)), game)
        assert tuned.loss() <= rival.loss() + 2e-3
    assert evenly(game).action_probabilities(np.zeros(1)).tolist() == [[0, 0.01, 0.1]]
