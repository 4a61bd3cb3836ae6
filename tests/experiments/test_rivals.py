import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import minimize
from scipy.special import ndtr
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import BernoulliNB
from sklearn.svm import SVC

import feint
from experiments.inspection import rivals
from experiments.inspection.noisy_output import noisy_output
from experiments.inspection.robust_linear import (
    Examples,
    bounded_svm,
    moved_scores,
    prediction_game,
)
from feint.attacks.measure import AttackedScores, measure
from feint.inspection.parity.construction import naive_bayes
from games import flags, payments
from parity_games import game_of, levels_of

pytestmark = pytest.mark.slow

X, Y = flags(rows=40, width=4, seed=3)
EXAMPLES = Examples(sp.csr_array(X), Y.astype(float), 1.0 - Y)


def bayes_of(game):
    return naive_bayes(
        levels_of(game), game.rows, game.weights.malicious, 1 - game.weights.malicious
    )


def test_naive_bayes_is_scikit_learns():
    game, logs = game_of(X, Y), BernoulliNB().fit(X, Y).predict_log_proba(X)
    assert bayes_of(game)(game.rows) == pytest.approx(logs[:, 1] - logs[:, 0])


def best_move(x, w, b, rho):
    def cost(moved):
        return np.logaddexp(0, moved @ w + b) + rho * np.sum((moved - x) ** 2) / 2

    return minimize(cost, x, tol=1e-10).x


@pytest.mark.parametrize("rho", [0.01, 1, 100])
def test_the_moved_score_is_that_of_the_attackers_best_vector(rho):
    w, b = np.array([2.0, -1, 0.5, 3]), -1.0
    expected = [best_move(x, w, b, rho) @ w + b for x in X[:5]]
    assert moved_scores(X[:5] @ w + b, w @ w / rho) == pytest.approx(expected, abs=1e-4)


def test_the_prediction_game_matches_a_generic_solver():
    rho, penalty, attacks = 2.0, 0.5, Y == 1

    def loss(z):
        w, b, tau = z[:4], z[4], z[5:]
        moved, benign = X[attacks] @ w + b + tau * (w @ w), X[~attacks] @ w + b
        return np.logaddexp(0, -moved).sum() + np.logaddexp(0, benign).sum() + penalty * w @ w / 2

    def optimality(z):
        w, b, tau = z[:4], z[4], z[5:]
        return tau + 1 / (1 + np.exp(-(X[attacks] @ w + b + tau * (w @ w)))) / rho

    start = np.zeros(5 + attacks.sum())
    generic = minimize(loss, start, constraints={"type": "eq", "fun": optimality}, tol=1e-10).x
    assert np.append(*prediction_game(EXAMPLES, rho, penalty)) == pytest.approx(
        generic[:5], abs=5e-3
    )
    plain = LogisticRegression(C=1 / penalty, tol=1e-8).fit(X, Y).coef_[0]
    assert prediction_game(EXAMPLES, np.inf, penalty).weights == pytest.approx(plain, abs=5e-3)
    assert np.abs(plain - generic[:4]).max() > 0.1


@pytest.mark.parametrize("bound", [0.4, 100])
def test_the_bounded_svm_matches_a_generic_solver(bound):
    C, sign = 0.7, 2 * Y - 1

    def loss(w, b):
        return w @ w / 2 + C * np.maximum(0, 1 - sign * (X @ w + b)).sum()

    generic = minimize(
        lambda z: z[:4] @ z[:4] / 2 + C * z[5:].sum(),
        np.append(np.zeros(5), np.ones(len(Y))),
        bounds=[(-bound, bound)] * 4 + [(None, None)] + [(0, None)] * len(Y),
        constraints={"type": "ineq", "fun": lambda z: sign * (X @ z[:4] + z[4]) + z[5:] - 1},
    )
    model, free = bounded_svm(EXAMPLES, bound, C), SVC(C=C, kernel="linear").fit(X, Y)
    assert np.abs(model.weights).max() <= bound
    assert loss(*model) == pytest.approx(generic.fun, rel=5e-3)
    assert (loss(*model) > 1.05 * loss(free.coef_[0], free.intercept_[0])) == (bound < 1)


@pytest.mark.parametrize(("budget", "G"), [(0.2, 0), (1, 0), (0.9, 1)])
def test_noise_gives_the_normal_curve_within_the_budget(budget, G):
    game = game_of(*flags(), budget=budget, false_alarm_cost=G)
    attacked = AttackedScores.of(bayes_of(game), game)
    curve = noisy_output(game, attacked, 1.5)
    q, t = curve(attacked.scores), np.median(curve.thresholds)
    assert q == pytest.approx(ndtr((attacked.scores - t) / 1.5), abs=1 / 512 + 1e-9)
    assert q.mean() <= budget
    assert t == pytest.approx(0, abs=1e-9) if G else q.mean() == pytest.approx(budget, abs=1e-3)


@pytest.mark.parametrize("name", rivals.NAMES)
def test_each_rival_keeps_the_budget_and_beats_chance_on_mixed_columns(name):
    table = payments()
    game = game_of(table.drop("fraud", "ref"), table["fraud"] == "yes", feint.Threat(), budget=0.2)
    result = measure(rivals.Rivals(game).rule(name, game), game).after()
    assert result.exact
    assert result.inspected <= 0.2 + 1e-9
    assert result.stopped > 0.3
