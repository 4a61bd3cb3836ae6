"""A text column's words, which are columns of their own, and the ways to split them off.

A model file names a way of splitting, and never holds a pattern.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Protocol, TypeAlias

import numpy as np
import polars as pl
import scipy.sparse as sp

from feint.core.types import Rows

# A text cut into consecutive pieces, and the word that each piece spells.
Pieces: TypeAlias = tuple[list[str], list[str]]
OWN_SPLITTING = "any_script"
DISGUISE = "(disguised)"  # a word that no text spells: it marks a text with a disguised word
MOST_WORDS = 30_000
_FEWEST_ROWS = 2  # a word of one row says nothing of any other
_LONGEST_WORD = 40
_BYTES_PER_BATCH = 1 << 22  # tokens take many times the memory of their text


class Splitter(Protocol):
    @property
    def counts(self) -> bool:
        """Whether a word's cell holds how often it occurs, or only that it does."""

    def tokens(self, texts: pl.Series) -> pl.Series:
        """The list of each text's words, as they are written."""

    def spell(self, tokens: pl.Series) -> pl.Series:
        """The word that each token stands for."""

    def pieces(self, texts: pl.Series) -> list[Pieces]: ...


_INVISIBLE = r"[\p{Cf}\p{Variation_Selector}--\u200b]"  # U+200B parts words in some scripts
_KATAKANA = r"[\p{Katakana}ーｰﾞﾟ]"
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Yi}]"
_LETTER = rf"[\w--{_UNSPACED}--{_KATAKANA}--{_INVISIBLE}]"
_WORD = "|".join(
    [
        rf"{_LETTER}+(?:[{_INVISIBLE}\u200b]+{_LETTER}+)*",
        rf"{_KATAKANA}[{_KATAKANA}\u3099\u309a]*",
        rf"[เ-ไເ-ໄ]?[{_UNSPACED}&&\w][\p{{M}}ะาำະາຳ]*",  # with the vowels around it
        r"[\p{Sc}\p{Extended_Pictographic}]",
    ]
)


class AnyScript:
    """Runs of letters and digits, currency signs and emoji. Where a script has no spaces, each
    character is a word. Case, width and invisible characters make no difference."""

    counts = False

    def tokens(self, texts: pl.Series) -> pl.Series:
        return texts.str.extract_all(_WORD)

    def spell(self, tokens: pl.Series) -> pl.Series:
        visible = tokens.str.replace_all(rf"[{_INVISIBLE}\u200b]", "").str.normalize("NFKC")
        return visible.str.to_uppercase().str.to_lowercase()  # so that ß is ss

    def pieces(self, texts: pl.Series) -> list[Pieces]:
        pieces = texts.str.extract_all(rf"{_WORD}|(?s:.)")
        flat = pieces.explode().fill_null("")
        distinct = flat.unique()
        words = dict(zip(distinct, self.spell(distinct), strict=True))
        return [(own, [words[piece] for piece in own]) for own in pieces.to_list()]


@dataclass(frozen=True)
class AsScikitLearn:
    """The words that `CountVectorizer` finds, with its default pattern or with single letters."""

    shortest: int
    lowercase: bool
    counts = True

    def tokens(self, texts: pl.Series) -> pl.Series:
        cased = texts.str.to_lowercase() if self.lowercase else texts
        return cased.str.extract_all(rf"[\p{{L}}\p{{N}}_]{{{self.shortest},}}")  # Python's \w

    def spell(self, tokens: pl.Series) -> pl.Series:
        return tokens

    def pieces(self, texts: pl.Series) -> list[Pieces]:
        found = []
        for text in texts:
            cased = text.lower() if self.lowercase else text
            words, pieces = re.split(r"(\w+)", cased), re.split(r"(\w+)", text)
            # A capital dotted I lowers to two characters, of which one ends the word.
            found.append((pieces if len(cased) == len(text) else words, words))
        return found


SPLITTERS: dict[str, Splitter] = {
    "any_script": AnyScript(),
    "lower_2": AsScikitLearn(2, lowercase=True),
    "lower_1": AsScikitLearn(1, lowercase=True),
    "cased_2": AsScikitLearn(2, lowercase=False),
    "cased_1": AsScikitLearn(1, lowercase=False),
}


def rewrite(text: Pieces, dropped: set[str], added: list[str]) -> str:
    """The text without any occurrence of the `dropped` words, and with the `added` at its end."""
    if not dropped:
        kept = text[0]
    else:
        kept, gap = [], False
        for piece, word in zip(*text, strict=True):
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
    return " ".join(filter(None, ["".join(kept), *added]))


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

    @property
    def disguise(self) -> int | None:
        """The column that marks a disguised text, if there is one."""
        return self.place.get(DISGUISE)

    def columns_of(self, phrase: str) -> list[int]:
        words = self.splitter.spell(self.splitter.tokens(pl.Series([phrase]))[0])
        return [self.place[word] for word in words if word in self.place]

    def pieces(self, texts: pl.Series) -> list[Pieces]:
        return self.splitter.pieces(texts)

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


def learn_text(
    texts: pl.Series,
    column: int,
    first: int,
    splitting: str,
    words: Sequence[str] | None,
    disguise: bool,
) -> Text:
    if words is None:
        words = common_words(texts) if splitting == "any_script" else all_words(texts, splitting)
    return Text(column, first, tuple(words), splitting)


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
