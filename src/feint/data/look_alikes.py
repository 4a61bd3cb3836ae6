"""Letters that a reader takes for one another, by Unicode's confusables."""

import re
import string
import unicodedata
from functools import cache
from importlib.resources import files
from itertools import product

# The alphabets that share most letters. Latin lacks three phonetic signs that imitate a, g and i.
ALPHABETS = (
    "A-Za-z\xc0-\xd6\xd8-\xf6\xf8-\u0250\u0252-\u0260\u0262-\u0269\u026b-\u02af\u1e00-\u1eff",
    "\u0400-\u052f",
    "\u0370-\u03ff\u1f00-\u1fff",
)
_MARKS = "\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe20-\ufe2f"
IN_ONE_ALPHABET = tuple(f"[{letters}{_MARKS}0-9_]+" for letters in ALPHABETS)
_EVERYDAY_LETTERS = (
    string.ascii_letters,
    "".join(map(chr, [*range(0x410, 0x450), 0x405, 0x406, 0x408, 0x455, 0x456, 0x458])),
    "".join(map(chr, [*range(0x391, 0x3A2), *range(0x3A3, 0x3AA), *range(0x3B1, 0x3CA)])),
)
_LONGEST = 200  # Python takes quadratic time to normalize a long run of marks
_ACCENT = re.compile(f"[{_MARKS}]")


def shape(word: str) -> str:
    """The same for words that look alike, whatever their alphabet, accents and, mostly, case.

    Greek is the exception, as a capital nu is N but a small one is v. The result is only a key.
    """
    if not word.isascii():
        bare = _ACCENT.sub("", word)[:_LONGEST].translate(_prototypes())
        parts = unicodedata.normalize("NFKD", bare)
        word = _ACCENT.sub("", parts.translate(_prototypes()))
    return word.lower().translate(_small_shapes())


def in_one_alphabet(word: str) -> str | None:
    """The word with look-alikes from just one of the alphabets, if it can be so written."""
    if len(word) > _LONGEST:
        return None
    for cased, (letters, whole) in product((word, word.lower()), enumerate(IN_ONE_ALPHABET)):
        written = unicodedata.normalize("NFKC", cased.translate(_stand_ins(letters)))
        if re.fullmatch(whole, written):
            return written
    return None


def alphabet_of(word: str) -> int | None:
    if word.isascii() and word.isalnum():
        return 0
    return next((k for k, whole in enumerate(IN_ONE_ALPHABET) if re.fullmatch(whole, word)), None)


@cache
def like_ascii() -> str:
    """What looks like an ASCII letter or digit, but for bars, which more often part words."""
    return "".join(
        chr(code)
        for code, prototype in _prototypes().items()
        if code > 0x7F and re.fullmatch("[0-9A-Za-km-z]|rn", prototype)
    )


@cache
def _prototypes() -> dict[int, str]:
    table: dict[int, str] = {}
    for line in files(__package__).joinpath("confusables.txt").read_text("ascii").splitlines():
        if not line.startswith("#"):
            prototype, alike = ([int(code, 16) for code in own.split()] for own in line.split(";"))
            table |= dict.fromkeys(alike, "".join(map(chr, prototype)))
    return table


@cache
def _small_shapes() -> dict[int, str]:
    """The prototypes for text in lower case. A small capital counts as the Latin letter."""
    prototypes = _prototypes()
    latin = {
        ord(unicodedata.lookup(f"LATIN LETTER SMALL CAPITAL {letter}")): letter.lower()
        for letter in string.ascii_uppercase.replace("X", "")
    }
    for letter in "".join(_EVERYDAY_LETTERS[1:]):
        capital, small = (own.translate(prototypes) for own in (letter, letter.lower()))
        if capital.isascii() and len(capital) == len(small) == 1 and not small.isascii():
            latin[ord(small)] = capital.lower()
    latin |= {ord("m"): "rn", ord("i"): "l"}  # the prototype of a capital I is l
    table = {code: _ACCENT.sub("", own).lower() for code, own in prototypes.items()}
    return {
        code: table.get(code, chr(code)).translate(latin).translate(latin)
        for code in (*table, *latin)
    }


@cache
def _stand_ins(alphabet: int) -> dict[int, str]:
    """For each character outside the alphabet, the letter in it that looks the same."""
    prototypes, letters = _prototypes(), _EVERYDAY_LETTERS[alphabet][::-1]
    by_shape = {shape(letter): letter for letter in letters if letter.islower()}
    by_prototype = {letter.translate(prototypes): letter for letter in letters}
    if alphabet == 0:
        by_prototype["l"] = "l"
    known = {*map(chr, prototypes), *map(chr, _small_shapes()), *"".join(_EVERYDAY_LETTERS)}
    return {
        ord(sign): letter
        for sign in known
        if not re.fullmatch(IN_ONE_ALPHABET[alphabet], sign)
        and (letter := by_prototype.get(sign.translate(prototypes)) or by_shape.get(shape(sign)))
    }
