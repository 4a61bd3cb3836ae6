"""The fewest words to change so that spam passes: feint, and the Adversarial Robustness Toolbox.

Each attacker is timed from the rows in its own form to its own answer: edits, or a matrix. Every
attacked row is then rounded to whole words, and judged by the model's own `predict`.
"""

import time
import warnings
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from benchmarks.harness import report
from benchmarks.peers.rules import from_cut, score_of
from experiments.data import enron_words
from feint import Threat
from feint.attacks.choice import evasions_of
from feint.game.moves import Moves

with warnings.catch_warnings(action="ignore"):  # that PyTorch is not installed
    from art.attacks.evasion import DecisionTreeAttack, HopSkipJump, SaliencyMapMethod, ZooAttack
    from art.estimators.classification import SklearnClassifier

QUIET = {"verbose": False}


class Result(NamedTuple):
    seconds: float  # for each row
    changes: np.ndarray  # infinite where the row still fails


def measure(name, attack, as_matrix, model, spam, repeats=1):
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        sent = attack()
        seconds.append((time.perf_counter() - start) / len(spam))
    sent = np.clip(as_matrix(sent), 0, 1).round()
    changes = np.where(model.predict(sent) == 0, (sent != spam).sum(axis=1), np.inf)
    passed = changes[np.isfinite(changes)]
    print(
        f"  {name:28}{1e3 * np.median(seconds):10.4f} ms a row, {len(passed) / len(spam):6.1%} pass"
        + (f", with {passed.mean():.2f} changes" if len(passed) else ""),
        flush=True,
    )
    return Result(float(np.median(seconds)), changes)


def ours(model, train, spam):
    """Under a cut, the best response is the fewest changes that pass."""
    score = score_of(model, train)
    boundary = 0.0 if hasattr(model, "decision_function") else 0.5  # a log-odds, or a probability
    rule, moves = from_cut(score, boundary + 1e-12), Moves.resolve(Threat(delta=0.01), score.schema)
    rows = score.schema.rows(spam)

    def attack():
        evasions = evasions_of(rule, rows, moves, 1)
        return evasions.edits(), evasions.exact

    name = f"feint, {'exact' if attack()[1] else 'not exact'}"  # this run compiles
    return measure(name, attack, lambda found: found[0].of_rows(rows).toarray(), model, spam, 5)


def contest(title, model, mail, count, attacks):
    """Our result and theirs, on an even spread of the unseen spam that the model catches."""
    model.fit(mail.train, mail.train_labels)
    spam = mail.test[mail.test_labels == 1]
    spam = spam[model.predict(spam) == 1]
    spam = spam[np.linspace(0, spam.shape[0] - 1, count).astype(int)].toarray()
    print(f"{title}, {spam.shape[1]:,} words, {count:,} rows")
    wrapped = SklearnClassifier(model, clip_values=(0, 1))
    own = ours(model, mail.train, spam)
    np.random.seed(0)  # noqa: NPY002 (the toolbox draws from NumPy's global generator)
    return own, [
        measure(name, partial(attack(wrapped).generate, spam), np.asarray, model, spam)
        for name, attack in attacks.items()
    ]


def beside_jsma(mail, count):
    jsma = {
        f"JSMA, {way}, batches of {size}": partial(
            SaliencyMapMethod, theta=theta, batch_size=size, **QUIET
        )
        for way, theta in (("adding", 1.0), ("dropping", -1.0))
        for size in (10, 100, 1000)
    }
    model = LogisticRegression(max_iter=1000)
    own, theirs = contest("Logistic regression", model, mail, count, jsma)
    fastest = min(result.seconds for result in theirs)
    fewest = np.min([result.changes for result in theirs], axis=0)
    return [
        report("JSMA's fastest / ours, a row", 1e6 * fastest, 1e6 * own.seconds, "µs", 100, True),
        report("rows where we need more changes / all", (own.changes > fewest).sum(), count, "", 0),
    ]


def run() -> list[bool]:
    mail = enron_words(500)
    met = beside_jsma(mail, 4000) + beside_jsma(enron_words(5000), 500)
    tree = DecisionTreeClassifier(max_depth=12, random_state=0)
    walk = {"DecisionTreeAttack": partial(DecisionTreeAttack, offset=0.5, **QUIET)}
    contest("A tree of depth 12", tree, mail, 500, walk)
    forest = RandomForestClassifier(30, max_depth=8, random_state=0)
    queries = {
        "HopSkipJump": partial(HopSkipJump, max_iter=10, max_eval=1000, batch_size=1000, **QUIET),
        "ZOO": partial(
            ZooAttack,
            learning_rate=1.0,
            max_iter=50,
            initial_const=100.0,
            abort_early=False,
            use_resize=False,
            use_importance=False,
            variable_h=0.6,  # its default step never crosses a split
            **QUIET,
        ),
    }
    contest("A forest of 30 trees of depth 8", forest, mail, 30, queries)
    return met
