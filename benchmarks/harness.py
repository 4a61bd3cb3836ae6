"""Measuring two things side by side, and reporting their ratio."""

import statistics
import time
from collections.abc import Callable
from pathlib import Path


def side_by_side(
    ours: Callable[[], object], reference: Callable[[], object], repeats: int
) -> tuple[float, float]:
    """The median seconds of each, in alternation, after one run that compiles and warms up."""
    seconds: list[list[float]] = [[], []]
    for _ in range(repeats + 1):
        for call, times in zip((ours, reference), seconds, strict=True):
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
    return statistics.median(seconds[0][1:]), statistics.median(seconds[1][1:])


def status_bytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * int(next(line for line in lines if line.startswith(field)).split()[1])


def report(
    name: str, ours: float, reference: float, unit: str, target: float, at_least: bool = False
) -> bool:
    """Whether `ours / reference` is at most the target, or `at_least` that."""
    ratio = ours / reference
    met = ratio >= target if at_least else ratio <= target
    print(
        f"{name:60}{ours:9.3g} /{reference:9.3g} {unit:3}= {ratio:7.2f}"
        f"   target {'>=' if at_least else '<='} {target:g}{'' if met else '   MISSED'}",
        flush=True,
    )
    return met
