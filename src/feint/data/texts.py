"""A text column's vocabulary, whose words are columns of their own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl
import scipy.sparse as sp

from feint.core.types import Rows
from feint.data.words import SPLITTERS, Splitter

MOST_WORDS = 30_000
_FEWEST_ROWS = 2  # a word of one row says nothing of any other
_LONGEST_WORD = 40
_BYTES_PER_BATCH = 1 << 22  # tokens take many times the memory of their text


@dataclass(frozen=True, eq=False)
class Text:
    """The words of the user's column `column` are the columns from `first` on."""

    column: int
    first: int
    words: tuple[str, ...]
    splitting: str = "any_script"

    @property
    def splitter(self) -> Splitter:
        return SPLITTERS[self.splitting]

    @property
    def span(self) -> range:
        return range(self.first, self.first + len(self.words))

    @cached_property
    def place(self) -> dict[str, int]:
        return dict(zip(self.words, self.span, strict=True))

    @cached_property
    def _vocabulary(self) -> pl.DataFrame:
        return pl.DataFrame({"word": pl.Series(self.words, dtype=pl.String)}).with_row_index("code")

    def rows(self, texts: pl.Series) -> Rows:
        """A row for each text, and a column for each word."""
        parts = []
        for count, found in _occurrences(texts, self.splitter):
            known = found.join(self._vocabulary, on="word")
            cells = known["row"].to_numpy().astype(np.int32), known["code"].to_numpy().astype("i4")
            parts.append(sp.csr_array((np.ones(len(known)), cells), (count, len(self.words))))
        rows = sp.vstack(parts, format="csr") if len(parts) > 1 else parts[0]
        if not self.splitter.counts:
            rows.data[:] = 1.0
        return rows


def common_words(texts: pl.Series) -> Sequence[str]:
    """The words that most rows have, in feint's own splitting."""
    splitter = SPLITTERS["any_script"]
    counted = _rows_by_word(texts, splitter)
    words = counted.filter(pl.col("len") >= _FEWEST_ROWS)["word"]
    # An attacker must be able to add a word by writing it.
    again = splitter.spell(splitter.tokens(words).list.join(" "))
    writable = (again == words) & ~words.str.contains(" ", literal=True)
    usable = words.filter(writable & words.str.len_chars().is_between(1, _LONGEST_WORD))
    return usable.head(MOST_WORDS).sort().to_list()


def all_words(texts: pl.Series, splitting: str) -> Sequence[str]:
    return _rows_by_word(texts, SPLITTERS[splitting])["word"].sort().to_list()


def _rows_by_word(texts: pl.Series, splitter: Splitter) -> pl.DataFrame:
    counts = [found.unique().group_by("word").len() for _, found in _occurrences(texts, splitter)]
    total = pl.concat(counts).group_by("word").sum()
    return total.sort(["len", "word"], descending=[True, False])


def _occurrences(texts: pl.Series, splitter: Splitter) -> Iterator[tuple[int, pl.DataFrame]]:
    """For each batch of texts, their number, and the `row` and `word` of each occurrence."""
    sizes = texts.str.len_bytes().fill_null(0).to_numpy().cumsum(dtype=np.int64)
    firsts = np.flatnonzero(np.diff(sizes // _BYTES_PER_BATCH)) + 1
    for first, stop in pairwise([0, *firsts.tolist(), len(texts)]):
        tokens = splitter.tokens(texts[first:stop]).to_frame("token").with_row_index("row")
        found = tokens.explode("token").drop_nulls()
        distinct = found["token"].unique()
        spelt = pl.DataFrame({"token": distinct, "word": splitter.spell(distinct)})
        yield stop - first, found.join(spelt, on="token").select("row", "word")
