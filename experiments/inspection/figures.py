"""What each of Figures 2 to 8 and 10 to 16 varies."""

from dataclasses import asdict
from itertools import product
from typing import NamedTuple

import polars as pl

from experiments.inspection.methods import PERIODS
from feint import Threat
from feint.attacks.measure import measure


class Figure(NamedTuple):
    title: str
    panels: list[tuple[float, float]]  # the budget, and V
    attacker: dict  # how the true one differs from the default threat
    error: float = 0.0  # in the δ that the fit is given


BUDGETS, VALUES = [(0.1, 1), (0.3, 1)], [(0.3, 2), (0.3, 10)]
FIGURES = (
    Figure("natural drift", [*BUDGETS, (0.5, 1), (0.9, 1)], {"adaptive_share": 0}),
    Figure("natural drift", list(product((0.1, 0.3), (2, 10))), {"adaptive_share": 0}),
    Figure("simulated evasion", BUDGETS, {}),
    Figure("simulated evasion", VALUES, {}),
    Figure("δ too high by 0.2", BUDGETS, {}, error=0.2),
    Figure("δ too high by 0.2", VALUES, {}, error=0.2),
    Figure("polynomial decay", BUDGETS, {"decay": "polynomial"}),
    Figure("at most two changes", BUDGETS, {"max_changes": 2}),  # not in the paper: a table only
)
# The words, δ, and the paper's number for each of the figures above.
TABLES = ((100, 1.0, (2, 3, 4, 5, 6, 7, 8, None)), (500, 0.2, (10, 12, 11, 13, 14, 15, 16, None)))


def figure_rows(figure, table, delta, small):
    """A row for each panel, method and period, and for the whole future as period "all"."""
    rows, threat = [], Threat(delta=delta, **figure.attacker)
    for budget, value in figure.panels[-1:] if small else figure.panels:
        setting = {"title": figure.title, "words": table.words, "delta": delta}
        setting |= {"budget": budget, "value": value}
        futures = {
            period or "all": table.future(value, threat, period) for period in (*PERIODS, None)
        }
        for method, (rule, proof) in table.rules(budget, value, delta + figure.error).items():
            fit = {
                "fit_gap": proof and proof.upper - proof.lower,
                "fit_exact": proof and proof.exact,
            }
            rows += [
                setting
                | {"method": method, "period": period}
                | asdict(measure(rule, future).after())
                | fit
                for period, future in futures.items()
            ]
    return pl.DataFrame(rows, infer_schema_length=None)
