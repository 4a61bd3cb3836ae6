"""The four tables, each split at random into rows to fit, to tune and to judge."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import chi2

from experiments.data import data_file, enron_mail, spambase
from feint.deletion.fitted import ClassifierSettings
from feint.deletion.training import TrainingSet
from feint.game.deletion import Cases

SPAMBASE, ENRON, MNIST, USPS = "Spambase", "Enron", "MNIST 4 against 9", "USPS 3 against 5"
_MAILS, _WORDS, _FEW_ROWS = 9000, 2000, 400


@dataclass(frozen=True)
class Split:
    task: TrainingSet
    validation: Cases
    test: Cases

    @property
    def threat(self):
        return self.task.linear.threat

    def under(self, deletions=None, noise=None):
        return replace(
            self, task=replace(self.task, linear=self.task.linear.under(deletions, noise))
        )


def split(name, seed, small, feature_values=None):
    """60%, 15% and 25% of the rows. Scales, words and values come from the first part alone."""
    X, y = _table(name, small)
    order = np.random.default_rng(seed).permutation(len(y))
    parts = np.split(order, [int(0.6 * len(y)), int(0.75 * len(y))])
    if name == ENRON:
        telling = np.nan_to_num(chi2(X[parts[0]], y[parts[0]])[0])
        X = X[:, np.sort(np.argsort(-telling, kind="stable")[:_WORDS])]
    settings = ClassifierSettings(
        deletions=0, scale=name == SPAMBASE, feature_values=feature_values
    )
    return split_of(settings, *((X[part], y[part]) for part in parts))


def split_of(settings, train, validation, test):
    task = TrainingSet.of(settings, *train)
    linear = task.linear
    return Split(
        task, *(linear.cases(linear.schema.rows(X), y == 1) for X, y in (validation, test))
    )


@cache
def _table(name, small):
    if name == ENRON:
        mail = enron_mail().sample(_FEW_ROWS if small else _MAILS, seed=0)
        counter = CountVectorizer(binary=True, dtype=float)
        return counter.fit_transform(mail["text"]), mail["spam"].to_numpy()
    if name == SPAMBASE:
        X, y = spambase()
    elif name == MNIST:
        with np.load(data_file("mnist-10k.npz")) as stored:
            X, y = _pair(stored["X"] / 255, stored["y"], 4, 9)
    else:
        with np.load(data_file("usps.npz")) as stored:
            X, y = (np.concatenate([stored[f"{k}_train"], stored[f"{k}_test"]]) for k in "Xy")
        X, y = _pair((X + 1) / 2, y, 3, 5)  # so that the background is 0, as a deleted pixel is
    distinct = np.sort(np.unique(X, axis=0, return_index=True)[1])
    chosen = distinct[:: len(distinct) // _FEW_ROWS] if small else distinct
    return X[chosen], y[chosen]


def _pair(images, digits, first, second):
    chosen = np.isin(digits, [first, second])
    return images[chosen].reshape(chosen.sum(), -1), (digits[chosen] == second).astype(int)
