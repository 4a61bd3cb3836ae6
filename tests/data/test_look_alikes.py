# ruff: noqa: RUF001
import re
import sys
import unicodedata

import numpy as np
import polars as pl
import pytest

import feint
from feint.data.look_alikes import _prototypes
from feint.data.texts import DISGUISE, learn_text

ENGLISH = "Claim your FREE money NOW with 100 extra big jackpot views, quiz"
RUSSIAN = "Не теряйте ВРЕМЯ: деньги и выигрыш уже у вас"
GREEK = "ΝΕΑ ΠΡΟΣΦΟΡΑ: Κερδίστε χρήματα τώρα, ΜΟΝΟ ΣΗΜΕΡΑ"
CHINESE = "免费现金 人力 セール"


def learnt(*texts):
    return learn_text(pl.Series([*texts, *texts]), 0, 1, "as_seen", None, disguise=True)


def words_of(text, *cells):
    rows = text.rows(pl.Series(cells)).tolil().rows
    return [{text.words[j] for j in row} for row in rows]


def swapped(text, old, new):
    return text.translate(str.maketrans(old, new))


@pytest.mark.parametrize(
    ("plain", "disguised"),
    [
        (ENGLISH, swapped(ENGLISH, "aoviuENOW", "αονιυΕΝΟԜ")),  # Greek
        (ENGLISH, swapped(ENGLISH, "ouhnq", "օսհոզ")),  # Armenian
        (ENGLISH, swapped(ENGLISH, "CREW", "ᏟᏒᎬᎳ")),  # Cherokee
        (ENGLISH, swapped(ENGLISH, "CFRENO", "ꓚꓝꓣꓰꓠꓳ")),  # Lisu
        (ENGLISH, swapped(ENGLISH, "ijsl0", "іјѕӏО")),
        (ENGLISH, swapped(ENGLISH, "exo", "℮×ဝ")),  # signs, and a script without spaces
        (ENGLISH, swapped(ENGLISH, "agi", "ɑɡı")),
        (ENGLISH, swapped(ENGLISH, "kt", "кτ")),
        (ENGLISH, ENGLISH.replace("FREE", "𝓕𝓡𝓔𝓔")),
        (ENGLISH, ENGLISH.replace("money", "\u202eyenom\u202c")),
        (ENGLISH, ENGLISH.replace(" ", "\u115f")),
        (ENGLISH, ENGLISH.replace(" ", "\uffa0")),
        (ENGLISH, ENGLISH.replace(" ", "\u2800")),
        (RUSSIAN, swapped(RUSSIAN, "еарсуНВРЕМ", "eapcyHBPEM")),
        (RUSSIAN, swapped(RUSSIAN, "нт", "HT")),
        (GREEK, swapped(GREEK, "ΝΕΑΟΡΜΗΚρα", "NEAOPMHKpa")),
    ],
)
def test_a_disguised_text_has_its_plain_words_and_the_mark(plain, disguised):
    before, after = words_of(learnt(plain), plain, disguised)
    assert len(before) == len(re.findall(r"\w+", plain))
    assert after == before | {DISGUISE}
    # A fit that has seen the disguise gives it no words of its own.
    assert learnt(plain, disguised).words == learnt(plain).words


@pytest.mark.parametrize(
    ("plain", "written"),
    [
        ("claim money now", "cIaim rnoney N0W"),
        ("free money", "ꜰʀᴇᴇ m̶o̶n̶e̶y̶"),
        (CHINESE, "免\u2060费现⾦ ⼈カ セ\u200dー\u034fル"),
    ],
)
def test_other_imitations_give_the_plain_words(plain, written):
    before, after = words_of(learnt(plain), plain, written)
    assert after - {DISGUISE} == before


def test_every_letter_that_unicode_confuses_with_a_latin_one():
    pairs = [
        (f"qz{prototype}zq", f"qz{chr(code)}zq")
        for code, prototype in _prototypes().items()
        if re.fullmatch("[A-Za-z]", prototype) and unicodedata.category(chr(code))[0] == "L"
        if chr(code) != "ſ"  # which is an s
    ]
    assert len(pairs) > 1000
    plain, disguised = zip(*pairs, strict=True)
    text = learnt(*(word for word in plain if word != "qzizq"))
    found = zip(words_of(text, *plain), words_of(text, *disguised), disguised, strict=True)
    assert [word for before, after, word in found if after - {DISGUISE} != before] == []


def test_every_default_ignorable_character():
    every = pl.Series([chr(code) for code in range(sys.maxunicode) if not 0xD800 <= code < 0xE000])
    ignorable = every.filter(every.str.contains(r"\p{Default_Ignorable_Code_Point}"))
    marks = [mark for mark in ignorable if mark not in "\u115f\u1160\u3164\uffa0\u202e"]
    assert len(marks) > 4000
    found = words_of(learnt("free cash"), *(f"{mark}fr{mark}ee{mark} cash" for mark in marks))
    assert all(words == {"free", "cash", DISGUISE} for words in found)


@pytest.mark.parametrize(
    "honest",
    [
        f"{RUSSIAN} Там там ТАМ сор мор вор нос рос все всё мой мои ветвь брат брать",
        f"{GREEK} νέα Νέα ναι και ΚΑΙ ήταν όταν πότε ποτέ",
        f"{CHINESE} 免费iPhone 口 ロ 二〇二四",
        "mail mall fail fall modern modem 10 io où ou Straße ılık ilik əli",
        "می\u200cخواهم क्\u200dष 👩\u200d💻 ❤\ufe0f שלום 한국어 ฟรีเงิน",
    ],
)
def test_honest_text_has_the_words_that_it_always_had(honest):
    earlier = learn_text(pl.Series([honest] * 2), 0, 1, "any_script", None, disguise=True)
    assert words_of(learnt(honest), honest) == [set(earlier.words)]


def test_a_word_that_is_always_disguised_is_learnt_plainly():
    assert learnt("vіаgrа дeньги").words == ("viagra", "деньги", DISGUISE)


def test_of_known_words_with_one_shape_the_nearest_is_taken():
    text = learnt("mail mall 10 lo")
    assert words_of(text, "mаil", "mаll", "1О") == [{"mail", DISGUISE}, {"mall", DISGUISE}, {"10"}]


@pytest.mark.slow
@pytest.mark.parametrize("padding_cost", [0.0, 1.0])
@pytest.mark.parametrize("disguised_class", [True, False])
def test_disguise_can_only_raise_the_score(disguised_class, padding_cost):
    random = np.random.default_rng(0)
    y = random.random(600) < 0.4
    words = np.array(["cash", "prize", "open", "dinner", "notes", "today"])
    plain = [" ".join(random.choice(words[:5] if spam else words[1:], 3)) for spam in y]
    hidden = [swapped(text, "aeo", "аео") for text in plain]
    X = np.where((y == disguised_class) & (random.random(600) < 0.5), hidden, plain).tolist()
    threat = feint.Threat(padding_cost=padding_cost)
    policy = feint.InspectionPolicy(budget=0.3, threat=threat).fit(X, y)
    rise = policy.decision_function(hidden) - policy.decision_function(plain)
    assert rise.min() > 0 if disguised_class else rise.min() > -1e-12
