import json

import polars as pl
import pytest

import feint

READING = ("--label", "fraud", "--ignore", "ref", "--ignore", "day")


@pytest.mark.slow
def test_several_deltas_give_one_policy_and_a_table_for_each(run, table, tmp_path):
    model = tmp_path / "both.feint"
    out = run("fit", table, *READING, "--budget", "20%", "--delta", "0.2,1", "-o", model).out
    assert out.count("After they adapt") == 2
    assert "Under none of the 2 threats" in out
    assert [threat.delta for threat in feint.load(model).threat] == [0.2, 1]


@pytest.mark.slow
def test_the_target_is_met_by_the_budget_found_and_by_no_smaller_one(run, table, tmp_path):
    model, rows = tmp_path / "target.feint", pl.read_csv(table)
    static = (*READING, "--adaptive-share", "0", "--json")
    found = json.loads(run("fit", table, *static, "--target-stopped", "60%", "-o", model).out)
    policy, y = feint.load(model), rows["fraud"] == "yes"
    assert policy.budget == found["budget"]
    # With few attacks the search goes by cross-fitted scores, so its own rows differ a little.
    assert feint.evaluate(policy, rows, y).stopped == pytest.approx(0.6, abs=0.05)
    policy.set_params(budget=0.8 * policy.budget).fit(rows.drop("ref", "day", "fraud"), y)
    assert feint.evaluate(policy, rows, y).stopped < 0.6


def test_a_target_out_of_reach_is_said_to_be(run, table):
    options = "--target-stopped", "0.95", "--false-alarm-cost", "5"
    assert "No budget stops 95.0%" in run("fit", table, *READING, *options, code=2).err


@pytest.mark.parametrize("options", [(), ("--budget", "5%", "--target-stopped", "0.5")])
def test_either_a_budget_or_a_target_is_needed(run, table, options):
    assert "either --budget" in run("fit", table, *READING, *options, code=2).err


@pytest.mark.slow
def test_an_override_and_a_confidence_are_kept_and_priced(run, table, tmp_path):
    model, options = tmp_path / "sure.feint", ("--override", "0.9", "--budget-confidence", "90%")
    out = run("fit", table, *READING, "--budget", "30%", *options, "-o", model).out
    policy, rows = feint.load(model), pl.read_csv(table)
    assert f"0.9 or more is inspected, which costs {100 * policy.override_cost_:.1f} points" in out
    assert "with 90% confidence" in out
    probability = policy.inspection_probability(rows)
    assert set(probability[policy.decision_function(rows) >= 0.9]) == {1}
    assert probability.mean() < 0.27
