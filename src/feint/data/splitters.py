"""The ways to split a text into words. Stored models rely on each, so none may change."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Protocol, TypeAlias

import polars as pl

from feint.data.look_alikes import ALPHABETS, IN_ONE_ALPHABET, in_one_alphabet, like_ascii

# A text in consecutive pieces: as they are written, and as tokens.
Cut: TypeAlias = tuple[list[str], list[str]]


class Splitter(Protocol):
    @property
    def counts(self) -> bool:
        """Whether a word's cell holds how often it occurs, or only that it does."""

    def tokens(self, texts: pl.Series) -> pl.Series:
        """The list of each text's words, as they are written."""

    def spell(self, tokens: pl.Series) -> pl.Series:
        """The word that each token stands for."""

    def cut(self, texts: pl.Series) -> list[Cut]: ...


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

    def cut(self, texts: pl.Series) -> list[Cut]:
        return [(own, own) for own in texts.str.extract_all(rf"{_WORD}|(?s:.)").to_list()]


# Letters that show nothing but take up room: Hangul's fillers, and blank hieroglyphs and braille.
_BLANK = r"[\u115f\u1160\u3164\uffa0\u2800\U00013441\U00013442\U00016fe4\U0001d159]"
_IGNORED = rf"[[\p{{Default_Ignorable_Code_Point}}\p{{Cf}}\x00]--{_BLANK}]"
_OVERRIDE = r"[\u202d\u202e]"  # of the direction of writing
_REVERSED = re.compile("\u202e([^\u202c-\u202e\n\u0590-\u08ff]*)")
_ALPHABETIC = f"[{''.join(ALPHABETS)}0-9]"
_DISGUISED = "|".join(
    [
        _BLANK,
        _OVERRIDE,
        rf"{_ALPHABETIC}{_IGNORED}+{_ALPHABETIC}",
        r"[\U0001d400-\U0001d6a3]{2}",  # mathematical letters, which stand alone in formulas
    ]
)


class AsSeen:
    """The words of `AnyScript`, as a reader sees them. What cannot be seen is dropped, a blank
    letter is a space, and a word that mixes alphabets is spelt in one."""

    counts = False

    def tokens(self, texts: pl.Series) -> pl.Series:
        return _in_reading_order(texts).str.extract_all(_seen_word())

    def spell(self, tokens: pl.Series) -> pl.Series:
        return self.read(tokens)[0]

    def cut(self, texts: pl.Series) -> list[Cut]:
        pieces = _in_reading_order(texts).str.extract_all(rf"{_seen_word()}|(?s:.)")
        return [(own, own) for own in pieces.to_list()]

    def visible(self, tokens: pl.Series) -> pl.Series:
        return tokens.str.replace_all(rf"{_IGNORED}|{_BLANK}", "")

    def read(self, tokens: pl.Series) -> tuple[pl.Series, pl.Series]:
        """The word that each token stands for, and whether it is disguised."""
        odd = tokens.str.contains(r"[^\x01-\x7f]")
        if not odd.any():
            return tokens.str.to_lowercase(), odd
        visible = self.visible(tokens)
        words, disguised = visible.str.normalize("NFKC"), tokens.str.contains(_DISGUISED)
        mixed = words.str.contains(f"[{''.join(ALPHABETS)}]")
        mixed &= ~words.str.contains(f"^(?:{'|'.join(IN_ONE_ALPHABET)})$")
        if len(places := mixed.arg_true()):
            plain = pl.Series(list(map(in_one_alphabet, visible[places])), dtype=pl.String)
            places = places.filter(plain.is_not_null())
            words, disguised = (
                words.scatter(places, plain.drop_nulls()),
                disguised.scatter(places, True),
            )
        return words.str.to_uppercase().str.to_lowercase(), disguised


@cache
def _seen_word() -> str:
    letter = rf"[\w--{_UNSPACED}--{_KATAKANA}--{_IGNORED}--{_BLANK}]"
    alike, gap = f"[{like_ascii()}]", f"{_IGNORED}*"
    return "|".join(
        [
            rf"(?:{alike}{gap}){{0,3}}{letter}(?:{gap}[{letter}{alike}])*",
            rf"{_KATAKANA}(?:{gap}[{_KATAKANA}\u3099\u309a])*",
            rf"(?:[เ-ไເ-ໄ]{gap})?[{_UNSPACED}&&[\w\p{{Han}}]--{_IGNORED}--{_BLANK}]"
            rf"(?:{gap}[\p{{M}}ะาำະາຳ--{_IGNORED}--{_BLANK}])*",
            rf"[\p{{Sc}}\p{{Extended_Pictographic}}{_BLANK}{_OVERRIDE}]",
        ]
    )


def _in_reading_order(texts: pl.Series) -> pl.Series:
    """Letters that are forced to run from right to left, turned round and forced the other way."""
    places = texts.str.contains("\u202e", literal=True).arg_true()
    if not len(places):
        return texts
    turned = [_REVERSED.sub(lambda run: "\u202d" + run[1][::-1], text) for text in texts[places]]
    return texts.clone().scatter(places, turned)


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

    def cut(self, texts: pl.Series) -> list[Cut]:
        found = []
        for text in texts:
            cased = text.lower() if self.lowercase else text
            words, pieces = re.split(r"(\w+)", cased), re.split(r"(\w+)", text)
            # A capital dotted I lowers to two characters, of which one ends the word.
            found.append((pieces if len(cased) == len(text) else words, words))
        return found
