import numpy as np
import polars as pl
import pytest

from feint import InputError, Threat
from feint.data import inputs
from feint.data.inference import infer
from feint.game.moves import Moves

SCHEMA, _ = infer(
    inputs.read(pl.DataFrame({"dst_a": [1], "dst_b": [2], "freq_[": [3], "kind": ["x"]}))
)


def resolve(**fields):
    return Moves.resolve(Threat(**fields), SCHEMA)


def test_names_beat_patterns_and_later_patterns_beat_earlier_ones():
    costs = {"dst_a": 5, "*": 2, "dst_*": 3, "freq_[": 0}
    assert resolve(costs=costs).cost.tolist() == [5, 3, 0, 2]


def test_locks_and_directions():
    assert resolve(mutable=["dst_*"], costs={"kind": 2}).cost.tolist() == [1, 1, np.inf, np.inf]
    assert resolve(immutable="kind").cost.tolist() == [1, 1, 1, np.inf]
    assert not resolve(mutable=[]).mutable.any()
    moves = resolve(increase_only=np.array([0]), decrease_only=["dst_b"])
    assert moves.direction.tolist() == [1, -1, 0, 0]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"delta": 0}, "delta must be a number above 0"),
        ({"delta": np.inf}, "finite"),
        ({"decay": "linear"}, "decay"),
        ({"adaptive_share": 2}, "adaptive_share"),
        ({"costs": {"kind": -1}}, "cost of 'kind' must be a number of at least 0"),
        ({"costs": [1, 2]}, "costs must map"),
        ({"max_changes": 1.5}, "max_changes"),
        ({"time_limit": -1}, "time_limit"),
        ({"immutable": [True]}, "names, patterns or indices"),
        ({"immutable": ["kind"], "mutable": ["dst_a"]}, "not both"),
        ({"immutable": ["knid"]}, "Did you mean 'kind'"),
        ({"immutable": [4]}, "from 0 to 3"),
        ({"increase_only": ["kind"]}, "'kind' is a category"),
        ({"increase_only": ["dst_*"], "decrease_only": ["dst_b"]}, "'dst_b' is both"),
    ],
)
def test_a_bad_threat_is_named(fields, message):
    with pytest.raises(InputError, match=message):
        resolve(**fields)


def test_toml_gives_every_field(tmp_path):
    path = tmp_path / "threat.toml"
    path.write_text(
        'delta = 0.2\r\ndecay = "polynomial"\nadaptive_share = 0.5\nmutable = ["a*"]\n'
        'increase_only = ["b"]\ndecrease_only = [2]\nmax_changes = 3\n[costs]\n"é" = 5\n',
        encoding="utf-8-sig",
    )
    assert Threat.from_toml(path) == Threat(
        delta=0.2,
        decay="polynomial",
        adaptive_share=0.5,
        mutable=["a*"],
        increase_only=["b"],
        decrease_only=[2],
        max_changes=3,
        costs={"é": 5},
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"detla = 1", "Did you mean 'delta'"),
        (b"", "empty"),
        (b"delta = ", "not valid TOML"),
        (b"[costs]\namount = -2", "cost of 'amount'"),
        ("delta = 1".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_toml_file_is_named(tmp_path, content, message):
    path = tmp_path / "threat.toml"
    path.write_bytes(content)
    with pytest.raises(InputError, match=f"threat.toml.*{message}"):
        Threat.from_toml(path)
