"""Money, actions, retries and baselines, as `fit` and the audit show them."""

import json

import numpy as np
import pytest

import feint
from feint.report.comparison_wording import comparison_paragraphs, of_winning_baseline
from games import flags, payments

FIT = "--label", "fraud", "--ignore", "ref", "--ignore", "day"
ACTIONS = """
[[actions]]
name = "block"
false_alarm_cost = 300.0
[[actions]]
name = "_re$view$ <b>"
budget = 0.05
[[actions]]
name = "challenge"
budget = 0.2
stops = 0.6
"""


def comparison(**rows):
    def figures(stopped, inspected=0.1, exact=True):
        shares = {"caught": stopped, "caught_worst": stopped, "stopped": stopped, "forfeited": 0.0}
        used = {"inspected": inspected, "inspected_after": inspected, "precision": 0.5}
        own = {**shares, **used}
        return {"before": own | {"exact": True}, "after": own | {"exact": exact}}

    models = {"top_scores": "logistic model", "boosted_top_scores": "boosted trees"}
    results = {name: figures(*own) for name, own in rows.items()}
    losses = {name: dict.fromkeys(["before", "after"], 1 - own[0]) for name, own in rows.items()}
    return {"results": results, "losses": losses, "models": models, "money": None}


def test_a_winning_baseline_is_named_with_its_model():
    assert not of_winning_baseline(comparison(policy=[0.6], top_scores=[0.6]))
    said = of_winning_baseline(
        comparison(policy=[0.6], top_scores=[0.61], boosted_top_scores=[0.7, 0.13, False])
    )
    assert '"Top scores, boosted trees" stops 70.0%, and feint\'s policy 60.0%' in said
    assert "inspects more: 13.0% against 10.0%" in said
    assert "not exact" in said


def test_only_the_row_that_is_not_exact_says_so():
    own = comparison(policy=[0.6], top_scores=[0.5], boosted_top_scores=[0.5, 0.1, False])
    lines = comparison_paragraphs(own, 1000, "rows", 0.1, None)[2].strip().splitlines()
    assert [k for k, line in enumerate(lines) if line.endswith("not exact")] == [7]
    assert lines[7].startswith("  Top scores, boosted trees")
    assert max(map(len, lines[:7])) <= 80


def test_the_load_of_split_payments_is_pointed_out():
    own = comparison(policy=[0.6, 0.04], top_scores=[0.5])
    own["money"] = {"column": "amount", "wanted": 100.0}
    assert "split" not in comparison_paragraphs(own, 1000, "rows", 0.04, None)[3]
    own["results"]["policy"]["after"]["inspected_after"] = 0.07
    notes = comparison_paragraphs(own, 1000, "rows", 0.04, None)[3]
    assert "more to inspect: 7.0% of today's rows in place of 4.0%" in notes


@pytest.mark.slow
def test_retries_agree_with_the_draws_of_repeated_attacks():
    X, y = flags(1200)
    policy = feint.InspectionPolicy(budget=0.2).fit(X[:600], y[:600])
    X, y = X[600:], y[600:]
    sent = np.tile(feint.best_response(policy, X[y == 1]).X, (40, 1))
    retries = feint.audit(policy, X, y).figures["threats"][0]["retries"]
    assert [own["tries"] for own in retries] == [1, 3, 10]
    senders = np.arange(len(sent))
    for own in retries:
        tries = [senders + k * len(sent) for k in range(own["tries"])]
        for name, units in ("by_id", None), ("by_unit", senders):
            caught = np.all([policy.decide(sent, ids, "key", units=units) for ids in tries], axis=0)
            assert own[name] == pytest.approx(caught.mean(), abs=0.025)
    assert retries[-1]["by_id"] < retries[-1]["by_unit"] / 2


@pytest.mark.slow
def test_money_and_actions_reach_the_terminal_the_json_and_the_page(run, audited, table, tmp_path):
    actions, past, model = (tmp_path / name for name in ("actions.toml", "past.csv", "p.feint"))
    actions.write_text(ACTIONS)
    payments(1500, 1).write_csv(past)
    out = run("fit", past, *FIT, "--amount", "amount", "--actions", actions, "-o", model).out
    assert "The attacker may lower 'amount'" in out
    assert "Thresholds, boosted trees" in out
    assert "in money" in out

    figures, page = audited(model)
    rows = payments()
    wanted = rows.filter(fraud="yes")["amount"].sum()
    assert figures["money"] == {"column": "amount", "wanted": pytest.approx(wanted)}
    assert f"shares of the {wanted:,.0f} in 'amount'" in page
    assert "Share of the money wanted" in page
    assert "in place of one of" in page

    each = feint.load(model).action_probabilities(rows)
    shown = figures["results"]["policy"]["before"]["by_action"]
    assert list(shown) == [own["name"] for own in figures["actions"]]
    assert [own["inspected"] for own in shown.values()] == pytest.approx(each.mean(axis=0))
    benign = each[rows["fraud"] == "no"].mean(axis=0)
    assert [own["false_alarms"] for own in shown.values()] == pytest.approx(benign)
    assert page.count("_re$view$ <b>") >= 3  # in the heading, the table and the plot's legend
    assert "$ <b>" not in table.with_name("audit.html").read_text("utf-8")

    refusal = run("fit", past, *FIT, "--actions", actions, "--budget", "5%", code=2).err
    assert "Leave out --budget" in refusal


@pytest.mark.slow
def test_fit_says_which_score_it_chose_and_what_a_static_promise_costs(run, tmp_path):
    payments(3000).write_csv(past := tmp_path / "past.csv")
    (threat := tmp_path / "threat.toml").write_text('mutable = ["channel", "abroad"]')
    options = *FIT, "--budget", "15%", "--threat", threat, "--max-static-loss", "10%"
    figures = json.loads(run("fit", past, *options, "--margin", "5%", "--json").out)
    assert (figures["margin"], figures["max_static_loss"]) == (0.05, 0.1)
    assert figures["static"]["caught"] >= figures["static"]["top_scores"] - 0.1 - 1e-6
    assert figures["models"] == {
        "top_scores": "logistic model",
        "constant_rate": "logistic model",
        "boosted_top_scores": "boosted trees",
        "locked_top_scores": "locked-column trees",
    }
    assert figures["results"]["locked_top_scores"]["after"]["forfeited"] == 0
    out = run("fit", past, *options, "--margin", "5%").out
    assert f"feint chose its {figures['score']['chosen']} score" in out
    assert "Keeping within 10 points of them costs" in out
