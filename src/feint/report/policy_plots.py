"""Plots of a policy against other budgets and other attackers."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from feint.evaluation.figures import LimitPoint, SweepPoint, WrongGuess
from feint.report import style
from feint.report.style import BLUE, GREEN, INK, MUTED, ORANGE

_SHARES: dict[Literal["stopped", "caught"], str] = {"stopped": BLUE, "caught": GREEN}
_LIMITED: list[tuple[Literal["policy", "free", "top_scores"], str, str, str]] = [
    ("policy", "Policy", GREEN, "o-"),
    ("free", "Policy, if changes are free", MUTED, "o:"),
    ("top_scores", "Top scores", ORANGE, "o--"),
]
_REGRET = LinearSegmentedColormap.from_list("regret", ["#f1f5f9", "#f0a06c"])
_WIDE_REGRET = 0.1  # no smaller shortfall takes the deepest colour


def budget(ax: Axes, points: Sequence[SweepPoint], audited: float) -> None:
    _sweep(ax, points, "budget", audited)
    style.dress(ax, "Budget: share of traffic inspected", "Share of attacks")
    ax.xaxis.set_major_formatter(style.PERCENT)
    ax.set_xlim(left=0)


def delta(ax: Axes, points: Sequence[SweepPoint], audited: float) -> None:
    _sweep(ax, points, "delta", audited)
    style.dress(ax, "δ: changes cost more to the right", "Share of attacks")
    ax.set_xscale("log")
    ax.set_xticks([p["delta"] for p in points], [f"{p['delta']:.3g}" for p in points])
    ax.set_xticks([], minor=True)


def _sweep(
    ax: Axes, points: Sequence[SweepPoint], key: Literal["budget", "delta"], audited: float
) -> None:
    x = [point[key] for point in points]
    for name, colour in _SHARES.items():
        y = [point["policy"][name] for point in points]
        ax.plot(x, y, "o-", color=colour, markersize=3.5, linewidth=2, label=name.capitalize())
        low, high = np.array([point["intervals"][name] for point in points]).reshape(-1, 2).T
        ax.fill_between(x, low, high, color=colour, alpha=0.14, linewidth=0)
    for name, colour in _SHARES.items():
        y = [point["top_scores"][name] for point in points]
        ax.plot(x, y, "--", color=colour, linewidth=1.1, label=f"Top scores: {name}")
    style.mark(ax, audited)
    style.shares_up(ax)
    style.legend(ax)


def wrong_guess(ax: Axes, figures: WrongGuess) -> None:
    """Each cell is shaded by how far it falls short of its column's best."""
    fitted, truths = figures["fitted"] or [], figures["truths"]
    rows = [figures["saved"], *(guess["results"] for guess in fitted)]
    stopped = np.array([[cell["stopped"] for cell in row] for row in rows])
    regret = stopped.max(axis=0) - stopped
    x, y = np.arange(len(truths)), np.arange(len(rows))
    ax.pcolormesh(
        np.append(x, len(x)) - 0.5,
        np.append(y, len(y)) - 0.5,
        regret,
        cmap=_REGRET,
        vmin=0,
        vmax=max(regret.max(), _WIDE_REGRET),
        edgecolors="white",
        linewidth=2,
    )
    for i, row in enumerate(rows):
        for j, cell in enumerate(row):
            parts = f"{100 * cell['caught']:.0f} + {100 * abs(cell['forfeited']):.0f}"
            whole = f"{cell['stopped']:.0%}"
            ax.text(j, i, whole, ha="center", va="bottom", fontsize=10, color=INK, weight="bold")
            ax.text(j, i + 0.08, parts, ha="center", va="top", fontsize=8, color=INK)
    style.dress(ax, "The attacker's true δ", "Fitted for δ" if fitted else "", grid="")
    ax.spines["bottom"].set_visible(False)
    other = f"{truths[-1]['delta']:.3g}, {truths[-1]['decay']}".replace(" ", "\n")
    ax.set_xticks(x, [*(f"{truth['delta']:.3g}" for truth in truths[:-1]), other])
    style.name_rows(ax, ["Saved", *(f"{guess['delta']:.3g}" for guess in fitted)])


def limited(ax: Axes, points: Sequence[LimitPoint]) -> None:
    x = [point["changes"] for point in points]
    for name, label, colour, line in _LIMITED:
        if name in points[0]:
            y, width = [point[name]["caught"] for point in points], 2 if name == "policy" else 1.3
            ax.plot(x, y, line, color=colour, markersize=3.5, linewidth=width, label=label)
    style.dress(ax, "The most changes that an attack may make", "Share of attacks caught")
    ax.set_xticks(x)
    style.shares_up(ax)
    style.legend(ax)
