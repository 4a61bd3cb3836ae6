"""A damaged model file is refused, or else it is a model that works."""

import contextlib
import io
import json
import random
import zipfile

import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import GradientBoostingClassifier
from typer.testing import CliRunner

import feint
from damage import TRIALS, damaged
from feint.cli.app import app
from games import flags, payments
from packing import archived

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

VALUES = [
    None,
    True,
    -1,
    0,
    1,
    2.5,
    10**9,
    10**30,
    float("nan"),
    float("inf"),
    "",
    "x",
    [],
    [0],
    {},
]
COMMANDS = {
    "fit": "fit --budget 0.2 --delta 0.5,2 --text note --attack-value amount",
    "harden": "harden --deletions 1 --text note",
}
LEARNERS = {
    "policy": lambda: feint.InspectionPolicy(threat=feint.Threat(costs={"column_0": 2})),
    "parity": lambda: feint.InspectionPolicy(basis=feint.ParityBasis(size=10)),
    "trees": lambda: feint.InspectionPolicy(GradientBoostingClassifier(n_estimators=3)),
    "hardened": lambda: feint.DeletionRobustClassifier(deletions=1),
}


def places(value):
    """Each container within a manifest, with each of its first few keys."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value))[:3]:
            yield value, key
            yield from places(value[key])


def altered(content, rng):
    """Damage that the zip's checksums do not show."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    if rng.random() < 0.6:
        manifest = json.loads(members["manifest.json"])
        parent, key = rng.choice(list(places(manifest)))
        parent[key] = rng.choice(VALUES)
        if rng.random() < 0.15:
            del parent[key]
        return archived(members | {"manifest.json": json.dumps(manifest)}, "zip")
    name = rng.choice([name for name in members if name.endswith(".npy")])
    array = np.load(io.BytesIO(members[name]))
    if array.size and rng.random() < 0.8:
        value = np.array(rng.choice([-1, 0, 1, 99, 2**31 - 1, 1e308, np.nan, -np.inf]))
        array.flat[rng.randrange(array.size)] = value.astype(array.dtype)
    else:
        array = rng.choice([array[:0], array[1:], array[::-1], np.tile(array, 2)])
    np.save(buffer := io.BytesIO(), array)
    return archived(members | {name: buffer.getvalue()}, "zip")


def damage_in_turn(path):
    content = path.read_bytes()
    for seed in range(TRIALS):
        path.write_bytes((altered if seed % 8 else damaged)(content, random.Random(seed)))
        yield seed


@pytest.mark.parametrize("kind", LEARNERS)
def test_load(tmp_path, kind):
    X, y = flags(300, 6)
    X, path, outcomes = pl.DataFrame(X), tmp_path / "m.feint", set()
    LEARNERS[kind]().fit(X, y).save(path)
    for seed in damage_in_turn(path):
        try:
            model = feint.load(path)
        except feint.InputError as error:
            outcomes.add("refused" if str(error).startswith(str(path)) else error)
            continue
        outcomes.add("opened")
        with contextlib.suppress(feint.InputError):
            assert not np.isnan(model.decision_function(X)).any(), seed
            feint.evaluate(model, X[:40], y[:40])
            model.save(tmp_path / "again.feint")
    assert outcomes == {"refused", "opened"}


@pytest.mark.parametrize("kind", COMMANDS)
def test_commands(run, tmp_path, kind):
    table, path = tmp_path / "t.csv", tmp_path / "m.feint"
    rows = payments()[:400].drop("ref").with_columns(note="sent by " + pl.col("channel"))
    rows.write_csv(table)
    run(*COMMANDS[kind].split(), table, "--label", "fraud", "-o", path)
    rows[:60].write_csv(table)
    for seed in damage_in_turn(path):
        command = ["audit" if seed % 4 == 1 else "decide", str(path), str(table)]
        result = CliRunner().invoke(app, command, catch_exceptions=False)
        assert result.exit_code in (0, 2), seed
        assert result.stdout if result.exit_code == 0 else result.stderr.startswith("Error: ")
