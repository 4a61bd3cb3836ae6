"""The audit of a hardened model, against enumeration of every deletion."""

import numpy as np
import polars as pl
import pytest

import feint
from deletions import margins, subsets
from games import payments, telling_flags

X, Y = telling_flags(600, 7)
ROUNDING = 1e-9  # weights at ±C make scores of exactly 0 common
FIT, NEW = (X[:300], Y[:300]), (X[300:], Y[300:])


@pytest.fixture(scope="module", params=["both", "positive"])
def model(request):
    return feint.DeletionRobustClassifier(deletions=1, attacked=request.param).fit(*FIT)


@pytest.fixture(scope="module")
def study(model):
    return feint.audit(model, *NEW, by=NEW[0][:, 0]).figures["threats"][0]


def wrong(model, deletions, attacked="both"):
    taken, w, b = subsets(np.ones(7), deletions), model.coef_.ravel(), model.intercept_.item()
    found = []
    for x, y in zip(*NEW, strict=True):
        own = taken if y or attacked == "both" else taken[:1]
        found.append(((margins(w, b, x, 1, own, 0) > ROUNDING) != y).any())
    return np.array(found)


@pytest.mark.slow
def test_the_error_at_each_n_is_that_of_the_worst_deletion(model, study):
    for point in study["by_deletions"]:
        errors = wrong(model, point["deletions"], model.attacked)
        expected = errors.mean(), errors[NEW[1] == 1].mean(), errors[NEW[1] == 0].mean()
        found = point["results"]["hardened"]
        assert (found["all"], found["malicious"], found["benign"]) == pytest.approx(expected)
    first, *_, last = (point["results"] for point in study["by_deletions"])
    assert all(first[name]["all"] < last[name]["all"] for name in ("hardened", "svm"))


def test_the_table_and_its_segments_count_the_same_errors(model, study):
    errors = wrong(model, 1, model.attacked)
    assert study["results"]["hardened"]["attacked_error"] == pytest.approx(errors.mean())
    assert len(study["segments"]) == 2
    for segment in study["segments"]:
        own = errors[NEW[0][:, 0] == float(segment["value"])]
        assert segment["results"]["hardened"]["attacked_error"] == pytest.approx(own.mean())


def test_certificates_are_the_least_deletions_that_flip_a_row(model, study):
    spread, right = study["certificates"], ~wrong(model, 0) & (NEW[1] == 1)
    flipped = [wrong(model, top)[right].mean() for top in spread["up_to"]]
    assert np.cumsum(spread["malicious"])[:-2] == pytest.approx(flipped)
    assert sum(spread["benign"]) == pytest.approx(1)


def test_sample_evasions_get_through(model, study):
    assert study["evasions"]
    for sample in study["evasions"]:
        row = NEW[0][[sample["row"]]]
        assert model.predict(row) == 1
        row[0, [edit["column"] for edit in sample["edits"]]] = 0
        assert (model.predict(row), sample["cost"]) == (0, 1)


def test_another_model_meets_the_same_deletions(model):
    old = feint.DeletionRobustClassifier(deletions=0).fit(*FIT)
    study = feint.audit(model, *NEW, against=old, deletions=2).figures["threats"][0]
    ours, theirs = (wrong(own, 2, model.attacked).mean() for own in (model, old))
    assert study["results"]["against"]["attacked_error"] == pytest.approx(theirs)
    assert study["against"]["error"]["gain"] == pytest.approx(ours - theirs)


@pytest.mark.slow
def test_the_command_audits_what_harden_saved(run, audited, table, tmp_path):
    path, policy = tmp_path / "hardened.feint", tmp_path / "policy.feint"
    options = "--label", "fraud", "--ignore", "ref", "--ignore", "day"
    run("harden", table, *options, "--deletions", 1, "--attacked", "positive", "-o", path)
    assert "fitted to these very rows" in run("audit", path, table).err

    payments(seed=1).write_csv(table)
    figures, page = audited(path, "--by", "channel", "--against", path)
    assert f"gets {figures['results']['hardened']['attacked_error']:.1%} of rows wrong" in page
    assert "fitted beside the model" in page
    assert "errs about as often as the other" in page
    assert not figures["overlap"]
    assert "web" in run("audit", path, table, "--by", "channel").out

    run("fit", table, *options, "--budget", 0.1, "-o", policy)
    assert "same kind" in run("audit", path, table, "--against", policy, code=2).err
    assert "takes --deletions" in run("audit", path, table, "--delta", 1, code=2).err
    assert "for a hardened model" in run("audit", policy, table, "--deletions", 1, code=2).err


@pytest.mark.slow
def test_attacks_alone_still_make_a_page(audited, model, table, tmp_path):
    model.save(tmp_path / "m.feint")
    pl.DataFrame(NEW[0]).with_columns(y=NEW[1]).filter(y=1).write_csv(table)
    figures, page = audited(tmp_path / "m.feint", label="y")
    assert figures["results"]["hardened"]["class_error"]["benign"] is None
    assert "too few to fit and score one" in page
