"""The default policy beside a tuned threshold, and beside LightGBM, under feint's attacker.

Each method is trained on the same rows. Validation rows set every budget, and tune the peers.
"""

import warnings
from collections import defaultdict

import numpy as np
from lightgbm import LGBMClassifier, early_stopping
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.model_selection import TunedThresholdClassifierCV, train_test_split

from benchmarks.peers.rules import SPLITS, Part, from_cut, print_rows, score_of
from experiments.data import enron_words, spambase
from feint import InspectionPolicy, Threat
from feint.api.policy import fitted_policy
from feint.attacks.choice import frontiers_of
from feint.attacks.measure import AttackedScores
from feint.inspection.baselines import constant_rate, top_scores
from feint.scores.rule import StepRule

DELTAS = 0.2, 1.0, 5.0
ROUNDS = 8
JUDGED = 1500  # the most rows to validate and to test on, since a proof against trees is slow


def divided(X, y, size, seed):
    rest, own, rest_y, own_y = train_test_split(X, y, test_size=size, stratify=y, random_state=seed)
    return Part(rest, rest_y), Part(own, own_y)


def spam(seed):
    distinct = np.unique(np.column_stack(spambase()), axis=0)
    rest, test = divided(distinct[:, :-1], distinct[:, -1].astype(int), 0.25, seed)
    return *divided(*rest, 0.25, seed), test


def enron(seed):
    mail = enron_words(100)
    test = divided(mail.test.toarray(), mail.test_labels, JUDGED, seed)[1]
    return *divided(mail.train.toarray(), mail.train_labels, JUDGED, seed), test


# One budget is as large as the share of attacks, and the other 0.6 times it.
TABLES = {"Spambase": (spam, 0.4), "Enron": (enron, 0.29)}


def tuned_thresholds(train, validation, budget):
    """For each C, the cut that catches most within the budget."""

    def caught(y, inspected):
        return inspected[y == 1].mean() if inspected.mean() <= budget else -1.0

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
        yield from_cut(score_of(model, train.X), tuned.best_threshold_)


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


def retrained(rule, train, validation, budget):
    """Each round adds the cheapest evasions of the last model."""
    random, attacks, seen = np.random.default_rng(0), train.X[train.y == 1], train
    for _ in range(ROUNDS):
        some = Part(attacks[random.permutation(len(attacks))[:JUDGED]], np.ones(1))
        own = some.game(rule.score, Threat())
        edits = frontiers_of(rule.score, own.rows, own.moves).evasions(rule.curve, False).edits()
        sent = edits.of_rows(own.rows).toarray()[np.unique(edits.row)]
        seen = Part(np.vstack([seen.X, sent]), np.append(seen.y, np.ones(len(sent), int)))
        yield (rule := boosted(seen, validation, train.X, budget))


def one_split(train, validation, test, budget):
    """Each δ's methods, with their figures before and after attackers adapt."""
    frontiers = {}

    def attacked(part, score, threat):
        """A score's frontiers serve every δ."""
        game, key = part.game(score, threat, budget), (id(part), id(score))
        frontiers[key] = (frontiers.get(key) or AttackedScores.of(score, game)).under(game.moves)
        return game, frontiers[key]

    def payoff(rule, threat):
        """By the search without its proof, which serves to tune."""
        found = attacked(validation, rule.score, threat)[1].frontiers.evasions(rule.curve, False)
        return np.mean(found.decay * (1 - found.probability))

    linear = list(tuned_thresholds(train, validation, budget))
    plain = boosted(train, validation, train.X, budget)
    rounds = list(retrained(plain, train, validation, budget))
    for delta in DELTAS:
        threat, scores = Threat(delta=delta), [rule.score for rule in (*linear, plain)]
        rates = [StepRule(s, constant_rate(*attacked(validation, s, threat))) for s in scores]
        policy = InspectionPolicy(budget=budget, threat=threat).fit(*train, traffic=validation.X)
        ours = test.measure(fitted_policy(policy).rule, threat)
        rivals = {"Tuned threshold": linear, "Constant rate": rates}
        rivals |= {"LightGBM": [plain], "LightGBM, retrained": rounds}
        figures = {"feint": [ours.before(), ours.after()]}
        for method, rules in rivals.items():
            rule = min(rules, key=lambda rule, threat=threat: payoff(rule, threat))
            game, scored = attacked(test, rule.score, threat)
            measured = scored.measure(rule.curve, game)
            figures[method] = [measured.before(), measured.after()]
        yield delta, figures


def run(only: str | None = None) -> None:
    for name, (parts, budget) in TABLES.items():
        if only not in (None, name):
            continue
        found = defaultdict(list)
        for seed in range(SPLITS):
            for delta, figures in one_split(*parts(seed), budget):
                found[delta].append(figures)
        for delta, splits in found.items():
            print_rows(f"{name}, {budget:.0%}, δ = {delta:g}", splits)
