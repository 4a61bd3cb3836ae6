"""The experiments of Li and Vorobeychik (2015), on Enron-Spam from past to future."""

from pathlib import Path

import polars as pl

from experiments.inspection import attackers, figures, plots
from experiments.inspection.methods import Table


def run(out: Path, small: bool) -> None:
    results = []
    for words, delta, numbers in figures.TABLES:
        table = Table(words // 5, every=25, size=8) if small else Table(words)
        if not results:
            timings = attackers.compare(table)
            timings.write_csv(out / "attackers.csv")
            plots.attackers(timings, out / "figure-01.png")
        for number, figure in zip(numbers, figures.FIGURES, strict=True):
            print(f"{table.words} words: {figure.title}", flush=True)
            found = figures.figure_rows(figure, table, delta, small)
            results.append(found.insert_column(0, pl.lit(number, pl.Int64).alias("figure")))
    every = pl.concat(results)
    every.write_csv(out / "results.csv", float_precision=5)
    for (number,), found in every.filter(pl.col("figure").is_not_null()).group_by("figure"):
        plots.methods(found, out / f"figure-{number:02d}.png")
    (out / "tables.md").write_text(plots.tables(every), encoding="utf-8")
