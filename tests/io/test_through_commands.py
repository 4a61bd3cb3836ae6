import json
import random

import polars as pl
import pytest

from games import payments
from packing import archived

WORDS = {"ham": "lunch meeting notes draft now", "spam": "prize winner cash claim now"}


def texts(count=200):
    rng = random.Random(0)
    labels = rng.choices(list(WORDS), [3, 1], k=count)
    return [(label, " ".join(rng.choices(WORDS[label].split(), k=6))) for label in labels]


@pytest.mark.slow
def test_a_spreadsheets_export_gives_the_clean_files_policy(run, tmp_path, monkeypatch):
    clean = payments().with_columns(
        day=pl.date(2024, 1, 1) + pl.duration(days="day"),
        amount=(pl.col("amount") * 10).round(2),
        abroad=pl.col("abroad").cast(pl.Int8),
    )
    clean.write_csv(tmp_path / "clean.csv")
    german = str.maketrans(".,", ",.")
    export = clean.with_columns(
        day=pl.col("day").dt.strftime("%d.%m.%Y"),
        amount=pl.Series([f"{amount:,.2f} €".translate(german) for amount in clean["amount"]]),
        abroad=pl.col("abroad").replace_strict({0: "no", 1: "TRUE"}),
        channel=pl.col("channel").str.to_uppercase().fill_null("?") + " ",
        age=pl.col("age").cast(pl.String).str.replace(".", ",", literal=True).fill_null("NA"),
        fraud=pl.col("fraud").str.to_titlecase(),
    ).rename(str.title)
    text = "Payments of 2024\n\n" + export.write_csv(separator=";") + ";;;;;;\n"
    (tmp_path / "export.csv").write_text(text, encoding="utf-8-sig", newline="\r\n")

    monkeypatch.setenv("FEINT_KEY", "key")
    results, decisions = [], set()
    for name in "clean.csv", "export.csv":
        options = "--label fraud --budget 0.1 --time day --ignore ref --attack-value amount --json"
        model = tmp_path / f"{name}.feint"
        results.append(json.loads(run("fit", tmp_path / name, *options.split(), "-o", model).out))
        for other in "clean.csv", "export.csv":
            decisions.add(run("decide", model, tmp_path / other, "--id", "ref").out)
    assert results[0]["results"] == results[1]["results"]
    assert len(decisions) == 1


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["mail", "no header"])
def test_raw_text_is_fitted_and_every_row_decided(run, tmp_path, kind):
    rows, path, model = texts(), tmp_path / "data", tmp_path / "m.feint"
    if kind == "mail":
        rows.sort()
        files = {
            f"{label}/{n:03}": f"From: a@example.org\nSubject: hello\n\n{text}".encode()
            for n, (label, text) in enumerate(rows)
        }
        path.write_bytes(archived(files, "tar.gz"))
        options = ["--label", "folder"]
    else:
        path.write_text("".join(f"{label}\t{text}\n" for label, text in rows))
        options = ["--label", "1", "--text", "2"]
    run("fit", path, *options, "--budget", "0.12", "-o", model)
    decisions = pl.read_csv(run("decide", model, path).out.encode(), infer_schema_length=None)
    spam = pl.Series([label == "spam" for label, _ in rows])
    assert decisions["probability"].filter(spam).sum() > 0.9 * decisions["probability"].sum()
    assert json.loads(run("audit", model, path, "--json").out)["rows"] == len(rows)
