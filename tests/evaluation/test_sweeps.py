"""The audit's figures, against `evaluate`, separate fits and enumeration."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

import feint
from feint.api.audit import audit
from feint.api.policy import game_for
from feint.evaluation.two_fold import TwoFoldSplit, sampled
from feint.inspection.settings import RowValues
from games import flags, payments

THREAT = feint.Threat(delta=0.5, costs={1: 2}, immutable=[0])
X, Y = flags(1600)
FIT, NEW = (X[:800], Y[:800]), (X[800:], Y[800:])


@pytest.fixture(scope="module", params=["bounded", "default", "linear"])
def audited(request):
    own = FrozenEstimator(LogisticRegression().fit(*FIT)) if request.param == "linear" else None
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "bounded":
            patch.setattr("feint.inspection.candidates.default._LEAST_ATTACKS", np.inf)
        policy = feint.InspectionPolicy(own, budget=0.2, threat=THREAT).fit(*FIT)
        yield policy, audit(policy, *NEW, by=NEW[0][:, 0]).figures["threats"][0]


def measured(policy, **changes):
    return vars(feint.evaluate(policy, *NEW, threat=replace(THREAT, **changes)))


def crossed(policy, true=None, **settings):
    """The share stopped by whole fits to each half of the new rows, on the other half."""
    (rows, labels), stopped = NEW, 0.0
    for own in TwoFoldSplit.of(game_for(policy, *NEW, RowValues())).members:
        settings = {"budget": 0.2, "threat": THREAT} | settings
        other = feint.InspectionPolicy(policy.estimator, **settings).fit(rows[~own], labels[~own])
        figures = feint.evaluate(other, rows[own], labels[own], threat=true)
        stopped += figures.stopped * labels[own].sum() / labels.sum()
    return stopped


@pytest.mark.slow
def test_the_table_and_its_segments_are_what_evaluate_gives(audited):
    policy, study = audited
    assert study["results"]["policy"]["after"] == pytest.approx(measured(policy))
    assert study["results"]["policy"]["before"] == pytest.approx(measured(policy, adaptive_share=0))
    assert len(study["segments"]) == 2
    for segment in study["segments"]:
        own = NEW[0][:, 0] == float(segment["value"])
        expected = vars(feint.evaluate(policy, NEW[0][own], NEW[1][own]))
        for name, value in segment["results"]["policy"]["after"].items():
            low, high = segment["intervals"]["policy"]["after"][name]
            assert low <= value <= high
            assert value == pytest.approx(expected[name])


@pytest.mark.slow
def test_the_saved_policy_meets_each_true_attacker(audited):
    policy, guess = audited[0], audited[1]["wrong_guess"]
    assert guess["truths"][-1] == {"delta": 0.5, "decay": "polynomial"}
    for truth, figures in zip(guess["truths"], guess["saved"], strict=True):
        assert figures == pytest.approx(measured(policy, **truth))


@pytest.mark.slow
def test_refits_are_fitted_to_one_half_and_scored_on_the_other(audited):
    policy, study = audited
    guess, weak = study["wrong_guess"]["fitted"][3], replace(THREAT, delta=1.0)
    chosen = policy._fitted.choice.chosen if policy.estimator is None else "own"
    assert study["wrong_guess"]["retrained"] == (chosen == "additive")
    assert (study["locks"][0]["retrained"] is not None) == (chosen == "additive")
    if chosen != "own" and not policy._fitted.choice.skipped:
        return  # a whole fit chooses its kind of score anew, and a sweep keeps the kind
    expected = crossed(policy, replace(THREAT, delta=0.1), threat=weak)
    assert guess["results"][0]["stopped"] == pytest.approx(expected, abs=0.01)
    lock = study["locks"][0]
    gain = crossed(policy, threat=replace(THREAT, immutable=[0, lock["column"]])) - crossed(policy)
    assert (lock["retrained"] or lock["refitted"])["stopped"]["gain"] == pytest.approx(
        gain, abs=0.005
    )
    if policy.estimator is not None:  # a fit to a frozen model keeps the score, as a sweep does
        point = study["by_budget"][2]
        expected = crossed(policy, budget=point["budget"])
        assert point["policy"]["stopped"] == pytest.approx(expected, abs=0.003)
        point = study["by_delta"][0]
        expected = crossed(policy, threat=replace(THREAT, delta=point["delta"]))
        assert point["policy"]["stopped"] == pytest.approx(expected, abs=0.003)


@pytest.mark.slow
def test_limited_attackers_equal_enumeration(audited):
    policy, study = audited
    space = np.array(list(product([0, 1], repeat=X.shape[1])))
    differs = NEW[0][NEW[1] == 1][:, None] != space
    changes, q = (
        np.where(differs[..., 0], np.inf, differs.sum(axis=2)),
        policy.inspection_probability(space),
    )
    for point in study["by_changes"]:
        least = np.where(changes <= point["changes"], q, 1).min(axis=1)
        assert point["free"]["caught"] == pytest.approx(least.mean(), abs=1e-4)
        assert point["policy"] == pytest.approx(measured(policy, max_changes=point["changes"]))
    assert study["by_changes"][0]["free"]["caught"] > 2 * study["by_changes"][-1]["free"]["caught"]


@pytest.mark.slow
def test_sample_evasions_do_what_they_say(audited):
    policy, study = audited
    assert study["evasions"]
    for sample in study["evasions"]:
        row = NEW[0][[sample["row"]]].astype(float)
        assert policy.inspection_probability(row) == pytest.approx(sample["probability_before"])
        for edit in sample["edits"]:
            assert row[0, edit["column"]] == edit["from"]
            row[0, edit["column"]] = edit["to"]
        assert policy.inspection_probability(row) == pytest.approx(sample["probability_after"])


def test_halves_share_no_row_even_through_the_traffic():
    policy = feint.InspectionPolicy().fit(*FIT)
    games = TwoFoldSplit.of(game_for(policy, *NEW, RowValues(), traffic=X)).games
    seen = [{*map(tuple, g.rows.toarray()), *map(tuple, g.traffic.toarray())} for g in games]
    assert not seen[0] & seen[1]
    assert sum(game.traffic.shape[0] for game in games) == len(X)


def test_a_sample_keeps_the_mix_of_classes():
    game = game_for(feint.InspectionPolicy().fit(*FIT), *NEW, RowValues())
    few, kept = sampled(game, 20, 300)
    assert (few.weights.attacking.sum(), kept.sum(), few.rows.shape[0]) == (20, 320, 320)
    assert few.weights.sample_rate == pytest.approx(game.weights.sample_rate)


@pytest.mark.slow
def test_weights_add_up_to_the_differences_between_scores():
    table = payments().drop("ref", "day")
    rows, labels = table.drop("fraud"), table["fraud"] == "yes"
    policy = feint.InspectionPolicy().fit(rows[:300], labels[:300])
    columns = {
        c["column"]: c["levels"] for c in audit(policy, rows[300:], labels[300:]).figures["weights"]
    }
    weights = {level["level"]: level["weight"] for level in columns["channel"]}
    scores = policy.decision_function(rows[[0] * 3].with_columns(channel=np.array([*weights])))
    assert np.ptp(scores) > 0.1
    assert np.diff(scores) == pytest.approx(np.diff([*weights.values()]))
    assert columns["age"][-1]["level"] == "missing"
