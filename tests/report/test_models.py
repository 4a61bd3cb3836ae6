"""The audit of a policy over each kind of user's model."""

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import feint
from games import flags, payments


def table():
    rows = payments(300).to_pandas()
    return rows[["amount", "abroad", "channel"]], (rows["fraud"] == "yes").to_numpy()


def texts():
    X, y = flags(300, 6)
    words = np.array(["free", "cash", "lunch", "meeting", "winner", "invoice"])
    return np.array([" ".join(["hello", *words[row == 1]]) for row in X]), y


def encoded(final, numbers):
    steps = (numbers, ["amount", "abroad"]), (OneHotEncoder(), ["channel"])
    return make_pipeline(make_column_transformer(*steps), final)


FOREST = RandomForestClassifier(5, max_depth=3)
# The model, its rows, whether its attacks are exact, and whether its score has weights.
CASES = {
    "linear": (encoded(LogisticRegression(), FunctionTransformer(np.log1p)), table, True, True),
    "trees": (encoded(FOREST, "passthrough"), table, True, False),
    "black box": (encoded(KNeighborsClassifier(15), StandardScaler()), table, False, False),
    "text": (make_pipeline(TfidfVectorizer(), MultinomialNB()), texts, True, False),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_a_users_model_gets_the_whole_page(case, tmp_path):
    model, rows, exact, weights = CASES[case]
    (X, y), threat = rows(), feint.Threat(delta=0.5, max_changes=2)
    policy = feint.InspectionPolicy(model, budget=0.3, threat=threat).fit(X[:200], y[:200])
    audit = feint.audit(policy, X[200:], y[200:])
    study = audit.figures["threats"][0]
    expected = vars(feint.evaluate(policy, X[200:], y[200:]))
    assert study["results"]["policy"]["after"] == pytest.approx(expected)
    assert all(study[part] for part in ("by_budget", "by_delta", "locks", "evasions"))

    audit.save_html(tmp_path / "audit.html")
    page = " ".join((tmp_path / "audit.html").read_text("utf-8").split())
    assert ("Not proven exact" not in page) == exact
    assert ("no weights to show" not in page) == weights
    assert "the score stays fixed and the curve is refitted" in page


@pytest.mark.slow
def test_a_partial_overlap_shows_where_the_model_takes_raw_text():
    rng = np.random.default_rng(0)
    y = rng.random(2500) < 0.3
    X = np.array([" ".join(f"w{k}" for k in rng.choice(40, 8) + 10 * spam) for spam in y])
    model = FrozenEstimator(make_pipeline(CountVectorizer(), MultinomialNB()).fit(X, y))
    threat = feint.Threat(adaptive_share=0)
    policy = feint.InspectionPolicy(model, threat=threat).fit(X[:2000], y[:2000])
    with pytest.warns(feint.FeintWarning, match="was fitted to about"):
        overlap = feint.audit(policy, X[1500:], y[1500:]).figures["overlap"]
    assert overlap == pytest.approx(0.5, abs=0.07)
