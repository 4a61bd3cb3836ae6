# ruff: noqa: RUF001
import numpy as np
import pandas as pd
import polars as pl
import pytest

import feint
from feint.core.errors import InputError
from feint.data import inputs
from feint.data.edits import Edits
from feint.data.inference import infer
from feint.data.texts import SPLITTERS, learn_text
from feint.game.moves import Moves

SPAM = ["FREE", "Prize", "выигрыш", "奖", "£", "مجاني", "मुफ़्त"]
HAM = ["meeting", "Lunch", "отчёт", "会", "تقرير", "बैठक"]
AWKWARD = [
    *"aB İßΣ7_ \n,.'$€😀免费のカーกาเ\u0301\u200b\u00ad\u200d\ufe0f\x00½ﷺｶﾞ™Ｆ",
    "free",
    " win ",
]
DISGUISES = [*"аοΝ℮×〇\u3164\u034f\u202e\u202c𝐟⾦"]


def messages(count=400, seed=0):
    random = np.random.default_rng(seed)
    y = random.random(count) < 0.4
    words = [
        random.choice([*(SPAM if spam else HAM) * 4, *SPAM, *HAM, "the", "a"], 5) for spam in y
    ]
    body = [", ".join(own) + "!" for own in words]
    return pl.DataFrame({"body": body, "links": random.poisson(1 + y)}), y


def schema_of(X, **kinds):
    return infer(inputs.read(X), kinds or {"body": "text"})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Win a FREE prize, free!", {"win", "a", "free", "prize"}),
        ("ＦＲＥＥ fr\u200bee fr\u00adee 𝐟𝐫𝐞𝐞", {"free"}),
        ("Straße STRASSE cafe\u0301 Café", {"strasse", "café"}),
        ("£100 😀", {"£", "100", "😀"}),
        ("免费iPhone", {"免", "费", "iphone"}),
        ("無料のセール", {"無", "料", "の", "セール"}),
        ("मुफ़्त इनाम", {"मुफ़्त", "इनाम"}),
        ("ฟรีเงิน", {"ฟ", "รี", "เงิ", "น"}),
    ],
)
def test_words_in_any_script(text, words):
    schema, _ = schema_of(pl.DataFrame({"body": [text, text, None, "once"]}))
    assert set(schema.texts[0].words) == words


@pytest.mark.parametrize("splitting", list(SPLITTERS))
def test_an_edited_text_has_exactly_the_edited_words(splitting):
    random = np.random.default_rng(0)
    signs = AWKWARD + DISGUISES * (splitting == "as_seen")
    texts = pl.Series(["".join(random.choice(signs, random.integers(12))) for _ in range(600)])
    text = learn_text(texts, 0, 1, splitting, None, disguise=True)
    before = text.rows(texts).toarray()
    row, word = np.nonzero(random.random(before.shape) < np.where(before, 0.5, 0.005))
    expected = before.copy()
    expected[row, word] = before[row, word] == 0
    rows, new = Edits(row, word + 1, expected[row, word]).rewritten(text, texts)
    assert len(rows) > 250
    assert (text.rows(pl.Series(new)).toarray() == expected[rows]).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    "form",
    [
        lambda X: X,
        lambda X: pd.DataFrame(X.to_dict(as_series=False)),
        lambda X: X.to_numpy(),
        lambda X: X["body"].to_list(),
        lambda X: X["body"],
        lambda X: pd.Series(X["body"].to_list()),
    ],
)
def test_best_response_returns_edited_text(form):
    frame, y = messages()
    X = form(frame)
    policy = feint.InspectionPolicy(budget=0.3, columns={0: "text"}).fit(X, y)
    attack = feint.best_response(policy, X, threat=feint.Threat(delta=0.1))
    assert type(attack.X) is type(X)
    assert attack.exact
    assert (attack.cost > 0).sum() > 50
    passes = 1 - policy.inspection_probability(attack.X)
    assert attack.payoff == pytest.approx(np.exp(-0.1 * attack.cost) * passes)


@pytest.mark.slow
def test_the_vocabulary_is_saved(tmp_path):
    X, y = messages()
    policy = feint.InspectionPolicy(budget=0.3, columns={"body": "text"}).fit(X, y)
    policy.save(tmp_path / "p.feint")
    fresh = messages(seed=1)[0][:, ::-1]
    scores = feint.load(tmp_path / "p.feint").decision_function(fresh)
    assert (scores == policy.decision_function(fresh)).all()
    assert len(set(scores)) > 30
    assert policy.decision_function(fresh.clear()).shape == (0,)
    assert np.isfinite(policy.decision_function(pl.DataFrame({"body": [None], "links": [1]})))


def test_a_threat_names_a_text_or_its_words():
    schema, _ = schema_of(messages()[0])

    def costs(**threat):
        return dict(zip(schema.names, Moves.resolve(feint.Threat(**threat), schema).cost))  # noqa: B905

    cost = costs(costs={"body:Free": 9, "body:l*": 5, "body": 2, "*": 3, "body:absent": 4})
    assert [cost[n] for n in ("body:free", "body:lunch", "body:the", "links")] == [9, 5, 2, 3]
    assert [n for n, c in costs(immutable=["body"]).items() if c < np.inf] == ["links"]
    assert costs(immutable=["*in*"])["body:meeting"] == 1
    assert costs(mutable=["body"])["body"] == np.inf
    moves = Moves.resolve(feint.Threat(increase_only=["body"]), schema)
    assert (moves.direction[2:] == 1).all()


def test_numbers_are_no_text():
    with pytest.raises(InputError, match="cannot be a text"):
        infer(inputs.read(np.eye(3)), {0: "text"})


def test_edits_read_as_words():
    X = pl.DataFrame(
        {
            "body": ["Free cash, FREE now", "free meeting", "meeting"],
            "amount": [900.0, 1234567.25, None],
            "card": ["visa", "amex", "visa"],
        }
    )
    schema, rows = schema_of(X)
    free, meeting = (schema.names.index(f"body:{word}") for word in ("free", "meeting"))
    edits = Edits(
        np.array([0, 0, 0, 1, 1]),
        np.array([meeting, free, 1, 1, 2]),
        np.array([1, 0, 480, np.nan, 1]),
    )
    assert edits.describe(rows, schema) == [
        ["drop free", "amount 900 → 480", "add meeting"],
        ["amount 1234567.25 → (missing)", "card amex → visa"],
        [],
    ]
    assert edits.of_table(X, schema)["body"][0] == "cash, now meeting"
