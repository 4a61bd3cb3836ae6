"""Enron-Spam as a sparse table of words: the past of each mailbox, and its 20,000 best words."""

import os
from pathlib import Path

import numpy as np
import polars as pl
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, chi2


def enron_words(words: int = 20_000) -> tuple[sp.csr_matrix, NDArray[np.int64]]:
    folder = os.environ.get("FEINT_DATA")
    if not folder:
        raise SystemExit("Set FEINT_DATA to the folder that holds enron-spam.parquet.")
    mail = (
        pl.read_parquet(Path(folder) / "enron-spam.parquet")
        .unique(["subject", "text"], keep="first", maintain_order=True)
        .filter((pl.col("seq").rank() / pl.len()).over("part") <= 0.7)
    )
    text = mail["subject"].fill_null("") + " " + mail["text"].fill_null("")
    spam = (mail["label"] == "spam").cast(pl.Int64).to_numpy()
    present = CountVectorizer(binary=True, min_df=3, dtype=float).fit_transform(text)
    return SelectKBest(chi2, k=words).fit_transform(present, spam), spam
