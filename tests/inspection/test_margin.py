from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

import feint
from games import flags, slow_after

FIXTURES = Path(__file__).parents[1] / "fixtures"


def frozen(X, y):
    return FrozenEstimator(LogisticRegression().fit(X, y))


@pytest.mark.parametrize("basis", slow_after(1, ["score", "parity"]))
@pytest.mark.parametrize("deltas", slow_after(1, [(0.4,), (0.4, 1.5)]))
def test_a_margin_fits_to_a_lower_delta_and_certifies_at_the_stated_one(basis, deltas):
    X, y = flags(500, 6)
    threats = [feint.Threat(delta=delta) for delta in deltas]

    def fit(margin, threats):
        model = frozen(X, y) if basis == "score" else None
        options = {"budget": 0.25, "basis": basis, "margin": margin, "threat": threats}
        return feint.InspectionPolicy(model, **options).fit(X, y)

    policy, tight = fit(0.25, threats), fit(0, threats)
    lower = fit(0, [replace(threat, delta=0.75 * threat.delta) for threat in threats])
    np.testing.assert_allclose(policy.inspection_probability(X), lower.inspection_probability(X))
    proof = policy.certificate_
    assert proof.exact
    assert proof.upper > proof.lower + 1e-4
    if len(threats) == 1:
        assert proof.upper == pytest.approx(1 - policy.score(X, y), abs=1e-6)
    if basis == "score":  # parities are chosen for the lower δ
        assert proof.lower == pytest.approx(tight.certificate_.lower, abs=1e-6)
        losses = [1 - feint.evaluate(policy, X, y, threat=own).utility for own in threats]
        best = [fit(0, [own]).certificate_.upper if len(threats) > 1 else 0 for own in threats]
        assert proof.upper == pytest.approx(max(np.subtract(losses, best)), abs=2e-6)


@pytest.mark.slow
def test_by_default_the_share_caught_rests_on_no_tie():
    X, y = flags(4000, 12)

    def drops(**options):
        policy = feint.InspectionPolicy(budget=0.25, threat=feint.Threat(delta=0.5), **options)
        result = feint.evaluate(policy.fit(X[:2500], y[:2500]), X[2500:], y[2500:])
        cheaper = feint.evaluate(policy, X[2500:], y[2500:], threat=feint.Threat(delta=0.475))
        return result.caught - np.array([result.caught_worst, cheaper.caught])

    assert drops().max() < 0.03 < drops(margin=0).min()


@pytest.mark.slow
def test_a_margin_leaves_no_tie_between_amounts():
    rng = np.random.default_rng(0)
    y = (rng.random(1500) < 0.2).astype(int)
    X = rng.choice(np.geomspace(10, 1000, 12), (1500, 1)) * np.where(y, 10, 1)[:, None]
    X = np.exp(np.round(2 * np.log(X)) / 2)
    threat = feint.Threat(amount=0)

    def fit(margin):
        options = {"budget": 0.2, "threat": threat, "margin": margin}
        return feint.InspectionPolicy(frozen(X, y), **options).fit(X, y)

    policy, tight = fit(None), fit(0)
    result, tied = feint.evaluate(policy, X, y), feint.evaluate(tight, X, y)
    assert result.caught - result.caught_worst < 0.03 < tied.caught - tied.caught_worst
    assert policy.certificate_.upper == pytest.approx(1 - result.utility, abs=1e-6)
    assert policy.certificate_.lower == pytest.approx(1 - tied.utility, abs=1e-6)


def test_the_parity_basis_has_no_margin_by_default():
    proof = feint.InspectionPolicy(basis="parity").fit(*flags(200, 4)).certificate_
    assert proof.upper - proof.lower < 1e-6


def test_a_model_of_an_earlier_format_has_no_margin():
    assert feint.load(FIXTURES / "format-2-trees.feint").margin == 0


def test_a_static_promise_is_against_the_models_top_scores():
    X, y = flags(1000, 7)
    model, threat = frozen(X, y), feint.Threat(delta=0.1)
    scores = model.decision_function(X)
    cut = np.sort(scores)[-200]
    top = np.heaviside(scores - cut, (200 - np.sum(scores > cut)) / np.sum(scores == cut))
    free = feint.InspectionPolicy(model, budget=0.2, threat=threat, margin=0).fit(X, y)
    held = feint.InspectionPolicy(**free.get_params(deep=False) | {"max_static_loss": 0.03})
    caught = [own.inspection_probability(X)[y == 1].mean() for own in (free, held.fit(X, y))]
    assert caught[0] < caught[1] - 0.02
    assert caught[1] == pytest.approx(top[y == 1].mean() - 0.03, abs=1e-6)
    assert held.static_cost_ == pytest.approx(free.score(X, y) - held.score(X, y), abs=2e-6)
    assert held.static_cost_ > free.static_cost_ == 0


def test_a_static_promise_that_cannot_be_met_names_one_that_can():
    X, y = flags(1000, 7)
    policy = feint.InspectionPolicy(frozen(X, y), budget=0.2, floor=0.15, max_static_loss=0.01)
    with pytest.raises(feint.InputError, match=r"at most 0.01 cannot be met") as error:
        policy.fit(X, y)
    least = float(str(error.value).split("max_static_loss to ")[1].split(",")[0])
    policy.set_params(max_static_loss=least).fit(X, y)
    with pytest.raises(feint.InputError, match="cannot be met"):
        policy.set_params(max_static_loss=least - 0.002).fit(X, y)
