"""Adding words costs `padding_cost` times as much as dropping them."""

from functools import cache
from itertools import compress, product

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import feint
from games import decay, flags
from tree_models import MODELS

WORDS = ["free", "win", "cash", "now", "lunch", "notes", "thanks"]
SPACE = np.array(list(product([0, 1], repeat=len(WORDS))))


def texts(bits):
    return [" ".join(compress(WORDS, row)) for row in bits]


@cache
def fitted(kind):
    bits, y = flags(300, len(WORDS), 1)
    final = {"linear": LogisticRegression, "trees": MODELS["forest"], "any": KNeighborsClassifier}
    model = make_pipeline(CountVectorizer(), final[kind]()) if kind in final else None
    if kind == "any":  # on unseen rows it tells too little, and the curve may be flat
        model = FrozenEstimator(model.fit(texts(bits), y))
    basis = feint.ParityBasis(size=10) if kind == "parities" else "score"
    threat = feint.Threat(delta=3.0, padding_cost=1)
    policy = feint.InspectionPolicy(model, budget=0.3, threat=threat, basis=basis)
    return policy.fit(texts(bits), y), bits[y == 1]


@pytest.mark.parametrize("kind", ["own", "linear", "trees", "any", "parities"])
def test_padding_equals_enumeration(kind):
    policy, bits = fitted(kind)
    added, dropped = (1 - bits) @ SPACE.T, bits @ (1 - SPACE).T
    passes = 1 - policy.inspection_probability(texts(SPACE))
    for padding, limit in product([0, 0.25, 1, 2], [None, 2]):
        threat = feint.Threat(delta=0.3, padding_cost=padding, max_changes=limit)
        payoff = decay(threat, dropped + padding * added) * passes
        payoff[added + dropped > (limit or np.inf)] = 0
        found = feint.best_response(policy, texts(bits), threat=threat)
        assert found.exact
        assert any(found.edits)
        np.testing.assert_allclose(found.payoff, payoff.max(axis=1), atol=1e-6)


@pytest.mark.parametrize("threat", [None, feint.Threat(max_changes=2, decay="polynomial")])
def test_by_default_no_added_word_lowers_the_probability(threat):
    bits, y = flags(600, len(WORDS), 1)
    policy = feint.InspectionPolicy(budget=0.3, threat=threat).fit(texts(bits), y)
    scores = policy.decision_function(texts(SPACE))
    within = SPACE @ (1 - SPACE).T == 0
    assert np.ptp(policy.inspection_probability(texts(SPACE))) > 0.2
    assert (scores[:, None] <= scores + 1e-12)[within].all()


def test_free_padding_adds_only_the_words_that_it_needs():
    rng = np.random.default_rng(0)
    y, vocabulary = np.arange(400) % 2, np.array([f"w{k}" for k in range(600)])
    mail = [" ".join(rng.choice(vocabulary[300 * label :][:300], 10)) for label in y]
    model = make_pipeline(CountVectorizer(), LogisticRegression())
    policy = feint.InspectionPolicy(model, budget=0.5, threat=feint.Threat(adaptive_share=0))
    found = feint.best_response(policy.fit(mail, y), mail[1::2], threat=feint.Threat())
    assert found.payoff == pytest.approx(1)
    assert not found.cost.any()
    assert 0 < max(map(len, found.edits)) < 40
