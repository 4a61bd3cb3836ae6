import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import feint
from experiments.data import enron_words
from games import payments

FIXTURES = Path(__file__).parents[2] / "fixtures"


def test_words_of_a_text_enter_parities_and_evasions_come_back_as_text():
    rng = np.random.default_rng(0)
    y = np.arange(300) % 3 == 0
    words = np.array(["free", "prize", "agenda", "lunch"])
    present = rng.random((300, 4)) < np.where(
        y[:, None], [0.8, 0.7, 0.1, 0.2], [0.1, 0.1, 0.6, 0.5]
    )
    X = pl.DataFrame({"body": [" ".join(["hello", *words[own]]) for own in present]})
    policy = feint.InspectionPolicy(basis="parity", budget=0.3, columns={"body": "text"}).fit(X, y)
    attack = feint.best_response(policy, X, threat=feint.Threat(delta=0.05))
    assert attack.exact
    assert attack.cost.any()
    passing = 1 - policy.inspection_probability(attack.X)
    assert attack.payoff == pytest.approx(np.exp(-0.05 * attack.cost) * passing)


def test_an_unseen_category_or_a_gap_gets_a_probability():
    table = payments()
    X = table.drop("fraud", "ref")
    policy = feint.InspectionPolicy(basis=feint.ParityBasis(size=20)).fit(
        X, table["fraud"] == "yes"
    )
    strange = X[:20].with_columns(channel=pl.lit("phone"), amount=None)
    q = policy.inspection_probability(strange)
    assert ((q >= 0) & (q <= 1)).all()
    assert (feint.best_response(policy, strange).payoff >= 1 - q - 1e-6).all()
    assert [policy.inspection_probability(strange[i])[0] for i in range(20)] == q.tolist()


@pytest.mark.slow
def test_the_commands_fit_decide_and_audit(run, table, tmp_path):
    model, label = tmp_path / "format-2-parity.feint", ["--label", "fraud"]
    options = ["--positive", "yes", "--ignore", "ref", "--budget", 0.2, "--basis", "parity"]
    assert "a mix of parities" in run("fit", table, *label, *options, "-o", model).out
    assert feint.load(model).certificate_.exact
    decided = pl.read_csv(run("decide", model, table).out.encode())
    assert decided["score"].equals(decided["probability"], check_names=False)
    assert decided["probability"].mean() == pytest.approx(0.2, abs=1e-4)
    assert "Every attack is exact" in run("audit", model, table, *label).out


def test_a_stored_policy_still_gives_its_probabilities():
    policy = feint.load(FIXTURES / "format-2-parity.feint")
    rows = pl.read_csv(FIXTURES / "format-1-rows.csv")
    expected = json.loads((FIXTURES / "format-2-parity.json").read_text())
    assert len(set(expected)) > 5
    assert policy.inspection_probability(rows[: len(expected)]) == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.usefixtures("data")
def test_100_parities_on_100_words_are_certified_and_beat_inspecting_nothing():
    X, y, unseen, labels, _ = enron_words(100)
    basis = feint.ParityBasis(size=100)
    policy = feint.InspectionPolicy(basis=basis, budget=0.3, false_alarm_cost=1).fit(X, y)
    proof, result = policy.certificate_, feint.evaluate(policy, unseen, labels)
    assert (proof.exact, proof.reason, result.exact) == (True, "converged", True)
    assert proof.upper - proof.lower < 1e-6
    assert result.utility > 1 - labels.mean() + 0.1
    assert result.inspected == pytest.approx(0.3, abs=0.02)
