"""A text column's words, which are columns of their own.

A model file names a way of splitting, and never holds a pattern.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
import scipy.sparse as sp

from feint.core.types import Rows
from feint.data.look_alikes import alphabet_of, in_one_alphabet, shape
from feint.data.splitters import AnyScript, AsScikitLearn, AsSeen, Splitter

OWN_SPLITTING = "as_seen"
SPLITTERS: dict[str, Splitter] = {
    OWN_SPLITTING: AsSeen(),
    "any_script": AnyScript(),
    "lower_2": AsScikitLearn(2, lowercase=True),
    "lower_1": AsScikitLearn(1, lowercase=True),
    "cased_2": AsScikitLearn(2, lowercase=False),
    "cased_1": AsScikitLearn(1, lowercase=False),
}
DISGUISE = "(disguised)"  # a word that no token spells, which every disguised text has
MOST_WORDS = 30_000
_BLANK_LETTER = "\u3164"  # disguises a text, and is no word
_FEWEST_ROWS = 2  # a word of one row says nothing of any other
_LONGEST_WORD = 40
_BYTES_PER_BATCH = 1 << 22  # tokens take many times the memory of their text


class Pieces(NamedTuple):
    """A text cut into consecutive pieces."""

    written: list[str]
    words: list[str]  # that the pieces spell
    disguised: frozenset[str]  # pieces, where the text has a column for disguise


def rewrite(text: Pieces, dropped: set[str], added: list[str]) -> str:
    """The text without any occurrence of the `dropped` words, and with the `added` at its end."""
    kept, gap = list[str](), False
    for piece, word in zip(text.written, text.words, strict=True) if dropped else ():
        if DISGUISE in dropped and piece in text.disguised:
            piece, gap = word, True
        if word in dropped:
            gap = True
        elif piece:
            after_space = not kept or kept[-1][-1].isspace()
            if gap and after_space:
                piece = piece.removeprefix(" ")
            elif gap and not piece[0].isspace():
                piece = " " + piece  # or its neighbours could run into one word
            kept += [piece] if piece else []
            gap = False
    kept = kept if dropped else text.written
    stays = DISGUISE not in dropped and not text.disguised.isdisjoint(text.written)
    if stays and text.disguised.isdisjoint(kept):
        added = [*added, DISGUISE]
    added = [_BLANK_LETTER if word == DISGUISE else word for word in added]
    return " ".join(filter(None, ["".join(kept), *added]))


@dataclass(frozen=True, eq=False)
class Text:
    """The words of the user's column `column` are the columns from `first` on."""

    column: int
    first: int
    words: tuple[str, ...]
    splitting: str = OWN_SPLITTING

    @property
    def splitter(self) -> Splitter:
        return SPLITTERS[self.splitting]

    @property
    def span(self) -> range:
        return range(self.first, self.first + len(self.words))

    @cached_property
    def place(self) -> dict[str, int]:
        return dict(zip(self.words, self.span, strict=True))

    @property
    def disguise(self) -> int | None:
        """The column that marks a disguised text, if there is one."""
        return self.place.get(DISGUISE)

    def rows(self, texts: pl.Series) -> Rows:
        """A row for each text, and a column for each word."""
        parts = []
        for count, found in _occurrences(texts, self.splitter):
            known = found.join(self._codes(found["token"].unique()), on="token")
            cells = known["row"].to_numpy().astype(np.int32), known["code"].to_numpy().astype("i4")
            parts.append(sp.csr_array((np.ones(len(known)), cells), (count, len(self.words))))
        rows = sp.vstack(parts, format="csr") if len(parts) > 1 else parts[0]
        if not self.splitter.counts:
            rows.data[:] = 1.0
        return rows

    def columns_of(self, phrase: str) -> list[int]:
        words = self._read(self.splitter.tokens(pl.Series([phrase]))[0])["word"]
        return [self.place[word] for word in words if word in self.place]

    def pieces(self, texts: pl.Series) -> list[Pieces]:
        cuts = self.splitter.cut(texts)
        distinct = set(chain.from_iterable(tokens for _, tokens in cuts))
        read = self._read(pl.Series(list(distinct), dtype=pl.String))
        words = dict(read["token", "word"].rows())
        disguised = frozenset(read.filter("disguised")["token"] if self.disguise else ())
        return [Pieces(own, [words[token] for token in tokens], disguised) for own, tokens in cuts]

    def _codes(self, tokens: pl.Series) -> pl.DataFrame:
        """Each token with the code of its word, and again with that of disguise if it has one."""
        read = self._read(tokens)
        if self.disguise and read["disguised"].any():
            read = pl.concat([read, read.filter("disguised").with_columns(word=pl.lit(DISGUISE))])
        return read.join(self._vocabulary, on="word").select("token", "code")

    def _read(self, tokens: pl.Series) -> pl.DataFrame:
        """As `_read`, but an unknown word is taken for a known one that looks the same."""
        read, splitter = _read(tokens, self.splitter), self.splitter
        if not isinstance(splitter, AsSeen):
            return read
        words, known = read["word"].to_list(), self.place
        unknown = [k for k, word in enumerate(words) if word not in known]
        for k, token in zip(unknown, splitter.visible(tokens.gather(unknown)), strict=True):
            shapes = _shapes(token) if token.isascii() else _shapes(token) + _shapes(words[k])
            if alike := next(filter(None, map(self._by_shape.get, shapes)), None):
                words[k] = _nearest(alike, token)
        return read.with_columns(word=pl.Series(words, dtype=pl.String))

    @cached_property
    def _vocabulary(self) -> pl.DataFrame:
        return pl.DataFrame({"word": pl.Series(self.words, dtype=pl.String)}).with_row_index("code")

    @cached_property
    def _by_shape(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for word in self.words:
            for form in () if word == DISGUISE else _shapes(word):
                found.setdefault(form, []).append(word)
        return found


def learn_text(
    texts: pl.Series,
    column: int,
    first: int,
    splitting: str,
    words: Sequence[str] | None,
    disguise: bool,
) -> Text:
    """The text with these `words`, or else with its own. `disguise` asks for a column of that."""
    if words is None:
        every = SPLITTERS[splitting].counts  # a user's vectorizer may know any of them
        words = all_words(texts, splitting) if every else common_words(texts, splitting)
    marks = [DISGUISE] if disguise and splitting == OWN_SPLITTING else []
    return Text(column, first, (*words, *marks), splitting)


def common_words(texts: pl.Series, splitting: str = OWN_SPLITTING) -> Sequence[str]:
    """The words that most rows have."""
    splitter = SPLITTERS[splitting]
    counted = _rows_by_word(texts, splitter).filter(
        pl.col("rows") >= _FEWEST_ROWS,
        pl.col("word").str.len_chars().is_between(1, _LONGEST_WORD),
        ~pl.col("word").str.contains(" ", literal=True),
    )
    # An attacker must be able to add a word by writing it.
    again = _read(splitter.tokens(counted["word"]).list.join(" "), splitter)
    counted = counted.filter((again["word"] == counted["word"]) & ~again["disguised"])
    words = _without_twins(counted) if splitting == OWN_SPLITTING else counted["word"].to_list()
    return sorted(words[:MOST_WORDS])


def all_words(texts: pl.Series, splitting: str) -> Sequence[str]:
    return _rows_by_word(texts, SPLITTERS[splitting])["word"].sort().to_list()


def _without_twins(counted: pl.DataFrame) -> list[str]:
    """Of words that look the same, the plainly written ones of the commonest alphabet.

    Any other would be a way to write the same word under another weight.
    """
    alphabets = pl.Series(list(map(alphabet_of, counted["word"])), dtype=pl.Int8)
    ranked = counted.with_columns(alphabet=alphabets).sort(
        "plain",
        (pl.col("rows") * pl.col("plain")).sum().over("alphabet"),
        descending=True,
        maintain_order=True,
    )
    owner, kept = dict[str, int | None](), set[str]()  # the alphabet that has each shape
    for word, plain, alphabet in ranked["word", "plain", "alphabet"].rows():
        shapes = _shapes(word)
        twins = {owner[form] for form in shapes if form in owner}
        if not twins or (plain and twins == {alphabet}):
            kept.add(word)
            owner |= dict.fromkeys(shapes, alphabet)
    return [word for word in counted["word"] if word in kept]


def _shapes(word: str) -> tuple[str, ...]:
    """Its shape as it is written, and then in other cases."""
    if word.isascii():
        return (shape(word),) if word else ()
    cased = word, word.title(), word.upper()
    return tuple(dict.fromkeys(filter(None, map(shape, cased))))


def _nearest(words: list[str], token: str) -> str:
    """Of words with the token's shape, such as "mail" and "mall", that with most of its letters."""
    if len(words) == 1:
        return words[0]
    spellings = token.lower(), (in_one_alphabet(token) or "").lower()
    return max(words, key=lambda word: sum(sum(map(str.__eq__, word, own)) for own in spellings))


def _rows_by_word(texts: pl.Series, splitter: Splitter) -> pl.DataFrame:
    """The `rows` that have each `word`, the most first, and whether it is ever written `plain`."""
    counts = []
    for _, found in _occurrences(texts, splitter):
        read = _read(found["token"].unique(), splitter)
        rows = found.join(read, on="token").select("row", "word").unique().group_by("word").len()
        counts.append(rows.join(read.group_by("word").agg(pl.all("disguised")), on="word"))
    total = pl.concat(counts).group_by("word").agg(rows=pl.sum("len"), plain=~pl.all("disguised"))
    return total.sort(["rows", "word"], descending=[True, False])


def _read(tokens: pl.Series, splitter: Splitter) -> pl.DataFrame:
    """Each `token` with its `word`, and whether it is `disguised`."""
    if isinstance(splitter, AsSeen):
        words, disguised = splitter.read(tokens)
    else:
        words, disguised = splitter.spell(tokens), tokens.is_null()
    return pl.DataFrame({"token": tokens, "word": words, "disguised": disguised})


def _occurrences(texts: pl.Series, splitter: Splitter) -> Iterator[tuple[int, pl.DataFrame]]:
    """For each batch of texts, their number, and the `row` and `token` of each occurrence."""
    sizes = texts.str.len_bytes().fill_null(0).to_numpy().cumsum(dtype=np.int64)
    firsts = np.flatnonzero(np.diff(sizes // _BYTES_PER_BATCH)) + 1
    for first, stop in pairwise([0, *firsts.tolist(), len(texts)]):
        tokens = splitter.tokens(texts[first:stop]).to_frame("token").with_row_index("row")
        yield stop - first, tokens.explode("token").drop_nulls()
