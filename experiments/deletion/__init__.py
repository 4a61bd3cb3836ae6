"""The experiments of Dekel and Shamir (2008). Each writes a table and a picture."""

import time
from pathlib import Path

import polars as pl

from experiments.deletion import plots, studies

NAMES = ("margins", "against_deletions", "unequal_values", "corruption", "norms", "generalization")


def run(out: Path, small: bool, names: tuple[str, ...] = NAMES) -> None:
    for name in names:
        start = time.process_time()
        results = pl.DataFrame(list(getattr(studies, name)(small)))
        if name == "generalization":
            results = results.group_by("rows", maintain_order=True).mean()
        results.write_csv(out / f"{name}.csv", float_precision=4)
        getattr(plots, name)(results).savefig(out / f"{name}.png")
        print(f"{name}: {time.process_time() - start:.0f} s of CPU", flush=True)
