"""The search for the best three changes against 100 boosted trees, fitted to Spambase."""

import numpy as np
from lightgbm import LGBMClassifier
from numpy.typing import NDArray
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import train_test_split

from benchmarks.harness import report, side_by_side
from benchmarks.locked_tables import lightgbm, locked_table
from experiments.data import spambase
from feint import InspectionPolicy, Threat
from feint.attacks.evasions import Points
from feint.attacks.trees.attacker import WIDTH, TreeAttacker
from feint.data import inputs
from feint.data.inference import infer
from feint.game.moves import Moves
from feint.scores.trees.importing import import_trees

CHANGES = 3
Floats = NDArray[np.float64]


def beam_by_predict(model: LGBMClassifier, X: Floats, column: NDArray, value: Floats) -> Floats:
    """Each row's lowest score in the same beam search, asking once a layer about every candidate.

    A move sets `column[k]` to `value[k]`. No candidate is asked about twice.
    """
    tags = np.random.default_rng(0).integers(1 << 40, size=len(column))
    owner, tag, beam = np.arange(len(X)), np.arange(len(X)) << 44, X
    lowest = model.predict(X, raw_score=True)
    for _ in range(CHANGES):
        own = X[owner][:, column]
        parent, move = np.nonzero((beam[:, column] == own) & (own != value))
        tag, first = np.unique(tag[parent] + tags[move], return_index=True)
        parent, move = parent[first], move[first]
        owner, beam = owner[parent], beam[parent]
        beam[np.arange(len(beam)), column[move]] = value[move]
        scores = model.predict(beam, raw_score=True)
        np.minimum.at(lowest, owner, scores)
        order = np.lexsort((scores, owner))
        kept = order[np.arange(len(order)) - np.searchsorted(owner, owner[order]) < WIDTH]
        owner, tag, beam = owner[kept], tag[kept], beam[kept]
    return lowest


def lowest_of(points: Points) -> Floats:
    return points.score[np.cumsum(points.counts) - 1]


def measure(name: str, X: Floats, y: NDArray, timed: int | None) -> list[bool]:
    train, test, known, held = train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)
    model = LGBMClassifier(n_estimators=100, n_jobs=1, verbose=-1).fit(train, known)
    schema, rows = infer(inputs.read(train))
    score, moves = import_trees(model, 1, schema, rows), Moves.resolve(Threat(), schema)
    spam = test[held == 1]
    timed = timed or len(spam)
    rows, reach = schema.rows(spam), np.full(len(spam), float(CHANGES))

    def search(count: int = len(spam), width: int = WIDTH) -> Floats:
        return lowest_of(
            TreeAttacker(score, moves, 1, width).frontiers(rows[:count], reach[:count])
        )

    found = search()
    proof = TreeAttacker(score, moves).prove(rows, reach, found, 10**10)
    best = np.minimum(found, lowest_of(proof.points))
    assert (proof.floor >= best).all()
    shares = (f"{(search(width=width) == best).mean():.1%} at {width}" for width in (1, 8))
    print(f"{name}: best changes by narrower beams: {', '.join(shares)}")
    hits = int((found == best).sum())
    met = [report(f"{name}: rows with the best changes / all", hits, len(best), "", 0.99, True)]

    # One value for each interval between a column's split points.
    column = np.repeat(score.columns, np.diff(score.start))
    value = np.minimum(score.top, schema.high[column]) * (score.top > 1e-30)
    column, value = np.delete(column, score.start[1:] - 1), np.delete(value, score.start[1:] - 1)
    theirs = beam_by_predict(model, spam[:timed], column, value)
    assert np.mean(np.abs(theirs - found[:timed]) < 1e-9) > 0.7
    slow, fast = side_by_side(
        lambda: beam_by_predict(model, spam[:timed], column, value), lambda: search(timed), 3
    )
    times = 1e3 * slow / timed, 1e3 * fast / timed
    return [*met, report(f"{name}: search by predict / ours, a row", *times, "ms", 20, True)]


def over_a_users_trees() -> bool:
    table, trees = locked_table("sites"), lightgbm(n_estimators=300)
    model = FrozenEstimator(lightgbm(n_estimators=300).fit(table.X[::2], table.y[::2]))
    policy = InspectionPolicy(model, budget=table.budget, threat=Threat(immutable=table.locked))
    times = side_by_side(
        lambda: policy.fit(table.X[1::2], table.y[1::2]),
        lambda: trees.fit(table.X[::2], table.y[::2]),
        repeats=1,
    )
    print(f"  its certificate is {'exact' if policy.certificate_.exact else 'not exact'}")
    return report("a policy over 300 LightGBM trees on sites / fitting them", *times, "s", 20)


def run() -> list[bool]:
    X, y = spambase()
    met = measure("flags", (X > 0).astype(float), y, None) + measure("numbers", X, y, 10)
    return [*met, over_a_users_trees()]
