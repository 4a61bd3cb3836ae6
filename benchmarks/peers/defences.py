"""The default policy beside a tuned threshold, and beside LightGBM, under feint's attacker.

Each method is trained on the same rows. Validation rows set every budget, and tune the peers.
"""

import warnings
from typing import NamedTuple

import numpy as np
from lightgbm import LGBMClassifier, early_stopping
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.model_selection import TunedThresholdClassifierCV, train_test_split

from benchmarks.peers.rules import from_cut, score_of
from experiments.data import enron_words, spambase
from feint import InspectionPolicy, Threat
from feint.api.policy import fitted_policy
from feint.attacks.choice import frontiers_of
from feint.attacks.measure import AttackedScores, Measurement, measure
from feint.game.budget import Budget
from feint.game.game import Game, LossWeights
from feint.game.moves import Moves
from feint.inspection.baselines import top_scores
from feint.scores.rule import StepRule

SETTINGS = (0.6, 1.0), (0.6, 0.2), (1.0, 5.0), (1.0, 1.0)  # the budget over the base rate, and δ
ROUNDS = 8
JUDGED = 1500  # the most rows to validate and to test on, since a proof against trees is slow


class Part(NamedTuple):
    X: np.ndarray
    y: np.ndarray

    def game(self, score, threat: Threat, budget: float = 1.0) -> Game:
        ones = np.ones(len(self.y))
        weights = LossWeights(self.y.astype(float), ones, ones, 0 * ones)
        schema = score.schema
        return Game(
            schema, schema.rows(self.X), weights, Moves.resolve(threat, schema), Budget(budget)
        )

    def measure(self, rule, threat: Threat) -> Measurement:
        return measure(rule, self.game(rule.score, threat))


def divided(X, y, size):
    rest, own, rest_y, own_y = train_test_split(X, y, test_size=size, stratify=y, random_state=0)
    return Part(rest, rest_y), Part(own, own_y)


def tables():
    distinct = np.unique(np.column_stack(spambase()), axis=0)
    rest, test = divided(distinct[:, :-1], distinct[:, -1].astype(int), 0.25)
    yield "Spambase", *divided(*rest, 0.25), test
    mail = enron_words(100)
    test = divided(mail.test.toarray(), mail.test_labels, JUDGED)[1]
    yield "Enron, 100 words", *divided(mail.train.toarray(), mail.train_labels, JUDGED), test


def tuned_threshold(train, validation, threat, budget):
    """The most attacks caught within the budget, with the C that then stops most."""

    def caught(y, inspected):
        return inspected[y == 1].mean() if inspected.mean() <= budget else -1.0

    rules = []
    for C in 0.001, 0.01, 0.1, 1.0, 10.0:
        model = LogisticRegression(C=C, solver="newton-cholesky").fit(*train)
        tuned = TunedThresholdClassifierCV(
            model,
            scoring=make_scorer(caught),
            response_method="decision_function",
            thresholds=np.unique(model.decision_function(validation.X)),
            cv="prefit",
            refit=False,
        ).fit(*validation)
        rules.append(from_cut(score_of(model, train.X), tuned.best_threshold_))
    return max(rules, key=lambda rule: validation.measure(rule, threat).after().stopped)


def boosted(train, validation, ranges, budget):
    """LightGBM with early stopping, and its top scores."""
    model = LGBMClassifier(n_estimators=300, n_jobs=1, verbose=-1)
    with warnings.catch_warnings(action="ignore"):  # LightGBM 4.7 renames eval_set
        model.fit(
            *train, eval_set=[tuple(validation)], callbacks=[early_stopping(10, verbose=False)]
        )
    score = score_of(model, ranges)
    game = validation.game(score, Threat(), budget)
    attacked = AttackedScores(score(game.rows), None, (game.budgeted(score),))
    return StepRule(score, top_scores(game, attacked))


def retrained(rule, train, validation, threat, budget):
    """Each round adds the evasions of the last model. The round that stops most is kept."""
    random, attacks, seen, rules = np.random.default_rng(0), train.X[train.y == 1], train, []
    for _ in range(ROUNDS):
        some = Part(attacks[random.permutation(len(attacks))[:JUDGED]], np.ones(1))
        own = some.game(rule.score, threat)
        edits = searched(rule, own.rows, own.moves).edits()
        sent = edits.of_rows(own.rows).toarray()[np.unique(edits.row)]
        seen = Part(np.vstack([seen.X, sent]), np.append(seen.y, np.ones(len(sent), int)))
        rules.append(rule := boosted(seen, validation, train.X, budget))

    def payoff(rule):
        own = validation.game(rule.score, threat)
        found = searched(rule, own.rows[own.weights.attacking], own.moves)
        return np.mean(found.decay * (1 - found.probability))

    return min(rules, key=payoff)


def searched(rule, rows, moves):
    """The search without its proof, which serves to train and to tune."""
    return frontiers_of(rule.score, rows, moves, None).evasions(rule.curve, prove=False)


def run() -> None:
    print(f"{'':57}inspected  caught before  caught after  stopped")
    for name, train, validation, test in tables():
        for share, delta in SETTINGS:
            threat, budget = Threat(delta=delta), round(share * train.y.mean(), 2)
            plain = boosted(train, validation, train.X, budget)
            policy = InspectionPolicy(budget=budget, threat=threat)
            rules = {
                "feint": fitted_policy(policy.fit(*train, traffic=validation.X)).rule,
                "Tuned threshold": tuned_threshold(train, validation, threat, budget),
                "LightGBM": plain,
                "LightGBM, retrained": retrained(plain, train, validation, threat, budget),
            }
            for method, rule in rules.items():
                found = test.measure(rule, threat)
                before, after = found.before(), found.after()
                print(
                    f"{name:18}{budget:<5.0%}δ = {delta:<6g}{method:24}{before.inspected:9.1%}"
                    f"{before.caught:15.1%}{after.caught:14.1%}{after.stopped:9.1%}"
                    f"  {'exact' if after.exact else 'not exact'}",
                    flush=True,
                )
