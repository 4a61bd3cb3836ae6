"""Ways to split a text into words. A model file names one, and never holds a pattern."""

import re
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import polars as pl

# A text cut into consecutive pieces, and the word that each piece spells.
Pieces: TypeAlias = tuple[list[str], list[str]]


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
