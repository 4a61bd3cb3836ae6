"""Moves, distances and one-hot groups: their errors, files and names."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import feint
from feint import InputError, Move, Threat
from feint.data import inputs
from feint.data.edits import Edits
from feint.data.inference import infer
from feint.data.one_hot import one_hot_groups
from feint.data.table_options import TableOptions
from feint.game.joint import with_observed
from feint.game.moves import Moves
from feint.game.pricing import describe, price
from feint.io.tables import read_table
from feint.model_file.threat import read_threat, threat_state
from feint.workflows.threats import template
from games import PORTS, flags, linked_table

X, Y = linked_table(np.random.default_rng(0))
SCHEMA, ROWS = infer(inputs.read(X.assign(body="a b")), {"body": "text"})
SCHEMA = with_observed(SCHEMA, ROWS)
DEVICE = Move("new device", cost=0.5, set={"count": 1}, columns=["kind", "size"])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"moves": [Move("m", set={"cuont": 1})]}, "'m' names 'cuont'.*Did you mean 'count'"),
        (
            {"moves": [DEVICE], "immutable": ["kind"]},
            "'new device' changes 'kind', which is locked",
        ),
        ({"moves": [DEVICE], "mutable": ["kind", "size"]}, "'count'.*Add it to mutable"),
        ({"moves": [DEVICE], "amount": "size"}, "'new device' changes 'size', which is the amount"),
        ({"moves": [DEVICE, DEVICE]}, "Two moves are named 'new device'"),
        ({"moves": [{"name": "m"}]}, "list of feint.Move"),
        ({"moves": [Move("m", set={"kind": "w"})]}, "'m' sets 'kind' to 'w', which the fit never"),
        ({"moves": [Move("m", set={"size": "big"})]}, "'m' sets 'size'.*holds numbers"),
        ({"moves": [Move("m", set={"word_b": 2})]}, "'m' sets 'word_b'.*is a flag"),
        ({"moves": [Move("m", set={"size": 0}, columns="size")]}, "'m' both sets and copies"),
        ({"moves": [Move("m", columns="body")]}, "'m' names the text 'body'"),
        ({"moves": [Move("m", set={"port_*": 1})]}, "'m' sets the one-hot columns of 'port'"),
        ({"per_unit": {"size": -1}}, "per_unit cost of 'size'"),
        ({"per_unit": {"kind": 1}}, "per_unit names 'kind', which is no number"),
        ({"per_unit": {"size": 1}, "immutable": ["size"]}, "'size', which is locked"),
        ({"per_unit": {"size": 1}, "moves": [DEVICE]}, "'size', which changes only through a move"),
        ({"amount": "kind"}, "amount 'kind' must be a column of numbers"),
        ({"amount": "body"}, "amount 'body' must be a column of numbers"),
        ({"amount": "sizes"}, "amount names 'sizes'"),
        ({"amount": "size", "immutable": ["size"]}, "'size'.*out of immutable"),
        ({"amount": 1.5}, "amount takes"),
        ({"max_split": 3}, "max_split needs an amount"),
        ({"max_split": 0}, "max_split must"),
        ({"split_cost": -1}, "split_cost must"),
        ({"padding_cost": -1}, "padding_cost must"),
    ],
)
def test_a_bad_move_or_column_is_named(fields, message):
    with pytest.raises(InputError, match=message):
        Moves.resolve(Threat(**fields), SCHEMA)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"cost": -1, "columns": "a"}, "cost of the move 'm'"),
        ({}, "'m' changes nothing"),
        ({"set": ["a"]}, "'m': set must map"),
        ({"set": {"a": np.inf}}, "'m' sets 'a' to inf"),
    ],
)
def test_a_malformed_move_is_named(fields, message):
    with pytest.raises(InputError, match=message):
        Move("m", **fields)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[moves]\nname = "m"', "double brackets"),
        ('[[moves]]\ncolumns = ["a"]', "Move 1 needs a name"),
        ('[[moves]]\nname = "m"\ncolums = ["a"]', "'m' has no field 'colums'. Did you mean"),
        ('[[moves]]\nname = "m"\ncolumns = ["a"]\ndelta = 1', "above the first table"),
    ],
)
def test_a_bad_move_in_a_file_is_named(tmp_path, text, message):
    (tmp_path / "threat.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        Threat.from_toml(tmp_path / "threat.toml")


def test_the_template_lists_groups_and_its_examples_are_valid(tmp_path):
    X.assign(label=Y).to_csv(tmp_path / "rows.csv", index=False)
    text = template(read_table(tmp_path / "rows.csv"), TableOptions(label="label"))
    assert "'port': 'port_22', 'port_80', 'port_443'" in text
    (path := tmp_path / "threat.toml").write_text(text)
    assert Threat.from_toml(path) == Threat()
    examples = (
        "amount =",
        "max_split =",
        "account_age =",
        "[[",
        "name =",
        "cost =",
        "set =",
        "columns =",
    )
    path.write_text("\n".join(n[2:] if n[2:].startswith(examples) else n for n in text.split("\n")))
    device = Move("new device", cost=2, set={"device_age": 0}, columns=["os", "browser"])
    expected = Threat(amount="amount", max_split=5, per_unit={"account_age": 0.05}, moves=[device])
    assert Threat.from_toml(path) == expected


def test_what_is_locked_and_what_is_free():
    threat = Threat(
        moves=[Move("m", cost=3, columns="kind")],
        per_unit={"*": 2},
        amount="count",
        immutable=["word_b"],
        costs={"port_80": 4},
    )
    moves = Moves.resolve(threat, SCHEMA)
    cheapest = dict(zip(SCHEMA.names, moves.cheapest, strict=True))
    expected = {"word_b": np.inf, "kind": 3, "size": 0, "count": 0, "port_22": 4, "body:a": 0}
    assert {name: cheapest[name] for name in expected} == expected
    assert [SCHEMA.name(j) for j in np.flatnonzero(moves.locked)] == ["word_b", "body"]


def test_an_evasion_is_priced_and_named_by_its_cheapest_moves():
    dear = Move("dear", cost=3, set={"count": 1})
    moves = Moves.resolve(Threat(moves=[dear, Move("reset", cost=2, set={"count": 1})]), SCHEMA)
    row = ROWS[[int(np.argmax((X["count"] > 1) & (X["port_22"] == 1) & (X["size"] == 0)))]]
    columns = np.array([SCHEMA.names.index(n) for n in ("size", "count", "port_22", "port_80")])
    edits = Edits(np.zeros(4, int), columns, np.array([3.0, 1, 0, 1]))
    assert price(moves, row, edits).cost == [4]
    assert describe(moves, row, edits) == [["reset", "port_22 → port_80", "size 0 → 3"]]
    assert price(moves, row, edits.take(columns != columns[2])).cost == [np.inf]


def test_a_move_that_sets_one_column_of_a_group_clears_the_others():
    (move,) = Moves.resolve(Threat(moves=[Move("m", set={"port_80": True})]), SCHEMA).joint
    assert [SCHEMA.name(j) for j in move.columns] == PORTS
    assert move.outcomes.toarray().tolist() == [[0, 1, 0]]


def groups_in(table):
    return [
        (group.name, group.columns, group.complete)
        for group in one_hot_groups(*infer(inputs.read(table)))
    ]


def test_one_hot_groups_are_found_by_place_or_by_name():
    rng = np.random.default_rng(0)
    raw = pd.DataFrame({"os": rng.choice(list("abc"), 300), "os_age": rng.choice(list("xy"), 300)})
    table = pd.get_dummies(raw)
    assert groups_in(table) == [("os", (0, 1, 2), True), ("os_age", (3, 4), True)]
    assert [columns for _, columns, _ in groups_in(sp.csr_array(table * 1))] == [(0, 1, 2), (3, 4)]
    assert groups_in(table.iloc[:, [0, 3, 1, 2]].rename(columns={"os_age_x": "x"})) == [
        ("os", (0, 2, 3), True)
    ]
    assert groups_in(pd.get_dummies(raw[["os"]], drop_first=True)) == [("os", (0, 1), False)]
    assert groups_in(pd.get_dummies(raw[["os"]]).assign(os_d=0)) == [("os", (0, 1, 2, 3), True)]


def test_flags_that_are_merely_rare_or_independent_form_no_group():
    rare = pd.DataFrame(np.eye(300, 4), columns=[f"word_{k}" for k in range(4)])
    assert groups_in(rare) == groups_in(pd.DataFrame(flags()[0]).add_prefix("word_")) == []


def test_a_threat_of_an_earlier_file_charges_for_padding():
    threat = Threat(moves=[DEVICE], per_unit={2: 0.5}, amount="a", max_split=2, split_cost=0.1)
    state = threat_state(threat)
    assert read_threat(state) == threat
    earlier = dict(list(state.items())[:10])
    assert read_threat(earlier) == Threat(padding_cost=1)


def test_a_stored_model_keeps_what_its_moves_copy_and_no_other_rows(tmp_path):
    threat = Threat(delta=3.0, moves=[DEVICE])
    policy = feint.InspectionPolicy(budget=0.3, threat=threat).fit(X, Y)
    policy.save(tmp_path / "policy.feint")
    strong, later = (
        replace(threat, delta=0.01),
        Threat(moves=[Move("m", columns=["count", "kind"])]),
    )
    expected = feint.best_response(policy, X, threat=strong)
    assert any("new device" in changes for changes in expected.edits)
    for kept in feint.load(tmp_path / "policy.feint"), pickle.loads(pickle.dumps(policy)):
        pd.testing.assert_frame_equal(feint.best_response(kept, X, threat=strong).X, expected.X)
        with pytest.warns(feint.FeintWarning, match="'m' copies.*the rows given here"):
            feint.evaluate(kept, X, Y, threat=later)
