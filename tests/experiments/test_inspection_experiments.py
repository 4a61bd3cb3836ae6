import numpy as np
import polars as pl
import pytest

from experiments import data as public_data
from experiments import inspection

pytestmark = pytest.mark.slow


@pytest.fixture
def invented_mail(tmp_path, monkeypatch):
    """In the form of Enron-Spam, so that the run needs no public data."""
    rng, count = np.random.default_rng(0), 10_000
    spam, words = rng.random(count) < 0.5, np.array([f"word{j}" for j in range(30)])
    present = rng.random((count, 30)) < rng.beta(1, 2, (2, 30))[spam.astype(int)]
    mail = {
        "part": np.ones(count, int),
        "seq": np.arange(count),
        "subject": [""] * count,
        "text": [" ".join(words[own]) for own in present],
        "label": np.where(spam, "spam", "ham"),
    }
    pl.DataFrame(mail).write_parquet(tmp_path / "enron-spam.parquet")
    monkeypatch.setenv("FEINT_DATA", str(tmp_path))
    public_data._all_words.cache_clear()
    yield
    public_data._all_words.cache_clear()


@pytest.mark.usefixtures("invented_mail")
def test_a_small_run_draws_every_figure(tmp_path):
    inspection.run(tmp_path, small=True)
    figures = [*range(1, 9), *range(10, 17)]
    assert sorted(int(path.stem[-2:]) for path in tmp_path.glob("figure-*.png")) == figures
    assert "Figure 16: polynomial decay" in (tmp_path / "tables.md").read_text(encoding="utf-8")

    results = pl.read_csv(tmp_path / "results.csv", infer_schema_length=None)
    assert results["exact"].all()
    evaded = dict(results.filter(figure=4, period="all").select("method", "utility").rows())
    assert min(evaded["AAS(NB)"], evaded["feint"]) > evaded["Nothing"] + 0.05
    assert {"NB", "SPG", "Literal AAS(NB)", "Noisy output", "Bounded weights"} < evaded.keys()

    attackers = pl.read_csv(tmp_path / "attackers.csv")
    assert attackers["attacker"].n_unique() == 3
    assert attackers.filter(attacker="Branch and bound")["exact"].all()
