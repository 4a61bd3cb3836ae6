import io
import json
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.naive_bayes import GaussianNB

import feint
from feint.model_file import container
from games import flags, payments

FIXTURES = Path(__file__).parent.parent / "fixtures"
X, y = payments().drop("ref", "fraud"), payments()["fraud"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    threat = feint.Threat(delta=0.5, costs={"age": 2, 0: 3}, increase_only=["amount"])
    policy = feint.InspectionPolicy(
        threat=threat, pos_label="yes", base_rate=0.05, columns={"day": "category"}
    )
    path = tmp_path_factory.mktemp("models") / "policy.feint"
    policy.fit(X, y).save(path)
    return policy, path


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewritten(path, contents):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return path


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


@pytest.mark.slow
def test_a_reloaded_policy_is_the_same(saved, tmp_path):
    policy, path = saved
    loaded = feint.load(path)
    assert loaded.get_params() == policy.get_params()
    assert loaded.certificate_ == policy.certificate_
    assert feint.evaluate(loaded, X, y) == feint.evaluate(policy, X, y)
    loaded.save(tmp_path / "again.feint")
    assert (tmp_path / "again.feint").read_bytes() == path.read_bytes()


def test_a_users_model_is_saved_without_pickle(tmp_path):
    rows, labels = flags()
    policy = feint.InspectionPolicy(GaussianNB()).fit(rows, labels)
    policy.save(tmp_path / "nb.feint")
    assert feint.load(tmp_path / "nb.feint").score(rows, labels) == policy.score(rows, labels)
    assert all(b"sklearn" not in content for content in members(tmp_path / "nb.feint").values())


@pytest.mark.parametrize(
    "name",
    ["1-command-line", "1-naive-bayes", "2-trees", "2-text-and-threats", "3-money", "3-gated"],
)
def test_every_format_still_opens(name, run, monkeypatch):
    model, rows = FIXTURES / f"format-{name}.feint", FIXTURES / "format-1-rows.csv"
    monkeypatch.setenv("FEINT_KEY", "fixture")
    found = pl.read_csv(run("decide", model, rows, "--id", "ref").out.encode())
    expected = pl.read_csv(FIXTURES / f"format-{name}.csv")
    assert found.drop("score", "probability").equals(expected.drop("score", "probability"))
    np.testing.assert_allclose(found["score", "probability"], expected["score", "probability"])
    assert "After they adapt" in run("audit", model, rows, "--label", "fraud").out
    assert feint.load(model).certificate_.exact


def test_a_newer_format_says_to_upgrade(saved, tmp_path):
    contents = members(saved[1])
    contents["manifest.json"] = json.dumps({"format": "feint", "format_version": 99})
    with pytest.raises(feint.InputError, match=r"new.feint has format version 99.*upgrade"):
        feint.load(rewritten(tmp_path / "new.feint", contents))


def test_pickles_and_oversized_files_are_refused(saved, tmp_path, monkeypatch):
    contents = members(saved[1]) | {"arrays/0.npy": npy(np.array([print], dtype=object))}
    with pytest.raises(feint.InputError, match="allow_pickle"):
        feint.load(rewritten(tmp_path / "pickle.feint", contents))
    monkeypatch.setattr(container, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(feint.InputError, match="more than the limit"):
        feint.load(saved[1])


def test_a_cut_or_foreign_file_is_named(saved, tmp_path):
    whole = saved[1].read_bytes()
    for content in b"", b"a,b\n1,2\n", whole[: len(whole) // 2], whole[:200] + b"?" + whole[201:]:
        (tmp_path / "bad.feint").write_bytes(content)
        with pytest.raises(feint.InputError, match=r"bad\.feint is damaged"):
            feint.load(tmp_path / "bad.feint")


@pytest.mark.slow
def test_every_array_is_checked_before_a_kernel_sees_it(saved, tmp_path):
    contents = members(saved[1])
    refused = 0
    for name in contents.keys() - {"manifest.json"}:
        array = np.load(io.BytesIO(contents[name]))
        for damaged in array[:-1], array[::-1], array[None], array.astype(np.float32), ~(array > 0):
            path = rewritten(tmp_path / "bad.feint", contents | {name: npy(damaged)})
            try:
                policy = feint.load(path)
            except feint.InputError:
                refused += 1
            else:  # another model, but a sound one
                assert (damaged.dtype, damaged.ndim) == (array.dtype, 1)
                assert np.isfinite(feint.best_response(policy, X).payoff).all()
    assert refused >= 3 * (len(contents) - 1)


@pytest.mark.parametrize("name", ["2-trees", "2-text-and-threats", "2-hardened"])
def test_a_file_of_format_2_keeps_every_value_when_saved_again(name, tmp_path):
    def values(path):
        """By their place in the manifest, with each array's bytes for its name."""
        contents = members(path)

        def leaves(node, place):
            if isinstance(node, dict) and "$array" in node:
                yield place, contents[node["$array"]]
            elif isinstance(node, dict | list):
                for key, value in node.items() if isinstance(node, dict) else enumerate(node):
                    yield from leaves(value, (*place, key))
            else:
                yield place, node

        return dict(leaves(json.loads(contents["manifest.json"]), ()))

    original, again = FIXTURES / f"format-{name}.feint", tmp_path / "again.feint"
    feint.load(original).save(again)
    before, after = values(original), values(again)
    assert [place for place in before if after[place] != before[place]] == [("format_version",)]


@pytest.mark.parametrize("name", ["3-money", "3-gated"])
def test_load_and_save_keep_what_the_command_stored(name, tmp_path):
    original, again = FIXTURES / f"format-{name}.feint", tmp_path / "again.feint"
    feint.load(original).save(again)
    assert "command_line" in json.loads(members(again)["manifest.json"])
    assert members(again) == members(original)


def test_a_file_of_format_1_is_audited_alike_after_load_and_save(run, tmp_path):
    original, again = FIXTURES / "format-1-command-line.feint", tmp_path / "again.feint"
    feint.load(original).save(again)
    rows = FIXTURES / "format-1-rows.csv"
    assert run("audit", again, rows) == run("audit", original, rows)


@pytest.mark.parametrize(
    ("name", "method"), [("trees", "fit"), ("hardened", "fit"), ("hardened", "partial_fit")]
)
def test_a_refit_drops_what_the_command_stored(name, method, tmp_path):
    model = feint.load(FIXTURES / f"format-2-{name}.feint")
    getattr(model, method)(X, y == "yes").save(tmp_path / "again.feint")
    assert "command_line" not in json.loads(members(tmp_path / "again.feint")["manifest.json"])


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "fit --budget 0.2 --delta 0.5,2 --text channel --attack-value amount --floor 0.01",
        "fit --budget 0.2 --basis parity",
        "harden --deletions 1 --value age=2 --attacked positive",
    ],
)
def test_a_commands_file_is_the_same_after_load_and_save(command, run, table, tmp_path):
    name, *options = command.split()
    run(name, table, "--label", "fraud", "--ignore", "ref", *options, "-o", tmp_path / "a")
    feint.load(tmp_path / "a").save(tmp_path / "b")
    assert (tmp_path / "b").read_bytes() == (tmp_path / "a").read_bytes()
