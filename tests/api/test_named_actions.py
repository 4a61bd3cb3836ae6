import copy
import pickle
from dataclasses import asdict

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

import feint
from feint import Action
from feint.api.policy import fitted_policy
from feint.core.draws import uniforms
from feint.game.actions import read_actions
from feint.model_file import container
from games import flags

X, Y = flags(600, 6)
MODEL = FrozenEstimator(LogisticRegression().fit(X, Y))
ACTIONS = [
    Action("block", false_alarm_cost=3.0, false_alarm_share=0.1),
    Action("review", budget=0.05),
    Action("challenge", budget=0.2, stops=0.6, false_alarm_cost=0.2),
]
FILE = """
[[actions]]
name = "block"
false_alarm_cost = 3
false_alarm_share = 0.1

[[actions]]
name = "review"
budget = 0.05

[[actions]]
name = "challenge"
budget = 0.2
stops = 0.6
false_alarm_cost = 0.2
"""


@pytest.fixture(scope="module")
def policy():
    return feint.InspectionPolicy(MODEL, actions=ACTIONS, floor=0.01, max_static_loss=0.2).fit(X, Y)


def test_the_actions_take_consecutive_parts_of_one_draw(policy):
    ids, key = np.arange(len(X)), "a key that is long enough"
    p, names = policy.action_probabilities(X), np.array(["block", "review", "challenge", "allow"])
    expected = names[(uniforms(len(X), ids, key, None)[:, None] >= p.cumsum(axis=1)).sum(axis=1)]
    assert set(expected) == set(names)
    np.testing.assert_array_equal(policy.act(X, ids=ids, key=key), expected)
    np.testing.assert_array_equal(policy.act(X[::-1], ids=ids[::-1], key=key), expected[::-1])
    np.testing.assert_array_equal(policy.decide(X, ids=ids, key=key), expected != "allow")
    np.testing.assert_allclose(policy.inspection_probability(X), p.sum(axis=1))


def test_a_policy_without_actions_inspects_or_allows():
    plain = feint.InspectionPolicy(MODEL).fit(X, Y)
    assert set(plain.act(X)) == {"inspect", "allow"}
    assert plain.action_prices_ == {"inspect": plain.budget_price_}
    np.testing.assert_array_equal(
        plain.action_probabilities(X).T, [plain.inspection_probability(X)]
    )


def test_a_file_keeps_the_actions_and_their_ladders(policy, tmp_path):
    policy.save(tmp_path / "a.feint")
    loaded = feint.load(tmp_path / "a.feint")
    np.testing.assert_array_equal(loaded.action_probabilities(X), policy.action_probabilities(X))
    assert (loaded.actions, loaded.margin, loaded.max_static_loss) == (ACTIONS, None, 0.2)
    assert loaded.action_prices_ == policy.action_prices_
    assert loaded.budget_price_ == policy.action_prices_["review"] > 0
    ours, theirs = fitted_policy(policy), fitted_policy(loaded)
    assert theirs.static == ours.static
    assert theirs.action_shares == pytest.approx(policy.action_probabilities(X).mean(axis=0))
    for before, after in zip(ours.ladder(1), theirs.ladder(1), strict=True):
        assert before.share == after.share
        np.testing.assert_array_equal(before.curve.split, after.curve.split)
    refitted = clone(loaded).set_params(estimator=MODEL).fit(X, Y)
    np.testing.assert_array_equal(refitted.action_probabilities(X), policy.action_probabilities(X))


@pytest.mark.parametrize(
    "damage",
    [
        lambda state: state["rule"]["curve"].pop("split"),
        lambda state: state["rule"]["curve"].update(split=state["rule"]["curve"]["split"] / 2),
        lambda state: state["rule"]["curve"].update(split=state["rule"]["curve"]["split"][1:]),
        lambda state: state["settings"].update(actions=None),
        lambda state: state["settings"]["actions"][0].update(name="allow"),
        lambda state: state["ladders"].pop(),
        lambda state: state["ladders"][1].reverse(),
        lambda state: state.update(action_prices=[1.0]),
        lambda state: state.update(action_shares=[2.0, 0.0, 0.0]),
    ],
)
def test_a_file_whose_actions_are_damaged_is_refused(policy, damage, tmp_path):
    policy.save(path := tmp_path / "a.feint")
    with container.reading(path) as state:
        state.pop("fingerprint")
    damage(state)
    container.write(path, state)
    with pytest.raises(feint.InputError, match="is damaged"):
        feint.load(path)


def test_an_evaluation_stays_a_flat_row_and_keeps_its_actions_when_copied(policy):
    result = feint.evaluate(policy, X, Y)
    assert all(np.isscalar(value) for value in (vars(result) | asdict(result)).values())
    for other in pickle.loads(pickle.dumps(result)), copy.deepcopy(result):
        assert (other, other.by_action) == (result, result.by_action)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("allow", {"budget": 0.1}, "cannot be named 'allow'"),
        ("Allow", {"budget": 0.1}, "cannot be named 'Allow'"),
        ("", {"budget": 0.1}, "name must be one line of text"),
        ("a\nb", {"budget": 0.1}, "name must be one line of text"),
        (3, {"budget": 0.1}, "name must be one line of text"),
        ("call", {}, "'call' has neither a budget nor a cost"),
        ("call", {"budget": 0.1, "stops": 0}, r"'call', stops must be a number in \(0, 1\]"),
        ("call", {"budget": 0.1, "stops": 60}, r"'call', stops must be"),
        ("call", {"budget": 0}, r"'call', budget must be"),
        ("call", {"budget": "5%"}, r"'call', budget must be"),
        ("call", {"false_alarm_cost": -1}, r"'call', false_alarm_cost must be"),
        ("call", {"false_alarm_share": np.nan}, r"'call', false_alarm_share must be"),
    ],
)
def test_a_bad_action_is_named(name, options, message):
    with pytest.raises(feint.InputError, match=message):
        Action(name, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"actions": [*ACTIONS, Action("review", budget=0.5)]}, "Two actions are named 'review'"),
        ({"actions": []}, "a list of one or more feint.Action"),
        ({"actions": ["block"]}, "a list of one or more feint.Action"),
        ({"budget": 0.3}, "actions or budget, not both"),
        ({"false_alarm_cost": 1}, "Each action has its own cost"),
        ({"floor": 0.06}, r"above the budget of 'review' \(0.05\)"),
        ({"override": -9}, "above the budget of 'review', 5.00%"),
        ({"basis": "parity"}, "parity basis has the one action"),
        ({"budget_confidence": 1 - 1e-12}, "budget of 0.05 for 'review'"),
        ({"margin": 1}, r"The margin must be a number in \[0, 1\)"),
        ({"max_static_loss": 3}, "The largest static loss must be"),
        ({"actions": None, "basis": "parity", "max_static_loss": 0.1}, "max_static_loss needs a"),
        ({"estimator": None, "gate": True}, "A gate goes around your own model"),
        ({"gate": "yes"}, "gate must be True or False"),
    ],
)
def test_bad_options_name_their_cause(options, message):
    with pytest.raises(feint.InputError, match=message):
        feint.InspectionPolicy(**{"estimator": MODEL, "actions": ACTIONS} | options).fit(X, Y)


def test_false_alarm_costs_for_each_row_are_refused_beside_actions(policy):
    with pytest.raises(feint.InputError, match="Each action has its own cost"):
        feint.evaluate(policy, X, Y, false_alarm_cost=np.ones(len(Y)))


@pytest.mark.parametrize("saved", [FILE, "\ufeff" + FILE.replace("\n", "\r\n")], ids=["lf", "bom"])
def test_a_file_of_actions(saved, tmp_path):
    (path := tmp_path / "actions.toml").write_bytes(saved.encode())
    assert list(read_actions(path)) == ACTIONS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", r"no \[\[actions\]\] table"),
        (b'[actions]\nname = "a"', r"no \[\[actions\]\] table"),
        (b'[[action]]\nname = "a"', "'action' is not known"),
        (b"[[actions]]\nbudget = 0.1", "number 1 needs a name"),
        (b'[[actions]]\nname = "a"\nstop = 1', "'a' has no field 'stop'. Did you mean 'stops'"),
        (b'[[actions]]\nname = "a"\nbudget = 5%', "not valid TOML"),
        (2 * b'[[actions]]\nname = "a"\nbudget = 0.1\n', "Two actions are named 'a'"),
        (FILE.encode("utf-16"), "not UTF-8"),
    ],
    ids=range(8),
)
def test_a_bad_file_of_actions_names_itself_and_the_cause(content, message, tmp_path):
    (path := tmp_path / "actions.toml").write_bytes(content)
    with pytest.raises(feint.InputError, match=f"actions.toml.*{message}"):
        read_actions(path)
