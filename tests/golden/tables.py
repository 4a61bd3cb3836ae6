"""Small seeded tables."""

import numpy as np
import polars as pl

FEATURES = ["amount", "age", "abroad", "night", "channel"]
NUMBERS = ["amount", "abroad", "night"]  # without gaps


def payments(rows=240, seed=0):
    """Numbers, flags, a category and gaps, beside columns that are not features."""
    rng = np.random.default_rng(seed)
    fraud = rng.random(rows) < 0.25
    age = rng.poisson(9 - 3 * fraud)
    other = rng.choice(["shop", "phone"], rows)
    return pl.DataFrame(
        {
            "ref": [f"p{seed}-{row}" for row in range(rows)],
            "account": [f"a{number}" for number in rng.integers(rows // 3, size=rows)],
            "day": np.sort(rng.integers(30, size=rows)),
            "weight": rng.uniform(0.5, 2, rows).round(3),
            "amount": rng.lognormal(4 + fraud, 0.7).round(2),
            "age": pl.Series(np.where(rng.random(rows) < 0.1, np.nan, age), nan_to_null=True),
            "abroad": (rng.random(rows) < 0.15 + 0.45 * fraud).astype(int),
            "night": (rng.random(rows) < 0.2 + 0.3 * fraud).astype(int),
            "channel": np.where(rng.random(rows) < 0.2 + 0.5 * fraud, "web", other),
            "fraud": np.where(fraud, "yes", "no"),
        }
    )


def mail(rows=160, seed=0):
    rng = np.random.default_rng(seed)
    spam = rng.random(rows) < 0.3
    words = np.array(["free", "win", "cash", "offer", "now", "the", "team", "notes", "lunch"])
    lean = np.linspace(0.3, -0.25, len(words))
    used = rng.random((rows, len(words))) < 0.4 + np.where(spam, 1, -1)[:, None] * lean
    return pl.DataFrame(
        {
            "ref": [f"m{seed}-{row}" for row in range(rows)],
            "body": [" ".join(["Hello", *words[row]]) for row in used],
            "links": rng.poisson(1 + 2 * spam),
            "label": np.where(spam, "spam", "ham"),
        }
    )


def sensors(rows=120, seed=0):
    rng = np.random.default_rng(seed)
    attack = rng.random(rows) < 0.45
    means = np.where(attack, 1, -1)[:, None] * np.linspace(1.5, 0.4, 6)
    readings = {f"s{j}": column for j, column in enumerate(rng.normal(means).round(3).T)}
    return pl.DataFrame(readings | {"label": attack.astype(int)})


def payments_xy(rows=240, seed=0, columns=FEATURES):
    table = payments(rows, seed)
    return table.select(columns), (table["fraud"] == "yes").to_numpy()


def mail_xy(rows=160, seed=0):
    table = mail(rows, seed)
    return table.select("body", "links"), (table["label"] == "spam").to_numpy()


def sensors_xy(rows=120, seed=0):
    table = sensors(rows, seed)
    return table.drop("label"), table["label"].to_numpy()
