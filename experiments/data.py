"""The public data sets, from the folder that FEINT_DATA names."""

import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import chi2

Labels = NDArray[np.int64]


class Words(NamedTuple):
    train: sp.csr_matrix
    train_labels: Labels
    test: sp.csr_matrix
    test_labels: Labels
    words: list[str]


def data_file(name: str) -> Path:
    folder = os.environ.get("FEINT_DATA")
    if not folder:
        raise SystemExit(f"Set FEINT_DATA to the folder that holds {name}.")
    return Path(folder) / name


def spambase() -> tuple[NDArray[np.float64], Labels]:
    table = pl.read_csv(data_file("spambase.csv"), infer_schema_length=None)
    return table.drop("spam").to_numpy().astype(np.float64), table["spam"].to_numpy()


def enron_mail() -> pl.DataFrame:
    """Each distinct mail's `text` and `spam`, and its `progress` from 0 to 1 within its mailbox."""
    return (
        pl.read_parquet(data_file("enron-spam.parquet"))
        .unique(["subject", "text"], keep="first", maintain_order=True)
        .select(
            text=pl.col("subject").fill_null("") + " " + pl.col("text").fill_null(""),
            spam=(pl.col("label") == "spam").cast(pl.Int64),
            progress=(pl.col("seq").rank() / pl.len()).over("part"),
        )
    )


def enron_words(words: int, every: int = 1) -> Words:
    """The first 70% of each mailbox and the rest, as the words that tell most in the first.

    `every` thins the mail, for a quick run.
    """
    train, train_labels, test, test_labels, names = _all_words(every)
    best = np.sort(np.argsort(-chi2(train, train_labels)[0], kind="stable")[:words])
    return Words(train[:, best], train_labels, test[:, best], test_labels, [names[j] for j in best])


@cache
def _all_words(every: int) -> Words:
    mail = enron_mail().gather_every(every)
    past, future = mail.filter(pl.col("progress") <= 0.7), mail.filter(pl.col("progress") > 0.7)
    counter = CountVectorizer(binary=True, min_df=3, dtype=float)
    train, test = counter.fit_transform(past["text"]), counter.transform(future["text"])
    names = counter.get_feature_names_out().tolist()
    return Words(train, past["spam"].to_numpy(), test, future["spam"].to_numpy(), names)
